"""Simulate houses, train a prior on them, and write its weights."""

import argparse
import os
import time
from pathlib import Path

import numpy as np

from svr_online.arrays import Floats
from svr_online.forecast import prior
from svr_online.quantity import HUMIDITY, TEMPERATURE
from training.fit import BatchDataset, train_network
from training.houses import simulate_houses

QUANTITIES = {quantity.name: quantity for quantity in (TEMPERATURE, HUMIDITY)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("quantity", choices=QUANTITIES)
    parser.add_argument("--houses", type=int, default=2100)
    parser.add_argument("--batches", type=int, default=3500)
    parser.add_argument("--seed", type=int, default=0, help="seeds the initial weights and the examples")
    parser.add_argument(
        "--workers", type=int, default=(os.cpu_count() or 1) - 1, help="processes that draw batches"
    )
    parser.add_argument("--initial", type=Path, metavar="FILE.npz", help="start from these weights")
    parser.add_argument("--cache", type=Path, metavar="FILE.npy", help="keep the simulated houses here")
    parser.add_argument("--output", type=Path, default=Path(prior.__file__).parent, metavar="DIRECTORY")
    options = parser.parse_args()
    start_time, path = time.monotonic(), options.output / f"{options.quantity}.npz"

    def print_progress(step: int, losses: Floats) -> None:
        print(
            f"step {step}: losses {losses.round(4)} after {time.monotonic() - start_time:.0f} s", flush=True
        )

    houses = simulate_houses(options.houses, options.cache)
    batches = BatchDataset(houses, QUANTITIES[options.quantity], options.batches, options.seed)
    weights = train_network(
        batches,
        np.load(options.initial) if options.initial else {},
        options.seed,
        options.workers,
        print_progress,
    )
    np.savez(
        path, allow_pickle=False, **{name: weight.astype(np.float16) for name, weight in weights.items()}
    )
    print(f"Wrote {sum(weight.size for weight in weights.values()):,} weights to {path}")


if __name__ == "__main__":
    main()
