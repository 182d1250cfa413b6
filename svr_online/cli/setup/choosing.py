"""Selecting a zone's thermometers, its humidity and its heater from the discovered sensors."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import typer

from svr_online.cli.setup.dialog import NONE, Dialog, is_none
from svr_online.errors import UserError
from svr_online.service.mqtt.sensors import Sensor, SensorKind
from svr_online.service.mqtt.survey import SensorSurvey
from svr_online.temperature import format_temperature

INITIAL_LISTEN_SECONDS = 3.0  # enough for retained messages, and for sensors that report every second or two
_POLL_SECONDS = 0.1
_MAX_ROWS = 40
_TITLES: dict[SensorKind, str] = {
    "temperature": "Temperatures",
    "humidity": "Humidities",
    "switch": "Switches",
    "number": "Other numbers",
}
_LISTED_KINDS: tuple[SensorKind, ...] = ("temperature", "humidity", "switch")
_FURTHER_QUESTION = "Is there another thermometer in the house, such as in a cold corner?"
_QUESTIONS = {
    "--thermometer": "Which is the thermometer in the house?",
    "--outside": "Which is the thermometer outside?",
    "--heater": "Which is the heater?",
    "--humidity": "Which is the humidity in the house?",
}
_HELP = """Type a number, or part of a name. Enter shows the list again, and "all" adds other numbers.
Some sensors report only every few minutes: warm yours in your hand, and switch the heater once."""


class Selection(NamedTuple):
    """The sensors of one zone."""

    by_signal: dict[str, Sensor]
    """The target, named `temperature`, and the inputs, each named after its role."""
    further_thermometers: list[Sensor]


@dataclass
class SensorSelector:
    """Assigns discovered sensors to signals, from options or prompts."""

    dialog: Dialog
    survey: SensorSurvey
    timeout_seconds: float  # for the first message of a sensor that an option names
    _numbered_names: list[str] = field(default_factory=list)  # a sensor keeps its number as the list grows
    _selected_names: list[str] = field(default_factory=list)

    def select_sensors(
        self, thermometers: Sequence[str], outside: str | None, heater: str | None, humidity: str | None
    ) -> Selection:
        """Each option is a sensor's name, or a substring of one. The first thermometer is the target."""
        thermometer = thermometers[0] if thermometers else None
        typer.echo("Connected. Listening for sensors...")
        time.sleep(min(INITIAL_LISTEN_SECONDS, self.timeout_seconds))
        if self.dialog.is_interactive and None in (thermometer, outside, heater):
            self._print_sensors(*_LISTED_KINDS)
            self.dialog.print_hint(_HELP)
        target = self._select_sensor("--thermometer", thermometer, "temperature", is_required=True)
        further_thermometers = [
            self._select_sensor("--thermometer", name, "temperature") for name in thermometers[1:]
        ]
        selection = {
            "temperature": target,
            "outside": self._select_sensor("--outside", outside, "temperature"),
            "heater": self._select_sensor("--heater", heater, "switch"),
        }
        if not thermometers and self.dialog.is_interactive:
            further_thermometers += self._prompt_further_thermometers()
        selection["humidity"] = self._select_humidity(humidity, target)
        return Selection(
            {signal: sensor for signal, sensor in selection.items() if sensor},
            list(filter(None, further_thermometers)),
        )

    def _prompt_further_thermometers(self) -> Iterator[Sensor]:
        while self._get_free_sensors("temperature") and (
            sensor := self._prompt_sensor(_FURTHER_QUESTION, "temperature", default=NONE)
        ):
            yield self._take_sensor(sensor)

    def _select_humidity(self, option_value: str | None, target: Sensor | None) -> Sensor | None:
        """The default is the humidity in the message of `target`. If none was heard, nothing is asked."""
        sensors = self._get_free_sensors("humidity")
        siblings = [sensor.name for sensor in sensors if target and sensor.device_key == target.device_key]
        default = siblings[0] if len(siblings) == 1 else NONE
        if option_value is None and self.dialog.is_interactive and sensors:
            sensor = self._prompt_sensor(_QUESTIONS["--humidity"], "humidity", default=default)
            return sensor and self._take_sensor(sensor)
        return self._select_sensor("--humidity", option_value or default, "humidity")

    def _get_free_sensors(self, kind: SensorKind) -> list[Sensor]:
        return [
            sensor
            for sensor in self.survey.get_sensors()
            if sensor.kind == kind and sensor.name not in self._selected_names
        ]

    def _take_sensor(self, sensor: Sensor) -> Sensor:
        self._selected_names.append(sensor.name)
        typer.echo(f"  Using {sensor.name}, now {_format_value(sensor)}.")
        return sensor

    def _select_sensor(
        self, option: str, option_value: str | None, kind: SensorKind, *, is_required: bool = False
    ) -> Sensor | None:
        if option_value is None and self.dialog.is_interactive:
            sensor = self._prompt_sensor(_QUESTIONS[option], kind, is_required=is_required)
        elif is_required or not is_none(option_value or NONE):
            sensor = self._wait_for_sensor(option, option_value, kind)
        else:
            return None
        return sensor and self._take_sensor(sensor)

    def _prompt_sensor(
        self, question: str, kind: SensorKind, *, is_required: bool = False, default: str = ""
    ) -> Sensor | None:
        while True:
            hint = "" if is_required or default == NONE else f' (or "{NONE}")'
            text = typer.prompt(
                question + hint, default, show_default=bool(default), prompt_suffix=" "
            ).strip()
            if text.lower() in ("", "all"):
                self._print_sensors(*([kind, "number"] if text else _LISTED_KINDS))
            elif is_none(text) and not is_required:
                return None
            elif len(matches := self._find_matches(self._resolve_number(text), kind)) == 1:
                return matches[0]
            else:
                typer.echo(
                    f"  That is not one {kind} that is still free."
                    + _format_table(matches, self._numbered_names)
                )

    def _wait_for_sensor(self, option: str, option_value: str | None, kind: SensorKind) -> Sensor:
        deadline = time.monotonic() + self.timeout_seconds
        if option_value and not self._find_matches(option_value, kind):
            typer.echo(f"Waiting for {option_value!r} to report...")
        while (
            not (matches := self._find_matches(option_value, kind) if option_value else [])
            and option_value
            and time.monotonic() < deadline
        ):
            time.sleep(_POLL_SECONDS)
        if len(matches) == 1:
            return matches[0]
        self._print_sensors(kind)
        if not option_value:
            raise UserError(f"Name the house's thermometer with {option}, or run this in a terminal.")
        cause = "fits several sensors; give more of the name" if matches else f"fits no {kind} that was heard"
        raise UserError(f"{option}: {option_value!r} {cause}.")

    def _resolve_number(self, text: str) -> str:
        if not text.isdecimal():
            return text
        return dict(enumerate(self._numbered_names, 1)).get(int(text[:9]), "\n")

    def _find_matches(self, text: str, kind: SensorKind) -> list[Sensor]:
        """Return the unselected sensors that `text` names exactly, or else as a substring.

        Sensors of `kind` take precedence over unclassified numbers.
        """
        candidates = [sensor for sensor in self.survey.get_sensors() if sensor.kind in (kind, "number")]
        partial_matches = [sensor for sensor in candidates if text.casefold() in sensor.name.casefold()]
        matches = (
            [sensor for sensor in partial_matches if sensor.name == text]
            or [sensor for sensor in partial_matches if sensor.kind == kind]
            or partial_matches
        )
        return [sensor for sensor in matches if sensor.name not in self._selected_names]

    def _print_sensors(self, *kinds: SensorKind) -> None:
        for kind in kinds:
            sensors = [sensor for sensor in self.survey.get_sensors() if sensor.kind == kind]
            typer.echo(
                f"\n{_TITLES[kind]}:" + (_format_table(sensors, self._numbered_names) or " none heard yet")
            )


def _format_table(sensors: list[Sensor], numbered_names: list[str]) -> str:
    """Return a row for each of `sensors`. New names are appended to `numbered_names`."""
    numbered_names += [sensor.name for sensor in sensors[:_MAX_ROWS] if sensor.name not in numbered_names]
    rows = [
        f"\n{numbered_names.index(sensor.name) + 1:4}  {_format_value(sensor):>8}  {sensor.name}"
        for sensor in sensors[:_MAX_ROWS]
    ]
    omitted_count = len(sensors) - len(rows)
    return "".join(rows) + (
        f"\n      and {omitted_count} more; type part of a name to find one" if omitted_count else ""
    )


def _format_value(sensor: Sensor) -> str:
    if sensor.kind == "switch":
        return "on" if sensor.value else "off"
    if sensor.kind == "humidity":
        return f"{sensor.value:g}%"
    return format_temperature(sensor.value, sensor.unit) if sensor.unit else f"{sensor.value:g}"
