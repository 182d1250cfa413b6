import json
import signal
from datetime import UTC, datetime
from itertools import takewhile

import pytest

from svr_online.cli.demo import LIMITS, ROLES, SIGNALS
from svr_online.cli.demo_winter import CYCLE_DAYS, WinterScenario
from svr_online.config import ZoneSettings
from svr_online.config.site import Http
from svr_online.service.playback import Playback
from tests.support.browser import PHONE, Chart, launch_chromium, normalize_text, open_page
from tests.support.daemon import run_cli_process, run_service_thread
from tests.support.ports import find_free_port, wait_until

START = datetime(2027, 1, 5, tzinfo=UTC)
FAILURE_TIMESTAMP = int(datetime(2027, 1, 10, 1, tzinfo=UTC).timestamp())


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as instance:
        yield instance


def test_demo_announces_the_failure_shows_the_night_forecast_and_writes_no_file(browser, tmp_path):
    port, working_directory = find_free_port(), tmp_path / "empty"
    working_directory.mkdir()
    arguments = ("demo", "--port", port, "--speed", 1)
    with run_cli_process(*arguments, port=port, log_path=tmp_path / "log", cwd=working_directory) as (
        child,
        web,
    ):
        wait_until(lambda: "tonight" in json.loads(web.get("/api/playback")[1])["text"], timeout=120)
        assert web.get_metric("mae_celsius", horizon="60m") < web.get_metric(
            "no_change_mae_celsius", horizon="60m"
        )
        with open_page(browser, f"http://127.0.0.1:{port}", **PHONE) as page:
            page.wait_for_selector("#summary >> text=Tonight’s low")
            assert "simulated greenhouse" in page.inner_text("#playback")
            assert "will fail tonight at 01:00" in page.inner_text("#playback")
            assert "Time without heat" in page.inner_text("#summary")
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 0
    assert not list(working_directory.iterdir())


def test_page_shows_a_countdown_and_forecasts_no_recovery_after_the_failure(browser):
    signals = {name: {"role": ROLES.get(name)} for name in SIGNALS}
    settings = ZoneSettings.model_validate({"target": "temperature", "signals": signals, "limits": LIMITS})
    now = FAILURE_TIMESTAMP + 50 * 60
    rows = takewhile(lambda row: row[0] <= now, WinterScenario(START).generate_rows())
    playback = Playback("demo", settings, UTC, rows, speed=1, skip_to=now)
    with playback.open_service(Http(port=find_free_port())) as service, run_service_thread(service) as web:
        wait_until(lambda: service.scheduler.statuses["demo"].time == now, timeout=120)
        with open_page(browser, f"http://127.0.0.1:{web.port}", **PHONE) as page:
            chart = Chart(page)
            forecast = chart.get_values("Forecast")
            assert (
                min(value for time, value in forecast.items() if time <= now + 4 * 3600)
                < LIMITS["low"]
                < forecast[now]
            )
            text, box = normalize_text(page.inner_text("#summary")), page.locator("#summary").bounding_box()
            assert all(phrase in text for phrase in ("Act now", "heater", "Tonight’s low", "Time left"))
            assert box["y"] + box["height"] <= PHONE["viewport"]["height"]


def test_slowdown_applies_only_during_the_failure():
    before, during, after = (
        WinterScenario(START).get_scene(FAILURE_TIMESTAMP + 60 * minutes) for minutes in (-1, 60, 150)
    )
    assert before.slowdown == after.slowdown == 1
    assert during.slowdown > 5
    assert "slowed" in during.text


def test_last_scene_of_a_cycle_announces_the_first_failure_of_the_next():
    last_timestamp = int(START.timestamp()) + CYCLE_DAYS * 86400 - 1
    assert WinterScenario(START).get_scene(last_timestamp).text.endswith("will fail on Friday at 01:00.")
