"""Loading of passwords and API keys, which are stored outside the configuration file."""

import os
from pathlib import Path

from svr_online.errors import UserError


def read_secret(setting: str, file: Path | None, variable: str | None, default_variable: str) -> str | None:
    """Return the secret from `file`, else from the environment `variable`, else from `default_variable`.

    Error messages name `setting` but neither `file` nor `variable`, which may hold the secret by mistake.
    """
    if file:
        try:
            return file.read_text("utf-8-sig").rstrip("\r\n")
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise UserError(f"Cannot read the file that {setting}_file names: {cause}.") from None
    if variable and variable not in os.environ:
        raise UserError(f"The environment variable that {setting}_env names is not set.")
    return os.environ.get(variable or default_variable)
