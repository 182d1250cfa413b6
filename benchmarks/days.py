"""The day's high and the alerts about heat, on summer logs in the format of the suite `nights`."""

from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

from benchmarks.replays import count_late_alerts, find_log_files, replay_with_outcomes
from svr_online.alerts.alert import Kind
from svr_online.logs import read_log
from svr_online.replay.json_summary import build_summary

LIMITS = (30, 35)


def run_benchmark(data_directory: Path) -> Iterator[tuple[str, str]]:
    for path in find_log_files(data_directory):
        for limit in LIMITS:
            result, _ = replay_with_outcomes(
                read_log([path], timezone=UTC), known_ahead=["weather"], high=limit
            )
            late_count, true_count = count_late_alerts(result, Kind.TOO_HOT, limit)
            yield f"{path.stem}: {limit} °C reached before the stated time", f"{late_count} of {true_count}"
        highs = build_summary(result, UTC)["highs"]
        errors = f"{highs['mae']:.2f} °C (yesterday's high {highs['yesterday_mae']:.2f})"
        yield f"{path.stem}: the high's error", f"{errors}, {highs['coverage']:.0%} in the band"
