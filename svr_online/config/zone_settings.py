"""The settings of one zone and its signals."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from svr_online.config.limit_settings import Limits
from svr_online.config.topics import TopicFilter
from svr_online.errors import UserError
from svr_online.forecast.settings import ForecastSettings
from svr_online.sample import Role, get_role_by_name
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.timezones import find_timezone
from svr_online.temperature import Unit

MAX_SIGNALS = 100
_UNIT_WORDS = {"CELSIUS": "C", "FAHRENHEIT": "F", "KELVIN": "K"}


def _check_timezone(name: str) -> str:
    try:
        find_timezone(name)
    except UserError as error:
        raise ValueError(str(error)) from None
    return name


def _normalize_unit(unit: object) -> object:
    if not isinstance(unit, str):
        return unit
    word = unit.upper().lstrip("°º ")
    return _UNIT_WORDS.get(word, word)


DisplayUnit = Annotated[Unit, BeforeValidator(_normalize_unit)]
TimezoneName = Annotated[str, AfterValidator(_check_timezone)]
Keys = Annotated[list[str], BeforeValidator(lambda keys: [keys] if isinstance(keys, str) else keys)]


class Signal(SignalSettings):
    """A signal's settings, with its source: an MQTT topic and field, or a log's column."""

    topic: TopicFilter | None = None
    field: Keys = Field(default=[])
    where: dict[str, str | dict[str, Any]] = Field(default={})
    time_field: Keys = Field(default=[])
    timezone: TimezoneName | None = None
    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0
    column: str | None = None

    _unit_validator = field_validator("unit", mode="before")(_normalize_unit)


class ZoneSettings(ForecastSettings):
    """One temperature to forecast, with its inputs and its limits."""

    target: str
    signals: Annotated[dict[str, Signal], Field(max_length=MAX_SIGNALS)]
    enabled: bool = True
    limits: Limits = Limits()
    clock: Literal["arrival", "payload"] = "arrival"
    display_unit: DisplayUnit = Field(default=None, validate_default=True)

    @field_validator("display_unit", mode="before")
    @classmethod
    def _infer_display_unit(cls, unit: object, info: ValidationInfo) -> object:
        """Default to °F if the limits are written in it or, without limits, if the target's `unit` is.

        The limits take precedence, because some devices send °F to growers who use °C.
        """
        if unit is not None:
            return unit
        limits, target = info.data.get("limits"), info.data.get("signals", {}).get(info.data.get("target"))
        units = (limits and limits.units) or {target and target.unit}
        return "F" if units == {"F"} else "C"

    @property
    def inputs(self) -> list[str]:
        """The models' inputs, sorted so that their order in a file or a configuration changes no forecast."""
        return sorted(self.signals.keys() - self.thermometers)

    @property
    def thermometers(self) -> list[str]:
        """The signals to which the limits apply: the target, and then those with the role `thermometer`."""
        others = (name for name, signal in self.signals.items() if signal.role is Role.THERMOMETER)
        return [self.target, *sorted(others)]

    @property
    def sample_signals(self) -> tuple[str, ...]:
        """All signal names in a sample's order: the target, the inputs, and the other thermometers."""
        return (self.target, *self.inputs, *self.thermometers[1:])

    @property
    def known_ahead(self) -> list[str]:
        return [name for name in self.inputs if self.signals[name].known_ahead]

    @property
    def roles(self) -> dict[Role, str]:
        """The input that has each role."""
        return {role: name for name in self.inputs if (role := self.signals[name].role)}

    @model_validator(mode="after")
    def _assign_roles(self) -> Self:
        """Assign each signal the role that its name implies, unless another has that role explicitly."""
        assigned_roles = [signal.role for signal in self.signals.values() if signal.role]
        unique_roles = (role for role in Role if role is not Role.THERMOMETER)
        if duplicate_roles := [role for role in unique_roles if assigned_roles.count(role) > 1]:
            raise ValueError(f"only one signal can have the role {duplicate_roles[0]}")
        for name, signal in self.signals.items():
            if name == self.target:
                if signal.role is Role.THERMOMETER:  # which it is in any case
                    self.signals[name] = signal.model_copy(update={"role": None})
                elif signal.role:
                    raise ValueError("the target cannot have a role; only an input can")
            elif signal.role is Role.WEATHER:
                self.signals[name] = signal.model_copy(update={"known_ahead": True})
            elif (
                not signal.role
                and (
                    role := get_role_by_name(name, known_ahead=signal.known_ahead, has_unit=bool(signal.unit))
                )
                and role not in assigned_roles
            ):
                self.signals[name] = signal.model_copy(update={"role": role})
                assigned_roles.append(role)
        return self

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.target not in self.signals:
            raise ValueError(
                f"the target {self.target!r} is not among the signals: {', '.join(self.signals)}"
            )
        if self.signals[self.target].known_ahead:
            raise ValueError("the target cannot be known ahead; only an input can")
        if planned := [name for name in self.thermometers if self.signals[name].known_ahead]:
            raise ValueError(f"the thermometer {planned[0]!r} cannot be known ahead; only an input can")
        if self.limits.humidity and Role.HUMIDITY not in self.roles:
            raise ValueError("a humidity limit needs a signal that is named humidity or has that role")
        if "F" in (self.display_unit, *(self.signals[name].unit for name in self.thermometers)):
            self.limits.reject_ambiguous_units()
        return self
