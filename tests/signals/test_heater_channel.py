"""The heater's channel, for a signal in watts."""

import math

import pytest

from svr_online.signals.heater_channel import HeaterChannel
from svr_online.signals.signal_settings import SignalSettings
from svr_online.signals.signal_status import Fault

STEP = 300
CYCLE = {1: 0.5, 301: 2000.0, 1201: 0.5}


def run_channel(readings, step_count):
    """Return the channel and each step's mean. `readings` maps timestamps to values."""
    channel, means = HeaterChannel(SignalSettings(role="heater"), STEP, is_air=False), []
    for step_end in range(STEP, STEP * step_count + 1, STEP):
        for timestamp, value in readings.items():
            if step_end - STEP < timestamp <= step_end:
                channel.process_reading(timestamp, value, step_end)
        means.append(channel.close_step(step_end))
    return channel, means


def test_mean_is_weighted_by_time():
    assert run_channel({1: 0.0, 420: 2000.0, 660: 0.0}, 3)[1] == pytest.approx([0, 1200, 400])


@pytest.mark.parametrize("outlier", [6000.0, 65535.0, -32768.0])
def test_isolated_outlier_is_rejected_each_time(outlier):
    readings = CYCLE | {1560: outlier, 1620: 0.5, 1860: outlier, 1920: 0.5}
    assert run_channel(readings, 8)[1][5:] == pytest.approx([0.5] * 3)


@pytest.mark.parametrize("later_readings", [{}, {1620: 4000.0}], ids=["on change", "periodic"])
def test_second_stage_is_accepted_once_it_lasts(later_readings):
    assert run_channel(CYCLE | {1560: 4000.0} | later_readings, 8)[1][-1] == 4000


def test_signal_that_reports_on_change_is_held_through_a_summer():
    channel, means = run_channel(CYCLE, 10 * 288)
    assert means[-1] == 0.5
    assert not channel.get_status(10 * 86400).is_overdue


def test_periodic_signal_that_stops_is_silent():
    channel, means = run_channel(CYCLE | dict.fromkeys(range(1260, 7200, 60), 0.5), 48)
    assert math.isnan(means[-1])
    assert channel.fault == Fault.SILENT
