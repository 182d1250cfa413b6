"""Writing to the terminal and to files."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from svr_online.errors import UserError

if TYPE_CHECKING:
    from rich.console import Console


def create_plain_console() -> Console:
    """Return a console for stdout that parses no markup in users' text, and does not wrap piped lines."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    return console


@contextmanager
def show_progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar if stderr is a terminal, and yield a callback for the completed fraction."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


@contextmanager
def open_atomic_output(path: Path, input_paths: Iterable[Path | None] = ()) -> Iterator[TextIO]:
    """Yield a file that replaces `path` atomically. Raises `UserError` if `path` is one of `input_paths`."""
    try:
        if path.exists() and any(other and other.exists() and path.samefile(other) for other in input_paths):
            raise UserError(f"{path} is also an input, and would be overwritten. Choose another name.")
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        resolved_path = path.resolve()
        temporary_path = resolved_path.with_name(f".{resolved_path.name}.{os.getpid()}")
        try:
            with temporary_path.open("x", encoding="utf-8", newline="") as file:
                yield file
            temporary_path.replace(resolved_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
