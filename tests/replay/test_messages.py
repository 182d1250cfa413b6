"""The notifications in a replay's summary."""

import json
from datetime import datetime, timedelta

from simulators import Fault, FaultKind
from tests.cli.commands import run_cli
from tests.support.zones import START, simulate_series, write_csv


def test_heater_failure_sends_first_waking_message_within_an_hour_and_few_repeats(tmp_path):
    onset = START + timedelta(days=4)
    log = write_csv(
        tmp_path / "log.csv", simulate_series(4.2, faults=[Fault(FaultKind.HEATER_FAILURE, onset)])
    )
    summary = json.loads(run_cli("replay", log, "--target", "temperature", "--low", 11, "--json"))
    messages = [
        (datetime.fromisoformat(message["time"]), message["level"]) for message in summary["messages"]
    ]
    waking_messages = [(time, level) for time, level in messages if level in ("warning", "critical")]
    (first_time, _), (_, last_level) = waking_messages[0], waking_messages[-1]
    assert onset < first_time < onset + timedelta(hours=1)
    assert sum(onset < time <= first_time + timedelta(hours=1) for time, _ in messages) <= 4
    assert (last_level, summary["wake_ups"]) == ("critical", len(waking_messages))
