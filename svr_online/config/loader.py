"""Loading and validating the configuration file. Error messages never quote a line, which may be secret."""

import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from svr_online.config.document import Document, KeyPath
from svr_online.config.limit_settings import Limits
from svr_online.config.notify_settings import NotifySettings
from svr_online.config.site import PASSWORD_VARIABLE, Config, HomeAssistant, Http, Mqtt, Tls
from svr_online.config.weather import Weather
from svr_online.config.zone_settings import Signal, ZoneSettings
from svr_online.errors import UserError
from svr_online.forecast.settings import ModelSettings
from svr_online.settings import Settings, format_error_details

MAX_FILE_BYTES = 2 * 2**20
MAX_REPORTED_ERRORS = 20

_STATE_KEY = re.compile(rb"\bstate['\"]?\s*:|\0")  # UTF-16 has NUL bytes, and cannot be searched

# Artefacts of pasting from a web page, with their error messages. The parser's would not identify them.
_PASTE_ARTEFACTS = {
    rb"^(?:\xef\xbb\xbf)?(?:```|~~~)": "remove this line, which only marks the edge of a copied example",
    rb"^ *(?:-|\w+:)?\xc2\xa0": "it has no-break spaces; replace them with ordinary ones",
}

SECTIONS: dict[str, type[Settings]] = {
    "": Config,
    "weather": Weather,
    "mqtt": Mqtt,
    "mqtt.tls": Tls,
    "http": Http,
    "home_assistant": HomeAssistant,
    "notify": NotifySettings,
    "zones.NAME": ZoneSettings,
    "zones.NAME.limits": Limits,
    "zones.NAME.model": ModelSettings,
    "zones.NAME.signals.NAME": Signal,
}
_SECTION_BY_SETTING = {name: section for section, schema in SECTIONS.items() for name in schema.model_fields}


def load_config(path: Path) -> Config:
    """Load and validate the file at `path`. Relative paths in it resolve against its directory."""
    document = _parse_document(_read_file(path), path)
    try:
        return Config.model_validate(document.data, context=path.parent)
    except ValidationError as error:
        # A comma in a password turns the remainder into a key, so report only the password's error.
        errors = error.errors()
        errors = [details for details in errors if details["loc"] == ("mqtt", "password")] or errors
        error_lines = [
            _format_validation_error(details, document) for details in errors[:MAX_REPORTED_ERRORS]
        ]
        raise UserError("\n".join([f"{path} has settings to put right:", *error_lines])) from None


def load_state_path(path: Path) -> Path:
    """Return the `state` of the file at `path`, even if its other settings are invalid."""
    text = _read_file(path)
    data = _parse_document(text, path).data if _STATE_KEY.search(text) else {}
    with suppress(ValidationError):
        if isinstance(data, dict):
            settings = {key: value for key, value in data.items() if key == "state"}
            return Config.model_validate(settings, context=path.parent).state
    return load_config(path).state  # raises the error


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES // 2**20} MiB, too large for a configuration.")
    return text


def _parse_document(text: bytes, path: Path) -> Document:
    _reject_paste_artefacts(text, path)
    try:
        return Document(text, _SECTION_BY_SETTING)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {_format_syntax_error(error)}.") from None


def _reject_paste_artefacts(text: bytes, path: Path) -> None:
    for pattern, error_message in _PASTE_ARTEFACTS.items():
        if match := re.search(pattern, text, re.MULTILINE):
            line_number = text.count(b"\n", 0, match.end()) + 1
            raise UserError(f"{path} is not valid YAML: line {line_number}: {error_message}.")


def _format_syntax_error(error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError):
        return "it is not UTF-8 text; save it as that"
    error_message = error.problem or ""
    if "'\\t'" in error_message:
        error_message = "indent with spaces, not tabs"
    elif error.context or "'" in error_message or "not allowed" in error_message:
        # The parser's message quotes the offending token, which may be a password.
        error_message = re.split(r",? but|['\"]", error_message)[0].strip()
        error_message += "; check the indentation and the quotes"
    return f"line {error.problem_mark.line + 1}: {error_message}" if error.problem_mark else error_message


def _format_validation_error(details: ErrorDetails, document: Document) -> str:
    key_path = tuple(part for part in details["loc"] if part != "[key]")
    line_number = document.get_line_number(key_path)
    error_message = format_error_details(details)
    if details["type"] == "extra_forbidden":
        # Without a space after the colon, the value is parsed as part of the key.
        key, colon, _ = str(key_path[-1]).partition(":")
        key_path = (*key_path[:-1], key)
        error_message = "put a space after the colon" if colon else _format_unknown_key_error(key_path)
    parts = (f"line {line_number}" if line_number else "", ".".join(map(str, key_path)), error_message)
    return ": ".join(filter(None, parts))


def _format_unknown_key_error(key_path: KeyPath) -> str:
    *parents, key = map(str, key_path)
    if key.lower() == "password":
        return f"keep it out of this file: set {PASSWORD_VARIABLE}, or give password_env or password_file"
    if parents[:1] == ["zones"]:
        parents[1::2] = ["NAME"] * len(parents[1::2])
    setting_names = {name.lower(): name for name in SECTIONS[".".join(parents)].model_fields}
    if key in _SECTION_BY_SETTING:
        section = _SECTION_BY_SETTING[key] or "no other key"
        return f"no such setting here; it belongs under {section}, so check its indentation"
    if matches := get_close_matches(key.lower(), setting_names, n=1):
        return f"no such setting; did you mean `{setting_names[matches[0]]}`?"
    return f"no such setting; there are {', '.join(setting_names.values())}"
