"""The wall time of each subcommand from start to exit, on short and long simulated logs."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.daemon import CLI_COMMAND, HttpClient, run_cli_process
from tests.support.ports import find_free_port, wait_until

DAYS_BY_PERIOD = {"a week": 7, "a year": 365}
TUNE_DAYS_BY_PERIOD = {"a week": 7, "six weeks": 42}


def run_benchmark() -> Iterator[tuple[str, str]]:
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        log, config = directory / "log.csv", directory / "config.yaml"
        signals = {name: {"topic": name} for name in ("temperature", "outside", "radiation", "heater")}
        config.write_text(json.dumps({"zones": {"house": {"target": "temperature", "signals": signals}}}))
        replay_arguments = ("replay", log, "--target", "temperature")
        yield "`--help`", _time_command("--help")
        yield "`check`", _time_command("check", "--config", config)
        for period, days in DAYS_BY_PERIOD.items():
            yield f"`simulate`, {period}", _time_command("simulate", "--days", days, "--output", log)
            yield f"`inspect`, {period}", _time_command("inspect", log)
            yield f"`replay`, {period}", _time_command(*replay_arguments)
            yield (
                f"`replay --forecasts`, {period}",
                _time_command(*replay_arguments, "--forecasts", directory / "forecasts.csv"),
            )
            yield (
                f"`replay --report`, {period}",
                _time_command(*replay_arguments, "--report", directory / "report.html"),
            )
            yield f"`prime`, {period}", _time_command("prime", log, "--config", config)
            yield f"`export`, {period}", _time_command("export", "--config", config)
        for period, days in TUNE_DAYS_BY_PERIOD.items():
            _time_command("simulate", "--days", days, "--output", log)
            yield f"`tune`, {period}", _time_command("tune", log, "--target", "temperature")
        yield "`demo`, until it shows a learned forecast", _time_demo_startup(directory)


def _time_command(*arguments: object) -> str:
    start = time.perf_counter()
    child = subprocess.Popen(
        [*CLI_COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    if child.wait():
        raise SystemExit(f"svr-online {' '.join(map(str, arguments))} failed")
    return f"{time.perf_counter() - start:.2f} s"


def _time_demo_startup(directory: Path) -> str:
    def is_warmed_up(web: HttpClient) -> bool:
        return bool((web.get_metric("refits_total") or 0) > 1000)

    start, port = time.perf_counter(), find_free_port()
    with run_cli_process("demo", "--port", port, port=port, log_path=directory / "demo.log") as (_, web):
        wait_until(lambda: is_warmed_up(web))
        return f"{time.perf_counter() - start:.2f} s"
