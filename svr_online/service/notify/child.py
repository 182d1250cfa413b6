"""The short-lived child process that sends requests to external services.

Apprise uses 26 MiB, and a service may hang, so neither runs in the daemon. Each line on stdin is a JSON
request, and each line on stdout is the fields of its `sender.Result`. Error messages are fixed sentences,
because the libraries' own messages quote the URL, which is a secret.
"""

import json
import logging
import re
import signal
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

READ_TIMEOUT_SECONDS = 20  # with Apprise's default of 4 s, a slow service would get everything twice
REQUEST_TIMEOUT_SECONDS = 60
MAX_TITLE_LENGTH = 200
MAX_NTFY_TOPIC_LENGTH = 64
REPLY_SUFFIX = "-reply"
METHOD_CHANGING_REDIRECTS = (301, 302, 303)

PRIORITIES: dict[str, tuple[str, object, object]] = {
    "NotifyNtfy": ("priority", "low", "max"),  # only `max` passes Android's Do Not Disturb
    "NotifyGotify": ("priority", 3, 10),
    "NotifyBark": ("level", "passive", "critical"),
    "NotifyPushover": ("priority", -1, 1),  # 2 would ring on after an acknowledgement here
    "NotifyPushSafer": ("priority", -1, 1),
    "NotifyProwl": ("priority", -1, 1),
    "NotifyJoin": ("priority", -1, 1),
    "NotifyTelegram": ("silent", True, False),
    "NotifyNextcloudTalk": ("silent", True, False),
}
"""For each Apprise plugin with priorities: the parameter, its quiet value and its waking value."""

CHAT_PLUGINS = {"NotifyDiscord", "NotifyGuilded", "NotifyMattermost", "NotifyRocketChat", "NotifySlack"}
"""Services that read `@everyone` or `<!channel>` as a mention, even in plain text."""

_NOTIFY_TYPES = {"ok": "success", "watch": "info", "warning": "warning", "critical": "failure"}
_INVALID_URL = "Apprise cannot use this URL; compare it with Apprise's page for the service"
_INVALID_TOPIC = "it has no valid topic; a topic is 1 to 64 letters, digits, `-` and `_`"
_UNREACHABLE = "the service cannot be reached, or does not answer"

type ResultFields = dict[str, Any]


def load_service(url: str, level: str = "ok", **ntfy_options: str) -> Any:
    """Return Apprise's plugin instance for `url`, or None. A priority in `url` applies to waking levels."""
    import apprise
    from apprise.plugins import N_MGR, url_to_dict

    if not (options := url_to_dict(url)):  # type: ignore[no-untyped-call]
        return None
    plugin_name = N_MGR[options["schema"]].__name__
    if plugin_name in PRIORITIES:
        parameter, quiet_value, waking_value = PRIORITIES[plugin_name]
        if level not in ("warning", "critical"):
            options[parameter] = quiet_value
        elif parameter not in options["qsd"]:
            options[parameter] = waking_value
    if options.get("host") == "ntfy.sh" and not options.get("port"):
        options["secure"] = True  # ntfy://ntfy.sh/topic would send the topic, which is the secret, in clear
    options.setdefault("rto", READ_TIMEOUT_SECONDS)
    # Without these masks, the phone would fetch Apprise's icons from the web for every message.
    asset = apprise.AppriseAsset(app_id="svr-online", image_url_mask="", image_url_logo="")
    return apprise.Apprise.instantiate(ntfy_options | options, asset)


def check_url(url: str) -> ResultFields:
    """Validate `url` without sending, and describe its ntfy server if it has one."""
    if (service := load_service(url)) is None:
        return {"error_message": _INVALID_URL}
    if not _is_ntfy(service):
        return {}
    if not service.topics:
        return {"error_message": _INVALID_TOPIC}
    is_public = _get_ntfy_origin(service) == service.cloud_notify_url
    return {
        "is_ntfy": True,
        "public_topic_count": len(service.topics) if is_public else 0,
        "reply_url": _get_reply_url(service),
        "authorization": _get_authorization(service),
        "verifies_certificate": service.verify_certificate,
    }


def send_message(
    url: str, level: str, title: str, text: str, link: str = "", token: str = "", command: str = ""
) -> ResultFields:
    """Send one message. `token` acknowledges it; `link` and `command` are the other ways to do so."""
    import apprise

    if (result := check_url(url)).get("error_message"):
        return result
    ntfy_options = {"click": link} if link and result.get("is_ntfy") else {}
    if token and (reply_url := result.get("reply_url")):
        # Every subscriber can read an action, so it holds no login.
        action = {"action": "http", "label": "Stop ringing", "url": reply_url, "body": token, "clear": True}
        ntfy_options["actions"] = json.dumps([action])
        footer = "To stop the ringing, press “Stop ringing”."
    elif token:
        footer = f"To stop the ringing, open {link}" if link else f"To stop the ringing, run: {command}"
    else:
        footer = "" if ntfy_options else link
    service = load_service(url, level, **ntfy_options)
    title = " ".join(title.split())[:MAX_TITLE_LENGTH]  # some services put it in a header
    if type(service).__name__ in CHAT_PLUGINS:
        title, text, footer = (
            re.sub("[@!]", "\\g<0>\N{ZERO WIDTH SPACE}", part) for part in (title, text, footer)
        )
    service.overflow_mode = apprise.OverflowMode.TRUNCATE
    with _record_responses() as responses, _record_log() as records:
        is_sent = apprise.Apprise(service).notify(
            _build_body(service, title, text, footer), title, _NOTIFY_TYPES[level], body_format="text"
        )
    if any(
        item.status_code in METHOD_CHANGING_REDIRECTS and item.request.method != "GET" for item in responses
    ):
        return {
            "error_message": "the service redirects to another address, which loses the message; use that one"
        }
    if is_sent:
        return {}
    if failures := [response for response in responses if response.status_code >= 400]:
        status = failures[-1].status_code
        # Pushover blocks clients that retry a refused message.
        is_permanent = type(service).__name__ == "NotifyPushover" and status < 500
        return _describe_status(status, failures[-1].headers) | {"is_permanent": is_permanent}
    is_unreachable = any("connection error" in record.getMessage().lower() for record in records)
    return {"error_message": _UNREACHABLE if is_unreachable else "the service did not take the message"}


def send_heartbeat(url: str) -> ResultFields:
    try:
        with urlopen(
            Request(url, headers={"User-Agent": "svr-online"}), timeout=READ_TIMEOUT_SECONDS
        ) as response:
            body = response.read(100)
    except HTTPError as error:
        return _describe_status(error.code, error.headers)
    except OSError:
        return {"error_message": _UNREACHABLE}
    if b"not found" in body.lower():  # Healthchecks.io answers an unknown check with 200 and "OK (not found)"
        return {
            "error_message": "the monitor does not know this check; compare the address with the one it shows"
        }
    return {}


def _is_ntfy(service: Any) -> bool:
    return type(service).__name__ == "NotifyNtfy"


def _get_ntfy_origin(service: Any) -> str:
    if service.mode == "cloud":
        return str(service.cloud_notify_url)
    return f"http{'s' if service.secure else ''}://{service.host}{f':{service.port}' if service.port else ''}"


def _get_reply_url(service: Any) -> str | None:
    topic = min(service.topics) + REPLY_SUFFIX
    return f"{_get_ntfy_origin(service)}/{topic}" if len(topic) <= MAX_NTFY_TOPIC_LENGTH else None


def _get_authorization(service: Any) -> str | None:
    if service.auth == "token":
        return f"Bearer {service.token}"
    if not service.request_auth:
        return None
    user, password = service.request_auth
    return f"Basic {b64encode(f'{user}:{password or ""}'.encode()).decode()}"


def _build_body(service: Any, title: str, text: str, footer: str) -> str:
    """Shorten `text` so that `footer` fits in the service's limit, which may count bytes or the title."""
    max_bytes = service.body_maxlen - len(f"{title}\r\n…\n{footer}".encode())
    if len(text.encode()) > max_bytes > 0:
        text = text.encode()[:max_bytes].decode(errors="ignore") + "…"
    return f"{text}\n{footer}".strip()


def _describe_status(status: int, headers: Any) -> ResultFields:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    advice = "; check the URL and its key" if status in (400, 401, 403, 404) else ""
    result: ResultFields = {"error_message": f"the service answered with HTTP status {status}{advice}"}
    with suppress(InvalidHeader):
        result["retry_after_seconds"] = Retry().parse_retry_after(headers.get("Retry-After", "0"))
    return result


@contextmanager
def _record_responses() -> Iterator[list[Any]]:
    """Collect every HTTP response, including redirects. Apprise itself returns only success or failure."""
    from requests.adapters import HTTPAdapter

    responses: list[Any] = []
    build_response = HTTPAdapter.build_response

    def record_response(*arguments: Any) -> Any:
        responses.append(build_response(*arguments))
        return responses[-1]

    HTTPAdapter.build_response = record_response  # type: ignore[method-assign, assignment]
    try:
        yield responses
    finally:
        HTTPAdapter.build_response = build_response  # type: ignore[method-assign]


@contextmanager
def _record_log() -> Iterator[list[logging.LogRecord]]:
    handler, logger = BufferingHandler(capacity=1000), logging.getLogger("apprise")
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def main() -> None:
    actions: dict[str, Any] = {"check": check_url, "send": send_message, "heartbeat": send_heartbeat}
    output, sys.stdout = sys.stdout, sys.stderr  # a library that prints must not corrupt the results
    for line in sys.stdin:
        signal.alarm(REQUEST_TIMEOUT_SECONDS)  # ends this process, even if the daemon has been killed
        action, arguments = json.loads(line)
        try:
            result = actions[action](**arguments)
        except Exception as error:
            result = {"error_message": f"the attempt failed with {type(error).__name__}"}
        print(json.dumps(result), file=output, flush=True)


if __name__ == "__main__":
    main()
