"""Messages about several thermometers, limits by time of day and a delay, from readings alone."""

import itertools
import math
import random

import pytest

from svr_online.alerts.alert import Kind, Level
from svr_online.config import ZoneSettings
from svr_online.notifications.policy import find_duplicate_inputs
from svr_online.service.summary import serialise_summary
from tests.notifications.site import HOUR, MINUTE, STEP, get_levels, get_waking

DAY_AND_NIGHT = {"low": {"07:00": 12, "19:00": 6}}


@pytest.fixture
def house(site):
    site.restart(thermometers=["corner", "door"])
    hold_thermometers(site, HOUR, air=6, corner=3, door=5)
    return site


def hold_thermometers(site, seconds, **temperatures):
    """Run for `seconds` with slightly varying readings. A thermometer that is not named sends nothing."""
    offsets = itertools.islice(itertools.cycle((0, 0.04, 0.02)), seconds // STEP)
    return site.run_steps(
        *({name: round(value + offset, 2) for name, value in temperatures.items()} for offset in offsets)
    )


def test_limit_applies_to_each_thermometer_and_one_incident_names_the_coldest(house):
    (first,) = hold_thermometers(house, STEP, air=4.5, corner=1.5, door=3.5)
    assert (first.level, first.title) == ("critical", "house 1.5 °C at “corner”: too cold")
    assert first.texts["house"].startswith("Too cold at “corner”: it is 1.5 °C, and the limit is 2 °C.")
    assert hold_thermometers(house, STEP, air=3, corner=1.4, door=1) == []
    house.restart()
    (deeper,) = hold_thermometers(house, STEP, air=3, corner=1.3, door=-0.6)
    assert deeper.texts["house"].startswith("Too cold at “door”: it is -0.6 °C")
    summary = serialise_summary(house.ticks[-1].status)
    assert summary["thermometers"] == {"air": 3, "corner": 1.3, "door": -0.6}
    assert [(alert["signal"], alert["temperature"]) for alert in summary["alerts"]] == [("door", -0.6)]


def test_all_clear_waits_for_every_thermometer(house):
    hold_thermometers(house, STEP, air=4, corner=1, door=1.5)
    assert "ok" not in get_levels(hold_thermometers(house, HOUR, air=5, corner=3, door=1.5))
    message = hold_thermometers(house, HOUR, air=5, corner=3, door=3.5)[-1]
    assert message.texts["house"].startswith(
        "The house is back above 2 °C, after a lowest of 1 °C. It is 3.5 °C at “door”."
    )


def test_thermometer_that_dies_in_a_frost_holds_the_alert_until_the_others_recover(house):
    hold_thermometers(house, 2 * STEP, air=3.5, corner=0.5, door=3)
    assert "ok" not in get_levels(hold_thermometers(house, 2 * HOUR, air=4.5, door=4))
    assert serialise_summary(house.ticks[-1].status)["alerts"][0]["temperature"] is None
    message = hold_thermometers(house, HOUR, air=6, door=5.5)[-1]
    assert message.level == "ok"
    assert "“corner” still does not work" in message.text


def test_only_the_last_thermometer_wakes_and_any_other_ends_that(house):
    (quiet,) = hold_thermometers(house, 2 * HOUR, corner=3, door=5)
    assert (quiet.level, quiet.texts["house"]) == (
        "watch",
        "The sensor “air” is silent. The other thermometers keep watch. It is 3 °C at “corner”.",
    )
    assert get_levels(hold_thermometers(house, 2 * HOUR, door=5)) == ["watch"]
    house.silence(8 * HOUR)
    house.restart()
    (alarm,) = hold_thermometers(house, 25 * MINUTE)
    assert (alarm.level, alarm.headline) == ("warning", "thermometer lost")
    assert alarm.texts["house"].startswith(
        "The sensor “door” is silent. The last known temperature is 5 °C at “door”."
    )
    house.silence(0)
    messages = hold_thermometers(house, 5 * HOUR, air=6)
    assert "The sensor “air” works again." in messages[0].text
    assert not get_waking(messages)


def test_thermometers_that_fail_together_are_one_message(house):
    assert [message.headline for message in hold_thermometers(house, 25 * MINUTE)] == ["thermometer lost"]


def test_frost_is_critical_and_ends_while_the_target_is_dead(house):
    hold_thermometers(house, 2 * HOUR, corner=3, door=5)
    assert get_levels(hold_thermometers(house, STEP, corner=1.9, door=4)) == ["critical"]
    assert get_levels(hold_thermometers(house, HOUR, corner=3, door=5))[-1] == "ok"


def test_removed_thermometer_is_given_as_the_reason(house):
    hold_thermometers(house, STEP, air=4, corner=1, door=4)
    house.restart(thermometers=["door"])
    message = hold_thermometers(house, HOUR, air=4, door=4)[-1]
    assert message.texts["house"].startswith(
        "The alert has ended because “corner” is no longer one of the thermometers."
    )


def test_thermometer_that_two_zones_share_keeps_its_alerts():
    signals = {"air": {}, "corner": {"topic": "shared", "role": "thermometer"}}
    settings = ZoneSettings(target="air", signals=signals)
    assert find_duplicate_inputs({"first": settings, "second": settings})["second"] == set()


def test_house_that_stays_cold_wakes_on_the_ramp_and_is_cleared_by_the_night_limit(site):
    site.hold_temperature(8, HOUR)
    site.restart(limits=DAY_AND_NIGHT)
    assert site.hold_temperature(8, 4 * HOUR + 15 * MINUTE) == []
    first, *_ = site.hold_temperature(8, 10 * MINUTE)
    assert first.texts["house"].startswith("Too cold: it is 8 °C, and the limit is 8 °C.")
    site.restart()
    assert set(get_levels(site.hold_temperature(8, 11 * HOUR + 30 * MINUTE))) == {"critical"}
    assert len({alert.since for tick in site.ticks for alert in tick.status.alerts}) == 1
    (all_clear,) = site.hold_temperature(8, STEP)
    assert all_clear.texts["house"].startswith(
        "The alert has ended because the limit was changed from 12 °C to 6 °C."
    )


def test_house_that_recovers_by_day_is_back_above_the_day_limit(site):
    site.restart(limits=DAY_AND_NIGHT)
    site.hold_temperature(11, 7 * HOUR)
    assert site.hold_temperature(13, HOUR)[-1].texts["house"].startswith("The house is back above 12 °C")


def test_limit_counts_after_the_delay_also_across_a_restart(site):
    site.restart(limits={"low": 2, "delay": "30min"})
    for _ in range(3):
        assert site.hold_temperature(3, HOUR) + site.hold_temperature(1, 30 * MINUTE) == []
    assert not any(tick.status.alerts for tick in site.ticks)
    site.restart()
    assert site.run_steps(2.1) == []
    assert get_levels(site.run_steps(1)) == ["critical"]


@pytest.mark.parametrize("seed", range(4))
def test_no_frost_and_no_loss_is_silent_under_random_failures_and_restarts(house, seed):
    generator, temperature, start = random.Random(seed), 6.0, len(house.ticks)
    for _ in range(20):
        offsets = {"air": 0, "corner": -3, "door": generator.uniform(-2, -1)}
        names = generator.sample(sorted(offsets), generator.choice([0, 1, 2, 3, 3]))
        temperature = min(max(temperature + generator.uniform(-1.5, 1.3), 2), 7)
        hold_thermometers(house, 40 * MINUTE, **{name: temperature + offsets[name] for name in names})
        generator.choice([house.restart, lambda: house.silence(HOUR), lambda: None])()
    waking_texts = ""
    for tick in house.ticks[start:]:
        waking_texts += " ".join(message.text for message in get_waking(tick.messages))
        values = [value for value in tick.status.thermometers.values() if not math.isnan(value)]
        levels = [alert.level for alert in tick.status.alerts if alert.kind is Kind.TOO_COLD]
        if values and min(values) <= 2:
            assert levels == [Level.CRITICAL]
            assert "Too cold at" in waking_texts
            assert not any(
                message.level == "ok" and message.kind == Kind.TOO_COLD for message in tick.messages
            )
        is_lost = any(
            alert.kind is Kind.SENSOR and alert.level is Level.WARNING for alert in tick.status.alerts
        )
        assert is_lost == (not values)
        assert not is_lost or "would go unseen" in waking_texts
