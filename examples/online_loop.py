"""The paper's loop on the simulator: a half-hour forecast, its error against Δ, and the refits."""

import argparse
from datetime import UTC, datetime
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from simulators import simulate
from svr_online import Forecaster

N, DELTA, DAYS, STEPS_PER_DAY = 6, 0.5, 5, 288

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", default="online_loop.png", help="the figure's file")
arguments = parser.parse_args()

inputs = ["outside", "radiation", "wind", "heater", "vent"]
forecaster = Forecaster(step="5min", horizon=f"{5 * N}min", inputs=inputs, warm_up=36, tolerance=DELTA)
measured, forecasts, refits = [], [], []
for observation in islice(simulate(datetime(2026, 4, 1, tzinfo=UTC)), DAYS * STEPS_PER_DAY):
    readings = dict(observation.readings)
    measured.append(readings.pop("temperature"))
    forecasts.append(forecaster.update(observation.time, measured[-1], readings).values[-1])
    refits.append(forecaster.refits)

days = np.arange(N, len(measured)) / STEPS_PER_DAY
errors = np.array(measured[N:]) - forecasts[:-N]
refit_mask = np.diff(refits)[N - 1 :] > 0
print(f"{forecaster.refits} refits in {len(measured)} steps, {forecaster.support_vectors} support vectors")

figure = Figure(figsize=(11, 6), layout="constrained")
forecast_axes, error_axes = figure.subplots(2, sharex=True)
forecast_axes.plot(days, measured[N:], "k", linewidth=1, label="measured")
forecast_axes.plot(days, forecasts[:-N], linewidth=1, label=f"forecast {5 * N} min earlier")
forecast_axes.set(ylabel="°C", title=f"The online loop with m = 36, n = {N} and Δ = {DELTA} °C")
error_axes.axhspan(-DELTA, DELTA, alpha=0.2, label="within Δ")
error_axes.plot(days, errors, "k", linewidth=0.6, label="error")
error_axes.plot(
    days[refit_mask], np.full(refit_mask.sum(), errors.min() - 0.3), "r|", label="refit, for any horizon"
)
error_axes.set(xlabel="days", ylabel="measured − forecast, °C")
forecast_axes.legend(loc="upper left", ncols=2)
error_axes.legend(loc="upper right", ncols=3)
figure.savefig(arguments.out)
