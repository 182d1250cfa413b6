import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.settings import format_duration, parse_duration


@pytest.mark.parametrize("text", ["90min", "90m", "1.5h", "1h30min", " 1 Hour 30 Minutes ", "5400s"])
def test_equivalent_duration_formats_parse_to_same_seconds(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize("text", [5, "5", "", "-5min", "5 parsecs", "1:30", None, "5ms"])
def test_invalid_duration_is_rejected(text):
    with pytest.raises(ValueError, match="write it like"):
        parse_duration(text)


@given(st.integers(0, 10**8))
def test_formatted_duration_round_trips(seconds):
    assert parse_duration(format_duration(seconds)) == seconds
