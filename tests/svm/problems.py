"""Small test problems, and an implementation of the primal losses that is independent of the solvers."""

import numpy as np
from hypothesis import strategies as st

DEFINITE_KERNELS = [
    "linear",
    "poly",
    "rbf",
    "laplacian",
    "fourier",
    "bspline",
    {"sum": [0.5, "linear", {"product": ["rbf", "laplacian"]}]},
]
SEEDS = st.integers(0, 2**32 - 1)


def make_noisy_sine(row_count, feature_count=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, feature_count))
    return X, 1 + np.sin(X.sum(axis=1)) + rng.normal(0, 0.2, row_count)


def compute_primal_loss(loss, residuals, epsilon):
    magnitudes = np.abs(residuals)
    return {
        "epsilon_insensitive": np.maximum(magnitudes - epsilon, 0),
        "squared_epsilon_insensitive": np.maximum(magnitudes - epsilon, 0) ** 2 / 2,
        "huber": np.where(magnitudes < epsilon, magnitudes**2 / 2, epsilon * magnitudes - epsilon**2 / 2),
        "least_squares": magnitudes**2 / 2,
        "least_modulus": magnitudes,
    }[loss]


def compute_primal_objective(model, X, y, weights=1.0):
    coef, support_vectors = model.dual_coef_[0], model.support_vectors_
    losses = compute_primal_loss(model.loss, y - model.predict(X), model.epsilon)
    return coef @ model.kernel_(support_vectors, support_vectors) @ coef / 2 + model.C * np.sum(
        weights * losses
    )
