"""Resolving a value from an option, a prompt or a default."""

from collections.abc import Callable
from dataclasses import dataclass

import typer
from pydantic import ValidationError

from svr_online.errors import UserError
from svr_online.settings import format_error_details

NONE = "none"


@dataclass(frozen=True)
class Dialog:
    """The source of answers. When it is not interactive, a missing option takes its default."""

    is_interactive: bool

    def resolve_answer[Answer](
        self,
        question: str,
        option: str,
        option_value: str | None,
        default: str,
        parse: Callable[[str], Answer],
    ) -> Answer:
        """Return the parsed answer. Invalid input repeats the prompt; an invalid option is a `UserError`."""
        is_prompted = self.is_interactive and option_value is None
        while True:
            text = (
                typer.prompt(question, default, show_default=bool(default)) if is_prompted else option_value
            )
            try:
                return parse((default if text is None else text).strip())
            except (ValueError, UserError) as error:
                error_message = (
                    format_error_details(error.errors()[0])
                    if isinstance(error, ValidationError)
                    else str(error)
                )
                error_message = error_message.rstrip(".")
                if not is_prompted:
                    raise UserError(f"{option}: {error_message}.") from None
                typer.echo(f"  {error_message[:1].upper()}{error_message[1:]}.")

    def print_hint(self, text: str) -> None:
        """Print `text`, which introduces the next prompt, if the dialog is interactive."""
        if self.is_interactive:
            typer.echo(f"\n{text}")


def is_none(text: str) -> bool:
    return text.lower() in (NONE, "no", "")
