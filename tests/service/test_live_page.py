"""The live page in Chromium, on a phone whose own time zone is not the greenhouse's."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import numpy as np
import pytest

from svr_online.config.site import Http
from svr_online.service.playback import Playback
from svr_online.times import format_span
from tests.service.conditions import (
    DAY,
    DIP_READINGS,
    DST_END,
    HOUR,
    NOW,
    ROME,
    SOIL,
    STEP,
    WRONG_FIELD,
    build_zones,
    compute_temperature,
    generate_readings,
    serve_zones,
)
from tests.service.house import (
    START,
    build_zone_config,
    build_zone_settings,
    open_stored_harness,
    simulate_readings,
)
from tests.service.site import SPECIAL_CHARACTER_NAME
from tests.support.browser import (
    PHONE,
    Chart,
    dispatch_touch,
    find_accessibility_violations,
    find_small_touch_targets,
    launch_chromium,
    normalize_text,
    open_page,
)
from tests.support.daemon import run_daemon_thread, run_service_thread, write_config
from tests.support.ntfy import Webhook
from tests.support.ports import find_free_port, wait_until

ZONES = build_zones()


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Webhook() as hook, serve_zones(tmp_path_factory.mktemp("conditions"), hook=hook) as url:
        yield url


@pytest.fixture(scope="module")
def page(browser, url):
    with open_page(browser, url, timezone_id="America/Denver", **PHONE) as page:
        yield page


def open_overview(page):
    page.evaluate("location.hash = ''")
    page.wait_for_selector(".tile")
    return {
        tile.locator("h2").inner_text(): normalize_text(tile.inner_text())
        for tile in page.locator(".tile").all()
    }


def open_zone(page, name):
    """Open the zone `name`, assert that its summary fits the viewport, and return the summary's text."""
    page.evaluate("(hash) => { location.hash = hash; }", urlencode({"zone": name}))
    page.get_by_role("heading", level=1, name=name, exact=True).wait_for()
    box = page.locator("#summary").bounding_box()
    assert box["height"] + page.evaluate("getElement('summary').offsetTop") <= PHONE["viewport"]["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    return normalize_text(page.inner_text("#summary"))


def open_chart(page, name, preset="Tonight"):
    open_zone(page, name)
    page.tap(f"#time-window >> text={preset}")
    return Chart(page)


def get_figures(page, section="#zone"):
    """Return each figure's (value, caption) by title."""
    rows = page.locator(f"{section} .stats > div").evaluate_all(
        "(rows) => rows.map((row) => [...row.querySelectorAll('dt, b, .caption')].map((e) => e.textContent))"
    )
    return {title: (value, caption) for title, value, caption in (map(normalize_text, row) for row in rows)}


def get_stat_value(page, title):
    return get_figures(page)[title][0]


def fetch_zone(page, name):
    return page.evaluate("(name) => api.fetchSite(name)", name)["zone"]


def format_clock_time(timestamp):
    return f"{datetime.fromtimestamp(timestamp, ROME):%H:%M}"


def format_fahrenheit(celsius):
    return f"{round(celsius * 1.8 + 32, 1):g} °F"


def get_timelines(page):
    """Return each listed alert's milestones as text, by event."""
    return [
        {
            item.get_attribute("data-event"): normalize_text(item.inner_text())
            for item in row.locator("li").all()
        }
        for row in page.locator("#alert-table tbody tr").all()
    ]


def test_healthy_zone_shows_summary_forecast_and_diagnostics(page):
    assert "All is well" in open_zone(page, "calm")
    assert get_stat_value(page, "Now") == f"{compute_temperature(NOW, 18)} °C"
    assert float(get_stat_value(page, "Tonight’s low").split()[0]) == pytest.approx(13, abs=2)
    chart = open_chart(page, "calm")
    assert chart.range[1] == NOW + 12 * HOUR <= max(chart.get_values("Forecast"))
    assert re.search(r"usually within \d\.\d °C an hour ahead", normalize_text(page.inner_text("#accuracy")))
    assert re.search("refits.*support vectors.*Δ", normalize_text(page.inner_text("#model")))


def test_forecast_frost_is_not_all_clear_and_shows_time_to_limit(page):
    assert "All is well" not in open_zone(page, "frost")
    assert float(get_stat_value(page, "Tonight’s low").split()[0]) < 0
    assert re.fullmatch(r"[4-8] h( \d+ min)?", get_stat_value(page, "Time left"))


@pytest.mark.parametrize(("name", "advice"), [("falling", "Add heat or"), ("frost", "Be ready to add heat")])
def test_alert_gives_advice_and_a_time_left_that_agrees_with_its_sentence(page, name, advice):
    assert advice in open_zone(page, name)
    hour, minute = re.search(r"as early as (\d+):(\d+)", page.inner_text("#summary .banner")).groups()
    value, caption = get_figures(page)["Time left"]
    assert value == format_span((60 * int(hour) + int(minute) - 20 * 60) % 1440)
    assert caption == f"to reach {ZONES[name][1]['limits']['low']} °C as early as {hour}:{minute}"


@pytest.mark.parametrize(("name", "limit", "advice"), [("freezing", 8, "Add heat"), ("hot", 32, "Open the")])
def test_reached_limit_leaves_no_time(page, name, limit, advice):
    assert advice in open_zone(page, name)
    assert get_stat_value(page, "Now") == f"{ZONES[name][0][-1][1]} °C"
    assert get_figures(page)["Time left"] == ("None", f"it has reached {limit} °C")


@pytest.mark.parametrize("name", ["calm", "young", "new", "frost", "falling", "silenced", "warm tomorrow"])
def test_chance_is_shown_with_its_limit_and_span_and_agrees_with_the_band(page, name):
    text, limit = open_zone(page, name), ZONES[name][1]["limits"]["low"]
    figures, tonight = get_figures(page), fetch_zone(page, name)["tonight"]
    value, caption = figures[f"Chance of {limit} °C"]
    assert caption == "from now to 08:00"
    assert int(re.search(r"\d+", value)[0]) == pytest.approx(100 * tonight["chance"], abs=5)
    band = [float(edge) for edge in re.search(r"likely (\S+) to (\S+)", figures["Tonight’s low"][1]).groups()]
    assert band == pytest.approx([tonight["lower"], tonight["upper"]], abs=0.051)
    assert band[0] >= limit or "All is well" not in text


def test_limit_in_reach_without_an_alert_is_neither_an_all_clear_nor_an_alert(page):
    assert "No alert now The high limit may be reached" in open_zone(page, "warm tomorrow")
    assert not page.locator("#summary :is(.ok, .watch, .warning, .critical)").count()
    assert get_figures(page, "#summary")["Chance of 23.3 °C"][1] == "from 08:00 to 18:00"
    high = max(compute_temperature(NOW + step * STEP, 18) for step in range(96))
    assert float(get_stat_value(page, "Tomorrow’s high").split()[0]) == pytest.approx(high, abs=2)


def test_whole_house_shows_each_thermometer_and_input_in_the_unit_of_its_limits(page):
    chart, readings = open_chart(page, "whole house"), dict(ZONES["whole house"][0])
    assert get_figures(page, "#thermometers") == {
        "air": (format_fahrenheit(readings[NOW]["air"]), "read just now"),
        "corner": (format_fahrenheit(readings[NOW]["corner"]), "the coldest read just now"),
    }
    assert f"{SOIL} 35.6 °F" in normalize_text(page.inner_text("#signals"))
    earlier = readings[NOW - 3 * HOUR]
    readout = chart.tap_time(NOW - 3 * HOUR)
    assert f"Measured {earlier['air'] * 1.8 + 32:.1f} °F" in readout
    assert f"Coldest thermometer {earlier['corner'] * 1.8 + 32:.1f} °F" in readout
    assert "°C" not in page.locator("#zone").text_content()


def test_limit_by_time_of_day_is_described_and_plotted(page):
    chart = open_chart(page, "whole house", "Day")
    assert "is 40 °F now. It is set to 46 °F from 07:00, 40 °F from 19:00" in normalize_text(
        page.inner_text("#zone")
    )
    assert (
        get_figures(page)["Chance of the limit"][1]
        == "which is 40 to 46 °F from now to 08:00 at any thermometer"
    )
    times, limits = zip(*chart.get_values("Low limit 40 to 46\xa0°F").items(), strict=True)
    query_times = [NOW + (hour - 20) * HOUR for hour in (6, 7.5, 12, 18.9, 19.1)]
    assert np.interp(query_times, times, limits) == pytest.approx([40, 43, 46, 46, 40], abs=0.01)


def test_humidity_has_its_value_forecast_humid_hours_and_chart(page):
    open_chart(page, "whole house")
    humidities = {timestamp: values["humidity"] for timestamp, values in ZONES["whole house"][0]}
    figures, chart = get_figures(page), Chart(page, "#humidity-chart")
    value, caption = figures["Humidity"]
    assert value == f"{humidities[NOW]}%"
    # Every day is alike, so yesterday's readings are tonight's.
    assert int(re.match(r"(\d+)% in 1 h", caption)[1]) == pytest.approx(humidities[NOW + HOUR - DAY], abs=5)
    humid_hours = sum(humidities[NOW - DAY + step * STEP] >= 90 for step in range(-8, 48)) * STEP / HOUR
    assert int(figures["Humid hours tonight"][0].split()[0]) == pytest.approx(humid_hours, abs=3)
    assert chart.get_values("Measured").items() <= humidities.items()
    assert max(chart.get_values("Forecast")) >= NOW + 12 * HOUR
    assert re.search(rf"Measured {humidities[NOW - 2 * HOUR]} ?%", chart.tap_time(NOW - 2 * HOUR))


def test_timeline_has_the_true_extreme_and_each_temperature_at_its_own_time(page):
    open_chart(page, "dip", "Day")
    (timeline,) = (timeline for timeline in get_timelines(page) if "reached" in timeline)
    expected_readings = {
        "reached": next(reading for reading in DIP_READINGS if reading[1] <= 5),
        "lowest": min(DIP_READINGS, key=lambda reading: reading[1]),
    }
    for event, (timestamp, value) in expected_readings.items():
        assert timeline[event].endswith(f"{format_clock_time(timestamp)} {value:.1f} °C")


def test_alert_counts_in_the_filter_are_those_of_the_rows(page):
    open_chart(page, "frost", "Week")
    levels = Counter(page.locator("#alert-table td .badge").all_text_contents())
    options = page.get_by_label("Filter by level").locator("option").all_text_contents()[1:]
    assert options == [f"{level} ({count})" for level, count in sorted(levels.items())]
    values = [value for timestamp, value in ZONES["frost"][0] if timestamp >= NOW - 7 * DAY]
    nights = [values[start : start + 96] for start in range(0, 7 * 96, 96)]
    assert levels["critical"] == sum(min(night) <= 0 for night in nights)


def test_messages_and_silence_are_reported_on_the_tile_and_the_page(page):
    tiles = open_overview(page)
    for name, sentence in {
        "silenced": "Silenced until 22:00",
        "freezing": "Your phone was last told at 20:00. Nobody has answered.",
    }.items():
        assert sentence in tiles[name]
        assert sentence in open_zone(page, name)
    assert "told" not in tiles["silenced"] + tiles["calm"]


def test_unknown_zone_is_explained_above_the_overview(page):
    page.evaluate("location.hash = 'zone=gone'")
    assert "There is no zone “gone”" in page.inner_text("#unknown-zone:visible")
    assert page.is_visible("#zones")
    open_zone(page, "calm")
    assert not page.is_visible("#unknown-zone")


def test_watch_level_drift_keeps_night_low(page):
    assert re.search("Keep an eye on it.*Colder than expected", open_zone(page, "cool"))
    assert "°C" in get_stat_value(page, "Tonight’s low")


def test_all_temperatures_use_display_unit(page):
    chart = open_chart(page, "fahrenheit")
    assert get_stat_value(page, "Now") == format_fahrenheit(compute_temperature(NOW, 18))
    assert chart.get_values("Measured")[NOW] == pytest.approx(compute_temperature(NOW, 18) * 1.8 + 32)
    assert "°F" in chart.tap_time(NOW - HOUR)
    assert "°C" not in page.locator("#zone").text_content()


def test_overdue_reading_shows_age_and_is_not_plotted(page):
    for text in (open_overview(page)["overdue"], open_zone(page, "overdue")):
        assert re.search(rf"{compute_temperature(NOW - 2 * STEP, 18)} °C last read 30 min ago", text)
        assert "All is well" not in text
    assert not page.locator("#summary .ok").count()
    assert max(open_chart(page, "overdue").get_values("Measured")) == NOW - 2 * STEP


def test_silent_sensor_shows_its_last_value_what_to_check_and_a_labelled_gap(page):
    text = open_zone(page, "lost")
    last_value = f"{ZONES['lost'][0][-1][1]} °C"
    assert re.search("is silent.*Check the battery", text)
    assert get_figures(page) == {
        "Last reading": (last_value, "last read 8 h ago"),
        "Chance of 8 °C": ("Unknown", "there is no forecast"),
    }
    assert f"was {last_value} 8 h ago" in normalize_text(page.inner_text("#signals"))
    chart = open_chart(page, "lost")
    assert not chart.get_values("Forecast")
    assert re.search("No readings.*is silent", chart.tap_time(NOW - 2 * HOUR))


def test_new_zone_shows_forecast_start(page):
    start = datetime.fromisoformat(fetch_zone(page, "new")["forecasts_begin"])
    assert f"forecasts begin at about {start:%H:%M}. Until then" in open_zone(page, "new")
    assert not page.is_visible("#model")
    assert "This zone is new" in open_zone(page, "young")
    assert "This zone is new" not in open_zone(page, "calm")


def test_wrong_field_is_reported_in_summary(page):
    assert WRONG_FIELD in open_zone(page, "wrong field")


def test_overview_sorts_zones_by_severity_and_shows_temperatures(page):
    tiles = open_overview(page)
    assert list(tiles)[:3] == ["freezing", "hot", "recovered"]
    assert "it is -1 °C" in tiles["freezing"]
    assert "back at 12 °C" in tiles["recovered"]
    assert list(tiles).index("overdue") < list(tiles).index("calm")
    assert not find_small_touch_targets(page)


def test_zone_opens_scrolled_to_top_with_escaped_name(page):
    open_overview(page)
    page.locator(".tile", has_text=SPECIAL_CHARACTER_NAME).tap()
    page.wait_for_selector("#summary")
    assert page.title() == f"{SPECIAL_CHARACTER_NAME} · svr-online"
    assert page.evaluate("scrollY") == 0
    assert not page.locator("img").count()


def test_week_view_shows_forecasts_and_alerts_from_before_restart(page):
    chart = open_chart(page, "frost", "Week")
    assert min(chart.get_values("Past forecast")) < NOW - 6 * DAY
    assert page.locator("#alert-table tbody tr", has_text="Too cold").count() >= 7
    reading = chart.tap_time(NOW - 3 * DAY + 8 * HOUR)
    assert re.search(r"Past forecast -?[\d.]+ °C \(-?[\d.]+ to -?[\d.]+\).*critical Too cold", reading)
    assert not find_small_touch_targets(page)
    page.locator("#alert-table tbody tr", has_text="critical").first.tap()
    assert chart.length < 2 * DAY
    assert any(label.startswith("limit reached") for label in chart.labels)


def test_week_view_supports_paging_pinch_and_drag(page):
    chart = open_chart(page, "frost", "Week")
    page.get_by_label("Earlier").tap()
    wait_until(lambda: min(chart.get_values("Measured"), default=NOW) < NOW - 8 * DAY)
    page.tap("#time-window >> text=Week")
    chart.pinch_zoom_in()
    wait_until(lambda: chart.length == pytest.approx(7 * DAY / 4, rel=0.05))
    start, length = chart.range[0], chart.length
    dispatch_touch(page, (chart.get_position(0.2), chart.get_position(0.7)))
    wait_until(lambda: chart.range[0] == pytest.approx(start - length / 2, abs=HOUR))


def test_times_stay_monotonic_across_dst_end(page):
    chart = open_chart(page, "calm", "Week")
    times = [x for x, _ in chart.get_points("Measured") if x is not None]
    assert times == sorted(set(times))
    page.evaluate("scrollTo(0, 0)")
    clock = "new WallClock(['2026-10-25T02:45:00+02:00', '2026-10-25T02:00:00+01:00'])"
    time_range = [1000 * (DST_END + hours * HOUR) for hours in (-3, 0)]
    labels = page.evaluate(f"(range) => {clock}.computeTicks(range, 4).labels", time_range)
    assert [label[:5] for label in labels] == ["01:00", "02:00", "02:00", "03:00"]
    assert "26 Oct 2026, 20:00" in open_chart(page, "calm").tap_time(NOW)


def test_codes_and_durations_are_formatted_as_text(page):
    texts = page.evaluate(
        "[format.describeFault('frozen'), format.toDuration(510), format.describeRejections('no_field', 2)]"
    )
    assert texts == [
        "It is stuck on one value.",
        "8 h 30 min",
        "2 readings came without the configured field.",
    ]


def test_page_works_by_keyboard(browser, url):
    def press_tab_until(selector):
        for _ in range(40):
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"{selector} never had the focus")

    with open_page(browser, url) as page:
        page.wait_for_selector(".tile")
        press_tab_until(".tile[href='#zone=frost']")
        page.keyboard.press("Enter")
        chart = Chart(page)
        chart.plot.wait_for()
        assert page.evaluate("document.activeElement.id") == "name"
        press_tab_until("#temperature-chart .overlay")
        page.keyboard.press("ArrowRight")
        assert "°C" in chart.container.locator(".tooltip").inner_text()
        press_tab_until("#time-window [role=group] :last-child")
        page.keyboard.press("Space")
        assert chart.length > 7 * DAY
        assert page.evaluate("document.activeElement.textContent") == "Week"
        press_tab_until("#alert-table td button")
        page.keyboard.press("Enter")
        assert chart.length < 2 * DAY


@pytest.mark.parametrize("options", [PHONE | {"color_scheme": "dark"}, {"color_scheme": "light"}])
def test_accessibility_check_finds_nothing(browser, url, options):
    with open_page(browser, f"{url}#zone=gone", **options) as page:
        page.wait_for_selector(".tile")
        assert not find_accessibility_violations(page)
        for fragment in ("zone=whole+house", "zone=freezing&token=a"):
            page.evaluate("(hash) => { location.hash = hash; }", fragment)
            page.get_by_role("heading", level=1, name=fragment[5:10]).wait_for()
            page.wait_for_selector("#alert-table tbody tr")
            Chart(page).plot.wait_for()
            assert not find_accessibility_violations(page)


def test_failed_plotly_download_is_retried(browser, url):
    with browser.new_page() as page:
        page.clock.install()
        page.route("**/plotly.js*", lambda route: route.abort())
        page.goto(f"{url}#zone=calm")
        page.wait_for_selector("text=The chart could not be fetched")
        assert page.is_visible("text=All is well")
        page.unroute("**/plotly.js*")
        page.clock.fast_forward(6000)
        page.wait_for_selector("#chart-error", state="hidden")
        assert Chart(page).get_values("Measured")


def test_page_is_stale_while_service_is_unreachable_and_then_recovers(browser, tmp_path):
    port, zones = find_free_port(), dict.fromkeys("ab", (generate_readings(18, timedelta(hours=12)), {}))
    with browser.new_page() as page:
        page.clock.install()
        with serve_zones(tmp_path, zones, port) as url:
            page.goto(url)
            page.wait_for_selector("text=All is well")
        page.clock.fast_forward(6000)
        page.wait_for_selector(".stale #service-errors >> text=cannot be reached")
        assert not page.locator(".ok").count()
        with serve_zones(tmp_path, zones, port):
            page.clock.fast_forward(6000)
            page.wait_for_selector("body:not(.stale)")
            assert not page.is_visible("#service-errors")


def test_broker_outage_is_reported_and_stored_readings_are_plotted(browser, broker, tmp_path, state_path):
    with open_stored_harness(state_path) as harness:
        harness.send_readings(simulate_readings(60), batch_size=30)
    broker.stop()
    config = write_config(tmp_path, broker.port, {"house": build_zone_config()})
    with run_daemon_thread(config) as (_, web), open_page(browser, f"http://127.0.0.1:{web.port}") as page:
        page.wait_for_selector("#service-errors >> text=broker")
        assert len(Chart(page).get_values("Measured")) >= 59
        assert "Errno" not in page.inner_text("main")
        assert not page.locator(".ok").count()


def test_finished_playback_is_reported(browser):
    playback_rows = [(START + 300 * step, [("temperature", 10 + step / 10)]) for step in range(5)]
    playback = Playback("log", build_zone_settings(["temperature"]), UTC, playback_rows, speed=1e6)
    with (
        playback.open_service(Http(port=find_free_port())) as service,
        run_service_thread(service) as web,
        browser.new_page() as page,
    ):
        page.route("**/plotly.js*", lambda route: route.abort())
        page.goto(f"http://127.0.0.1:{web.port}")
        page.wait_for_selector("#playback >> text=The replay has finished")
        assert page.title().startswith("log")
