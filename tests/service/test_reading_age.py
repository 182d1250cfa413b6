"""A reading's age includes the time for which the daemon was stopped."""

import pytest

from tests.service.house import START, build_zone_settings, open_stored_harness, simulate_readings

ROWS = simulate_readings(60)
LAST_TIMESTAMP = ROWS[-1][1]
DOWNTIME_SECONDS = 5 * 3600


@pytest.mark.parametrize("is_reboot", [False, True])
@pytest.mark.parametrize(("clock", "wall_offset"), [("arrival", 0), ("payload", 0), ("payload", 10**7)])
def test_age_is_true_after_a_restart(state_path, clock, wall_offset, is_reboot):
    settings = build_zone_settings(clock=clock)
    with open_stored_harness(state_path, settings, wall=START + wall_offset) as harness:
        harness.send_in_real_time(ROWS)
        harness.advance_clocks(5)
        assert harness.status.forecast
    wall, monotonic = (seconds + DOWNTIME_SECONDS for seconds in harness.now)
    with open_stored_harness(
        state_path, settings, wall=wall, monotonic=9 if is_reboot else monotonic
    ) as harness:
        harness.advance_clocks(60)
        status = harness.status
        assert status.target.age == pytest.approx(DOWNTIME_SECONDS + 65, abs=2)
        assert status.time == pytest.approx(LAST_TIMESTAMP + DOWNTIME_SECONDS + 65, abs=2)
        assert (status.target.is_overdue, status.forecast) == (True, None)
        assert status.description.startswith("waiting for a reading")
        for seconds in (65, 365, 665):
            harness.send_readings(
                [("temperature", LAST_TIMESTAMP + DOWNTIME_SECONDS + seconds, 15 + seconds / 999)]
            )
            harness.advance_clocks(300 if seconds < 665 else 20)
        assert (harness.status.target.age < 30, harness.status.target.is_overdue) == (True, False)
