"""Simulated houses, fed directly to the heat balance and the fault detector."""

import math
from datetime import UTC, timedelta
from functools import cache
from itertools import islice, pairwise

from simulators import Climate, Fault, House, simulate
from svr_online.alerts.fault_alerts import generate_fault_alerts
from svr_online.faults.fault_detector import FaultDetector
from svr_online.forecast.horizons import Horizons
from svr_online.forecast.interface import ForecastContext
from svr_online.heat.heat_model import HeatModel
from svr_online.history import History
from svr_online.sample import Role, Sample
from tests.support.zones import DAY, START

WINTER = House(climate=Climate(night_temperature=6, spell_spread=1, wind=1.5))
INPUTS = ["heater", "outside"]


def create_fault(kind, day, hours=None, start=START):
    return Fault(kind, start + timedelta(days=day), hours and hours * 3600)


@cache
def simulate_samples(days, *faults, house=WINTER, start=START, step=300):
    """Return a simulation's samples. The heater is read every minute, which gives its duty cycle."""
    step_minutes = step // 60
    observations = simulate(start, interval=60, house=house, faults=faults)
    rows = [
        (observation.time, observation.readings)
        for observation in islice(observations, round(days * DAY / 60) + 1)
    ]
    step_samples = []
    for end_minute in range(step_minutes, len(rows), step_minutes):
        timestamp, current = rows[end_minute]
        duty_cycle = (
            sum(readings["heater"] for _, readings in rows[end_minute - step_minutes : end_minute])
            / step_minutes
        )
        inputs, step_means = [current["heater"], current["outside"]], [duty_cycle, current["outside"]]
        step_samples.append(Sample(int(timestamp), current["temperature"], inputs, step_means))
    return step_samples


def map_heater_signal(sample, transform):
    inputs = [transform(sample.step_means[0]), sample.step_means[1]]
    return sample._replace(inputs=inputs, step_means=inputs)


def simulate_polling(house_samples):
    """Return the samples that result if the heater is only read at the end of each step."""
    return [
        current._replace(step_means=[previous.inputs[0], current.step_means[1]])
        for previous, current in pairwise(house_samples)
    ]


def drop_target(sample):
    return sample._replace(target=math.nan, measured=False, trusted=False)


class DetectorHarness:
    """The history, the fault detector and the heat model, wired as in `Learner`."""

    def __init__(self, roles=(Role.HEATER, Role.OUTSIDE), step=300, dead_time=None):
        self.history, self.heat = History(step, UTC, len(INPUTS)), None
        if Role.HEATER in roles:
            input_names = {role: role.value for role in roles}
            self.heat = HeatModel(Horizons(step, 3600), input_names, INPUTS, dead_time=dead_time)
        self.detector = FaultDetector(self.history, 1 if Role.OUTSIDE in roles else None, self.heat)
        self.states = []

    def learn(self, samples):
        """Return the alert about the house, or None, after each sample."""
        alerts = []
        for sample in samples:
            self.history.append(sample)
            self.states.append(self.detector.update())
            if self.heat:
                self.heat.learn_one(ForecastContext(self.history, (), self.states[-1]))
            alerts.append(
                next(generate_fault_alerts(self.detector.get_diagnosis(), "temperature", None), None)
            )
        return alerts

    def create_forecaster(self):
        return self.heat.create_forecaster(ForecastContext(self.history, ()))


def find_first_alert_index(alerts, level=None):
    return next(index for index, alert in enumerate(alerts) if alert and level in (None, alert.level))
