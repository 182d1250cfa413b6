"""Unit conversion and time zone lookup."""

import pytest

from svr_online.errors import UserError
from svr_online.signals.timezones import find_timezone
from svr_online.temperature import from_celsius, to_celsius


@pytest.mark.parametrize(
    ("value", "unit", "celsius"), [(185, "F", 85), (-196.6, "F", -127), (273.15, "K", 0)]
)
def test_error_codes_survive_conversion_exactly(value, unit, celsius):
    assert to_celsius(value, unit) == celsius
    assert from_celsius(celsius, unit) == pytest.approx(value)


@pytest.mark.parametrize("name", ["Europe/Atlantis", "Europe", "../passwd"])
def test_unknown_time_zone_raises_a_user_error_with_an_example(name):
    with pytest.raises(UserError, match="Europe/Amsterdam"):
        find_timezone(name)
