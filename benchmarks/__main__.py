"""Run the benchmarks, and print a Markdown table for each suite.

DATA holds `greenhouses/`, with evenly spaced CSV logs that have a temperature column, and `seasons/`.
"""

import argparse
from importlib import import_module
from pathlib import Path

# The subdirectory of DATA that each suite reads, or None if it needs no data.
SUITES = {
    "accuracy": "greenhouses",
    "seasons": "seasons",
    "nights": "nights",
    "wrong_weather": "nights",
    "days": "days",
    "humidity": "humidity",
    "robustness": "greenhouses",
    "alerts": "greenhouses",
    "heater": None,
    "phone": None,
    "whole_house": None,
    "plants": None,
    "steps": "greenhouses",
    "estimators": "greenhouses",
    "fits": None,
    "python": None,
    "reading": None,
    "commands": None,
    "daemon": None,
    "flood": None,
    "soak": None,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--data", type=Path, help="without it, only the suites that need no data are run")
parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES), metavar="SUITE")
arguments = parser.parse_args()

for suite in arguments.only:
    print(f"\n## {suite}\n")
    subdirectory = SUITES[suite]
    if subdirectory and not (arguments.data and (arguments.data / subdirectory).is_dir()):
        print(f"Not run: it needs --data with a subdirectory named {subdirectory}.")
        continue
    run_benchmark = import_module(f"benchmarks.{suite}").run_benchmark
    print("| What | Measured |\n|---|---|")
    for label, value in run_benchmark(arguments.data / subdirectory) if subdirectory else run_benchmark():
        print(f"| {label} | {value} |", flush=True)
