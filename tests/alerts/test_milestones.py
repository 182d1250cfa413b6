"""An episode's timeline, from raw readings that are more frequent than the zone's steps."""

from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svr_online.alerts.alert import AlertEvent, Change, Kind
from svr_online.alerts.episodes import build_episodes
from svr_online.config import ZoneSettings
from svr_online.replay.log_feed import feed_zone
from svr_online.zone import Zone
from tests.support.zones import T0, build_series, filter_by_type

INTERVAL = 60
RECOVERY = [2.0, 3.0, *(4 + index % 2 / 10 for index in range(40))]


def collect_events(low=2, high=None, **readings):
    signals = {name: {} if name == "air" else {"role": "thermometer"} for name in readings}
    zone_settings = ZoneSettings(target="air", signals=signals, limits={"low": low, "high": high})
    series = {name: build_series(name, values, INTERVAL) for name, values in readings.items()}
    return filter_by_type(AlertEvent, feed_zone(Zone(zone_settings, UTC, with_learner=False), series))


def get_timeline(events):
    """Return (event, reading index, temperature, thermometer) for the only episode of a limit."""
    (episode,) = (episode for episode in build_episodes(events) if episode.kind is not Kind.SENSOR)
    return [
        (milestone.type, (milestone.time - T0) // INTERVAL, milestone.temperature, milestone.thermometer)
        for milestone in sorted(episode.timeline, key=lambda milestone: milestone.time)
    ]


def test_dip_between_steps_is_the_extreme():
    timeline = get_timeline(collect_events(air=[3.0, 1.9, 0.4, 1.5, 1.9, *RECOVERY]))
    assert timeline[:2] == [("reached", 1, 1.9, None), ("lowest", 2, 0.4, None)]
    assert [event for event, *_ in timeline[2:]] == ["ended"]


@pytest.mark.parametrize(("values", "expected"), [([-8.0, 1.7], 1.6), ([-8.0, -7.0, -4.0, -1.0], -8)])
def test_suspect_reading_is_the_extreme_only_if_the_next_confirms_it(values, expected):
    timeline = get_timeline(collect_events(air=[*[2.5, 2.6] * 20, 1.8, 1.6, *values, 1.8, *RECOVERY]))
    assert [temperature for event, _, temperature, _ in timeline if event == "lowest"] == [expected]


def test_extreme_names_its_thermometer():
    events = collect_events(air=[2.5, 1.9, 1.8, 1.9, *RECOVERY], corner=[2.6, 2.2, 1.0, 0.7, *RECOVERY])
    assert get_timeline(events)[:2] == [("reached", 1, 1.9, "air"), ("lowest", 3, 0.7, "corner")]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(301, 330), min_size=1, max_size=30))
def test_every_temperature_is_the_reading_at_its_time(tenths):
    values = [29.0, *(value / 10 for value in tenths), 30.0, *(value + 24 for value in RECOVERY[::-1])]
    timeline = get_timeline(collect_events(low=None, high=30, air=values))
    assert all(temperature == values[index] for _, index, temperature, _ in timeline)
    assert ("highest", values.index(max(values)), max(values), None) in timeline


def test_acknowledgement_that_was_stored_late_joins_its_episode():
    events = collect_events(air=[3.0, 1.9, *RECOVERY])
    acknowledgement = events[0]._replace(time=T0 + 3 * INTERVAL, change=Change.ACKNOWLEDGED)
    assert ("acknowledged", 3) in [item[:2] for item in get_timeline([*events, acknowledgement])]


def test_json_has_temperatures_and_title_in_the_unit():
    (episode,) = build_episodes(collect_events(air=[3.0, 1.5, 0.5, *RECOVERY]))
    data = episode.to_json(UTC, "F")
    assert data["title"] == "Too cold (limit 35.6 °F)"
    assert [item["temperature"] for item in data["timeline"][:2]] == [34.7, 32.9]
