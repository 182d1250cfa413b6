"""From a reading on a real broker to a message at a real receiver, and the acknowledgement back."""

import json
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from svr_online.errors import UserError
from svr_online.service.notify import delivery, heartbeat, notifier
from svr_online.service.notify.stored_state import RECORD_NAME
from svr_online.service.state.database import StoreError
from svr_online.service.state.store import Store
from tests.cli.commands import run_cli
from tests.support.daemon import FakeClock, run_daemon_process, run_daemon_thread, write_config
from tests.support.ntfy import SECRET, Webhook, needs_ntfy, press_button, run_ntfy_server
from tests.support.ports import wait_until

FROST_TITLE = "house0 1.5 °C: too cold"


def build_zones(count=1):
    names = [f"house{index}" for index in range(count)]
    return {
        name: {"target": "air", "signals": {"air": {"topic": f"{name}/air"}}, "limits": {"low": 2}}
        for name in names
    }


@pytest.fixture(autouse=True)
def _short_delays(monkeypatch):
    monkeypatch.setattr(delivery, "MIN_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(notifier, "TICK_SECONDS", 0.05)


class Site:
    """A daemon on a thread, whose clock the test advances. It starts on a Friday at 08:00 UTC."""

    def __init__(self, directory, broker, urls, zone_count=1, **notify):
        self.broker, self.client, self.clock = broker, broker.create_client("#"), FakeClock(1_800_000_010.9)
        self.config = write_config(
            directory,
            broker.port,
            build_zones(zone_count),
            notify={"urls": urls, **notify},
            mqtt={"commands": True},
        )

    @contextmanager
    def run_daemon(self):
        with run_daemon_thread(self.config, self.clock) as (self.service, self.web):
            self.web.wait_until_ready()
            self.statuses, self.notifier = self.service.scheduler.statuses, self.service.connections.notifier
            yield self

    def run_command(self, *arguments):
        return run_cli(*arguments, "--config", self.config)

    def publish_reading(self, value):
        """Publish `value` in every zone, and wait until all have taken it."""
        for name in self.statuses:
            self.client.publish(f"{name}/air", str(value))
        wait_until(
            lambda: self.advance_clock(1) or all(item.temperature == value for item in self.statuses.values())
        )

    def advance_clock(self, seconds):
        self.clock.advance_time(seconds)
        wait_until(lambda: all((item.time or 0) >= self.clock().wall - 1 for item in self.statuses.values()))

    def get_acknowledged(self):
        return json.loads(self.web.get("/api/zones")[1])["zones"][0]["alerts"][0]["acknowledged"]


def get_titles(hook):
    return [message["title"] for message in hook.messages]


@needs_ntfy
def test_frost_and_test_message_reach_ntfy_at_the_top_priority(broker, tmp_path):
    with run_ntfy_server(tmp_path) as server, Site(tmp_path, broker, [server.url]).run_daemon() as site:
        site.publish_reading(1.5)
        (frost,) = wait_until(server.get_messages)
        assert site.run_command("notify") == "URL 1 (ntfy): sent.\n"
        _, test = server.get_messages()
    assert (frost["priority"], frost["title"], test["priority"]) == (5, FROST_TITLE, 5)
    assert frost["message"].startswith("house0: Too cold: it is 1.5 °C")
    assert "Stop ringing" in frost["message"]


@needs_ntfy
@pytest.mark.parametrize("is_daemon_stopped", [False, True])
def test_ntfy_button_acknowledges_once_and_a_wrong_token_does_nothing(broker, tmp_path, is_daemon_stopped):
    with run_ntfy_server(tmp_path) as server:
        site = Site(tmp_path, broker, [server.url])
        with site.run_daemon():
            site.publish_reading(1.5)
            ((button,),) = (message["actions"] for message in wait_until(server.get_messages))
            press_button(button | {"body": "wrong"})
            public_texts = [
                site.web.get(path)[1] for path in ("/api/zones", "/api/zone?name=house0", "/metrics")
            ]
            assert site.get_acknowledged() is None
            if not is_daemon_stopped:
                press_button(button)
                wait_until(site.get_acknowledged)
        if is_daemon_stopped:
            press_button(button)
        with site.run_daemon():
            wait_until(site.get_acknowledged)
            press_button(button)
            site.advance_clock(1000)
            wait_until(lambda: not site.notifier.pending_count)
            assert json.loads(site.client.get_payloads("svr-online/house0/alerts")[-1])[0]["acknowledged"]
        assert [(message["title"], message["priority"]) for message in server.get_messages()] == [
            (FROST_TITLE, 5),
            ("house0 1.5 °C: acknowledged (too cold)", 2),
        ]
    assert not any(button["body"] in text for text in (*public_texts, *site.client.get_payloads("")))


@needs_ntfy
@pytest.mark.parametrize("reply_access", ["read-only", "deny"])
def test_ntfy_with_access_control_needs_the_login_to_read_replies(broker, tmp_path, reply_access):
    commands = ["user add pi", f"access pi {SECRET} rw", f"access pi {SECRET}-reply {reply_access}"]
    commands += [f"access everyone {SECRET} read-only", f"access everyone {SECRET}-reply write-only"]
    with run_ntfy_server(tmp_path, *commands) as server:
        url = server.url.replace("://", "://pi:password@")
        with Site(tmp_path, broker, [url]).run_daemon() as site:
            site.publish_reading(1.5)
            (message,) = wait_until(server.get_messages)
            press_button(message["actions"][0])
            if reply_access == "deny":
                assert "may not read the reply topic" in wait_until(lambda: site.notifier.warnings)[0]
            else:
                wait_until(site.get_acknowledged)
    assert "password" not in json.dumps(message)


def test_link_carries_the_token_that_the_api_requires(broker, tmp_path):
    with (
        Webhook() as hook,
        Site(tmp_path, broker, [hook.url], link="http://pi.example.org").run_daemon() as site,
    ):
        site.publish_reading(1.5)
        link = urlsplit(wait_until(lambda: hook.message_texts)[0].split()[-1])
        (zone,), (token,) = parse_qs(link.fragment).values()
        assert (link.netloc, zone) == ("pi.example.org", "house0")
        for body, status in [
            ("{}", 400),
            ("[" * 900, 400),
            ('{"token": 1}', 400),
            ('{"token": "guess"}', 403),
        ]:
            assert site.web.post("/api/acknowledge", body)[0] == status
        assert site.web.post("/api/zones", "{}")[0] == 405
        assert site.web.get(f"/api/acknowledge?token={token}")[0] == 404
        assert site.get_acknowledged() is None
        body = json.dumps({"token": token})
        assert [site.web.post("/api/acknowledge", body, Host=link.netloc)[0] for _ in range(2)] == [200, 403]
        assert site.get_acknowledged()


def test_command_line_and_mqtt_acknowledge(broker, tmp_path):
    with Site(tmp_path, broker, [], zone_count=3).run_daemon() as site:
        assert site.run_command("acknowledge", "all") == "Nothing is ringing.\n"
        site.publish_reading(1.5)
        site.client.publish("svr-online/house1/acknowledge", "PRESS")
        wait_until(lambda: site.statuses["house1"].alerts[0].acknowledged)
        assert site.run_command("acknowledge", "all").startswith("Acknowledged for house0, house2.")


def test_history_keeps_the_acknowledgement_and_the_extreme_across_a_restart(broker, tmp_path):
    def get_timeline():
        (alert,) = json.loads(site.web.get("/api/zone?name=house0")[1])["history"]["alerts"]
        return [(milestone["event"], milestone["temperature"]) for milestone in alert["timeline"]]

    site = Site(tmp_path, broker, [])
    with site.run_daemon():
        for value in (1.5, 0.4, 1.9):
            site.advance_clock(10)
            site.publish_reading(value)
        site.advance_clock(10)
        site.run_command("acknowledge", "all")
        wait_until(lambda: ("acknowledged", None) in get_timeline())
    with site.run_daemon():
        assert get_timeline() == [("reached", 1.5), ("lowest", 0.4), ("acknowledged", None)]


def test_houses_that_freeze_together_share_a_message_and_its_token(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(notifier, "BATCH_SECONDS", 5)  # a loaded machine takes long over three zones
    with (
        Webhook() as hook,
        Site(tmp_path, broker, [hook.url], 3, link="http://pi.local").run_daemon() as site,
    ):
        site.publish_reading(1.5)
        (text,) = wait_until(lambda: hook.message_texts)
        _, body = site.web.post("/api/acknowledge", json.dumps({"token": text.rpartition("token=")[2]}))
    assert all(name in body and name in text for name in site.statuses)
    assert get_titles(hook)[0].endswith("1.5 °C and 1 more: too cold")


def test_backup_is_told_when_no_primary_receiver_takes_a_waking_message(broker, tmp_path):
    with Webhook() as primary, Webhook() as backup:
        primary.status = 503
        with Site(tmp_path, broker, [primary.url], backup_urls=[backup.url]).run_daemon() as site:
            site.publish_reading(1.5)
            wait_until(lambda: backup.messages)
            site.run_command("acknowledge", "house0")
            for index in range(7):
                site.advance_clock(299)
                site.publish_reading(3 + index / 10)
            wait_until(lambda: len(backup.messages) == 3)
    assert [title.partition(": ")[2] for title in get_titles(backup)] == [
        "too cold",
        "acknowledged (too cold)",
        "no longer too cold",
    ]


def test_receivers_that_hang_refuse_or_are_down_delay_no_other_and_get_it_later(broker, tmp_path):
    stopped = Webhook()
    with Webhook() as hanging, Webhook() as refusing, Webhook() as working:
        hanging.responses_enabled.clear()
        refusing.status = 503
        hooks = (hanging, refusing, stopped, working)
        with Site(tmp_path, broker, [hook.url for hook in hooks]).run_daemon() as site:
            site.publish_reading(1.5)
            wait_until(lambda: working.messages and len(site.notifier.warnings) >= 2)
            assert site.notifier.pending_count == 1
            status, report = site.web.get("/healthz")
            assert status == 200
            assert "HTTP status 503" in report
            site.advance_clock(600)
            attempt_count = refusing.post_count
            wait_until(
                lambda: refusing.post_count > attempt_count + 1
            )  # no earlier attempt is still under way
            refusing.status = 200
            hanging.responses_enabled.set()
            with stopped:
                wait_until(lambda: not site.notifier.pending_count and not site.notifier.warnings)
    assert all(FROST_TITLE in get_titles(hook) for hook in hooks)
    assert [len(hook.messages) for hook in (refusing, stopped, working)] == [1] * 3
    assert refusing.message_texts[0].startswith("Delayed since Fri 08:00. house0: Too cold")


def test_retry_waits_as_long_as_the_service_asks(broker, tmp_path):
    with Webhook() as hook, Site(tmp_path, broker, [hook.url]).run_daemon() as site:
        hook.status, hook.headers = 429, {"Retry-After": "3600"}
        site.publish_reading(1.5)
        wait_until(lambda: site.notifier.warnings)
        site.run_command("acknowledge", "house0")  # a new message would otherwise end the wait
        time.sleep(2)
    assert hook.post_count == 1


def test_kill_loses_no_message_repeats_only_the_one_in_flight_and_leaks_no_secret(broker, tmp_path):
    with Webhook() as hook:
        notify = {"urls": [hook.url], "heartbeat": f"http://127.0.0.1:{hook.port}/{SECRET}"}
        config, client = (
            write_config(tmp_path, broker.port, build_zones(2), notify=notify),
            broker.create_client(),
        )

        hook.status = 403  # killed before delivery
        with run_daemon_process(config) as (_, web):
            web.wait_until_ready()
            client.publish("house0/air", "1.5")
            wait_until(lambda: "Messages to notify URL 1" in web.get("/healthz")[1])
            paths = ("/", "/healthz", "/readyz", "/metrics", "/api/zones", "/api/zone?name=house0")
            public_texts = [web.get(path)[1] for path in paths]

        hook.status = 200  # killed during delivery
        hook.responses_enabled.clear()
        with run_daemon_process(config) as (child, _):
            wait_until(lambda: len(hook.messages) == 1)
            public_texts += (command_lines := get_child_command_lines(child.pid))
            assert any("child.py" in line for line in command_lines)

        hook.responses_enabled.set()  # killed after delivery
        with run_daemon_process(config) as (_, web):
            wait_until(lambda: len(hook.messages) == 2)
            wait_until(lambda: web.get_metric("notify_messages_waiting") == 0)
            run_cli("silence", "house0", "off", "--config", config)  # it returns once all is saved

        with run_daemon_process(config) as (_, web):
            web.wait_until_ready()
            client.publish("house1/air", "1.5")
            wait_until(lambda: len(hook.messages) >= 3)
    assert [title.split()[0] for title in get_titles(hook)] == ["house0", "house0", "house1"]
    files = (tmp_path / "daemon.log", *tmp_path.glob("state.db*"))
    public_texts += [path.read_text("latin-1") for path in files if path.is_file()]
    assert not any(SECRET in text for text in (*public_texts, *client.get_payloads("")))


def get_child_command_lines(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    child_pids = [child for task in tasks for child in read_proc_file(task / "children").split()]
    return [read_proc_file(Path(f"/proc/{child}/cmdline")) for child in child_pids]


def read_proc_file(path):
    try:
        return path.read_text()
    except OSError:  # the process has just ended
        return ""


@pytest.mark.parametrize("record", [None, {"policy": "damaged"}])
def test_standing_alert_is_sent_when_the_notifier_state_is_lost(broker, tmp_path, record):
    with Webhook() as hook:
        site, hook.status = Site(tmp_path, broker, [hook.url]), 503
        with site.run_daemon():
            site.publish_reading(1.5)
            wait_until(lambda: hook.post_count)
        with closing(Store(tmp_path / "state.db")) as store:
            assert store.load_record(RECORD_NAME)["outbox"]["pending"]
            store.save_records({RECORD_NAME: record})
        hook.status = 200
        with site.run_daemon():
            wait_until(lambda: hook.messages)
    assert get_titles(hook) == [FROST_TITLE]


def test_hundred_zones_that_lose_their_broker_send_one_message(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(notifier, "BATCH_SECONDS", 5)
    with Webhook() as hook, Site(tmp_path, broker, [hook.url], zone_count=100).run_daemon() as site:
        site.publish_reading(15)
        broker.stop()
        wait_until(lambda: site.web.get("/readyz")[0] == 503)
        site.advance_clock(60)
        site.advance_clock(60)
        site.advance_clock(900)
        wait_until(lambda: hook.messages and not site.notifier.pending_count)
    assert [title.partition(": ")[2] for title in get_titles(hook)] == ["no readings arrive"]
    assert "and 95 more: No readings arrive" in hook.message_texts[0]


def test_silence_survives_a_restart(broker, tmp_path):
    site = Site(tmp_path, broker, [], zone_count=2)
    with site.run_daemon():
        assert "All zones are silenced until 20:00" in site.run_command("silence", "all", "12h")
    with site.run_daemon():
        site.advance_clock(1)
        assert [status.silenced_until for status in site.statuses.values()] == [1_800_043_210] * 2


def test_command_whose_effect_cannot_be_stored_says_so(broker, tmp_path, monkeypatch):
    def fail_to_save(*_):
        raise StoreError("Cannot save: the disk is full.")

    site = Site(tmp_path, broker, [])
    with site.run_daemon():
        site.run_command("silence", "house0", "8h")
        monkeypatch.setattr(Store, "save_records", fail_to_save)
        with pytest.raises(UserError, match=r"could not be stored.*disk is full"):
            site.run_command("silence", "house0", "off")


def test_commands_refuse_invalid_arguments(broker, tmp_path):
    with Site(tmp_path, broker, []).run_daemon() as site:
        for arguments, error_message in [
            (("silence", "house0", "13h"), "at most 12h"),
            (("silence", "house0", "2"), "not a duration"),
            (("accept", "shed"), "There are: house0"),
            (("acknowledge", "shed"), "There are: house0"),
            (("notify",), "nowhere to send"),
        ]:
            with pytest.raises(UserError, match=error_message):
                site.run_command(*arguments)
        assert site.notifier.get_silence_end("house0") is None


def test_accept_marks_the_next_sample(broker, tmp_path):
    with Site(tmp_path, broker, []).run_daemon() as site:
        steps = []
        site.service.scheduler.outputs.append(lambda update: steps.extend(update.steps))
        site.publish_reading(15)
        site.run_command("accept", "house0")
        site.advance_clock(600)
        wait_until(lambda: len(steps) == 2)
    assert [step.sample.accepted for step in steps] == [True, False]


def test_evening_summary_is_quiet_and_is_sent_once_a_day_across_a_restart(broker, tmp_path):
    with Webhook() as hook:
        site = Site(tmp_path, broker, [hook.url], zone_count=2, evening="08:05")
        with site.run_daemon():
            site.publish_reading(15)
            assert not site.notifier.pending_count
            site.advance_clock(300)
            wait_until(lambda: hook.messages and not site.notifier.pending_count)
        with site.run_daemon():
            site.advance_clock(660)
            site.run_command("silence", "all", "off")
            assert not site.notifier.pending_count
    (message,) = hook.messages
    assert message["type"] == "success"
    assert all(part in message["message"] for part in ("house0", "house1", "It is 15 °C"))


def test_heartbeat_continues_in_a_frost_and_stops_while_messages_fail(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(heartbeat, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "POLL_SECONDS", 0.05)
    with Webhook() as hook, Webhook() as monitor:
        site = Site(tmp_path, broker, [hook.url], heartbeat=f"http://127.0.0.1:{monitor.port}/beat")
        hook.status = 503
        with site.run_daemon():
            wait_until(lambda: monitor.requested_paths)
            site.publish_reading(1.5)
            wait_until(lambda: hook.post_count >= 3)  # by now, a request that was under way has ended
            heartbeat_count = len(monitor.requested_paths)
            wait_until(lambda: hook.post_count >= 5)
            assert len(monitor.requested_paths) == heartbeat_count
            hook.status = 200
            wait_until(lambda: len(monitor.requested_paths) > heartbeat_count)


def test_idle_zones_join_the_message_of_the_zone_that_reports_first(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(notifier, "BATCH_SECONDS", 3)
    with Webhook() as hook, Site(tmp_path, broker, [hook.url], zone_count=3).run_daemon() as site:
        broker.stop()
        wait_until(lambda: site.web.get("/readyz")[0] == 503)
        site.advance_clock(5)
        site.service.scheduler.max_idle_seconds = 3600
        site.advance_clock(5)
        site.clock.advance_time(900)
        site.run_command("accept", "house0")  # wakes only this zone
        wait_until(lambda: hook.messages)
    assert all(name in hook.message_texts[0] for name in site.statuses)
