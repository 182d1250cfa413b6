"""Limits by time of day: their values, clock changes and settings."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from svr_online.config.limit_settings import Limits

BERLIN = ZoneInfo("Europe/Berlin")
DAY_AND_NIGHT = {"07:00": 12, "19:00": 6}


def get_values(schedule, *iso_times):
    return [schedule.get_value(datetime.fromisoformat(text).timestamp(), BERLIN) for text in iso_times]


def test_stricter_value_ramps_in_and_looser_value_applies_at_once():
    limits = Limits(low=DAY_AND_NIGHT, high={"7am": 30, "7pm": 20})
    times = [f"2026-01-10T{text}+01:00" for text in ("06:59:59", "07:00", "07:30", "19:00", "19:15", "20:00")]
    assert get_values(limits.low_schedule, *times) == [6, 6, 9, 6, 6, 6]
    assert get_values(limits.high_schedule, *times) == [20, 30, 30, 30, 27.5, 20]


@pytest.mark.parametrize(("hour", "expected"), [(6, [0, 6, 0, 6]), (8.5, [6, 6, 0, 6]), (10, [0, 0, 0, 6])])
def test_tightening_counts_until_an_hour_after_the_ramp(hour, expected):
    timestamps = 3600.0 * np.array([hour, 12, 20, 36])
    assert Limits(low=DAY_AND_NIGHT).low_schedule.get_tightening(timestamps, UTC).tolist() == expected
    high = Limits(high={key: -value for key, value in DAY_AND_NIGHT.items()}).high_schedule
    assert high.get_tightening(timestamps, UTC).tolist() == expected


def test_ramp_continues_from_an_unfinished_one_and_across_midnight():
    schedule = Limits(low={"12:00": 0, "23:30": 8, "00:00": 10}).low_schedule
    times = [f"2026-01-10T{text}+01:00" for text in ("00:00", "00:30", "01:00")]
    assert get_values(schedule, *times) == [4, 7, 10]


@pytest.mark.parametrize(("day", "offset"), [("2026-03-28", 1), ("2026-03-29", 2), ("2026-10-25", 1)])
def test_schedule_follows_the_wall_clock(day, offset):
    times = [f"{day}T{text}+0{offset}:00" for text in ("07:00", "08:00", "18:59", "19:00")]
    assert get_values(Limits(low=DAY_AND_NIGHT).low_schedule, *times) == [6, 12, 12, 6]


def test_skipped_time_applies_at_the_clock_change_and_repeated_time_applies_once():
    schedule = Limits(low={"02:30": 12, "19:00": 6}).low_schedule
    spring = [f"2026-03-29T{text}+02:00" for text in ("03:00", "03:30", "04:00")]
    autumn = [f"2026-10-25T{text}" for text in ("02:30+02:00", "02:00+01:00", "02:30+01:00")]
    assert get_values(schedule, *spring) == get_values(schedule, *autumn) == [6, 9, 12]


@given(
    st.dictionaries(st.integers(0, 1439), st.integers(-20, 20), min_size=1, max_size=6),
    st.sampled_from(["2026-03-28", "2026-10-24", "2026-04-03"]),
    st.sampled_from([UTC, BERLIN, ZoneInfo("Australia/Lord_Howe")]),
)
def test_low_limit_stays_within_its_values_and_never_jumps_up(value_by_minute, day, timezone):
    setting = {f"{minute // 60}:{minute % 60}": value for minute, value in value_by_minute.items()}
    schedule = Limits(low=setting).low_schedule
    timestamps = datetime.fromisoformat(f"{day}T00:00Z").timestamp() + np.arange(0, 3 * 86400, 60)
    values = schedule.get_values(timestamps, timezone)
    assert schedule.contains_value(values.min())
    assert schedule.contains_value(values.max())
    assert np.diff(values).max() <= np.ptp(list(value_by_minute.values())) / 60 + 0.01
    assert [schedule.get_value(timestamp, timezone) for timestamp in timestamps[::500]] == pytest.approx(
        values[::500]
    )


def test_settings_are_normalised_and_survive_a_dump():
    limits = Limits(low={"7.00": "50F", "7pm": "4,5"}, high={"08:00": 30, "20:00": "30 °C"}, delay="30min")
    assert (limits.low, limits.high, limits.delay) == ({"07:00": 10, "19:00": 4.5}, 30, 1800)
    assert Limits(delay="0").delay == 0
    assert Limits.model_validate(limits.model_dump()).model_dump() == limits.model_dump()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"low": {}}, "from 1 to 48 times"),
        ({"low": {"7.5": 12}}, "'7.5' is not a time of day"),
        ({"low": {"day": 12}}, "'day' is not a time of day"),
        ({"low": {"7:00": 12, "07:00": 6}}, "07:00 is given twice"),
        ({"low": {"07:00": None}}, "not a temperature"),
        ({"low": "1e999"}, "not a temperature"),
        ({"low": DAY_AND_NIGHT, "high": {"06:00": 30, "12:00": 10}}, r"\(12 °C\).*\(10 °C\) at 13:00"),
        ({"delay": "30"}, "not a duration"),
        ({"delay": "2d"}, "at most 6h"),
    ],
)
def test_invalid_settings_are_rejected(settings, expected):
    with pytest.raises(ValidationError, match=expected):
        Limits(**settings)
