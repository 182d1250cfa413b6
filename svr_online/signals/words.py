"""Parsing of the keywords that sensors and exports write instead of a number."""

import math

_SWITCH_PAIRS = (
    ("on", "off"),
    ("true", "false"),
    ("open", "closed"),
    ("yes", "no"),
    ("active", "inactive"),
    ("running", "stopped"),
    ("enabled", "disabled"),
    # Home Assistant's covers, and its thermostats' actions and modes.
    ("opening", "closing"),
    ("heating", "idle"),
    ("preheating", "cooling"),
    ("heat", "cool"),
    # Spreadsheets translate TRUE and FALSE when they save, and climate computers speak the grower's language.
    ("wahr", "falsch"),
    ("waar", "onwaar"),
    ("vrai", "faux"),
    ("verdadero", "falso"),
    ("vero", "falso"),
    ("ein", "aus"),
    ("an", "aus"),
    ("aan", "uit"),
    ("offen", "geschlossen"),
    ("open", "dicht"),
    ("ja", "nein"),
    ("ja", "nee"),
    ("oui", "non"),
)

_NOT_HEATING = ("dry", "drying", "fan", "fan_only", "defrosting")

MISSING_WORDS: frozenset[str] = frozenset(
    {"", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "nil", "undefined", "missing", "no data"}
    | {"unavailable", "unknown", "-", "--", "---", "----", "--.-", "–", "—", "?"}
    | {"ovf"}  # Arduino's word for a number too large to print
)

_VALUES = (
    {on: 1.0 for on, _ in _SWITCH_PAIRS}
    | {off: 0.0 for _, off in _SWITCH_PAIRS}
    | dict.fromkeys(_NOT_HEATING, 0.0)
    | dict.fromkeys(MISSING_WORDS, math.nan)
)


def parse_keyword(text: str) -> float | None:
    """Return 1 or 0 if `text` is a switch state, NaN if it means "no reading", and otherwise None."""
    return _VALUES.get(text.strip().lower())
