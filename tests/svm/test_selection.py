import numpy as np
import pytest

from svr_online import SVC, OnlineSVR
from svr_online.svm.selection import Bootstrap, choose, radius_margin_bound, suggest_parameters
from tests.svm.problems import make_noisy_sine

X, Y = make_noisy_sine(90)


@pytest.mark.parametrize("method", ["series", "folds", "bootstrap"])
@pytest.mark.parametrize(("model", "y"), [(OnlineSVR(), Y), (SVC(), Y > 1)], ids=["regression", "classes"])
def test_choose_avoids_underfitting_and_overfitting(model, y, method):
    assert choose(model, {"gamma": [1e-5, 0.5, 1e4]}, X, y, method=method).best_params_ == {"gamma": 0.5}


def test_series_test_rows_follow_training_rows_after_gap():
    splits = list(choose(OnlineSVR(), {"C": [1]}, X, Y, gap=4).cv.split(X))
    assert {test.min() - train.max() for train, test in splits} == {5}


def test_unknown_method_is_rejected():
    with pytest.raises(ValueError, match="choose from series"):
        choose(OnlineSVR(), {"C": [1]}, X, Y, method="luck")


@pytest.mark.parametrize("row_count", [2, 50])
def test_bootstrap_tests_on_out_of_bag_rows(row_count):
    splits = list(Bootstrap(7).split(X[:row_count]))
    assert len(splits) == 7
    for train, test in splits:
        assert len(train) == row_count
        assert len(test) > 0
        assert set(test) == set(range(row_count)) - set(train)


def test_bound_uses_minimum_enclosing_ball():
    # An acute triangle's minimum enclosing ball is its circumcircle, here of radius 5, with the rest inside.
    rows = np.array([[0, 5], [-4, -3], [4, -3], [0, 4], [1, 3], [0, 3.5]]) + 10
    model = OnlineSVR(kernel="linear").fit(rows, rows[:, 0])
    assert radius_margin_bound(model, rows) == pytest.approx(25 * np.sum(model.coef_**2))


def test_bound_increases_with_capacity():
    low_capacity_bound, high_capacity_bound = (
        radius_margin_bound(OnlineSVR(C=C).fit(X, Y), X) for C in (0.1, 10)
    )
    assert low_capacity_bound < high_capacity_bound


@pytest.mark.parametrize("noise_std", [0.1, 1])
def test_suggested_parameters_scale_with_target_std_and_noise(noise_std):
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, 6, (1000, 1))
    y = 20 + np.sin(rows[:, 0]) + rng.normal(0, noise_std, 1000)
    suggested = suggest_parameters(rows, y)
    assert suggested["C"] == pytest.approx(3 * np.sqrt(0.5 + noise_std**2), rel=0.1)
    assert suggested["epsilon"] == pytest.approx(3 * noise_std * np.sqrt(np.log(1000) / 1000), rel=0.1)


def test_suggested_parameters_are_valid_for_constant_target():
    model = OnlineSVR(**suggest_parameters(X[:2], [4, 4])).fit(X[:2], [4, 4])
    np.testing.assert_allclose(model.predict(X), 4)
