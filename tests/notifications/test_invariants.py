"""The three invariants under random interleavings, checked from the zone's alerts and the messages alone."""

import itertools
import math
import random
import re
from contextlib import closing

import pytest

from svr_online.alerts.alert import Kind, Level
from svr_online.notifications import grouping, suppression, triggers, zone_policy
from svr_online.notifications.conditions import Severity
from svr_online.service import runner
from svr_online.service.state.store import Store
from tests.notifications.site import DAY, HOUR, MINUTE, STEP, Site

SEEDS = range(12)
DURATION = 2 * DAY


@pytest.fixture(autouse=True)
def _recover_in_one_go(monkeypatch):
    """A time slice would make the histories depend on the machine's speed."""
    monkeypatch.setattr(runner, "RECOVERY_SLICE_SECONDS", math.inf)


class Scenario:
    """A random history. `acknowledgements` and `silences` hold the times of those commands."""

    def __init__(self, store, seed):
        self.site, self._random = Site(store, has_model=seed % 4 == 1), random.Random(seed)
        self.acknowledgements, self.silences = [], []
        self._temperature = 4.0
        # Some histories leave most faults out, so that an incident wavers for long without an answer.
        faults = [self._kill_sensor, self._break_link, self._flap_link, self._restart, self._edit_settings]
        faults += [self._silence, self._acknowledge, self._toggle_receiver]
        actions = [self._run_dip] * 6 + [self._run_drift, *faults] * (seed % 3)
        self.site.hold_temperature(self._temperature, 2 * HOUR)
        end_time = self.site.time + DURATION
        while self.site.time < end_time:
            self._random.choice(actions)()
        self.site.is_receiver_up = True
        self.site.run_steps(self._temperature)

    def _move(self, temperature, step_count):
        self.site.ramp_temperature(self._temperature, temperature, rate=0.9)
        self._temperature = temperature
        self.site.hold_temperature(temperature, step_count * STEP)

    def _run_dip(self):
        temperature, step_count = self._random.choice([(1.8, 1)] * 6 + [(0.7, 1), (1.8, 24)])
        self._move(temperature, step_count)
        self._move(4.0, self._random.choice([6, 8, 14, 40]))

    def _run_drift(self):
        self._move(self._random.uniform(-5, 5), self._random.choice([1, 6, 60]))

    def _kill_sensor(self):
        self.site.hold_temperature(None, self._random.choice([30 * MINUTE, HOUR, 5 * HOUR]))

    def _break_link(self):
        self.site.set_link(is_up=False)
        self.site.hold_temperature(self._temperature, self._random.choice([10 * MINUTE, HOUR]))
        self.site.set_link(is_up=True)

    def _flap_link(self):
        for _ in range(6):
            self.site.set_link(is_up=False, seconds_ago=4 - STEP)
            self.site.run_steps(None)
            self.site.set_link(is_up=True)
            self.site.run_steps(None)

    def _restart(self):
        self.site.restart()

    def _edit_settings(self):
        edits = [{"target": "air"}, {"target": "middle"}, {"limits": {"low": 2}}, {"limits": {"low": 0.5}}]
        self.site.restart(**self._random.choice(edits))

    def _silence(self):
        self.site.silence(self._random.choice([HOUR, 8 * HOUR]))
        self.silences.append(self.site.time)

    def _acknowledge(self):
        tokens = [message.token for message in self.site.delivered if message.token]
        if tokens and self.site.policy.acknowledge_token(tokens[-1]):
            self.acknowledgements.append(self.site.time)

    def _toggle_receiver(self):
        self.site.is_receiver_up = not self.site.is_receiver_up


def get_alert(tick, kind):
    return next((alert for alert in tick.status.alerts if alert.kind is kind), None)


def is_critical(tick):
    return (alert := get_alert(tick, Kind.TOO_COLD)) is not None and alert.level is Level.CRITICAL


def get_excess(tick):
    return max(tick.status.settings.limits.low - tick.status.temperature, 0) if tick.has_reading else 0


def get_frost_messages(tick):
    """Return the waking messages that describe the frost."""
    return [message for message in tick.messages if message.is_waking and "Too cold: " in message.text]


def split_incidents(ticks, kind):
    """Yield the ticks of each incident of `kind`, including its six trailing hours."""
    incident, last_time = [], None
    for tick in ticks:
        if incident and tick.time - last_time > 6 * HOUR:
            yield incident
            incident = []
        if get_alert(tick, kind):
            last_time = tick.time
        if incident or last_time == tick.time:
            incident.append(tick)
    if incident:
        yield incident


def find_required_alarms(scenario, incident):
    """Yield the ticks at which the first invariant requires a waking message about the frost."""
    answers = scenario.acknowledgements + scenario.silences
    notified_excess, last_onset, was_critical = 0, None, False
    for tick in incident:
        if is_critical(tick):
            is_onset = not was_critical
            is_first = is_onset and last_onset is None
            is_after_answer = (
                is_onset and not is_first and any(last_onset <= time < tick.time for time in answers)
            )
            if is_first or is_after_answer or get_excess(tick) >= notified_excess + 2:
                yield tick
            last_onset = tick.time if is_onset else last_onset
        for message in tick.messages:
            if match := re.search(r"it is (\S+) °C, and the limit is (\S+) °C", message.text):
                notified_excess = float(match[2]) - float(match[1]) + 0.05  # the text is rounded
            elif message.kind == Kind.TOO_COLD and "last worked" not in message.text:
                notified_excess = 0
        # An alert that an edit has removed still counts until a reading shows otherwise.
        was_critical = is_critical(tick) or (was_critical and not tick.has_reading)


def assert_never_silent(scenario):
    ticks = scenario.site.ticks
    for incident in split_incidents(ticks, Kind.TOO_COLD):
        for tick in find_required_alarms(scenario, incident):
            assert get_frost_messages(tick), f"no alarm at {tick.time}"
        waking = [
            tick
            for tick in incident
            if (alert := get_alert(tick, Kind.TOO_COLD)) and alert.level is not Level.WATCH
        ]
        if first := next((tick for tick in waking if not tick.is_silenced), None):
            earlier = [message for tick in incident if tick.time <= first.time for message in tick.messages]
            assert any(message.is_waking and "Too cold" in message.text for message in earlier)
    for incident in split_incidents(ticks, Kind.SENSOR):
        # The broker's message stands for the thermometer until the link has been back for 15 minutes.
        start = next(
            (tick.time for tick in incident if get_alert(tick, Kind.SENSOR).level is Level.WARNING), None
        )
        nearby = [
            message for tick in ticks if start - HOUR <= tick.time <= start for message in tick.messages
        ]
        kinds = {message.kind for message in nearby if message.is_waking}
        assert "broker" in kinds or any(
            "is silent" in message.text for message in nearby if message.is_waking
        )
    for previous, tick in itertools.pairwise(ticks):
        is_blind = get_alert(tick, Kind.SENSOR) and get_alert(previous, Kind.SENSOR)
        if is_blind and all(item.is_link_up for item in ticks if 0 <= tick.time - item.time <= 20 * MINUTE):
            earlier = [message for item in ticks if item.time <= tick.time for message in item.messages]
            assert any("is silent" in message.text for message in earlier), f"nothing sent by {tick.time}"
    delivered_ids = {(message.time, message.text) for message in scenario.site.delivered}
    for level in ("critical", None):
        messages = [message for message in scenario.site.messages if level in (None, message.level)]
        assert not messages or (messages[-1].time, messages[-1].text) in delivered_ids


def assert_no_false_all_clear(scenario):
    critical_limit = None
    for tick in scenario.site.ticks:
        for message in tick.messages:
            if message.level != "ok" or message.kind == "acknowledgement":
                continue
            assert tick.has_reading, f"{message.text} at {tick.time}"
            assert f"It is {round(tick.status.temperature, 1) or 0:g} °C" in message.text
            if message.kind == Kind.TOO_COLD:
                assert not is_critical(tick)
                limit = tick.status.settings.limits.low
                assert tick.status.temperature > limit
                assert "back above" not in message.text or limit == critical_limit
            if "works again" in message.text:
                assert not get_alert(tick, Kind.SENSOR)
        if is_critical(tick):
            critical_limit = tick.status.settings.limits.low


def assert_no_storm(scenario):
    for incident in split_incidents(scenario.site.ticks, Kind.TOO_COLD):
        required_times = {tick.time for tick in find_required_alarms(scenario, incident)}
        messages = [
            message for tick in incident for message in tick.messages if message.kind == Kind.TOO_COLD
        ]
        times = [message.time for message in messages if message.time not in required_times]
        assert all(later - time >= DAY for time, later in zip(times, times[12:], strict=False))
        assert_repeats_continue(scenario, incident)
        assert_worse_recurrences_are_sent(incident)


def assert_repeats_continue(scenario, incident):
    message_times = []
    for tick in incident:
        message_times += [tick.time] * bool(get_frost_messages(tick))
        is_answered = message_times and any(time >= message_times[-1] for time in scenario.acknowledgements)
        if is_critical(tick) and not tick.is_silenced and not is_answered:
            max_seconds = 20 * MINUTE if len(message_times) == 1 else 4 * HOUR
            assert tick.time - message_times[-1] <= max_seconds, f"no repeat by {tick.time}"


def assert_worse_recurrences_are_sent(incident):
    worst_excess, worst_seconds, last_message_time = 0, 0, 0
    for is_excursion, group in itertools.groupby(incident, is_critical):
        ticks, excess = list(group), 0
        for tick in ticks if is_excursion else ():
            last_message_time = tick.time if get_frost_messages(tick) else last_message_time
            excess = max(excess, get_excess(tick))
            is_worse = excess > worst_excess + 0.25 or tick.time - ticks[0].time > worst_seconds + 30 * MINUTE
            if is_worse and not tick.is_silenced and last_message_time < ticks[0].time:
                assert tick.time - last_message_time <= HOUR, f"a worse recurrence waits at {tick.time}"
        if is_excursion:
            worst_excess, worst_seconds = (
                max(worst_excess, excess),
                max(worst_seconds, ticks[-1].time - ticks[0].time),
            )


def check_invariants(directory, seed):
    with closing(Store(directory / f"{seed}.db")) as store:
        scenario = Scenario(store, seed)
    assert scenario.site.messages
    assert_never_silent(scenario)
    assert_no_false_all_clear(scenario)
    assert_no_storm(scenario)


@pytest.mark.parametrize("seed", SEEDS)
def test_invariants_hold(tmp_path, seed):
    check_invariants(tmp_path, seed)


def suppress_everything_in_silence(trigger, budget, now, *, is_silenced):
    return is_silenced or not budget.has_capacity(trigger, now)


def ignore_warnings(incident, now, *, is_fresh):
    return (
        None
        if incident.severity is Severity.WARNING
        else triggers.get_trigger(incident, now, is_fresh=is_fresh)
    )


SAFEGUARD_REMOVALS = {
    "deepening": [(triggers, "DEEPENING_STEP", 100)],
    "first warning": [(zone_policy, "get_trigger", ignore_warnings)],
    "rearming": [(zone_policy.escalation, "record_silence", lambda incident: None)],
    "alarms pass a silence": [(zone_policy, "is_suppressed", suppress_everything_in_silence)],
    "the grace period ends": [(zone_policy, "LINK_GRACE_SECONDS", 10 * DAY)],
    "fresh reading": [(module, "has_fresh_reading", lambda *_: True) for module in (grouping, zone_policy)],
    "first repeat": [(triggers, "FIRST_REPEAT_SECONDS", HOUR)],
    "endless repeats": [(triggers, "MAX_REPEAT_SECONDS", dict.fromkeys(Level, 10 * DAY))],
    "worse recurrence": [(triggers, "WORSE_EXCESS", 100), (triggers, "WORSE_SECONDS", 10 * DAY)],
    "budget": [(suppression, "MAX_DAILY_MESSAGES", 1000)],
}


@pytest.mark.parametrize("safeguard", SAFEGUARD_REMOVALS)
def test_invariants_fail_without_a_safeguard(tmp_path, monkeypatch, safeguard):
    for target, name, replacement in SAFEGUARD_REMOVALS[safeguard]:
        monkeypatch.setattr(target, name, replacement)
    with pytest.raises(AssertionError):  # noqa: PT012
        for seed in SEEDS:
            check_invariants(tmp_path, seed)
