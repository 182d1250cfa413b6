import json

import pytest
import typer
from typer.testing import CliRunner

from svr_online.cli.inspect import inspect_log

LOG = """Time,Air [bold] (°F)
01/02/2026 12:00,68
01/02/2026 12:05,70.5
01/02/2026 12:10,69
01/02/2026 14:10,66
Mean,68.4
"""


@pytest.fixture
def run_inspect():
    app = typer.Typer()
    app.command()(inspect_log)
    options = ["-", "--timezone", "America/New_York", "--date-order", "month-first"]
    return lambda *extra_options: CliRunner().invoke(app, [*options, *extra_options], input=LOG)


def test_json_output_lists_span_signals_and_gaps(run_inspect):
    summary = json.loads(run_inspect("--json").stdout)
    assert (summary["start"], summary["end"]) == ("2026-01-02T12:00:00-05:00", "2026-01-02T14:10:00-05:00")
    air = summary["signals"]["Air [bold] (°F)"]
    assert [air[key] for key in ("count", "min", "max", "unit", "interval_seconds")] == [
        4,
        66,
        70.5,
        "F",
        300,
    ]
    assert air["longest_gaps"] == [{"start": "2026-01-02T12:10:00-05:00", "seconds": 7200}]
    assert summary["left_out"][0]["lines"] == [6]


def test_table_goes_to_stdout_and_diagnostics_to_stderr(run_inspect):
    result = run_inspect()
    assert "Air [bold] (°F) 4 66 70.5 °F 5 min 1 2 h from 2026-01-02" in " ".join(result.stdout.split())
    assert "standard input: left out 1 row without a readable time (line 6)" in result.stderr
