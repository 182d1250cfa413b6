"""Domain randomisation of the vapour balance and of the hygrometer."""

from dataclasses import replace

from simulators.equipment import Hygrometer
from simulators.parameters import House, Moisture
from simulators.processes import ParameterSampler
from simulators.timebase import DAY, HOUR


def randomise_moisture(house: House, seed: int) -> House:
    """Return `house` with sampled `moisture` and `hygrometer`, from an independent random stream."""
    rng = ParameterSampler(f"{seed} moisture")
    has_climate_computer = bool(house.heating_band or house.fans)
    crop_size = rng.log_uniform(0.15 if has_climate_computer else 0.06, 1.3)
    moisture = Moisture(
        height=rng.log_uniform(2.5, 15),
        sun_to_vapour=crop_size * rng.uniform(0.08, 0.35),
        leaf_conductance=crop_size * rng.log_uniform(0.0008, 0.008),
        stomatal_gain=rng.uniform(0, 3),
        crop_drift=rng.uniform(0.1, 0.5),
        crop_wander=rng.log_uniform(0.03, 0.3),
        waterings=rng.zero_or_log_uniform(0.7, 0.1, 2),
        watering_gain=rng.log_uniform(0.2, 2),
        drying_time=rng.log_uniform(3 * HOUR, 3 * DAY),
        leak=rng.log_uniform(0.0001, 0.0012 if has_climate_computer else 0.005),
        condensation=rng.log_uniform(0.001, 0.006),
        cover_position=rng.uniform(0.25, 0.75),
        vent_above=rng.uniform(70, 92),
        vent_above_spread=rng.log_uniform(0.5, 5),
        vent_exchange=rng.zero_or_log_uniform(0.7 if has_climate_computer else 0.05, 0.001, 0.02),
        fog_below=rng.uniform(50, 80),
        fog=rng.zero_or_log_uniform(0.25 if has_climate_computer else 0.05, 0.005, 0.06),
        dew_point_depression=rng.log_uniform(1, 8),
        dew_point_spread=rng.uniform(1, 3.5),
    )
    hygrometer = Hygrometer(
        bias=rng.gauss(0, 3),
        noise=rng.log_uniform(0.05, 1),
        eddies=rng.log_uniform(0.003, 0.045),
        resolution=rng.choices((0.01, 0.1, 0.5, 1), weights=(20, 45, 5, 30))[0],
        saturation=rng.uniform(92, 100) if rng.bernoulli(0.5) else 100,
    )
    return replace(house, moisture=moisture, hygrometer=hygrometer)
