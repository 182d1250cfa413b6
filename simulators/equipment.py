"""Parameters of optional equipment. Quantities per m² refer to the floor area."""

from dataclasses import dataclass

from simulators.validation import check_numeric_fields


@dataclass(frozen=True, kw_only=True)
class Fans:
    """Exhaust fans that start in stages. The last stage also runs the evaporative pads, if installed."""

    airflow: float = 0.04
    """m³/(s m²) with every stage running."""
    stages: int = 3
    margin: float = 1.0
    """°C above the temperature at which the vents begin to open, where the first stage starts."""
    stage_gap: float = 1.0
    """°C from one stage to the next. A stage stops this far below where it started."""
    pad_cooling: float = 0.0
    """°C by which wet pads cool the air that enters."""

    def __post_init__(self) -> None:
        check_numeric_fields(self, signed={"margin"}, positive={"stages", "stage_gap"})


@dataclass(frozen=True, kw_only=True)
class Lamps:
    """Grow lamps on a timer, which switch off while the radiation exceeds `off_above`."""

    power: float = 60.0
    """W/m² that warm the air."""
    start: float = 2.0
    """The hour, in local time."""
    hours: float = 16.0
    off_above: float = 250.0
    """W/m² of outside radiation."""

    def __post_init__(self) -> None:
        check_numeric_fields(self)


@dataclass(frozen=True, kw_only=True)
class Screen:
    """A thermal screen that closes to insulate when it is dark and cold, and to shade at high radiation."""

    saving: float = 0.4
    """The fraction of the cover's heat loss that it blocks."""
    shade: float = 0.3
    """The fraction of the solar radiation that it blocks."""
    dark_below: float = 30.0
    """W/m² of outside radiation."""
    cold_below: float = 12.0
    """°C outside."""
    bright_above: float = 650.0
    """W/m² of outside radiation."""

    def __post_init__(self) -> None:
        check_numeric_fields(self, signed={"cold_below"}, fractions={"saving", "shade"})


@dataclass(frozen=True, kw_only=True)
class Airing:
    """Manual ventilation: doors or sides opened in the morning and closed in the evening, at random times."""

    area: float = 0.05
    """m² per m²."""
    opens: float = 9.0
    """The mean hour, in local time."""
    closes: float = 17.0
    spread: float = 0.5
    """The standard deviation of both times, in hours."""
    skipped: float = 0.1
    """The fraction of days without manual ventilation."""

    def __post_init__(self) -> None:
        check_numeric_fields(self, fractions={"skipped"})


@dataclass(frozen=True, kw_only=True)
class Hygrometer:
    """The humidity sensor, in the inside thermometer's housing. Values are in points of relative humidity."""

    bias: float = 0.0
    noise: float = 0.3
    """The standard deviation of each reading."""
    eddies: float = 0.005
    """The relative standard deviation of the vapour density at the sensor. Full sun quadruples it."""
    resolution: float = 0.1
    saturation: float = 100.0
    """The highest reading."""

    def __post_init__(self) -> None:
        check_numeric_fields(self, signed={"bias"}, positive={"resolution", "saturation"})


@dataclass(frozen=True)
class Period:
    """A daily window in which `offset` is added to the set point, such as a drop at dawn."""

    start: float
    """The hour, in local time."""
    hours: float
    offset: float
    """°C."""

    def __post_init__(self) -> None:
        check_numeric_fields(self, signed={"offset"})
