"""Horsepower against weight for the cars of 1970–73, on two bases, after Kornienko (2010).

The basis with the lower training loss overfits, and gives the worse curve.
The data is Auto MPG, from StatLib, in the UCI Machine Learning Repository.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from svr_online import BasisSVR

KG_PER_POUND = 0.45359237
COMMON_BASIS = {
    "x": lambda x: x,
    "e⁻ˣ": lambda x: np.exp(-x),
    "√x": np.sqrt,
    "x√x": lambda x: x**1.5,
    "1": lambda x: 1,
}
BASES = {
    "With sin x and cos x": {**COMMON_BASIS, "sin x": np.sin, "cos x": np.cos},
    "With x²": {**COMMON_BASIS, "x²": np.square},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the path of auto-mpg.data")
parser.add_argument("--out", default="auto_mpg.png", help="the figure's file")
arguments = parser.parse_args()

try:
    horsepower, weight_pounds, year = np.genfromtxt(arguments.data, usecols=(3, 4, 6), ndmin=2).T
except OSError, ValueError:
    parser.error(f"cannot read {arguments.data} as Auto MPG's table, with columns separated by spaces")
selected_mask = (year <= 73) & np.isfinite(horsepower)
X, y = KG_PER_POUND * weight_pounds[selected_mask, None], horsepower[selected_mask]
print(f"{len(y)} cars")

grid = np.linspace(X.min(), X.max(), 2000)[:, None]
figure = Figure(figsize=(11, 4.5), layout="constrained")
for (title, basis), axes in zip(BASES.items(), figure.subplots(1, 2, sharey=True), strict=True):
    model = BasisSVR(basis, C=10, epsilon=0.1).fit(X, y)
    loss = np.maximum(np.abs(y - model.predict(X)) - model.epsilon, 0).mean()
    print(f"{title}: mean loss {loss:.2f}")
    axes.plot(grid, model.predict(grid), linewidth=0.8)
    axes.plot(X, y, "k.")
    axes.set(xlabel="weight (kg)", ylabel="horsepower", title=f"{title}: mean loss {loss:.2f}")
figure.savefig(arguments.out)
