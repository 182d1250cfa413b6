"""The table and curve of Wang, Fang, Gao and Ma (2003): nine points and a polynomial kernel of degree 6."""

import argparse

import numpy as np
from matplotlib.figure import Figure

from svr_online import OnlineSVR

X = np.array([1.0, 3.0, 4.0, 5.6, 7.8, 10.2, 11.0, 11.5, 12.7])[:, None]
Y = np.array([-1.6, -1.8, -1.0, 1.2, 2.2, 6.8, 10.0, 10.0, 10.0])
PUBLISHED_COEF = [-0.2736, 0.9791, -2.0000, 1.8688, -1.2098, 0.1766, 2.0000, -2.0000, 0.2637]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", default="paper_table.png", help="the figure's file")
arguments = parser.parse_args()

# The paper's text says C = 4, but its coefficients are bounded by ±2.
model = OnlineSVR(kernel="poly", degree=6, gamma=1, coef0=1, C=2, epsilon=0.1, fit_intercept=False).fit(X, Y)
print("    x      y  published     fitted")
for x, y, published, fitted in zip(X[:, 0], Y, PUBLISHED_COEF, model.dual_coef_[0], strict=True):
    print(f"{x:5.1f}  {y:5.1f}  {published:9.4f}  {fitted:9.4f}")

grid = np.linspace(X.min(), X.max(), 300)
curve = model.predict(grid[:, None])
figure = Figure(figsize=(7, 4.5), layout="constrained")
axes = figure.subplots()
axes.fill_between(grid, curve - model.epsilon, curve + model.epsilon, alpha=0.3, label="ε tube")
axes.plot(grid, curve, linewidth=1, label="fit")
axes.plot(X, Y, "ko", label="support vectors")
axes.set(xlabel="x", ylabel="y", title="Polynomial kernel of degree 6, C = 2, ε = 0.1")
axes.legend()
figure.savefig(arguments.out)
