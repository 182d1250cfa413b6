import json
import shutil
import stat
import subprocess
from zoneinfo import ZoneInfo

import pytest
import yaml
from typer.testing import CliRunner

from svr_online.cli import app
from svr_online.cli.setup import choosing
from svr_online.config import load_config
from svr_online.errors import UserError
from svr_online.signals import timezones
from tests.cli.commands import run_cli
from tests.support.broker import Broker, needs_mosquitto
from tests.support.daemon import run_daemon_process
from tests.support.ntfy import Webhook, needs_ntfy, run_ntfy_server
from tests.support.ports import find_free_port, wait_until

# For the substring that selects each thermometer: its topic, and its payload as a function of °C.
THERMOMETERS = {
    "zigbee2mqtt": (
        "zigbee2mqtt/house 1",
        lambda celsius: {"temperature": celsius, "humidity": 60, "battery": 90},
    ),
    "0316A2794B1C": (
        "tele/house/SENSOR",
        lambda celsius: {
            "DS18B20-1": {"Id": "01144A0CB2AA", "Temperature": 104},
            "DS18B20-2": {"Id": "0316A2794B1C", "Temperature": celsius * 1.8 + 32},
            "TempUnit": "F",
        },
    ),
    "esp/sensor/air": ("esp/sensor/air/state", str),
    "shelly-ht": (
        "shelly-ht/events/rpc",
        lambda celsius: {"params": {"temperature:0": {"tC": celsius, "tF": 0}}},
    ),
}
OTHER_MESSAGES = {
    "homeassistant/sensor/esp/air/config": {"stat_t": "esp/sensor/air/state", "unit_of_meas": "°C"},
    "garden/temperature": "50",
    "shellies/boiler/relay/0": "on",
    "zigbee2mqtt_2/thermostat": {"system_mode": "heat", "running_state": "idle"},
}


@pytest.fixture(autouse=True)
def _short_listen_time(monkeypatch):
    monkeypatch.setattr(choosing, "INITIAL_LISTEN_SECONDS", 0.3)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        client = broker.create_client()
        for topic, payload in [
            *OTHER_MESSAGES.items(),
            *((topic, create_payload(3.5)) for topic, create_payload in THERMOMETERS.values()),
        ]:
            client.publish(topic, payload, retain=True)
        yield broker


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.yaml"


def run_init(path, broker, *options):
    return run_cli(
        "init", "--config", path, "--broker", f"127.0.0.1:{broker.port}", "--timezone", "UTC", *options
    )


def run_interactive_init(path, answers, *options):
    arguments = ["init", "--ask", "--config", str(path), *options]
    result = CliRunner().invoke(app, arguments, input="\n".join([*answers, ""]), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@needs_mosquitto
@pytest.mark.parametrize("name", THERMOMETERS)
def test_generated_config_delivers_a_frost_notification(tmp_path, path, broker, name):
    (topic, payload), urls = THERMOMETERS[name], tmp_path / "urls"
    with Webhook() as phone:
        urls.write_text(phone.url)
        output = run_init(path, broker, "--thermometer", name, "--heater", "boiler", "--urls-file", urls)
        assert "now 3.5 °C" in output or "now 38.3 °F" in output
        assert "This is a test" in phone.message_texts[0]
        assert "is valid" in run_cli("check", "--config", path)
        assert yaml.safe_load(path.read_text())["notify"]["evening"] == "17:00"

        path.write_text(path.read_text() + f"http: {{port: {find_free_port()}}}\n")
        with run_daemon_process(path) as (_, web):
            wait_until(lambda: web.get_metric("mqtt_connected"))
            client = broker.create_client()
            wait_until(lambda: client.publish(topic, payload(1.5), wait=True) or phone.message_texts[1:])
    assert "greenhouse" in phone.message_texts[1]
    assert "1.5 °C" in phone.message_texts[1]


@needs_ntfy
def test_invalid_answers_are_prompted_for_again(tmp_path, path, broker):
    with run_ntfy_server(tmp_path) as server:
        answers = [
            *(f"127.0.0.1:{find_free_port()}", "", "user:secret@host", f"127.0.0.1:{broker.port}", ""),
            *("", "99", "none", "0316A2", "0316A2", "garden", "system_mode", "running_state"),
            *("garden", "shelly-ht", "", "zigbee2mqtt/house"),
            *("kelvin", "f", "F", "heater", "corner", "cold", "38", "30", "none", "a/b", "Tunnel: no. 1"),
            *("Mars", "America/Chicago", "91, 0", "44.051N 91.639W", "", "", "y"),
        ]
        output = run_interactive_init(
            path, answers, "--ntfy-server", f"http://127.0.0.1:{server.port}", "--wait", "9s"
        )
        config = load_config(path)
        topic = config.notify.urls[0].get_secret_value().split("/")[-1].partition("?")[0]
        assert len(server.get_messages(topic)) == 1
    zone = config.zones["Tunnel: no. 1"]
    assert len(topic) > 24
    assert topic in output
    assert "No broker is running there" in output
    assert (config.display_unit, round(zone.limits.low, 1), zone.limits.high) == ("F", 3.3, None)
    assert (config.weather.latitude, config.weather.longitude) == (44.05, -91.64)
    assert (zone.signals["outside"].unit, zone.signals["heater"].field) == ("F", ["running_state"])
    assert {"heater", "outside"} <= zone.roles.keys()
    assert zone.signals["humidity"].field == ["humidity"]
    assert zone.thermometers == ["temperature", "corner"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@needs_mosquitto
def test_prompted_password_is_written_to_a_new_private_file(tmp_path, path):
    password_path, secret = tmp_path / "users", "s3cr3t: #pass"
    subprocess.run(
        [shutil.which("mosquitto_passwd"), "-c", "-b", password_path, "grower", secret], check=True
    )
    (tmp_path / "mqtt-password").write_text("older")
    with Broker(tmp_path, f"allow_anonymous true\npassword_file {password_path}") as broker:
        broker.create_client().publish("house/temperature", "12", retain=True)
        options = ["--thermometer", "house", "--outside", "none", "--heater", "none", "--timezone", "UTC"]
        answers = [f"127.0.0.1:{broker.port}", "grower", "wrong", "", "grower", secret, *[""] * 5, "none"]
        output = run_interactive_init(path, answers, *options)
    mqtt = load_config(path).mqtt
    assert "refused the login" in output
    assert "s3cr3t" not in output + path.read_text()
    assert (mqtt.read_password(), stat.S_IMODE(mqtt.password_file.stat().st_mode)) == (secret, 0o600)
    assert (tmp_path / "mqtt-password").read_text() == "older"


@pytest.mark.parametrize("machine_timezone", ["UTC", "Etc/UTC", "Australia/Brisbane"])
def test_timezone_is_written_without_options_or_questions(path, broker, monkeypatch, machine_timezone):
    monkeypatch.setattr(timezones, "get_localzone", lambda: ZoneInfo(machine_timezone))
    output = run_cli(
        "init", "--config", path, "--broker", f"127.0.0.1:{broker.port}", "--thermometer", "shelly-ht"
    )
    settings = yaml.safe_load(path.read_text())
    assert (settings["timezone"], "notify" in settings) == (machine_timezone, False)
    assert ("set to UTC" in output) == machine_timezone.endswith("UTC")


def test_no_file_is_overwritten(path):
    path.write_text("mine")
    (link := path.with_name("link")).symlink_to("nowhere")
    for existing_path in (path, link):
        with pytest.raises(UserError, match=r"exists.*init --add"):
            run_cli("init", "--config", existing_path, "--broker", f"127.0.0.1:{find_free_port()}")
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Name the house's thermometer"),
        (["--thermometer", "tele/house"], "fits several"),
        (["--thermometer", "cellar", "--wait", "1s"], "fits no temperature"),
        (["--thermometer", "garden"], "--sensor-unit"),
        (["--thermometer", "shelly-ht", "--low", "40"], "must be below"),
    ],
)
def test_non_interactive_init_rejects_missing_or_ambiguous_options(path, broker, options, cause):
    with pytest.raises(UserError, match=cause):
        run_init(path, broker, *options)
    assert not path.exists()


def test_special_characters_are_escaped_and_a_failed_test_message_keeps_the_config(tmp_path, path, broker):
    topic, key = "odd: {a}, 'b'/null", "temp #1\n: [x]"
    broker.create_client().publish(topic, json.dumps({key: 5}), retain=True)
    (urls := tmp_path / "urls").write_text(Webhook().url)
    with pytest.raises(UserError, match="No test message"):
        run_init(path, broker, "--thermometer", "odd", "--name", "null", "--urls-file", urls)
    signal = load_config(path).zones["null"].signals["temperature"]
    assert (signal.topic, signal.field) == (topic, [key])


@pytest.mark.parametrize(
    ("options", "expected_field"),
    [(["zigbee2mqtt"], ["humidity"]), (["zigbee2mqtt", "--humidity", "none"], None), (["shelly-ht"], None)],
)
def test_humidity_defaults_to_the_one_in_the_targets_message(path, broker, options, expected_field):
    run_init(path, broker, "--thermometer", *options)
    humidity = load_config(path).zones["greenhouse"].signals.get("humidity")
    assert (humidity and humidity.field) == expected_field


def test_add_appends_a_house_and_keeps_the_rest_of_the_file(path, broker):
    run_init(path, broker, "--thermometer", "zigbee2mqtt", "--unit", "F")
    path.write_text(text := path.read_text() + "    # my note\n")
    path.chmod(0o640)
    thermometers = [f"--thermometer={name}" for name in ("0316A2", "shelly-ht", "01144A")]
    assert "reload" in run_cli("init", "--add", "--config", path, *thermometers)
    zone = load_config(path).zones["greenhouse2"]
    assert path.read_text().startswith(text)
    assert set(zone.thermometers) == {"temperature", "shelly-ht", "thermometer2"}
    assert zone.limits.high == 35
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert [file.name for file in path.parent.glob("config*")] == [path.name]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--name", "greenhouse"], "is taken"), (["--place", "52, 4"], "change them there")],
)
def test_add_refuses_a_used_name_and_site_options(path, broker, options, cause):
    run_init(path, broker, "--thermometer", "zigbee2mqtt")
    text = path.read_text()
    with pytest.raises(UserError, match=cause):
        run_cli("init", "--add", "--config", path, "--thermometer", "shelly-ht", *options)
    assert path.read_text() == text
