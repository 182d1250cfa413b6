"""Release 0.2.0 wrote format-2-messages.sqlite from made-up readings. Never write it again.

It had delivered a `critical` for "recovering", which is silenced, and a sensor warning for "blind".
The `critical` for "cold" was still pending.
"""

import shutil
from pathlib import Path

from tests.support.daemon import FakeClock, run_daemon_thread, write_config
from tests.support.ntfy import Webhook
from tests.support.ports import wait_until

STOP_TIME = 1_800_000_000 + 18 * 300
ZONES = {
    name: {"target": "air", "signals": {"air": {"topic": name}}, "limits": {"low": 2}}
    for name in ("cold", "blind", "recovering")
}


def test_silence_pending_message_and_standing_alerts_survive_the_upgrade(broker, tmp_path):
    shutil.copy(Path(__file__).with_name("format-2-messages.sqlite"), tmp_path / "state.db")
    clock, client = FakeClock(STOP_TIME + 10), broker.create_client()
    with Webhook() as hook:
        config = write_config(tmp_path, broker.port, ZONES, notify={"urls": [hook.url]})
        with run_daemon_thread(config, clock) as (service, web):
            web.wait_until_ready()
            statuses, notifier = service.scheduler.statuses, service.connections.notifier
            wait_until(
                lambda: all(status.time for status in statuses.values()) and not notifier.pending_count
            )
            assert statuses["recovering"].silenced_until == STOP_TIME + 3600
            (pending,) = (text for text in hook.message_texts if text.startswith("cold") or "Delayed" in text)
            assert "cold: Too cold: it is 2 °C" in pending
            assert not any(text.startswith("recovering") for text in hook.message_texts)

            client.publish("blind", "5.5")
            wait_until(lambda: clock.advance_time(1) or statuses["blind"].temperature == 5.5)
            clock.advance_time(600)
            wait_until(
                lambda: any(
                    text.startswith("blind: The sensor “air” works again") for text in hook.message_texts
                )
            )
            # The frost was already known, so its next message is a repeat that can be acknowledged.
            wait_until(lambda: any("svr-online acknowledge cold" in text for text in hook.message_texts))
