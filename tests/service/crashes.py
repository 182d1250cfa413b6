"""The workload of a process that the test kills. A fork server preloads this module."""

import json

from tests.service.house import START, open_stored_harness, simulate_readings

ROWS = simulate_readings(2000)


def resume_zone(state, output_path):
    with open_stored_harness(state) as harness, output_path.open("a", buffering=1) as file:
        last_timestamp = harness.runner.zone.learner.time or START - 300
        for start_index in range(3 * (last_timestamp + 300 - START) // 300, len(ROWS), 3):
            harness.events.clear()
            harness.send_readings(ROWS[start_index : start_index + 3], batch_size=3)
            file.write(json.dumps(list(harness.forecasts.items())) + "\n")
