"""The child process against real receivers, and the requests that Apprise builds for the other services."""

import asyncio
import json
from io import BytesIO
from urllib.parse import parse_qsl

import pytest
import requests
from pydantic import SecretStr
from urllib3 import HTTPResponse

from svr_online.service.notify import child
from svr_online.service.notify.sender import Sender, check_urls, send_test_messages
from tests.support.ntfy import SECRET, Webhook, needs_ntfy, run_ntfy_server

LEVELS = ("ok", "watch", "warning", "critical")
MARKUP_TEXT = "<b>Süd</b> *a* [b](c) @everyone <!channel> :smile: \\n\r\nX-Priority: 1"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/42"
PUSHOVER = f"pover://{'u' * 30}@{'a' * 30}"


@needs_ntfy
def test_ntfy_gets_each_level_at_its_priority_and_the_text_unchanged(tmp_path):
    async def send_all(url):
        async with Sender(SecretStr(url)) as sender:
            return [
                (await sender.send_message(level, MARKUP_TEXT, MARKUP_TEXT)).error_message for level in LEVELS
            ]

    with run_ntfy_server(tmp_path) as server:
        assert asyncio.run(send_all(server.url)) == [None] * 4
        messages = server.get_messages()
    assert [message["priority"] for message in messages] == [2, 2, 5, 5]
    assert {message["message"] for message in messages} == {MARKUP_TEXT}
    assert {message["title"] for message in messages} == {MARKUP_TEXT.replace("\r\n", " ")}
    assert not {"icon", "content_type"} & messages[0].keys()


@needs_ntfy
def test_long_message_is_cut_to_ntfys_limit_and_keeps_its_button(tmp_path):
    with run_ntfy_server(tmp_path) as server:
        assert (
            child.send_message(server.url, "critical", "Title", "°" * 9000, "http://pi.local/#a=b", "abc")
            == {}
        )
        (message,) = server.get_messages()
    assert message["message"].endswith("°…\nTo stop the ringing, press “Stop ringing”.")
    assert (message["click"], message["actions"][0]["body"]) == ("http://pi.local/#a=b", "abc")
    assert "attachment" not in message


def test_each_failure_is_explained_without_the_url():
    with Webhook() as working, Webhook() as refusing:
        refusing.status = 403
        urls = [working.url, refusing.url, Webhook().url, f"nonesuch://{SECRET}"]
        results = send_test_messages(dict(enumerate(map(SecretStr, urls))))
    assert [result.error_message for result in results.values()] == [
        None,
        "the service answered with HTTP status 403; check the URL and its key",
        "the service cannot be reached, or does not answer",
        "Apprise cannot use this URL; compare it with Apprise's page for the service",
    ]
    assert len(working.messages) == 1


@pytest.mark.parametrize(("status", "is_sent"), [(301, False), (302, False), (303, False), (307, True)])
def test_redirect_counts_as_sent_only_if_it_keeps_the_post(status, is_sent):
    with Webhook() as redirecting, Webhook() as destination:
        redirecting.status, redirecting.headers = (
            status,
            {"Location": f"http://127.0.0.1:{destination.port}/"},
        )
        result = child.send_message(redirecting.url, "critical", "Title", "Text")
    assert ("error_message" not in result, bool(destination.messages)) == (is_sent, is_sent)


@pytest.mark.parametrize(("body", "is_accepted"), [(b"OK", True), (b"OK (not found)", False)])
def test_heartbeat_for_an_unknown_check_fails(body, is_accepted):
    with Webhook() as monitor:
        monitor.body = body
        assert (child.send_heartbeat(f"http://127.0.0.1:{monitor.port}/") == {}) == is_accepted


def test_check_sends_nothing():
    with Webhook() as hook:
        assert check_urls({"URL": SecretStr(hook.url)})["URL"].error_message is None
    assert not hook.post_count


@pytest.mark.parametrize("topic", ["my.house", "a" * 65, ""])
def test_check_refuses_an_invalid_ntfy_topic(topic):
    assert "no valid topic" in child.check_url(f"ntfy://127.0.0.1/{topic}?mode=private")["error_message"]


@pytest.mark.parametrize(
    ("url", "reply_url", "authorization", "public_topic_count"),
    [
        ("ntfy://topic", "https://ntfy.sh/topic-reply", None, 1),
        ("ntfys://ntfy.sh/b/a", "https://ntfy.sh/a-reply", None, 2),
        (f"ntfys://ntfy.sh/{'a' * 59}", None, None, 1),
        ("ntfy://user:key@127.0.0.1:81/a", "http://127.0.0.1:81/a-reply", "Basic dXNlcjprZXk=", 0),
        ("ntfys://tk_abc@127.0.0.1/a", "https://127.0.0.1/a-reply", "Bearer tk_abc", 0),
    ],
)
def test_check_finds_the_reply_topic_and_its_login(url, reply_url, authorization, public_topic_count):
    result = child.check_url(url)
    assert (result["reply_url"], result["authorization"]) == (reply_url, authorization)
    assert result["public_topic_count"] == public_topic_count


class MockTransport:
    """Records the requests that Apprise makes, and answers with `status`. Nothing leaves the process."""

    def __init__(self, monkeypatch):
        self.status, self._requests = 200, []

        def send(adapter, request, **_):
            self._requests.append(request)
            response = HTTPResponse(BytesIO(b"ok"), status=self.status, preload_content=False)
            return adapter.build_response(request, response)

        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)

    def capture_request(self, url, level, text="Text", **options):
        """Return the URL and the fields of the request for one message."""
        child.send_message(url, level, text, text, **options)
        request = self._requests.pop()
        if "json" in request.headers.get("Content-Type", ""):
            return request.url, json.loads(request.body)
        return request.url, dict(parse_qsl(request.body))


@pytest.fixture
def transport(monkeypatch):
    return MockTransport(monkeypatch)


@pytest.mark.parametrize(
    ("url", "field", "quiet_value", "waking_value"),
    [
        (PUSHOVER, "priority", "-1", "1"),
        (f"{PUSHOVER}?priority=emergency", "priority", "-1", "2"),
        (TELEGRAM, "disable_notification", True, False),
        ("gotify://127.0.0.1/token", "priority", 3, 10),
        ("bark://127.0.0.1/key", "level", "passive", "critical"),
        (f"prowl://{'a' * 40}", "priority", "-1", "1"),
        (f"psafers://{'a' * 20}", "pr", "-1", "1"),
        ("nctalk://user:key@127.0.0.1/room", "silent", True, False),
    ],
)
def test_only_warning_and_critical_use_the_waking_priority(transport, url, field, quiet_value, waking_value):
    values = [transport.capture_request(url, level)[1].get(field, False) for level in LEVELS]
    assert values == [quiet_value, quiet_value, waking_value, waking_value]


def test_pushover_gets_the_link_within_its_size_limit_and_no_retry_after_a_refusal(transport):
    link = "http://pi.local/#token=abc"
    text = transport.capture_request(PUSHOVER, "critical", "x" * 5000, link=link, token="abc")[1]["message"]
    assert (len(text) <= 1024, text.endswith(link)) == (True, True)
    for transport.status, is_permanent in [(400, True), (503, False)]:
        assert child.send_message(PUSHOVER, "critical", "Title", "Text")["is_permanent"] == is_permanent


def test_plugin_names_exist_in_apprise():
    from apprise.plugins import N_MGR

    assert child.PRIORITIES.keys() | child.CHAT_PLUGINS <= {plugin.__name__ for plugin in N_MGR.plugins()}


@pytest.mark.parametrize("url", ["ntfy://ntfy.sh/topic", "ntfy://topic", "https://ntfy.sh/topic"])
def test_public_ntfy_is_reached_over_tls(transport, url):
    assert transport.capture_request(url, "ok")[0] == "https://ntfy.sh/"


def test_names_are_not_read_as_markup_or_mentions(transport):
    assert "<b>Süd" not in transport.capture_request(TELEGRAM, "ok", MARKUP_TEXT)[1]["text"]
    assert "html" not in transport.capture_request(PUSHOVER, "ok", MARKUP_TEXT)[1]
    for url in (f"discord://{'1' * 24}/{'t' * 64}", "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"):
        body = json.dumps(transport.capture_request(url, "ok", MARKUP_TEXT)[1])
        assert "everyone" in body
        assert "@everyone" not in body
        assert "<!channel" not in body
