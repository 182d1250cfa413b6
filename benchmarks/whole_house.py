"""Wake-ups with limits by time of day, with a delay, and with a cold corner."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

from svr_online.notifications.messages import Message
from svr_online.times import DAY, HOUR
from tests.support import whole_house
from tests.support.zones import T0, simulate_series

SEEDS = range(4)
type Rows = Iterator[tuple[str, str]]


def run_benchmark() -> Rows:
    yield from measure_schedules()
    yield from measure_freezers()
    yield from measure_cold_corners()


def measure_schedules(days: int = 12) -> Rows:
    healthy = whole_house.SCHEDULED_HOUSE
    for label, house in ("healthy", healthy), ("cold", replace(healthy, day_set_point=9)):
        logs = (simulate_series(days, house=house, seed=seed) for seed in SEEDS)
        runs = [whole_house.collect_messages(log, limits=whole_house.SCHEDULED_LIMITS) for log in logs]
        counts = (len({message.time // DAY for message in run if message.is_waking}) for run in runs)
        yield f"Days of {days} with a wake-up, in each {label} house", ", ".join(map(str, counts))
        yield "All their messages", ", ".join(str(len(run)) for run in runs)


def measure_freezers(days: int = 4) -> Rows:
    thaw_start, false_counts, notices = T0 + days * DAY, [], []
    for seed in SEEDS:
        log = whole_house.simulate_freezer(days + 0.5, seed, thaw_start, thaw_rate=1 + seed)
        messages = whole_house.collect_messages(log, limits=whole_house.FREEZER_LIMITS)
        false_counts.append(sum(message.is_waking and message.time < thaw_start for message in messages))
        notices.append(_get_notice_minutes(messages, thaw_start))
    yield f"Wake-ups in {days} days of defrosting, in each freezer", ", ".join(map(str, false_counts))
    yield "Minutes from the first wake-up to `critical`, in thaws of 1 to 4 °C an hour", str(notices)[1:-1]


def measure_cold_corners(days: int = 6) -> Rows:
    evening = T0 + (days - 1) * DAY - 10 * HOUR
    notices: dict[str, list[int]] = {"works": [], "died two hours before": []}
    for seed in SEEDS:
        log = whole_house.simulate_cold_corner(days - 0.5, seed)
        limit, crossing = whole_house.find_corner_frost(log, evening)
        truncated = whole_house.truncate_series(log["temperature"], crossing - 2 * HOUR)
        for minutes, target in zip(notices.values(), (log["temperature"], truncated), strict=True):
            messages = whole_house.collect_messages(log | {"temperature": target}, limits={"low": limit})
            minutes.append(_get_notice_minutes(messages, evening))
    for label, minutes in notices.items():
        yield (
            f"Minutes from the first wake-up to the corner's `critical`, if the target {label}",
            f"median {statistics.median(minutes):g}, from {min(minutes)} to {max(minutes)}",
        )


def _get_notice_minutes(messages: list[Message], start: int) -> int:
    """Return the minutes from the first waking message after `start` to the first `critical` one."""
    waking = [message for message in messages if message.is_waking and message.time >= start]
    return (next(message.time for message in waking if message.level == "critical") - waking[0].time) // 60
