"""The retained messages of zones that are removed, or moved to another daemon."""

from contextlib import contextmanager

import pytest

from tests.service.house import build_zone_config, simulate_readings
from tests.service.test_daemon import publish_readings
from tests.support.daemon import run_daemon_thread, write_config
from tests.support.ports import wait_until


@contextmanager
def run_daemon(broker, directory, *zones, **settings):
    """Run a daemon until each of `zones` has published a forecast and a critical alert."""
    directory.mkdir(exist_ok=True)
    client = broker.create_client()
    config = write_config(
        directory, broker.port, dict.fromkeys(zones, build_zone_config(limits={"low": 30})), **settings
    )
    with run_daemon_thread(config) as (_, web):
        web.wait_until_ready()
        publish_readings(client, simulate_readings(3))
        for zone in zones:
            wait_until(lambda: "critical" in "".join(client.get_payloads(f"/{zone}/alerts")))  # noqa: B023
            wait_until(lambda: client.get_payloads(f"/{zone}/forecast"))  # noqa: B023
        yield


def get_retained_topics(broker, zone):
    return {topic for topic in broker.get_retained_topics() if f"/{zone}/" in topic or f"_{zone}/" in topic}


@pytest.mark.parametrize("discovery", [True, False])
@pytest.mark.parametrize("zones", [("house", "old"), ("old", "house")], ids=["same id", "new client id"])
def test_a_removed_zone_is_cleared_and_another_daemons_zone_is_not(broker, tmp_path, zones, discovery):
    settings = {"home_assistant": {"discovery": discovery}}
    with (
        run_daemon(broker, tmp_path / "other", "other", **settings),
        run_daemon(broker, tmp_path, *zones, **settings),
    ):
        wait_until(
            lambda: (
                len(get_retained_topics(broker, "other"))
                == len(get_retained_topics(broker, "old"))
                >= 3 + discovery
            )
        )
    other_topics = get_retained_topics(broker, "other")
    with run_daemon(broker, tmp_path, "house", **settings):
        wait_until(lambda: not get_retained_topics(broker, "old"))
    assert get_retained_topics(broker, "other") == other_topics
    assert "svr-online/house/alerts" in get_retained_topics(broker, "house")


def test_zone_moved_to_another_daemon_is_not_cleared(broker, tmp_path):
    with run_daemon(broker, tmp_path, "moved", "house", "old"):
        pass
    client = broker.create_client("#")
    with run_daemon(broker, tmp_path / "other", "other", "moved"):
        wait_until(lambda: "svr-online-other" in "".join(client.get_payloads("_moved/config")))
    moved_topics = get_retained_topics(broker, "moved")
    with run_daemon(broker, tmp_path, "house"):
        wait_until(lambda: not get_retained_topics(broker, "old"))
    assert get_retained_topics(broker, "moved") == moved_topics >= {"svr-online/moved/alerts"}
