from datetime import UTC, date, datetime, time, timedelta

import pytest

from svr_online.service.notify.evening import build_summary, is_summary_due
from tests.notifications.site import DAY, HOUR, Site

EVENING = datetime(2027, 1, 15, 17, tzinfo=UTC)


@pytest.mark.parametrize(
    ("minutes", "start_minutes", "last_date", "is_due"),
    [
        (-1, -600, None, False),
        (0, -1, date(2027, 1, 14), True),
        (1, -600, date(2027, 1, 15), False),
        (61, 60, None, False),
        (70, 60, None, True),
        (300, 280, None, False),
    ],
)
def test_summary_is_due_once_and_after_a_late_start(minutes, start_minutes, last_date, is_due):
    now, start_time = (EVENING + timedelta(minutes=value) for value in (minutes, start_minutes))
    assert is_summary_due(time(17), now, start_time, last_date) == is_due


def test_summary_gives_the_low_its_chance_and_what_needs_attention():
    site = Site(None, has_model=True)
    site.ramp_temperature(8, 12, rate=0.02)
    status = site.ticks[-1].status
    site.hold_temperature(None, 2 * HOUR)
    low = f"{round(status.tonight.value, 1):g} °C"
    message = build_summary([status], ["URL 2 does not work."], DAY)
    assert (message.is_waking, message.title) == (False, f"house {low}: tonight’s low")
    assert message.text.startswith(f"URL 2 does not work.\nhouse: It is 12 °C. Tonight’s low: about {low} at")
    assert "Chance of reaching 2 °C tonight: " in message.text
    assert "The sensor “air” is silent." in build_summary([site.ticks[-1].status], [], DAY).text
