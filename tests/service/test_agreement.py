"""The API, which the page renders, MQTT and the phone's messages all quote one forecast."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.service.mqtt.publisher import Publisher
from svr_online.service.web.api import Api
from svr_online.service.zone_status import Update
from tests.notifications.site import HOUR, START, Site


def read_api(status):
    store, health = SimpleNamespace(), SimpleNamespace(get_error_messages=list)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("svr_online.service.web.api.serialise_history", lambda *_: None)
        return json.loads(Api({"house": status}, health, store).handle_zone({"name": "house"}).body)


def read_mqtt(status):
    messages = []
    Publisher(SimpleNamespace(publish=messages.append))(Update(status))
    return {message.topic.rpartition("/")[2]: json.loads(message.payload) for message in messages}


@settings(max_examples=5)
@given(st.integers(0, 2**32), st.floats(0.1, 0.3))
def test_api_mqtt_and_messages_agree_while_a_house_cools(seed, rate):
    site, noise = (
        Site(None, has_model=True, start=START + 14 * HOUR),
        np.random.default_rng(seed).normal(0, 0.05, 120),
    )
    site.run_steps(*np.maximum(1 + rate * np.arange(100, -20, -1), -2) + noise)
    ticks = [tick for tick in site.ticks if tick.messages and tick.messages[-1].level in ("watch", "warning")]
    assert ticks
    for tick in ticks:
        api, mqtt, text = read_api(tick.status), read_mqtt(tick.status), tick.messages[-1].text
        assert mqtt["summary"].items() <= api.items()
        assert mqtt["forecast"]["points"] == api["points"]
        (alert,) = api["alerts"]
        assert alert["text"] in text
        assert re.findall(r"\d\d:\d\d", alert["text"]) == [
            alert[name][11:16] for name in ("earliest", "until")
        ]
        assert alert["minutes"] == api["minutes_to_low"] == mqtt["alerts"][0]["minutes"]
        tonight = api["tonight"]
        assert float(re.search(r"about (\S+) °C", text)[1]) == pytest.approx(tonight["low"], abs=0.051)
        if tick.time >= START + 18 * HOUR:
            assert alert["chance"] <= tonight["chance"] + 1e-3
            assert (
                tonight["low"]
                <= min(api["temperature"], *(point["forecast"] for point in api["points"])) + 1e-3
            )
