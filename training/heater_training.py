"""Simulate heated houses, train the heater classifier on them, and write its weights."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from svr_online.arrays import Floats, Indices
from svr_online.faults.heater_classifier import WEIGHTS_FILE, HeaterCondition, compute_probabilities
from training.heater_examples import Examples, build_examples, draw_sampling
from training.heater_runs import simulate_house

FIRST_SEED = 10_000  # above the benchmarks' seeds
HIDDEN_WIDTHS = (96, 48)
LEARNING_RATES = (2e-3, 2e-3, 1.5e-3, 1.5e-3, 1e-3, 1e-3, 6e-4, 3e-4, 1e-4, 3e-5)
"""One for each epoch."""
MIN_DEFICIT = 0.25  # °C; until then, a fault is not distinguishable from health
EARLY_DEFICIT = 2.5  # °C; the rows before it have most of an episode's weight
EPISODE_WEIGHT = 4.0  # in healthy rows
STUCK_WEIGHT = 0.1  # of a row; such episodes are long, and would otherwise hide dead heaters
MIN_SAMPLING_RATE = 0.04

type Layers = list[tuple[Floats, Floats]]
type Batch = tuple[Floats, Indices, Floats]
"""Features, conditions and weights."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.heater_training", description=__doc__)
    parser.add_argument("--houses", type=int, default=1400)
    parser.add_argument("--output", type=Path, default=Path(str(WEIGHTS_FILE)), metavar="FILE.npz")
    options = parser.parse_args()
    houses = []
    for seed in range(FIRST_SEED, FIRST_SEED + options.houses):
        (rows, forks), rng = simulate_house(seed), np.random.default_rng([seed, 0])
        if parts := list(build_examples(np.array(rows), forks, draw_sampling(rng), rng)):
            houses.append(weigh_examples(parts))
    np.savez(options.output, *(array for layer in train_classifier(houses, seed=0) for array in layer))


def weigh_examples(parts: Iterable[Examples]) -> Batch:
    """Join one house's `parts`. A failure has the same weight whether it is slow or fast."""
    batches = []
    for features, conditions, episodes, _, deficits, onset_counts in parts:
        is_failure = ~np.isin(conditions, (HeaterCondition.HEALTHY, HeaterCondition.SIGNAL_STUCK))
        relevance = is_failure * (deficits > MIN_DEFICIT) * np.where(deficits < EARLY_DEFICIT, 1, 0.15)
        totals = np.bincount(episodes, relevance)[episodes] + 1
        weights = np.where(is_failure, EPISODE_WEIGHT * onset_counts * relevance / totals, 1)
        weights[conditions == HeaterCondition.SIGNAL_STUCK] = STUCK_WEIGHT
        batches.append(
            (features[weights > 0].astype(np.float16), conditions[weights > 0], weights[weights > 0])
        )
    return tuple(map(np.concatenate, zip(*batches, strict=True)))  # type: ignore[return-value]


def train_classifier(houses: Sequence[Batch], seed: int) -> Layers:
    """Return the network's layers. Most rows are easy, so each epoch samples them by their last error."""
    rng = np.random.default_rng(seed)
    sample = np.concatenate([features[::50] for features, _, _ in houses]).astype(np.float32)
    mean, scale = sample.mean(axis=0), sample.std(axis=0) + 0.1
    network = MLPClassifier(HIDDEN_WIDTHS, alpha=0.1, batch_size=512, random_state=seed)
    rates = [np.where(conditions == HeaterCondition.HEALTHY, 0.1, 0.3) for _, conditions, _ in houses]
    layers: Layers = []
    for epoch, learning_rate in enumerate(LEARNING_RATES):
        if epoch in (1, len(LEARNING_RATES) // 2):
            rates = [_compute_sampling_rates(house, layers) for house in houses]
        masks = [rng.random(len(rate)) < rate for rate in rates]
        features, conditions, weights = (
            np.concatenate([column[mask] for column, mask in zip(columns, masks, strict=True)])
            for columns in zip(*houses, strict=True)
        )
        weights /= np.concatenate([rate[mask] for rate, mask in zip(rates, masks, strict=True)])
        if epoch:
            network._optimizer.learning_rate_init = learning_rate  # `set_params` does not reach the optimiser
        network.partial_fit(
            (features - mean) / scale, conditions, weights.astype(np.float32), list(HeaterCondition)
        )
        print(f"epoch {epoch}: {len(weights)} rows, loss {network.loss_:.4f}")
        first_weight = network.coefs_[0] / scale[:, None]
        layers = list(zip(network.coefs_, network.intercepts_, strict=True))
        layers[0] = first_weight, network.intercepts_[0] - mean @ first_weight
    return layers


def _compute_sampling_rates(house: Batch, layers: Layers) -> Floats:
    features, conditions, weights = house
    errors = 1 - compute_probabilities(features, layers)[np.arange(len(conditions)), conditions]
    return np.asarray((weights * np.sqrt(errors) * 2).clip(MIN_SAMPLING_RATE * np.minimum(weights, 1), 1))


if __name__ == "__main__":
    main()
