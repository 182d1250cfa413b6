"""Measurement models: bias, lag, noise, quantisation and dropout."""

from random import Random

from simulators.equipment import Hygrometer
from simulators.faults import FaultKind
from simulators.parameters import House
from simulators.processes import DRIFT_CORRELATION_TIME, FirstOrderLag, OrnsteinUhlenbeckProcess
from simulators.timebase import MINUTE
from simulators.vapour import compute_saturation_density
from simulators.weather_model import REFERENCE_RADIATION, WeatherState

EDDY_CORRELATION_TIME = 10 * MINUTE


class ThermometerErrorModel:
    """The inside thermometer's solar error, local eddies and lag, which evolve even between readings."""

    def __init__(self, house: House, seed: int, tick: float) -> None:
        self._sun_error = house.sensor_sun_error
        self._tick_seconds = tick
        self._eddies = OrnsteinUhlenbeckProcess(
            seed, "eddies", std=house.sensor_eddies, correlation_time=EDDY_CORRELATION_TIME, step_seconds=tick
        )
        self._lag = FirstOrderLag(house.sensor_lag)

    def advance_tick(self, air_temperature: float, radiation: float) -> float:
        """Advance by one tick, and return the thermometer's temperature minus `air_temperature`."""
        relative_radiation = radiation / REFERENCE_RADIATION
        sensed_temperature = (
            air_temperature
            + self._sun_error * relative_radiation
            + (1 + 3 * relative_radiation) * self._eddies.sample_next()
        )
        return self._lag.update(sensed_temperature, self._tick_seconds) - air_temperature


class Sensors:
    """An inside thermometer and a weather station. The controller uses a separate, ideal sensor."""

    def __init__(self, house: House, seed: int, interval: float) -> None:
        self._house = house
        self._gauss = Random(f"{seed} noise").gauss
        self._uniform = Random(f"{seed} lost readings").random
        self._offset = OrnsteinUhlenbeckProcess(
            seed,
            "offset",
            std=house.sensor_drift,
            correlation_time=DRIFT_CORRELATION_TIME,
            step_seconds=interval,
        )
        self._temperature: float | None = None

    def take_readings(
        self, inside_temperature: float, outdoors: WeatherState, faults: frozenset[FaultKind]
    ) -> dict[str, float]:
        """Return the readings by signal name. "temperature" is absent after a dropout or a dead sensor."""
        house = self._house
        # Always sampled, so that a fault does not shift the random streams of later readings.
        noisy_temperature = self._gauss(inside_temperature + self._offset.sample_next(), house.sensor_noise)
        is_dropped = self._uniform() < house.sensor_loss
        if self._temperature is None or FaultKind.FROZEN_SENSOR not in faults:
            self._temperature = _quantise_value(noisy_temperature, house.sensor_resolution)
        readings = {
            "temperature": self._temperature,
            "outside": round(self._gauss(outdoors.temperature, house.sensor_noise), 1),
            "radiation": round(outdoors.radiation),
            "wind": round(outdoors.wind, 1),
        }
        if is_dropped or FaultKind.DEAD_SENSOR in faults:
            del readings["temperature"]
        return readings


class HumiditySensor:
    """A hygrometer in the inside thermometer's housing, which shares its temperature error and its faults."""

    def __init__(self, hygrometer: Hygrometer, seed: int, interval: float) -> None:
        self._hygrometer = hygrometer
        self._gauss = Random(f"{seed} humidity noise").gauss
        self._eddies = OrnsteinUhlenbeckProcess(
            seed,
            "vapour eddies",
            std=hygrometer.eddies,
            correlation_time=EDDY_CORRELATION_TIME,
            step_seconds=interval,
        )
        self._humidity: float | None = None

    def take_reading(
        self, density: float, temperature: float, radiation: float, faults: frozenset[FaultKind]
    ) -> float:
        """Return the relative humidity in percent of `density` (g/m³) at the housing's `temperature` (°C)."""
        hygrometer = self._hygrometer
        density *= 1 + (1 + 3 * radiation / REFERENCE_RADIATION) * self._eddies.sample_next()
        humidity = 100 * density / compute_saturation_density(temperature)
        humidity = self._gauss(min(humidity, 100) + hygrometer.bias, hygrometer.noise)
        if self._humidity is None or FaultKind.FROZEN_SENSOR not in faults:
            humidity = min(max(humidity, 0), hygrometer.saturation)
            self._humidity = _quantise_value(humidity, hygrometer.resolution)
        return self._humidity


def _quantise_value(value: float, resolution: float) -> float:
    # Dividing last gives 0.3 where multiplying by the resolution gives 0.30000000000000004.
    steps_per_unit = 1 / resolution
    return round(value * steps_per_unit, 0) / steps_per_unit
