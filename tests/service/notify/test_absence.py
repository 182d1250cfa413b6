"""A daemon that was off for a night."""

import asyncio
from contextlib import closing
from datetime import UTC

from svr_online.config import Config
from svr_online.service.notify.notifier import Notifier
from svr_online.service.readings import Reading
from svr_online.service.runner import ZoneRunner
from svr_online.service.state.store import Store
from tests.support.daemon import FakeClock
from tests.support.ntfy import Webhook
from tests.support.ports import wait_until

START, NIGHT = 1_800_000_000, 120  # steps


def get_titles_after_night_off(state, zone_clock, backlog):
    """`backlog` holds the temperatures that the broker queued during the night."""
    clock = FakeClock(START)

    async def run_notifier(config, store, feed):
        runner = ZoneRunner("house", config.zones["house"], UTC, store, config.retention)
        notifier = Notifier(config, UTC, store, {"house": runner.get_status()}, clock, lambda: None)

        def process_batch(seconds, *points):
            clock.advance_time(seconds)
            notifier.process_update(
                runner.process_batch(
                    [Reading("air", value, timestamp, clock()) for timestamp, value in points], clock()
                )
            )

        async with notifier.run(lambda: True):
            await asyncio.sleep(0)
            feed(process_batch)
            await asyncio.to_thread(wait_until, lambda: not notifier.pending_count)

    def feed_evening(process_batch):
        for step in range(1, 5):
            process_batch(300, (START + 300 * step, 3 + step / 10))

    def feed_morning(process_batch):
        process_batch(0, *((START + 1500 + 300 * step, value) for step, value in enumerate(backlog)))
        process_batch(20)
        process_batch(20)
        process_batch(260, (int(clock().wall) + 260, 1.1))
        process_batch(2)

    with Webhook() as hook, closing(Store(state)) as store:
        zone = {
            "target": "air",
            "signals": {"air": {"topic": "air"}},
            "limits": {"low": 2},
            "clock": zone_clock,
        }
        config = Config(zones={"house": zone}, notify={"urls": [hook.url]})
        asyncio.run(run_notifier(config, store, feed_evening))
        clock.advance_time(300 * NIGHT)
        asyncio.run(run_notifier(config, store, feed_morning))
    return [message["title"].partition(": ")[2] for message in hook.messages]


def test_the_sensor_is_not_blamed_for_the_silence(state_path):
    assert get_titles_after_night_off(state_path, "arrival", []) == ["too cold"]


def test_a_frost_in_the_brokers_backlog_is_one_message(state_path):
    frost = [1.5 - step % 7 / 10 for step in range(NIGHT)]
    assert get_titles_after_night_off(state_path, "payload", frost) == ["too cold"]
