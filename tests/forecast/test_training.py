"""That training sees what a zone sees."""

from datetime import UTC

import numpy as np
import pytest

from svr_online.forecast.prior.inputs import build_inputs, summarise_days
from svr_online.history import History
from svr_online.quantity import TEMPERATURE
from svr_online.sample import Sample
from training import examples
from training import houses as columns
from training.houses import simulate_house, simulate_houses


@pytest.fixture(scope="module")
def houses():
    return simulate_houses(2, cache=None)


def test_example_is_what_a_zone_would_see_and_what_came_next(houses, monkeypatch):
    house, start = np.nan_to_num(houses[0], nan=15), 100
    house[columns.FAULT_NUMBER] = 0
    weather = house[columns.OUTSIDE] + 1
    replacements = {
        "_sample_augmented_house": lambda *_: house,
        "_sample_outside_readings": lambda outside, *_: outside,
        "_sample_start": lambda *_: start,
        "_add_log_defects": lambda *_: None,
        "sample_weather": lambda *_: weather,
        "sample_gross_errors": lambda count, _: np.zeros(count, np.float32),
        "sample_plans": lambda values, indices, _: values.take(indices, mode="clip"),
        "WRONG_CLOCK_PROBABILITY": 0,
        "NO_WEATHER_PROBABILITY": 0,
        "EXAMPLES_PER_HOUSE": columns.DAY_COUNT - 1,
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(examples, name, replacement)
    batch = examples.draw_batch(houses, 1, TEMPERATURE, np.random.default_rng(0))
    history = History(300, UTC, 3)
    for day in range(12):
        for now in range(start + 288 * day, start + 288 * (day + 1)):
            values = [house[columns.OUTSIDE, now], weather[now], house[columns.HEATER, now]]
            history.append(Sample(300 * (288 + now), house[columns.TEMPERATURE, now], values, values))
        summary, hour = summarise_days(history.get_days([0, 1, 2, 3])), np.array(history.hour, np.float32)
        expected = build_inputs(*summary, weather[now + examples.LEAD_CELLS], hour, TEMPERATURE)
        index = np.abs(batch.inputs.present - expected.present).sum(axis=(1, 2)).argmin()
        for expected_field, batch_field in zip(expected, batch.inputs, strict=True):
            assert batch_field[index] == pytest.approx(expected_field, abs=1e-3)
        changes = house[columns.TEMPERATURE, now:] - house[columns.TEMPERATURE, now]
        statistics = np.array([changes, np.minimum.accumulate(changes), np.maximum.accumulate(changes)])
        assert batch.targets[index] * expected.unit == pytest.approx(
            statistics[:, examples.LEAD_CELLS], abs=1e-3
        )


def test_cache_gives_the_same_houses(houses, tmp_path):
    simulate_houses(1, tmp_path / "houses.npy")
    assert np.array_equal(simulate_houses(2, tmp_path / "houses.npy"), houses, equal_nan=True)
    assert np.array_equal(houses[1], simulate_house(1), equal_nan=True)
