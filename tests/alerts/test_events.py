"""The events that a zone's alerts produce, and their descriptions."""

import math
from datetime import UTC
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.alerts.active import ActiveAlerts
from svr_online.alerts.alert import Alert, Change, Kind, Level
from svr_online.alerts.episodes import build_episodes
from svr_online.alerts.wording import format_alert
from svr_online.signals.signal_status import Fault

COLD_ALERTS = {level: Alert(Kind.TOO_COLD, level, "air", limit=2) for level in Level}
STATES = st.dictionaries(st.sampled_from(list(Kind)), st.sampled_from(list(Level)))


@given(st.lists(STATES))
def test_events_determine_the_active_alerts(states):
    active, tracked_levels = ActiveAlerts(), {}
    for timestamp, levels in enumerate(states, 1):
        events = active.update(timestamp, [Alert(kind, level, "air") for kind, level in levels.items()], 5)
        assert len(events) == sum(tracked_levels.get(kind) != levels.get(kind) for kind in Kind)
        for event in events:
            assert event.before == tracked_levels.pop(event.alert.kind, None)
            if event.change is not Change.ENDED:
                tracked_levels[event.alert.kind] = event.alert.level
        assert tracked_levels == levels


def test_episode_records_the_timestamp_of_every_level_and_crossing():
    active, levels = (
        ActiveAlerts(),
        [Level.WATCH, Level.CRITICAL, Level.CRITICAL, Level.WATCH, Level.CRITICAL],
    )
    events = [
        event
        for timestamp, level in enumerate(levels, 1)
        for event in active.update(timestamp, [COLD_ALERTS[level]], 1)
    ]
    assert (active.alerts[0].began, active.alerts[0].since) == (1, 5)
    (episode,) = build_episodes(events + active.update(6, [], 9))
    assert (
        episode.start_timestamp,
        episode.warning_timestamp,
        episode.crossing_timestamps,
        episode.end_timestamp,
    ) == (1, 2, [2, 5], 6)


def test_change_of_minutes_emits_no_event():
    active = ActiveAlerts()
    active.update(1, [COLD_ALERTS[Level.WARNING]._replace(minutes=60)], 4)
    assert active.update(2, [COLD_ALERTS[Level.WARNING]._replace(minutes=55)], 4) == []
    assert active.alerts[0].minutes == 55


@pytest.mark.parametrize(
    ("temperature", "unit", "text"),
    [
        (-1, "C", "Too cold: it is -1 °C, and the limit is 2 °C."),
        (12, "F", "Too cold: it reached 35.6 °F, and is now back at 53.6 °F."),
        (math.nan, "C", "Too cold: it had reached 2 °C when the sensor last worked."),
    ],
)
def test_critical_description_depends_on_the_current_temperature(temperature, unit, text):
    assert format_alert(COLD_ALERTS[Level.CRITICAL], temperature, unit, UTC) == text


def test_warning_does_not_say_that_a_limit_already_passed_may_be_reached():
    alert = Alert(Kind.TOO_COLD, Level.WARNING, "air", limit=9, chance=0.8, earliest=27000, until=28800)
    assert format_alert(alert, 8, "C", UTC) == (
        "Too cold soon: it is 8 °C, and may be past the limit of 9 °C as early as 07:30 "
        "(80% chance by 08:00)."
    )


def test_every_fault_has_a_distinct_description():
    alerts = [Alert(Kind.SENSOR, Level.WARNING, "air", fault) for fault in Fault]
    assert len({format_alert(*case, "C", UTC) for case in product(alerts, [math.nan])}) == len(Fault)
