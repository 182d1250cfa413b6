"""The live page's acknowledge button in Chromium. Most tests mock the response of `api/acknowledge`."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from tests.service.conditions import generate_readings, serve_zones
from tests.service.notify.test_notifier import Site
from tests.support.browser import PHONE, launch_chromium
from tests.support.ntfy import Webhook
from tests.support.ports import wait_until

TOKEN = "a-B_9+/="
ALARM_FRAGMENT = "#zone=cold+house"
TOKEN_PARAMETER = "&token=a-B_9%2B%2F%3D"
BUTTON, RESULT, INSTRUCTIONS = "#acknowledge-button", "#acknowledge-result", "#acknowledge-instructions"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    duration, settings = timedelta(hours=2), {"limits": {"low": 8}}
    zones = {
        "cold house": (generate_readings(12, duration, final_values=[12, 10, 8, 6, 5]), settings),
        "warm": (generate_readings(18, duration), settings),
    }
    with Webhook() as hook, serve_zones(tmp_path_factory.mktemp("zones"), zones, hook=hook) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_page(**PHONE) as page:
        page.route("**/plotly.js*", lambda route: route.abort())
        yield page


def mock_acknowledge(page, **response):
    """Answer `api/acknowledge` with `response`, and return the list of the requests that it receives."""
    requests = []

    def handle_request(route):
        requests.append(route.request)
        route.fulfill(**response)

    page.route("**/api/acknowledge", handle_request)
    return requests


def load_page(page, url):
    page.goto(url)
    page.wait_for_selector(".banner")


@pytest.mark.parametrize(("status", "key", "css_class"), [(200, "message", "ok"), (403, "error", "critical")])
def test_only_a_press_posts_the_token_and_the_response_replaces_it(page, url, status, key, css_class):
    requests = mock_acknowledge(page, status=status, json={key: "A <b>sentence</b>."})
    load_page(page, url + ALARM_FRAGMENT + TOKEN_PARAMETER)
    box = page.locator(BUTTON).bounding_box()
    assert box["height"] >= 64
    assert box["y"] + box["height"] < PHONE["viewport"]["height"] / 2
    assert (requests, page.is_visible(INSTRUCTIONS)) == ([], False)
    page.tap(BUTTON)
    assert page.inner_text(f"{RESULT}.{css_class}:visible") == "A <b>sentence</b>."
    assert [(request.method, request.post_data_json) for request in requests] == [("POST", {"token": TOKEN})]
    assert page.url == url + ALARM_FRAGMENT
    assert not page.is_visible(BUTTON)


def test_token_and_button_are_kept_for_a_retry_after_a_server_error(page, url):
    mock_acknowledge(page, status=502, body="Bad Gateway")
    load_page(page, url + ALARM_FRAGMENT + TOKEN_PARAMETER)
    page.tap(BUTTON)
    assert "Try again" in page.inner_text(f"{RESULT}:visible")
    assert page.url.endswith(TOKEN_PARAMETER)
    mock_acknowledge(page, json={"message": "Acknowledged."})
    page.tap(BUTTON)
    assert page.inner_text(f"{RESULT}.ok") == "Acknowledged."


def test_page_without_token_shows_instructions_and_no_button(page, url):
    load_page(page, url + ALARM_FRAGMENT)
    assert "svr-online acknowledge 'cold house'" in page.inner_text(INSTRUCTIONS)
    assert not page.is_visible(BUTTON)


@pytest.mark.parametrize("parameter", ["", TOKEN_PARAMETER])
def test_zone_without_waking_alert_shows_neither_button_nor_instructions(page, url, parameter):
    load_page(page, f"{url}#zone=warm{parameter}")
    assert not page.is_visible(BUTTON)
    assert not page.is_visible(INSTRUCTIONS)


def test_link_in_a_notification_acknowledges_the_alert_in_a_real_daemon(page, broker, tmp_path):
    with Webhook() as hook, Webhook() as backup_hook:
        site = Site(tmp_path, broker, [hook.url], backup_urls=[backup_hook.url], link="http://pi.local")
        with site.run_daemon():
            site.publish_reading(1.5)
            fragment = urlsplit(wait_until(lambda: hook.message_texts)[0].split()[-1]).fragment
            page.clock.install()
            load_page(page, f"http://127.0.0.1:{site.web.port}/#{fragment}")
            wait_for_messages(page, "told at 08:00. Nobody has answered. The backup will be told at 08:15.")
            site.advance_clock(16 * 60)
            wait_for_messages(page, "The backup was last told at 08:16. Nobody has answered.")
            assert len(backup_hook.messages) == 1
        with site.run_daemon():
            wait_for_messages(page, "The backup was last told at 08:16. Nobody has answered.")
            assert site.get_acknowledged() is None
            page.tap(BUTTON)
            assert "house0" in page.inner_text(f"{RESULT}.ok")
            page.wait_for_selector("#summary >> text=Acknowledged at 08:16")
            assert site.get_acknowledged()
            assert "token" not in page.url
            assert not page.is_visible(INSTRUCTIONS)
            wait_until(lambda: page.clock.fast_forward(6000) or page.is_visible("[data-event=acknowledged]"))


def test_undelivered_message_is_not_reported_as_told(page, broker, tmp_path):
    with Webhook() as hook, Site(tmp_path, broker, [hook.url]).run_daemon() as site:
        hook.status = 500
        site.publish_reading(1.5)
        wait_until(lambda: hook.post_count)
        site.advance_clock(5)
        load_page(page, f"http://127.0.0.1:{site.web.port}/")
        assert page.inner_text("#summary .messages").startswith("A message has yet to get through.")


def wait_for_messages(page, text):
    """Poll the service until the summary's sentences about messages end with `text`."""
    wait_until(lambda: page.clock.fast_forward(6000) or page.inner_text("#summary .messages").endswith(text))
