import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from svr_online.replay.outcomes import Outcomes
from svr_online.report.timeline import Readings, build_timeline, encode_deltas, find_bucket_extremes

STEP, LEAD = 300, 3


def decode_deltas(column):
    deltas = np.array(column["deltas"], float)
    return np.where(np.isnan(deltas), np.nan, np.nancumsum(deltas) / 10 ** column["decimals"])


def create_timeline(steps, temperature, max_bytes=10**7):
    """Return the timeline of a forecaster that always predicts `temperature` + 1."""
    times, ones = STEP * np.array(steps), np.ones(len(steps))
    forecast = np.array(temperature)[:, None] + 1
    outcomes = Outcomes(
        *(times, np.array(temperature), ones > 0, ones > 0, ones, ones[:, None]),
        *(forecast, forecast - 0.5, forecast + 2, forecast),
        humidity=np.empty((len(steps), 0)),
    )
    finite_mask = np.isfinite(temperature)
    gap_starts = times[:-1][finite_mask[:-1] & ~finite_mask[1:]].tolist()
    readings = Readings.insert_gaps(times[finite_mask], outcomes.target[finite_mask], gap_starts)
    return build_timeline([readings], outcomes, np.array([LEAD]), STEP, max_bytes, decimals=2)


@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan)))
def test_delta_encoding_error_is_bounded_by_rounding(values):
    np.testing.assert_allclose(
        decode_deltas(encode_deltas(np.array(values), 2)), values, rtol=0, atol=0.00501
    )


@given(st.lists(st.floats(-50, 50) | st.just(np.nan), min_size=1), st.integers(1, 9))
def test_each_bucket_keeps_its_minimum_maximum_and_gaps(values, bucket_size):
    values = np.array(values)
    indices = find_bucket_extremes(np.arange(len(values)) + 1, values, bucket_size)
    assert set(np.isnan(values).nonzero()[0]) <= set(indices)
    for start in range(0, len(values), bucket_size):
        bucket, retained = (
            values[start : start + bucket_size],
            values[indices[indices // bucket_size == start // bucket_size]],
        )
        for extreme in (np.fmin, np.fmax):
            np.testing.assert_equal(extreme.reduce(retained), extreme.reduce(bucket))
        assert len(retained) <= 2 + 3 * np.isnan(bucket).sum()


def test_forecasts_are_aligned_to_valid_time_across_gaps():
    timeline = create_timeline([0, 1, 2, 3, 4, 6, 7], [10.0, 11, 12, 13, np.nan, 16, 17])
    horizon = timeline["horizons"][0]
    assert decode_deltas(timeline["steps"]).tolist() == [0, 1, 2, 3, 4, 6, 7]
    np.testing.assert_array_equal(
        decode_deltas(timeline["readings"][0]["values"]), [10, 11, 12, 13, np.nan, 16, 17]
    )
    np.testing.assert_array_equal(decode_deltas(horizon["forecast"]), [np.nan] * 3 + [11, np.nan, 14, np.nan])
    assert (decode_deltas(horizon["lower_width"])[3], decode_deltas(horizon["upper_width"])[3]) == (0.5, 2)


def test_long_log_is_downsampled_to_max_bytes_and_keeps_its_minimum():
    temperature = np.random.default_rng(0).normal(20, 1, 20_000)
    temperature[12_345] = -3
    assert create_timeline(range(20_000), temperature)["bucket_size"] == 1
    timeline = create_timeline(range(20_000), temperature, max_bytes=100_000)
    assert timeline["bucket_size"] > 1
    assert len(json.dumps(timeline, separators=(",", ":"))) <= 100_000
    assert decode_deltas(timeline["readings"][0]["values"]).min() == -3
