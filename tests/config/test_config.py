import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from svr_online.config import load_config
from svr_online.config.loader import SECTIONS
from svr_online.errors import UserError

ROOT = Path(__file__).parents[2]
ZONE_YAML = "zones:\n  house:\n    target: t\n    signals:\n      t: {topic: a/b}\n"


@pytest.fixture(scope="module")
def config_loader(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"

    def write_and_load(text):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(path)

    return write_and_load


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.name)
def test_example_configurations_load(path):
    config = load_config(path)
    assert config.state.parent == path.parent
    assert config.http.host == "127.0.0.1"
    if path.stem != "paper":
        config.require_sources()


def test_every_setting_is_documented(config_loader):
    page = (ROOT / "docs/configuration.md").read_text()
    documented = {}
    for section_text in page.split("\n## ")[1:]:
        title = section_text.partition("\n")[0].strip("`").replace("Top level", "")
        documented[title] = set(re.findall(r"^\| `(\w+)`", section_text, re.MULTILINE))
    assert documented == {section: set(settings.model_fields) for section, settings in SECTIONS.items()}
    config_loader(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0]).require_sources()


def test_scalars_are_typed_by_schema_instead_of_yaml_rules(config_loader):
    config = config_loader(
        """
        mqtt: {version: 5, username: 0123, tls: yes, port: }
        zones:
          1:
            target: no
            model:
            limits: {low: -2, high: 3e1}
            signals:
              no: &probe {topic: 12:30, field: [on, 1.10], where: {id: 007}, unit: °F}
              on: {<<: *probe, field: 5, known_ahead: on}
              off:
          2: {target: t, signals: {t: }, model: {kernel: {name: poly, degree: 2, gamma: 1e-1}}}
        """
    )
    assert (config.mqtt.version, config.mqtt.username, config.mqtt.address[1]) == ("5", "0123", 8883)
    zone = config.zones["1"]
    assert (zone.target, zone.inputs, zone.limits.high) == ("no", ["off", "on"], 30)
    no, on = zone.signals["no"], zone.signals["on"]
    assert (no.topic, no.field, no.where, no.unit) == ("12:30", ["on", "1.10"], {"id": "007"}, "F")
    assert (on.topic, on.field, on.known_ahead) == ("12:30", ["5"], True)
    assert config.zones["2"].model.kernel == {"name": "poly", "degree": 2, "gamma": 0.1}
    assert config.client_id == "svr-online-1"


ALIAS_EXPANSION_YAML = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            ZONE_YAML.replace("a/b", "a/b, unti: F"),
            "line 5: zones.house.signals.t.unti: .*did you mean `unit`",
        ),
        (ZONE_YAML + "      t: {topic: c}\n", "line 6: `t` is already on line 5"),
        (ZONE_YAML + "    low: 8\n", "belongs under zones.NAME.limits"),
        (ZONE_YAML + "    limits: {low: 8,5}\n", "line 6: zones.house.limits.5: no such setting"),
        (ZONE_YAML + "    horizon: 1:30\n", "'1:30' is not a duration"),
        (ZONE_YAML + "    step: 5\n", "is not a duration"),
        (ZONE_YAML + "timezone: Amsterdam\n", "line 6: timezone: .* unknown"),
        (ZONE_YAML + "\tstep: 5min\n", "spaces, not tabs"),
        (ZONE_YAML.replace("house", "a/#"), "part of a topic"),
        (ZONE_YAML.replace("a/b", "a/b+"), "one whole level"),
        (ZONE_YAML.replace("a/b", "svr-online/house/forecast"), "service's own"),
        (ZONE_YAML.replace("{topic: a/b}", "a/b"), "name: value"),
        (ZONE_YAML.replace("{topic: a/b}", ""), "needs the `topic`"),
        (ZONE_YAML + "    clock: payload\n", "needs a `time_field`"),
        (ZONE_YAML.replace("    target: t\n", ""), "line 2: zones.house.target: this is required"),
        ("", "no zone"),
        ("time,temperature\n1,2\n", "name: value"),
        (b"# 20 \xb0C\n", "UTF-8"),
        pytest.param(ALIAS_EXPANSION_YAML, "counting aliases", id="alias expansion"),
        pytest.param("a: &a [*a]", "levels", id="loop"),
        pytest.param("a: &a {<<: *a}", "nested", id="merge loop"),
        pytest.param("[" * 2000, "nested", id="deep"),
        pytest.param("#" * 2**22, "too large", id="large"),
    ],
)
def test_error_message_gives_cause_and_location(config_loader, text, message):
    with pytest.raises(UserError, match=message):
        config_loader(text).require_sources()


@pytest.mark.parametrize(
    "mqtt",
    [
        *(f"\n  password: {start}hunter2" for start in ("", "*", "!", "@", "'", "[", "%", "a: ", "!a!")),
        "{password:hunter2}",
        "{username: a, password: x,hunter2}",
        "{host: 'mqtt://grower:hunter2@broker'}",
        "{username: a, password_env: hunter2}",
        "{username: a, password_file: hunter2}",
    ],
)
def test_error_message_never_contains_password(config_loader, mqtt):
    with pytest.raises(UserError) as error:
        config_loader(f"{ZONE_YAML}mqtt: {mqtt}\n").mqtt.read_password()
    assert "hunter2" not in str(error.value)


SETTING_NAMES = [name for settings in SECTIONS.values() for name in settings.model_fields]


@given(
    st.sampled_from(SETTING_NAMES),
    st.sampled_from(["[]", "{a: b}", "[[1]]", "-1", ".nan", "~", "''", '"\\0"']),
)
def test_any_value_in_any_setting_loads_or_raises_user_error(config_loader, name, value):
    entry = f"{name}: {value}"
    for text in (
        *(
            ZONE_YAML + line.replace("@", entry)
            for line in ("@", "    @", "    model: {@}", "mqtt: {@}", "mqtt: {tls: {@}}")
        ),
        ZONE_YAML.replace("topic: a/b", entry),
    ):
        with suppress(UserError):
            assert config_loader(text).zones


def build_zone_yaml(limits, signal="", top_level=""):
    return f"{top_level}\nzones: {{a: {{target: t, limits: {{{limits}}}, signals: {{t: {{{signal}}}}}}}}}"


@pytest.mark.parametrize("low", ["41F", "41 °f", "5C", "5", "'5,0 ℃'", "278.15K"])
def test_limit_with_unit_is_converted_to_celsius(config_loader, low):
    assert config_loader(build_zone_yaml(f"low: {low}", "unit: F")).zones["a"].limits.low == 5


@pytest.mark.parametrize(
    "fahrenheit_setting", [{"signal": "unit: F"}, {"top_level": "display_unit: fahrenheit"}]
)
@pytest.mark.parametrize(("limits", "number"), [("low: 38, high: 95", 38), ("low: 3, high: 95", 95)])
def test_ambiguous_unitless_limit_is_rejected_when_fahrenheit_is_in_use(
    config_loader, fahrenheit_setting, limits, number
):
    with pytest.raises(UserError, match=f"write {number}F for Fahrenheit, or {number}C"):
        config_loader(build_zone_yaml(limits, **fahrenheit_setting))
    assert config_loader(build_zone_yaml(limits)).zones["a"].limits.high == 95
    assert (
        config_loader(build_zone_yaml("low: 38C, high: 69", **fahrenheit_setting)).zones["a"].limits.low == 38
    )


def test_role_is_assigned_to_at_most_one_signal(config_loader):
    zone = "zones: {a: {target: t, signals: {t: , heater: %s, boiler: {role: heater}}}}"
    assert config_loader(zone % "").zones["a"].roles == {"heater": "boiler"}
    with pytest.raises(UserError, match="only one signal can have the role heater"):
        config_loader(zone % "{role: heater}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"```yaml\n{ZONE_YAML}```\n", "line 1: remove this line"),
        (ZONE_YAML.replace("  ", "\xa0\xa0"), "line 2: it has no-break spaces"),
        (ZONE_YAML.replace("target: ", "target:\xa0"), "line 3: it has no-break spaces"),
    ],
)
def test_paste_artefacts_are_reported_with_line_number(config_loader, text, message):
    with pytest.raises(UserError, match=message):
        config_loader(text)


@pytest.mark.parametrize(
    ("top_level", "signal", "limits", "expected_unit"),
    [
        ("", "", "low: 36F, high: {'07:00': 90F, '19:00': 80F}", "F"),
        ("", "unit: F", "", "F"),
        ("", "unit: F", "low: 2", "C"),
        ("", "", "low: 36F, high: 32C", "C"),
        ("", "", "", "C"),
        ("display_unit: C", "unit: F", "low: 36F", "C"),
        ("display_unit: F", "", "low: 2C", "F"),
    ],
)
def test_display_unit_defaults_to_that_of_the_limits(config_loader, top_level, signal, limits, expected_unit):
    zone = f"{{target: t, signals: {{t: {{{signal}}}}}, limits: {{{limits}}}}}"
    assert config_loader(f"{top_level}\nzones:\n  house: {zone}").zones["house"].display_unit == expected_unit
