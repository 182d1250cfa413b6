"""The log of the report's tests: twelve days in °F across the end of daylight saving time."""

import csv
import math
from datetime import datetime
from zoneinfo import ZoneInfo

from typer.testing import CliRunner

from svr_online.cli import app

CHICAGO = ZoneInfo("America/Chicago")
START = int(datetime(2026, 10, 24, tzinfo=CHICAGO).timestamp())
STEP, HOUR, DAY = 900, 3600, 86400
LIMITS = {"low": 42, "high": 78}
TARGET = "Air </script><b>$style</b> (°F)"
INPUT = "<i>vent</i> <!--"
GAP = range(START + 4 * DAY, START + 7 * DAY)
ISOLATED_TIME, MIN_VALUE = START + 5 * DAY, 21.7
ERROR_CODE_TIME = START + 2 * DAY + 12 * HOUR
MILD_DAY = range(START + 9 * DAY + 9 * HOUR, START + 10 * DAY + 9 * HOUR)
TIMESTAMPS = range(START + 12 * HOUR, START + 12 * DAY + 12 * HOUR, STEP)


def compute_fahrenheit(timestamp):
    """Every night and every day reaches its limit, except on `MILD_DAY`, which comes close to both."""
    amplitude = 17 if timestamp in MILD_DAY else 20
    cycle = math.cos(2 * math.pi * (timestamp - START - 15 * HOUR) / DAY)
    return round(60 + amplitude * cycle + math.sin(timestamp) / 2, 1)


def compute_humidity(timestamp):
    return round(
        80 - 15 * math.cos(2 * math.pi * (timestamp - START - 15 * HOUR) / DAY) + math.sin(timestamp)
    )


READINGS = {
    timestamp: MIN_VALUE if timestamp == ISOLATED_TIME else compute_fahrenheit(timestamp)
    for timestamp in TIMESTAMPS
    if timestamp == ISOLATED_TIME or (timestamp not in GAP and timestamp != ERROR_CODE_TIME)
}
"""The real readings by timestamp. `GAP` has only one."""


def write_log(path):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", TARGET, INPUT, "humidity"])
        for timestamp in TIMESTAMPS:
            temperature = -196.6 if timestamp == ERROR_CODE_TIME else READINGS.get(timestamp, "")
            inputs = ["", ""] if timestamp in GAP else [timestamp // HOUR % 2, compute_humidity(timestamp)]
            writer.writerow([datetime.fromtimestamp(timestamp, CHICAGO).isoformat(), temperature, *inputs])


def invoke_replay(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False).stdout


def parse_timestamp(iso_time):
    return int(datetime.fromisoformat(iso_time).timestamp())
