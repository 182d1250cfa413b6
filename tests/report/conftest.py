import csv
import json
from types import SimpleNamespace

import pytest

from tests.report.house_log import LIMITS, invoke_replay, write_log
from tests.support.browser import PHONE, Chart, launch_chromium, open_page


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "house.csv"
    write_log(path)
    return path


@pytest.fixture(scope="session")
def report(log):
    path, forecasts = log.with_name("report.html"), log.with_name("forecasts.csv")
    options = ("--low", LIMITS["low"], "--high", LIMITS["high"], "--timezone", "America/Chicago")
    printed = invoke_replay(
        log, "--target", "air", *options, "--report", path, "--forecasts", forecasts, "--json"
    )
    rows = list(csv.DictReader(forecasts.read_text().splitlines()))
    return SimpleNamespace(path=path, summary=json.loads(printed), forecasts=rows)


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def phone(browser, report):
    with open_page(
        browser, report.path.as_uri(), timezone_id="Asia/Tokyo", color_scheme="dark", **PHONE
    ) as page:
        yield page


@pytest.fixture
def chart(phone):
    phone.tap("#time-window >> text=All")
    return Chart(phone)
