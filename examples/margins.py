"""Hard and soft margins, and kernels for classes that are not linearly separable."""

import argparse
import math

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs, make_moons

from svr_online import SVC
from svr_online.svm.selection import radius_margin_bound

SEPARABLE_BLOBS = make_blobs(60, centers=[(-1, -1), (1, 1)], cluster_std=0.45, random_state=0)
OVERLAPPING_BLOBS = make_blobs(60, centers=[(-1, -1), (1, 1)], cluster_std=1.1, random_state=0)
MOONS = make_moons(80, noise=0.15, random_state=0)
CASES = {
    "Hard margin": (SEPARABLE_BLOBS, SVC(kernel="linear", C=math.inf)),
    "Soft margin, C = 10": (OVERLAPPING_BLOBS, SVC(kernel="linear", C=10)),
    "Soft margin, C = 0.05": (OVERLAPPING_BLOBS, SVC(kernel="linear", C=0.05)),
    "Linear kernel": (MOONS, SVC(kernel="linear", C=10)),
    "Polynomial kernel, degree 3": (MOONS, SVC(kernel="poly", coef0=1, C=10)),
    "RBF kernel": (MOONS, SVC(kernel="rbf", C=10)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", default="margins.png", help="the figure's file")
arguments = parser.parse_args()

figure = Figure(figsize=(12, 8), layout="constrained")
figure.suptitle("The boundary is solid, the margin's edges are dashed, and support vectors are ringed")
for (title, ((X, y), model)), axes in zip(CASES.items(), figure.subplots(2, 3).flat, strict=True):
    model.fit(X, y)
    summary = f"margin {model.margin_:.2f}, {len(model.support_)} support vectors"
    print(f"{title}: {summary}, R²‖w‖² = {radius_margin_bound(model, X):.0f}")
    grid_x, grid_y = np.meshgrid(*np.linspace(X.min(axis=0) - 0.5, X.max(axis=0) + 0.5, 150).T)
    decision_values = model.decision_function(np.column_stack([grid_x.ravel(), grid_y.ravel()])).reshape(
        grid_x.shape
    )
    axes.contour(
        grid_x, grid_y, decision_values, [-1, 0, 1], colors="k", linestyles=["--", "-", "--"], linewidths=1
    )
    axes.scatter(*X.T, c=y, cmap="coolwarm", s=20)
    axes.scatter(*model.support_vectors_.T, s=90, facecolors="none", edgecolors="k")
    axes.set(title=f"{title}\n{summary}", xticks=[], yticks=[])
figure.savefig(arguments.out)
