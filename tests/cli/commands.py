"""Runs the command line in the test's process."""

from typer.testing import CliRunner

from svr_online.cli import app


def run_cli(*arguments):
    """Run a command and return its stdout. A `UserError` propagates, whereas `main` would print it."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
