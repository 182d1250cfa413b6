import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.alerts.alert import Alert, AlertEvent, Change, Kind, Level
from svr_online.alerts.episodes import Episode
from svr_online.alerts.milestones import Milestone, MilestoneType
from svr_online.logs import Series
from svr_online.replay.alarm_scores import match_alarms, score_limit

HOUR = 3600


def create_hourly_series(*values):
    return Series("air", HOUR * np.arange(len(values)), np.array(values, float))


def score_readings(readings, episodes, kind, limit, gaps=()):
    excesses = (readings.values - limit) * (1 if kind is Kind.TOO_HOT else -1)
    return score_limit([Series("air", readings.stamps, excesses)], episodes, gaps, delay=0)


def create_episode(kind, end_hour, **hours):
    levels = [(int(hour * HOUR), Level(level)) for level, hour in hours.items()]
    event = AlertEvent(0, Change.BEGAN, Alert(kind, levels[-1][1], "air"), None, 0, ())
    return Episode(event, levels, {MilestoneType.ENDED: Milestone(MilestoneType.ENDED, end_hour * HOUR)})


def test_crossings_less_than_three_hours_apart_are_merged():
    readings = create_hourly_series(30, 32, 31, 33, 30, 30, 34, 30)
    scores = score_readings(readings, [create_episode(Kind.TOO_HOT, 7, critical=1)], Kind.TOO_HOT, 32)
    assert scores.crossings == [(HOUR, 3 * HOUR), (6 * HOUR, 6 * HOUR)]
    assert scores.warning.onsets == {}


def test_any_thermometer_crosses_once_it_has_been_past_the_limit_for_the_delay():
    excesses = [
        create_hourly_series(1, -9, -9, -9, 1, 1, *[-9] * 6),
        create_hourly_series(*[-9] * 9, 1, 1, 1),
    ]
    crossings = score_limit(excesses, [], [], delay=HOUR).crossings
    assert crossings == [(5 * HOUR, 5 * HOUR), (10 * HOUR, 11 * HOUR)]


def test_lead_times_and_false_alarms_are_counted_per_level():
    readings = create_hourly_series(*[10] * 5, 2, 1, 0, *[10] * 30)
    episodes = [
        create_episode(Kind.TOO_COLD, 8, watch=2, warning=6.5, critical=7),
        create_episode(Kind.TOO_COLD, 16, watch=15),
        create_episode(Kind.COLDER_THAN_EXPECTED, 21, warning=20),
    ]
    scores = score_readings(readings, episodes, Kind.TOO_COLD, 0)
    assert [matches.compute_score(()) for matches in (scores.warning, scores.watch, scores.baseline)] == [
        (1, 30, 1),
        (1, 300, 2),
        (1, 60, 0),
    ]
    assert scores.baseline_margin == 1


def test_crossings_at_the_start_and_after_a_gap_and_a_warning_into_a_gap_are_not_judged():
    values = np.array([0, *[9] * 9, *[np.nan] * 40, 0, *[9] * 9, 0, 9])
    readings = Series("air", HOUR * np.flatnonzero(np.isfinite(values)), values[np.isfinite(values)])
    episodes = [create_episode(Kind.TOO_COLD, 51, warning=8)]
    scores = score_readings(readings, episodes, Kind.TOO_COLD, 0, gaps=[(9 * HOUR, 50 * HOUR)])
    assert [start // HOUR for start, _ in scores.crossings] == [0, 50, 60]
    assert scores.unjudged_starts == {0, 50 * HOUR}
    assert scores.warning == ({}, [], [(8 * HOUR, 9 * HOUR)])


@pytest.mark.parametrize(
    ("alarms", "expected"),
    [
        ([(49.9, 51)], (0, None, 0)),  # less than MIN_NOTICE_MINUTES, but not false
        ([(47, 48)], (1, 180, 0)),  # ended less than MERGE_GAP_SECONDS before the crossing
        ([(40, 41)], (0, None, 1)),
        ([(1, 51)], (0, None, 1)),  # started more than MAX_NOTICE_SECONDS before the crossing
        ([(10, 10), (11, 11), (14, 14)], (0, None, 2)),
        ([(52, 53)], (0, None, 0)),  # started less than MERGE_GAP_SECONDS after the crossing
        ([(90, 100)], (0, None, 0)),  # still active when the readings stop
    ],
)
def test_alarm_is_classified_as_timely_false_or_neither(alarms, expected):
    intervals = [(int(start * HOUR), int(end * HOUR)) for start, end in alarms]
    assert match_alarms(intervals, [(50 * HOUR, 51 * HOUR)], [100 * HOUR]).compute_score(()) == expected


@given(st.lists(st.integers(-3, 8), min_size=1, max_size=60))
def test_high_limit_scores_mirror_low_limit_scores(values):
    cold = score_readings(create_hourly_series(*values), [], Kind.TOO_COLD, 0)
    assert cold == score_readings(create_hourly_series(*(-value for value in values)), [], Kind.TOO_HOT, 0)
    assert cold.baseline.compute_score(()).warned <= len(cold.crossings)
