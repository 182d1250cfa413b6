"""The policy behind a real zone, in the situations that growers meet."""

import numpy as np
import pytest

from svr_online.learner import Learner
from tests.notifications.site import DAY, HOUR, MINUTE, Site, get_levels, get_waking


def test_unacknowledged_critical_repeats_soon_then_backs_off_without_stopping(site):
    site.ramp_temperature(4, 1.5)
    site.hold_temperature(1.5, 2 * DAY)
    intervals = np.diff([message.time for message in site.messages]) / MINUTE
    assert set(get_levels(site.messages)) == {"critical"}
    assert intervals.tolist() == [15, 45, 135, *[240] * 11]


def test_acknowledged_frost_rings_once_for_each_further_two_degrees(site):
    temperatures = []
    for temperature in [*np.arange(3.75, -4.6, -0.25), *[-4.5, -4.4] * 30]:
        for message in get_waking(site.run_steps(float(temperature))):
            temperatures.append(temperature)
            assert site.policy.acknowledge_token(message.token) == ["house"]
    assert temperatures == [2, 0, -2, -4]


def test_token_works_once_and_only_for_the_message_that_carries_it(site):
    (first,) = site.ramp_temperature(4, 2)
    assert site.policy.acknowledge_token("guess") == []
    site.ramp_temperature(2, 4)
    site.hold_temperature(4, HOUR)
    (second,) = site.ramp_temperature(4, 2)
    assert site.policy.acknowledge_token(first.token) == []
    site.restart()
    assert site.policy.acknowledge_token(second.token) == ["house"]
    assert site.policy.acknowledge_token(second.token) == []
    site.restart()
    assert [message.headline for message in site.hold_temperature(1.5, 6 * HOUR)] == [
        "acknowledged (too cold)"
    ]


def test_silence_passes_a_deepening_frost_and_one_recurrence_but_no_repeat(site):
    site.silence(8 * HOUR)
    assert len(site.ramp_temperature(4, -8)) == 6
    assert (
        site.hold_temperature(-8, HOUR)
        + site.ramp_temperature(-8, 3, rate=1)
        + site.hold_temperature(3, HOUR)
        == []
    )
    assert get_levels(site.ramp_temperature(3, 2)) == ["critical"]
    assert len(site.ramp_temperature(2, -6)) == 4


def test_silence_passes_the_loss_of_the_thermometer(site):
    site.silence(8 * HOUR)
    site.run_steps(3.5)
    (message,) = site.hold_temperature(None, 2 * HOUR)
    assert (message.is_waking, message.title) == (True, "house (last 3.5 °C): thermometer lost")


def test_all_clear_that_a_silence_delayed_is_sent_at_its_end(site):
    site.ramp_temperature(4, 1.5)
    site.silence(2 * HOUR)
    assert site.ramp_temperature(1.5, 5) + site.hold_temperature(5, HOUR) == []
    (message,) = site.hold_temperature(5, HOUR)
    assert message.text.startswith("house: The house is back above 2 °C, after a lowest of 1.5 °C. It is 5")


def test_critical_keeps_repeating_after_its_thermometer_dies(site):
    site.ramp_temperature(4, 1)
    messages = site.hold_temperature(None, DAY)
    criticals = [message for message in messages if message.level == "critical"]
    assert [message.kind for message in messages].count("sensor") == 1
    assert max(np.diff([message.time for message in criticals] + [site.time])) <= 4 * HOUR
    assert "is silent" in criticals[-1].text


def test_flapping_link_after_an_outage_does_not_hide_a_dead_thermometer(site):
    site.set_link(is_up=False)
    assert [message.kind for message in site.hold_temperature(4, 25 * MINUTE)] == ["broker"]
    messages = []
    for _ in range(2):
        site.set_link(is_up=True)
        messages += site.run_steps(None)
        site.set_link(is_up=False, seconds_ago=4 - 300)
        messages += site.run_steps(None)
    assert [(message.kind, message.is_waking) for message in messages] == [("sensor", True)]


def test_outage_is_one_warning_and_its_all_clear_waits_for_a_reading(site):
    site.set_link(is_up=False)
    site.hold_temperature(4, 25 * MINUTE)
    site.set_link(is_up=True)
    assert site.run_steps(None) == []
    site.hold_temperature(4, HOUR)
    assert [(message.kind, message.level) for message in site.messages] == [
        ("broker", "warning"),
        ("broker", "ok"),
    ]


def test_time_in_which_the_daemon_was_stopped_is_not_blamed_on_the_sensor(site):
    site.time += 10 * HOUR
    site.restart()
    assert site.run_steps(None) + site.hold_temperature(4, HOUR) == []


@pytest.mark.parametrize("changes", [{"target": "middle"}, {"step": "10min"}, {"limits": {"low": 3}}])
@pytest.mark.parametrize("temperature", [1, None])
def test_configuration_edit_gives_no_all_clear_while_cold_or_blind(site, changes, temperature):
    site.ramp_temperature(4, 1)
    site.hold_temperature(temperature, HOUR)
    site.restart(**changes)
    messages = site.hold_temperature(temperature, 5 * HOUR)
    assert "critical" in get_levels(messages)
    assert "ok" not in get_levels(messages)


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({"low": -5}, "the limit was changed from 2 °C to -5 °C"), ({}, "the limit of 2 °C was removed")],
)
def test_all_clear_after_a_limit_edit_names_the_edit(site, limits, reason):
    site.ramp_temperature(4, 1)
    site.restart(limits=limits)
    assert site.run_steps(None) == []
    (message,) = site.hold_temperature(1, HOUR)
    assert reason in message.text
    assert "no longer" not in message.title


def test_thermostat_that_dips_to_the_limit_sends_at_most_a_dozen_messages_a_day(site):
    for cycle in range(64):
        site.ramp_temperature(4, 1.9 - cycle % 3 / 10)
        site.ramp_temperature(1.9, 4)
        site.hold_temperature(4, 40 * MINUTE)
    times = np.array([message.time for message in site.messages])
    assert max(((times >= start) & (times < start + DAY)).sum() for start in times) <= 12
    assert site.messages[-1].level == "critical"


def test_backup_is_told_after_15_unanswered_minutes_and_then_gets_the_all_clear(site):
    (first,) = site.ramp_temperature(4, 2)
    site.hold_temperature(1.8, 10 * MINUTE)
    assert site.backup_messages == []
    site.ramp_temperature(1.8, 5)
    site.hold_temperature(5, HOUR)
    escalation, all_clear = site.backup_messages
    assert (escalation.time - first.time, escalation.level, all_clear.level) == (
        15 * MINUTE,
        "critical",
        "ok",
    )
    assert escalation.token == first.token


def test_backup_is_not_told_of_an_acknowledged_alert(site):
    site.ramp_temperature(4, 2)
    assert site.policy.acknowledge_zone("house")
    site.hold_temperature(1.8, 2 * HOUR)
    assert site.backup_messages == []


def test_clock_that_is_set_back_does_not_delay_a_repeat(site):
    site.ramp_temperature(4, 2)
    site.time -= 30 * DAY
    site.restart()
    assert "critical" in get_levels(site.hold_temperature(1.8, 25 * MINUTE))


@pytest.mark.parametrize(("temperature", "level"), [(4, "warning"), (15, "watch")])
def test_model_that_fails_at_every_step_is_reported_and_wakes_near_a_limit(
    store, monkeypatch, temperature, level
):
    site = Site(store, has_model=True)
    site.hold_temperature(temperature, HOUR)
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "learn", lambda *_: 1 / 0)
        first, *_ = site.hold_temperature(temperature, 20 * MINUTE)
        site.restart()
        assert "ok" not in get_levels(site.hold_temperature(temperature, HOUR))
    assert (first.headline, first.level) == ("forecasts have stopped", level)
    assert "forecasts are back" in [message.headline for message in site.hold_temperature(temperature, HOUR)]
