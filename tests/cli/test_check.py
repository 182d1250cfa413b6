import time
from importlib.metadata import version

import pytest

from svr_online.errors import UserError
from tests.cli.commands import run_cli
from tests.service.house import open_stored_harness, simulate_readings
from tests.support.broker import Broker
from tests.support.daemon import write_config
from tests.support.ports import wait_until

WEBHOOK_URL = "json://127.0.0.1:9/secret"
NTFY_URL = "ntfy://127.0.0.1:9/{topic}?mode=private"
LINK = "http://pi.local:9754"


def run_check(directory, limits, **settings):
    """Run `check` on one zone with `limits`, and return the lines after the file's and the zone's summary."""
    zone = {"target": "air", "signals": {"air": {"topic": "air"}}, "limits": limits}
    output = run_cli("check", "--config", write_config(directory, 1883, {"house": zone}, **settings))
    assert "secret" not in output
    return output.splitlines()[2:]


def test_version_option_prints_the_package_version():
    assert run_cli("--version") == f"svr-online {version('svr-online')}\n"


def test_listen_prints_raw_values_converted_values_and_available_keys(tmp_path):
    signals = {
        "air": {"topic": "station", "field": "tempf", "unit": "F"},
        "soil": {"topic": "station", "field": "soil"},
        "heater": {"topic": "heater"},
        "wind": {"topic": "silent"},
    }
    with Broker(tmp_path) as broker:
        client = broker.create_client()
        client.publish("station", "PASSKEY=secret&tempf=68.0", retain=True)
        client.publish("heater", "unavailable", retain=True)
        config = write_config(tmp_path, broker.port, {"house": {"target": "air", "signals": signals}})
        output = run_cli("check", "--config", config, "--listen", "--for", "1s")
        wait_until(lambda: client.messages)
    assert "house.air: '68.0' -> 20 °C ('station', retained)" in output
    assert 'which has "PASSKEY", "tempf"' in output
    assert "house.heater: 'unavailable' -> nothing" in output
    assert "house.wind: no reading yet on silent" in output
    assert "secret" not in output
    assert "access list" in output
    assert [(message.topic, message.payload) for message in client.messages] == [
        ("svr-online/svr-online-house/check", b"")
    ]
    assert not list(tmp_path.glob("state*"))


@pytest.mark.parametrize("url", ["nosuchservice://secret", NTFY_URL.format(topic="secret.topic")])
def test_invalid_url_is_rejected_without_printing_its_secret(tmp_path, url):
    with pytest.raises(UserError, match="URL 1") as exception_info:
        run_check(tmp_path, {"low": 2}, notify={"urls": [url]})
    assert "secret" not in str(exception_info.value)


def test_invalid_backup_url_is_rejected(tmp_path):
    notify = {"urls": [WEBHOOK_URL], "backup_urls": ["nosuchservice://secret"]}
    with pytest.raises(UserError, match="backup URL 1"):
        run_check(tmp_path, {"low": 2}, notify=notify)


def test_missing_urls_and_limits_are_reported(tmp_path):
    url_warning, limit_warning = run_check(tmp_path, {})
    assert url_warning.startswith("No notify URL is set")
    assert limit_warning.startswith("house: no limit is set")


@pytest.mark.parametrize("limits", [{"low": 0}, {"high": 35}], ids=str)
def test_one_limit_and_an_ntfy_url_give_no_warning(tmp_path, limits):
    assert run_check(tmp_path, limits, notify={"urls": [NTFY_URL.format(topic="x" * 58)]}) == []


def test_ntfy_topic_too_long_for_a_reply_topic_is_reported(tmp_path):
    notify = {"urls": [NTFY_URL.format(topic="x" * 59)]}
    button_warning, link_warning = run_check(tmp_path, {"low": 2}, notify=notify)
    assert "over 58 characters" in button_warning
    assert "set `notify.link`" in link_warning


def test_service_without_a_button_needs_a_link(tmp_path):
    (warning,) = run_check(tmp_path, {"low": 2}, notify={"urls": [WEBHOOK_URL]})
    assert warning.startswith("notify, URL 1 (json): set `notify.link`")


def test_link_is_reported_only_if_the_http_host_is_loopback(tmp_path):
    notify = {"urls": [WEBHOOK_URL], "link": LINK}
    (warning,) = run_check(tmp_path, {"low": 2}, notify=notify)
    assert warning.startswith("A phone cannot open `notify.link`")
    assert run_check(tmp_path, {"low": 2}, notify=notify, http={"host": "0.0.0.0"}) == []


def test_history_of_a_zone_that_is_no_longer_named_is_reported(tmp_path):
    with open_stored_harness(tmp_path / "state.db") as harness:
        harness.send_readings(simulate_readings(5))
        assert "history" not in "".join(run_check(tmp_path, {"low": 2}))
    path = write_config(
        tmp_path, 1883, {"tunnel": {"target": "air", "signals": {"air": {}}, "enabled": False}}
    )
    output = run_cli("check", "--config", path)
    assert "tunnel: paused" in output
    assert "history of a zone 'house', which is not in the configuration" in output


def test_listen_prints_the_next_values_of_a_plan(tmp_path):
    signals = {"air": {"topic": "air"}, "weather": {"topic": "plan", "role": "weather", "unit": "F"}}
    hour = int(time.time()) // 3600 * 3600
    plan = [{"time": hour + 3600 * index, "value": 32 + 9 * index} for index in (-1, 2, 3, 4, 5)]
    with Broker(tmp_path) as broker:
        broker.create_client().publish("plan", plan, retain=True)
        config = write_config(tmp_path, broker.port, {"house": {"target": "air", "signals": signals}})
        output = run_cli("check", "--config", config, "--for", "1s")
    first_time = time.strftime("%Y-%m-%dT%H:00:00+00:00", time.gmtime(hour + 7200))
    assert f"next 10 °C at {first_time}, 15 °C at " in output
    assert "25 °C" not in output


def test_limits_and_thermometers_are_shown_as_understood(tmp_path):
    signals = {"air": {"topic": "air"}, "corner": {"topic": "corner", "role": "thermometer"}}
    limits = {"low": {"7am": 12, "19:00": "41F"}, "high": 35, "delay": "30min"}
    zones = {"house": {"target": "air", "signals": signals, "limits": limits}}
    assert (
        "inputs: none; low limit 12 °C from 07:00 and 5 °C from 19:00; high limit 35 °C; "
        "once passed for 30min; at each of: air, corner\n"
    ) in run_cli("check", "--config", write_config(tmp_path, 1883, zones))
