"""Which columns split a table into series."""

import numpy as np
import pandas as pd
import pytest

from tests.logs.helpers import get_skipped, get_values

ROW_COUNT = 600


def create_uplinks(mean_temperatures, spacing="slots"):
    """Return the reports of three devices, each on a random radio channel, in time order."""
    random = np.random.default_rng(0)
    rounds, devices = np.divmod(np.arange(ROW_COUNT), 3)
    seconds = {
        "slots": rounds * 600 + random.permuted(devices.reshape(-1, 3), axis=1).ravel() * 130,
        "simultaneous": rounds * 600,
        "on change": random.choice(ROW_COUNT * 200, ROW_COUNT, replace=False),
    }[spacing]
    channels = random.integers(0, 8, ROW_COUNT)
    temperatures = np.take(mean_temperatures, devices) + 3 * np.sin(seconds / 13_750)
    columns = {
        "time": pd.Timestamp("2026-02-01") + pd.to_timedelta(seconds, "s"),
        "device": np.take(["a0f", "b1f", "c2f"], devices),
        "temperature": temperatures.round(1),
        "frequency": 867_100_000 + 200_000 * channels,
        "channel": channels,
    }
    return pd.DataFrame(columns).sort_values("time", kind="stable")


def get_expected_temperatures(uplinks):
    return {f"temperature {device}": rows.temperature.tolist() for device, rows in uplinks.groupby("device")}


@pytest.mark.parametrize("device_column", ["devEui", "Gerät"])
@pytest.mark.parametrize("channel_format", ["{}", "CH{}"])
@pytest.mark.parametrize(
    ("mean_temperatures", "spacing"),
    [
        ((10, 4, 13), "slots"),
        ((10, 10, 10), "slots"),
        ((10, 10, 10), "simultaneous"),
        ((10, 4, 13), "on change"),
    ],
)
def test_uplinks_are_split_by_device_and_not_by_radio_channel(
    read_contents, device_column, channel_format, mean_temperatures, spacing
):
    uplinks = create_uplinks(mean_temperatures, spacing)
    uplinks["channel"] = uplinks.channel.map(channel_format.format)
    log = read_contents(uplinks.rename(columns={"device": device_column}).to_csv(index=False))
    assert get_values(log) == get_expected_temperatures(uplinks)
    assert get_skipped(log, "radio channels")[0] == 2


@pytest.mark.parametrize("spacing", ["slots", "simultaneous"])
def test_receiving_gateway_is_not_a_label(read_contents, spacing):
    uplinks = create_uplinks((10, 4, 13), spacing)
    uplinks["gateway"] = np.where(uplinks.pop("channel") % 2, "barn", "mast")
    log = read_contents(
        uplinks.drop(columns="frequency").rename(columns={"device": "unit no"}).to_csv(index=False)
    )
    assert get_values(log) == get_expected_temperatures(uplinks)


def test_single_device_is_not_split_by_radio_channel(read_contents):
    uplinks = create_uplinks((10, 4, 13)).query("device == 'a0f'").drop(columns="device")
    assert (
        get_values(read_contents(uplinks.to_csv(index=False)))["temperature"] == uplinks.temperature.tolist()
    )


@pytest.mark.parametrize("spacing", ["slots", "simultaneous", "on change"])
def test_channel_that_identifies_a_probe_is_a_label(read_contents, spacing):
    uplinks = create_uplinks((10, 4, 13), spacing).drop(columns="frequency")
    uplinks["channel"] = uplinks.device.map({"a0f": 1, "b1f": 2, "c2f": 3})
    log = read_contents(uplinks.assign(device="logger").to_csv(index=False))
    assert get_values(log) == get_expected_temperatures(uplinks.assign(device=uplinks.channel))


def create_weather():
    get_times = pd.date_range("2026-01-13", periods=2000, freq="10min")
    return pd.DataFrame({"when": get_times, "air": (5 + 4 * np.sin(np.arange(len(get_times)) / 23)).round(1)})


@pytest.mark.parametrize("name", ["gust ended (hhmm)", "Böe"])
@pytest.mark.parametrize("time_format", ["%H:%M", "%I:%M %p", "%Hh%M"])
@pytest.mark.parametrize("has_date_column", [False, True])
def test_column_of_clock_times_is_not_a_label_or_the_time(read_contents, name, time_format, has_date_column):
    weather = create_weather()
    get_times = weather.when
    delays = pd.to_timedelta(np.random.default_rng(0).integers(0, 10, len(weather)), "min")
    weather[name] = (get_times - delays).dt.strftime(time_format).where(weather.index % 9 > 0, "--:--")
    if has_date_column:
        weather.insert(1, "clock", get_times.dt.time)
        weather["when"] = get_times.dt.date
    log = read_contents(weather.to_csv(index=False))
    assert get_values(log) == {"air": weather.air.tolist()}
    assert log.find("air").stamps.tolist() == [time.timestamp() for time in get_times]


@pytest.mark.parametrize("category_count", [2, 3, 16, 360])
def test_random_text_is_not_a_label(read_contents, category_count):
    weather = create_weather()
    weather["bearing"] = np.random.default_rng(0).integers(0, category_count, len(weather))
    weather["direction"] = weather.bearing.map("sector {}".format)
    assert list(read_contents(weather.to_csv(index=False)).signals) == ["air", "bearing"]


def test_flag_on_outliers_is_not_a_label(read_contents):
    weather = create_weather()
    outlier_mask = weather.index % 97 == 5
    weather = weather.assign(temperature=weather.pop("air").mask(outlier_mask, -127))
    weather["crc"] = np.where(outlier_mask, "bad", "good")
    assert list(read_contents(weather.to_csv(index=False)).signals) == ["temperature"]
