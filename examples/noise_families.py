"""Regression on basis functions under four families of noise, after Kornienko (2010).

Each row shows the fit under strong and weak noise, and the weights against the noise's level.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from svr_online import BasisSVR

BASIS = {
    "x": lambda x: x,
    "eˣ": np.exp,
    "sin x": np.sin,
    "cos x": np.cos,
    "√x": np.sqrt,
    "x√x": lambda x: x**1.5,
    "1": lambda x: 1,
}
X = np.linspace(0.1, 10, 100)[:, None]
NOISELESS_Y = (3 + X - 1.5 * np.sin(X)).ravel()

# Each entry is (name, noise parameter, its maximum level, a sampler for a given level).
FAMILIES = [
    ("Normal", "variance", 1.0, lambda rng, level: rng.normal(0, level**0.5, len(X))),
    ("Poisson", "mean", 1.0, lambda rng, level: rng.poisson(level, len(X))),
    ("Uniform", "width", 1.0, lambda rng, level: level * rng.uniform(-0.5, 0.5, len(X))),
    ("Sine", "amplitude", 5.0, lambda rng, level: level * np.sin(rng.uniform(0, 2 * np.pi, len(X)))),
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", default="noise_families.png", help="the figure's file")
arguments = parser.parse_args()

figure = Figure(figsize=(13, 11), layout="constrained")
for (family, parameter_name, max_level, sample_noise), (*panels, weight_axes) in zip(
    FAMILIES, figure.subplots(4, 3), strict=True
):
    levels = max_level * np.linspace(0, 1, 11)
    # All levels use the same seed, so that only the level affects the weights.
    samples = [NOISELESS_Y + sample_noise(np.random.default_rng(0), level) for level in levels]
    models = [BasisSVR(BASIS, C=10, epsilon=0.1).fit(X, y) for y in samples]
    for axes, level_index in zip(panels, (-1, 1), strict=True):
        axes.plot(X, samples[level_index], ".", color="grey", label="samples")
        axes.plot(X, NOISELESS_Y, "k--", label="3 + x − 1.5 sin x")
        axes.plot(X, models[level_index].predict(X), label="fit")
        axes.set(xlabel="x", ylabel="y", title=f"{family} noise, {parameter_name} {levels[level_index]:g}")
    weight_axes.plot(levels, [model.coef_ for model in models], label=list(BASIS))
    weight_axes.set(xlabel=parameter_name, ylabel="weight", title=f"{family} noise: weights")
    weights = ", ".join(f"{name}: {weight:.2f}" for name, weight in models[-1].weights_.items())
    print(f"{family}, {parameter_name} {max_level:g}: {weights}")

figure.axes[0].legend()
figure.legend(handles=weight_axes.lines, title="basis function", loc="outside right upper")
figure.savefig(arguments.out)
