"""The notification prompts of `svr-online init`, and its test message."""

import re
import secrets
from pathlib import Path
from typing import Any

import typer

from svr_online.cli.setup.dialog import NONE, Dialog, is_none
from svr_online.config.notify_settings import NotifySettings
from svr_online.errors import UserError
from svr_online.service.notify.sender import check_urls, send_test_messages

# The topic is typed on a phone, so it has no upper-case or confusable characters. Entropy: 119 bits.
_TOPIC_ALPHABET, _GROUP_COUNT, _GROUP_LENGTH = "abcdefghjkmnpqrstuvwxyz23456789", 6, 4
_SERVER_PATTERN = re.compile(r"http(s?)://([\w.-]+(?::\d+)?)/?")


def prompt_notify_settings(
    dialog: Dialog, use_ntfy: bool, server: str, urls_file: Path | None
) -> dict[str, Any]:
    """Return the `notify` section. No option takes a URL, since all users can read a process's arguments."""

    def parse_answer(text: str) -> dict[str, Any]:
        if is_none(text):
            return {}
        if text.lower() in ("ntfy", "y", "yes"):
            return {"urls": [_create_topic_url(server)]}
        (result,) = check_urls(NotifySettings.model_validate({"urls": text}).load_urls()).values()
        if result.error_message:
            raise ValueError(result.error_message)
        return {"urls": [text]}

    if use_ntfy or urls_file or not dialog.is_interactive:
        return (parse_answer("ntfy") if use_ntfy else {}) | (
            {"urls_file": str(urls_file.absolute())} if urls_file else {}
        )
    dialog.print_hint(
        "Alerts can go to the free ntfy app on your phone, which needs no account. For Telegram, Pushover,\n"
        f'e-mail and others, give an Apprise URL instead (docs/phone.md). Type "{NONE}" for no alerts.'
    )
    return dialog.resolve_answer("Where should alerts go?", "--ntfy", None, "ntfy", parse_answer)


def send_test_message(dialog: Dialog, notify: dict[str, Any]) -> bool:
    """Send a test message to the URLs in `notify`. Return False if there are some and delivery fails."""
    if not (urls := NotifySettings.model_validate(notify).load_urls()):
        typer.echo("No alerts will reach a phone. docs/phone.md shows how to add that later.")
        return True
    if dialog.is_interactive:
        typer.prompt("Press Enter to send a test message", "", show_default=False, prompt_suffix=". ")
    while True:
        error_messages = {name: result.error_message for name, result in send_test_messages(urls).items()}
        for name, error_message in error_messages.items():
            typer.echo(
                f"The test message to {name} was "
                + (f"not sent: {error_message}." if error_message else "sent.")
            )
        if not any(error_messages.values()) and (
            not dialog.is_interactive or typer.confirm("Did it arrive?", default=True)
        ):
            return True
        if not (dialog.is_interactive and typer.confirm("Send it again?", default=True)):
            return False


def _create_topic_url(server: str) -> str:
    """Generate a random topic on `server`, print it for the user, and return its Apprise URL."""
    if not (match := _SERVER_PATTERN.fullmatch(server)):
        raise UserError("--ntfy-server takes an address such as https://ntfy.example.org.")
    groups = [
        "".join(secrets.choice(_TOPIC_ALPHABET) for _ in range(_GROUP_LENGTH)) for _ in range(_GROUP_COUNT)
    ]
    topic = "-".join(groups)
    typer.echo(
        f"\nInstall the ntfy app, and subscribe to this topic on {server}:\n\n    {topic}\n\n"
        "Keep it secret: anyone who knows it can read your alerts."
    )
    # Without `mode=private`, Apprise may parse the host name as a topic on ntfy.sh.
    return f"ntfy{match[1]}://{match[2]}/{topic}" + ("" if match[2] == "ntfy.sh" else "?mode=private")
