"""The report as `replay --report` writes it, in a real browser."""

import re
from datetime import datetime
from io import BytesIO

import pytest
from pypdf import PdfReader

from svr_online.errors import UserError
from svr_online.report import html_report
from tests.report.house_log import (
    CHICAGO,
    DAY,
    GAP,
    HOUR,
    INPUT,
    ISOLATED_TIME,
    MIN_VALUE,
    READINGS,
    START,
    STEP,
    TARGET,
    invoke_replay,
    parse_timestamp,
)
from tests.support.browser import (
    PHONE,
    Chart,
    dispatch_touch,
    find_accessibility_violations,
    find_small_touch_targets,
    open_page,
)
from tests.support.ports import wait_until


def test_chart_draws_only_readings_with_extremes_and_gaps(phone, chart):
    plotted = chart.get_values("Measured")
    assert plotted == pytest.approx({timestamp: READINGS[timestamp] for timestamp in plotted})
    assert min(plotted.values()) == plotted[ISOLATED_TIME] == MIN_VALUE
    assert chart.plot.locator(".point").count() >= 1
    assert set(chart.get_values("No readings")) == {GAP[0] - STEP, ISOLATED_TIME, GAP[-1] + 1}
    assert "No readings" in chart.tap_time(ISOLATED_TIME + DAY)
    assert "missing for 3 days out of 12 days" in phone.inner_text("#period")


def test_rejections_are_listed_with_dates_and_names_are_escaped(phone, report):
    text = phone.inner_text("#quality")
    assert f"1 reading of “{TARGET}” held a probe’s error code: on 26 Oct 2026." in text
    assert INPUT in text
    assert "house.csv: left out" in text
    assert report.path.parent.name not in report.path.read_text(encoding="utf-8")


def test_tap_shows_tooltip_and_preserves_range_after_pinch_and_drag(phone, chart):
    initial = chart.length
    chart.pinch_zoom_in()
    wait_until(lambda: chart.length == pytest.approx(initial / 4, rel=0.05))
    start = chart.range[0]
    dispatch_touch(phone, (chart.get_position(0.9), chart.get_position(0.1)))
    wait_until(lambda: chart.range[0] == pytest.approx(start + 0.8 * chart.length, abs=HOUR))
    zoomed, expected_time = chart.range, START + 8 * DAY
    chart.tap_time(expected_time)
    time, value = re.match(r"(.*?) Measured ([\d.]+) °F", chart.tap_time(expected_time)).groups()
    timestamp = int(datetime.strptime(time, "%d %b %Y, %H:%M").replace(tzinfo=CHICAGO).timestamp())
    assert abs(timestamp - expected_time) <= HOUR
    assert float(value) == READINGS[timestamp]
    assert chart.range == zoomed == Chart(phone, "#tolerance-chart").range


def test_layout_fits_phone_and_vertical_swipe_scrolls_page(phone, chart):
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert not find_small_touch_targets(phone)
    x, y = chart.get_position(0.5)
    before, initial = phone.evaluate("scrollY"), chart.range
    dispatch_touch(phone, ((x, y), (x, y - 100)))
    wait_until(lambda: phone.evaluate("scrollY") > before)
    assert chart.range == initial


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_accessibility_check_finds_nothing(phone, chart, color_scheme):
    phone.emulate_media(color_scheme=color_scheme)
    phone.tap("#next-incident")
    assert find_accessibility_violations(phone) == []


def test_keyboard_lists_selects_steps_and_reads_values(browser, report):
    with open_page(browser, report.path.as_uri()) as page:
        chart, press = Chart(page), page.keyboard.press
        for _ in range(5):
            press("Tab")
        assert page.inner_text(":focus").endswith("Set aside")
        for key in ("Enter", "Tab", "Tab", "Tab", "Enter"):  # the count, two filters and the first row
            press(key)
        time = parse_timestamp(page.get_attribute("#incidents .selected time", "datetime"))
        assert chart.range[0] < time < chart.range[1] < time + DAY
        assert "Set aside" in page.inner_text("#selection:focus")

        for key in ("Shift+Tab", "Shift+Tab", "Enter"):
            press(key)
        assert page.inner_text(":focus") == "Coldest night"
        for key in (*["Shift+Tab"] * 3, "ArrowRight"):
            press(key)
        assert f"Measured {MIN_VALUE}" in chart.container.locator(".tooltip").inner_text()

        page.focus("#time-window >> text=All")
        press("Enter")
        assert page.inner_text(":focus[aria-pressed=true]") == "All"


def test_each_alert_kind_has_a_distinct_color(chart):
    colors = chart.plot.evaluate(
        "(chart) => Object.fromEntries(chart.data.map((t) => [t.name, t.fillcolor]))"
    )
    assert len({colors[name] for name in ("Too cold", "Too hot", "Sensor fault", "No readings")}) == 4


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_print_has_the_whole_log_and_every_row_whatever_is_selected(phone, chart, report, paper):
    measure_plots = """() => { window.printed = [...document.querySelectorAll(".plot")].map((plot) => ({
        fits: plot.layout.width <= plot.clientWidth && plot.clientWidth <= 186 / 25.4 * 96,
        color: plot.layout.font.color,
        range: [...plot.layout.xaxis.range],
    })); }"""
    phone.evaluate(f"addEventListener('beforeprint', {measure_plots}, {{ once: true }})")
    phone.emulate_media(color_scheme="dark")
    phone.tap("#high-verdict [data-outcome=warned]")
    phone.tap("#coldest-night")
    dark_color, zoomed_range = chart.plot.evaluate("(chart) => chart.layout.font.color"), chart.range
    pages = [
        "".join(page.extract_text().split()) for page in PdfReader(BytesIO(phone.pdf(format=paper))).pages
    ]
    text, plots = "".join(pages), phone.evaluate("printed")
    for incident in report.summary["limits"]["low"]["incidents"]:
        began = datetime.fromisoformat(incident["time"])
        assert f"{began.day}{began:%b%Y,%H:%M}" in text
    assert all(expected in pages[0] for expected in ("Thelowlimit", "Thehighlimit", "Forecast1hahead"))
    assert "Wed4Nov2026" in text
    assert "Showall" not in text
    assert [(plot["fits"], plot["color"] != dark_color) for plot in plots] == [(True, True)] * 8
    assert plots[0]["range"] == [1000 * min(READINGS), 1000 * max(READINGS)]
    assert (chart.plot.evaluate("(chart) => chart.layout.font.color"), chart.range) == (
        dark_color,
        zoomed_range,
    )


@pytest.mark.parametrize(("label", "minutes"), [("15 min", 15), ("1 h", 60)])
def test_charts_match_forecast_csv(phone, chart, report, label, minutes):
    phone.tap(f"#history .horizon-selector >> text={label}")
    forecasts, band = chart.get_values(f"Forecast {label} ahead"), chart.get_points("90% band")
    errors = Chart(phone, "#tolerance-chart").get_values(f"Error {label} ahead")
    scored = [
        row for row in report.forecasts if row["lower"] and row["measured"] and row["minutes"] == str(minutes)
    ]
    rows = {parse_timestamp(row["issued"]) + 60 * minutes: row for row in scored}
    error = {valid_time: float(row["measured"]) - float(row["forecast"]) for valid_time, row in rows.items()}
    assert min(len(forecasts.keys() & rows), len(errors)) > 100
    assert errors == pytest.approx({valid_time: error[valid_time] for valid_time in errors}, abs=0.011)
    for valid_time in forecasts.keys() & rows:
        expected = [float(rows[valid_time][key]) for key in ("forecast", "upper", "lower")]
        assert [forecasts[valid_time], *(y for x, y in band if x == 1000 * valid_time)] == pytest.approx(
            expected, abs=0.02
        )
    at_noon = [
        abs(value)
        for valid_time, value in error.items()
        if datetime.fromtimestamp(valid_time, CHICAGO).hour == 12
    ]
    by_hour = dict(Chart(phone, "#hour-chart").get_points("Forecast"))
    assert by_hour[12] == pytest.approx(sum(at_noon) / len(at_noon), abs=0.001)


def test_downsampled_report_shows_notice_and_zooms_with_mouse(browser, log, monkeypatch):
    monkeypatch.setattr(html_report, "MAX_REPORT_BYTES", 0)
    monkeypatch.setattr(html_report, "MIN_TIMELINE_BYTES", 5_000)
    invoke_replay(
        log,
        "--target",
        "air",
        "--input",
        "vent",
        "--step",
        "1h",
        "--report",
        log.with_name("downsampled.html"),
    )
    with open_page(browser, log.with_name("downsampled.html").as_uri()) as page:
        assert "thinned" in page.locator("#downsampling-notice:visible").inner_text()
        chart = Chart(page)
        initial = chart.length
        assert min(chart.get_values("Measured").values()) == MIN_VALUE
        page.mouse.move(*chart.get_position(0.25))
        page.mouse.down()
        page.mouse.move(*chart.get_position(0.5))
        page.mouse.up()
        assert chart.length == pytest.approx(initial / 4, rel=0.02)
        page.mouse.dblclick(*chart.get_position(0.5))
        assert chart.length == initial


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [(("--low", 12, "--high", 32), "looks like °C"), (("--unit", "C"), "is in °F")],
)
def test_unit_mismatch_raises_user_error_and_writes_no_report(log, options, expected_text):
    with pytest.raises(UserError, match=expected_text):
        invoke_replay(log, "--target", "air", *options, "--report", log.with_name("mixed.html"))
    assert not log.with_name("mixed.html").exists()


def test_report_path_equal_to_log_or_forecast_path_is_refused(log):
    before, other = log.read_bytes(), log.with_name("both")
    with pytest.raises(UserError, match="also an input"):
        invoke_replay(log, "--target", "air", "--report", log)
    with pytest.raises(UserError, match="a file of its own"):
        invoke_replay(log, "--target", "air", "--report", other, "--forecasts", other)
    assert log.read_bytes() == before


def test_console_error_fails_page_visit(browser, tmp_path):
    (path := tmp_path / "broken.html").write_text("<script>console.error('broken')</script>")
    with pytest.raises(AssertionError, match="broken"), open_page(browser, path.as_uri()):
        pass
