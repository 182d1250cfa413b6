"""The report's figures in a real browser, against those worked out from the log's readings."""

import re
from datetime import datetime, timedelta

import pytest

from tests.report.house_log import (
    CHICAGO,
    HOUR,
    ISOLATED_TIME,
    LIMITS,
    MIN_VALUE,
    READINGS,
    STEP,
    compute_humidity,
    parse_timestamp,
)
from tests.support.browser import Chart, normalize_text

SIGNS = {"low": -1, "high": 1}
PERIODS = {"low": ("#nights", 18, 14), "high": ("#days", 8, 10)}  # the section, its start hour and its hours
READ_ROWS = """(rows) => rows.map((row) => ({
    ...Object.fromEntries([...row.cells].map((cell) => [cell.dataset.title, cell.textContent])),
    timeline: [...row.querySelectorAll(".timeline li")].map((item) => (
        [item.dataset.event, item.querySelector("time").dateTime, item.textContent]
    )),
}))"""

for_each_limit = pytest.mark.parametrize("direction", LIMITS)


def find_crossings(direction):
    """Return the timestamps past the limit, in groups that are three hours apart."""
    crossings = []
    for timestamp, value in READINGS.items():
        if SIGNS[direction] * (value - LIMITS[direction]) >= 0:
            if not crossings or timestamp - crossings[-1][-1] >= 3 * HOUR:
                crossings.append([])
            crossings[-1].append(timestamp)
    return crossings


def group_by_period(direction):
    """Return the timestamps of the readings in each night or daytime, by the date on which it begins."""
    _, start_hour, hours = PERIODS[direction]
    periods = {}
    for timestamp in READINGS:
        # Arithmetic on an aware datetime follows the wall clock.
        shifted = datetime.fromtimestamp(timestamp, CHICAGO) - timedelta(hours=start_hour, seconds=1)
        if shifted.hour < hours:
            periods.setdefault(shifted.date(), []).append(timestamp)
    return periods


def find_extreme(timestamps, direction):
    return max(timestamps, key=lambda timestamp: SIGNS[direction] * READINGS[timestamp])


def format_clock(timestamp):
    return f"{datetime.fromtimestamp(timestamp, CHICAGO):%H:%M}"


def read_rows(page, selector):
    rows = page.locator(selector).evaluate_all(READ_ROWS)
    return [
        {key: normalize_text(value) if isinstance(value, str) else value for key, value in row.items()}
        for row in rows
    ]


def list_counted_rows(page, direction):
    """Tap each count of a verdict, and return the rows that are then visible, by outcome."""
    rows_by_outcome = {}
    for link in page.locator(f"#{direction}-verdict .counts a").all():
        link.tap()
        rows = rows_by_outcome[link.get_attribute("data-outcome")] = read_rows(
            page, "#incidents tbody tr:visible"
        )
        assert len(rows) == int(link.locator("b").inner_text())
    return rows_by_outcome


def get_event_times(row):
    return {event: parse_timestamp(time) for event, time, _ in row["timeline"]}


@for_each_limit
def test_verdict_counts_the_log_without_javascript(browser, report, direction):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(report.path.as_uri())
        verdict = normalize_text(page.inner_text(f"#{direction}-verdict"))
        error_text = page.inner_text(f"{PERIODS[direction][0]} .score")
        assert page.title() == "house.csv: replay report"
    crossings, periods = find_crossings(direction), group_by_period(direction).values()
    past_timestamps = {timestamp for crossing in crossings for timestamp in crossing}
    period_count = sum(not past_timestamps.isdisjoint(timestamps) for timestamps in periods)
    assert (
        f"limit of {LIMITS[direction]} °F was reached {len(crossings)} times, on {period_count} " in verdict
    )
    assert ("For lack of readings, 1 of those times " in verdict) == (direction == "low")
    assert f"off by {report.summary[f'{direction}s']['mae']:.2f} °F" in normalize_text(error_text)


@for_each_limit
def test_each_count_lists_its_rows_and_each_crossing_is_in_one(phone, direction):
    rows = list_counted_rows(phone, direction)
    warned, missed, set_aside = (
        [*map(get_event_times, rows[key])] for key in ("warned", "missed", "set_aside")
    )
    reached_times = [times["reached"] for times in warned + missed + set_aside if "reached" in times]
    assert sorted(reached_times) == [crossing[0] for crossing in find_crossings(direction)]
    assert [times["reached"] for times in set_aside if "reached" in times] == [ISOLATED_TIME] * (
        direction == "low"
    )
    assert warned
    assert all(times["reached"] - times["warning"] >= 15 * 60 for times in warned)
    assert all(times["reached"] - times.get("warning", times["reached"]) < 15 * 60 for times in missed)

    false_warning_count, false_count = (
        len(rows["false_warning"]),
        len(rows["false_warning"] + rows["false_watch"]),
    )
    assert false_count
    warning, any_level, _ = read_rows(phone, f"#{direction}-verdict tbody tr")
    assert warning["Warned in time"] == f"{len(warned)} of {len(warned + missed)}"
    assert (warning["False alarms"], any_level["False alarms"]) == (
        str(false_warning_count),
        str(false_count),
    )


@for_each_limit
def test_each_temperature_in_a_timeline_is_the_reading_at_its_time(phone, direction):
    rows = [row for rows in list_counted_rows(phone, direction).values() for row in rows]
    assert len(rows) > len(find_crossings(direction))
    for row in rows:
        for _, time, text in row["timeline"]:
            timestamp = parse_timestamp(time)
            value = READINGS.get(timestamp) or READINGS[timestamp - STEP]  # the error code is skipped
            assert normalize_text(text).endswith(f"{format_clock(timestamp)} {value} °F")
        times = get_event_times(row)
        timestamps = [time for time in READINGS if min(times.values()) <= time <= max(times.values())]
        assert times[f"{direction}est"] == find_extreme(timestamps, direction)


@for_each_limit
def test_each_period_is_a_row_and_a_mark_with_the_same_readout(phone, report, direction):
    section, periods = PERIODS[direction][0], group_by_period(direction)
    rows, chart = read_rows(phone, f"{section} tbody tr"), Chart(phone, f"{section} .chart")
    records = {
        datetime.fromisoformat(record["issued"]).date(): record for record in report.summary[section[1:]]
    }
    names = ["Warned in time", "Missed", "False warning", "False watch", "Set aside", f"Measured {direction}"]
    marks = sorted((time, value, name) for name in names for time, value in chart.get_values(name).items())
    assert len(records) > 5
    for (date, timestamps), row, (mark_time, mark_value, mark_name) in zip(
        periods.items(), rows, marks, strict=True
    ):
        extreme_time, measured = find_extreme(timestamps, direction), row[f"Measured {direction}"]
        assert row.get("Night of", row.get("Day")) == f"{date:%a} {date.day} {date:%b %Y}"
        assert measured.startswith(f"{READINGS[extreme_time]} °F at {format_clock(extreme_time)}")
        assert ("incomplete" in measured) == (len(timestamps) * STEP < 0.85 * PERIODS[direction][2] * HOUR)
        assert (mark_value, mark_name) == (READINGS[extreme_time], row["Outcome"] or f"Measured {direction}")
        is_reached = SIGNS[direction] * (mark_value - LIMITS[direction]) >= 0
        if "incomplete" not in measured:
            assert is_reached == (row["Outcome"] in ("Warned in time", "Missed"))
        readout = chart.tap_time(mark_time)
        assert all(row[title] in readout for title in row if title not in ("Night of", "Day", "timeline"))
        if record := records.get(date):
            texts = f"{row[f'Forecast {direction}']} {row['90% band']}"
            expected = [record[key] for key in (direction, "lower", "upper")]
            assert [*map(float, re.findall(r"[\d.]+", texts))] == pytest.approx(expected, abs=0.051)
            assert int(re.search(r"\d+", row["Chance"])[0]) == pytest.approx(100 * record["chance"], abs=5)


def test_humid_hours_and_the_humidity_chart_match_the_readings(phone, chart):
    nights = zip(group_by_period("low").values(), read_rows(phone, "#nights tbody tr"), strict=True)
    hours = [
        (
            sum(compute_humidity(time) >= 90 for time in timestamps) * STEP / HOUR,
            float(row["Humid hours"].split()[0]),
        )
        for timestamps, row in nights
        if row["Humid hours"][:1].isdigit()
    ]
    assert len(hours) > 5
    assert [shown for _, shown in hours] == pytest.approx([expected for expected, _ in hours], abs=0.051)
    plotted = Chart(phone, "#humidity-chart").get_values("Measured")
    assert len(plotted) > 100
    assert all(value == compute_humidity(time) for time, value in plotted.items() if time in READINGS)


def test_chart_steps_through_the_filtered_incidents_and_to_the_coldest_night(phone, chart):
    phone.tap("#coldest-night")
    assert f"Measured low {MIN_VALUE} °F" in normalize_text(phone.inner_text("#selection"))
    assert f"lowest {format_clock(ISOLATED_TIME)}" in chart.labels
    phone.tap("#low-verdict [data-outcome=warned]")
    reached_times = [
        get_event_times(row)["reached"] for row in read_rows(phone, "#incidents tbody tr:visible")
    ]
    index = next(index for index, time in enumerate(reached_times) if time > ISOLATED_TIME)
    for button, offset in (("#next-incident", 0), ("#next-incident", 1), ("#previous-incident", 0)):
        phone.tap(button)
        time = reached_times[index + offset]
        assert chart.range[0] < time < chart.range[1] < time + 24 * HOUR
        assert f"limit reached {format_clock(time)}" in chart.labels
        assert (
            phone.inner_text("#incident-position")
            == f"{index + offset + 1} of {len(reached_times)} incidents"
        )


def test_readout_in_an_alert_quotes_only_the_reading_at_its_own_time(phone, chart):
    phone.tap("#low-verdict [data-outcome=warned]")
    row = phone.locator("#incidents tbody tr:visible").first
    time = parse_timestamp(row.locator("[data-event=reached] time").get_attribute("datetime"))
    row.tap()
    readout = chart.tap_time(time)
    assert f"{format_clock(time)} Measured {READINGS[time]} °F" in readout
    assert f"critical Too cold (limit 42 °F) · since {format_clock(time)}" in readout
    assert "it is" not in readout
    assert phone.locator("#history .tooltip").bounding_box()["y"] >= 0


def test_messages_are_listed_and_every_temperature_is_in_fahrenheit(phone, report):
    rows = read_rows(phone, "#messages tbody tr")
    assert [row["Message"] for row in rows] == [
        normalize_text(message["title"] + message["text"]) for message in report.summary["messages"]
    ]
    ring_count = sum(row["Sound"] == "Rings" for row in rows)
    assert f"rung {ring_count} times" in phone.inner_text("#messages")
    assert set(re.findall(r"°\w", phone.text_content("main"))) == {"°F"}
    assert not phone.is_visible("#unit-notice")
