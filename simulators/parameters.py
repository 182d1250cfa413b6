"""The parameters of a greenhouse and of its site."""

from dataclasses import dataclass, field

from simulators.equipment import Airing, Fans, Hygrometer, Lamps, Period, Screen
from simulators.validation import check_numeric_fields


@dataclass(frozen=True, kw_only=True)
class Climate:
    """The weather's long-run statistics. The defaults resemble the Dutch coast."""

    latitude: float = 52.0
    """Degrees north; a negative value puts summer in January."""
    night_temperature: float = 8.0
    """The annual mean outside temperature without solar warming, in °C."""
    seasonal_swing: float = 6.5
    """°C, the amplitude of the annual cycle about `night_temperature`."""
    spell_spread: float = 3.0
    """°C, the standard deviation of warm and cold spells."""
    wind: float = 3.5
    """m/s, the median."""
    spell_lag: float = 0.0
    """Seconds, the time constant of a low-pass filter on the spells."""
    sun_warming: float = 0.014
    """°C outside for each W/m² of sustained radiation."""
    cloudiness: float = 0.0
    """The logit of the median cloud cover: -3 is nearly clear, 0 half covered, and 3 nearly overcast."""
    passing_clouds: float = 0.8
    """The standard deviation of the variation in `cloudiness` over minutes."""
    showers: float = 0.0
    """The mean count per day. Each reduces the radiation and the temperature for an hour or two."""
    noon: float = 12.0
    """The hour of solar noon, in local time."""
    spell_duration: float = 259200.0
    """Seconds, the correlation time of the spells."""
    sun_warming_lag: float = 10800.0
    """Seconds, the time constant with which the outside air follows the sun and a clear sky."""
    sky_cooling: float = 0.0
    """°C by which a sky that stays clear cools the outside air."""

    def __post_init__(self) -> None:
        check_numeric_fields(
            self,
            signed={"latitude", "night_temperature", "cloudiness"},
            positive={"spell_duration", "sun_warming_lag"},
        )
        if abs(self.latitude) > 90:
            raise ValueError(f"latitude must lie between -90 and 90, not {self.latitude}")


@dataclass(frozen=True, kw_only=True)
class Moisture:
    """The sources and sinks of water vapour. Conductances are in m³/(s m²) of floor."""

    height: float = 6.0
    """m³ of air per m², increased by the surfaces that absorb vapour."""
    sun_to_vapour: float = 0.2
    """The fraction of the radiation and of the lamps' heat that evaporates water."""
    leaf_conductance: float = 0.002
    """Between saturated leaves and the air, in the dark."""
    stomatal_gain: float = 1.0
    """The relative increase of `leaf_conductance` in daylight."""
    crop_drift: float = 0.2
    """The relative standard deviation of the transpiration over weeks."""
    crop_wander: float = 0.1
    """The same over hours."""
    waterings: float = 0.5
    """The mean count per day."""
    watering_gain: float = 0.4
    """The relative increase of the transpiration after a watering."""
    drying_time: float = 43200.0
    """Seconds, the time constant with which that increase decays."""

    leak: float = 0.0004
    """The air exchange of the closed house in still air. A wind of 4 m/s doubles it."""
    condensation: float = 0.002
    """The conductance between the air and the cover."""
    cover_position: float = 0.4
    """The cover's temperature, as a fraction of the way from the air's to the outside's."""
    vent_above: float = 88.0
    """The relative humidity, in percent, above which the vents open slightly to remove vapour."""
    vent_above_spread: float = 1.0
    """The standard deviation of `vent_above` over days."""
    vent_exchange: float = 0.0
    """The air exchange at 10 points above `vent_above`, or 0 for no humidity control."""
    fog_below: float = 65.0
    """The relative humidity, in percent, below which fog is added in daylight."""
    fog: float = 0.0
    """g/(s m²) of fog at 10 points below `fog_below`, or 0 for no fogging."""

    dew_point_depression: float = 2.0
    """°C by which the outside dew point is typically below the night's temperature."""
    dew_point_spread: float = 1.5
    """°C, its standard deviation over days."""

    def __post_init__(self) -> None:
        check_numeric_fields(self, positive={"height", "drying_time"}, fractions={"cover_position"})


@dataclass(frozen=True, kw_only=True)
class House:
    """A greenhouse, by default a heated glasshouse with roof vents. Quantities per m² refer to floor area.

    >>> House(heater_dead_time=1800, climate=Climate(latitude=-41)).night_set_point
    16.0
    """

    air_capacity: float = 55e3
    """J/(m² K) of the air and of the fast thermal mass: crop, benches and frame."""
    mass_capacity: float = 250e3
    """J/(m² K) of the floor and the soil."""
    mass_coupling: float = 3.0
    """W/(m² K) between that mass and the air."""
    cover_loss: float = 5.4
    """W/(m² K) through the closed cover in still air."""
    wind_loss: float = 0.15
    """W/(m² K) more for each m/s of wind."""
    sun_to_air: float = 0.42
    """The fraction of outside radiation that warms the air."""
    sun_to_mass: float = 0.06
    """The fraction that warms the mass. The rest is reflected or evaporates water."""
    sky_loss: float = 0.0
    """W/m² radiated to a clear sky, which can take an unheated house below the outside temperature."""
    shadows: float = 0.0
    """The maximum fraction of the radiation that trees and buildings block, at the same hours each day."""

    heater_power: float = 165.0
    """W/m², or 0 for an unheated house."""
    heater_dead_time: float = 600.0
    """Seconds from a command until its heat reaches the air."""
    pipe_lag: float = 0.0
    """Seconds, the time constant of the heating pipes."""
    vent_area: float = 0.16
    """m² of fully open vents per m²."""
    vent_dead_time: float = 120.0
    """Seconds from a command until the vents move."""
    door_area: float = 0.05
    """m² of door per m²; it opens only as a fault."""

    fans: Fans | None = None
    lamps: Lamps | None = None
    screen: Screen | None = None
    airing: Airing | None = None
    hygrometer: Hygrometer | None = None
    """Humidity is simulated only if there is one."""

    day_set_point: float = 20.0
    """°C, the heating set point from `day_begins` to `day_ends`."""
    night_set_point: float = 16.0
    """°C, the heating set point at other hours."""
    day_begins: float = 7.0
    """The hour, in local time."""
    day_ends: float = 19.0
    periods: tuple[Period, ...] = ()
    ramp: float = 0.0
    """°C/h, the rate limit of the set point, or 0 for no limit."""
    light_boost: float = 0.0
    """°C by which full sun raises the set point."""
    revision_interval: float = 0.0
    """Mean seconds between the grower's changes to set points and timers, or 0 for never."""
    revision_spread: float = 1.0
    """The standard deviation of a changed setting about its initial value: in °C, and in half hours."""

    heating_band: float = 0.0
    """°C, the proportional band of the heater's PI controller, or 0 for an on/off thermostat."""
    integral_time: float = 1800.0
    """Seconds, the integral time of the PI controller, or 0 for no integral action."""
    hysteresis: float = 0.3
    """°C between switching on and off, centred on the set point."""
    vent_margin: float = 2.5
    """°C above the higher set point at which the vents begin to open."""
    vent_band: float = 7.0
    """°C, the proportional band of the vents."""
    vents_follow_set_point: bool = False
    """Whether `vent_margin` is relative to the current set point instead of the higher one."""
    vent_integral_time: float = 0.0
    """As `integral_time`, for the vents. Above 0, they hold the house at the venting temperature."""
    vent_lag: float = 0.0
    """Seconds, the time constant of a low-pass filter on the vent command."""
    vent_wander: float = 0.0
    """°C, the standard deviation of the venting temperature over hours, which models humidity control."""

    drift: float = 0.07
    """The relative standard deviation of heat loss, solar gain and heater power over weeks."""
    draught: float = 0.12
    """The relative standard deviation of heat loss over minutes, an unmeasured disturbance."""
    sensor_noise: float = 0.05
    """°C, the standard deviation of each thermometer's reading."""
    sensor_drift: float = 0.1
    """°C, the standard deviation of the inside thermometer's offset, which drifts over weeks."""
    sensor_resolution: float = 0.1
    """°C, the quantisation step of the inside thermometer."""
    sensor_lag: float = 0.0
    """Seconds, its time constant."""
    sensor_sun_error: float = 0.0
    """°C, its positive bias in full sun."""
    sensor_eddies: float = 0.0
    """°C, the standard deviation of the air at the thermometer about the mean. Full sun quadruples it."""
    sensor_loss: float = 0.0
    """The fraction of its readings that are dropped."""

    climate: Climate = field(default_factory=Climate)
    moisture: Moisture = field(default_factory=Moisture)

    def __post_init__(self) -> None:
        check_numeric_fields(
            self,
            signed={"day_set_point", "night_set_point"},
            positive={"air_capacity", "mass_capacity", "vent_band", "sensor_resolution"},
            fractions={"shadows", "sensor_loss"},
        )
