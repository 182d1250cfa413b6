import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from svr_online import SVC, BasisSVR, OnlineSVR
from tests.svm.problems import make_noisy_sine


@pytest.mark.parametrize("estimator_class", [OnlineSVR, BasisSVR, SVC])
def test_estimator_passes_scikit_learn_checks(estimator_class):
    check_estimator(estimator_class(), on_skip=None)


@pytest.mark.parametrize("estimator_class", [OnlineSVR, BasisSVR, SVC])
def test_estimator_works_in_pipeline_and_grid_search(estimator_class):
    X, _ = make_noisy_sine(60)
    y = X[:, 0] > 0.5 if estimator_class is SVC else X[:, 0]
    parameter_name = f"{estimator_class.__name__.lower()}__C"
    search = GridSearchCV(
        make_pipeline(StandardScaler(), estimator_class()), {parameter_name: [1e-4, 10]}, cv=3
    ).fit(1000 * X, y)
    assert search.best_params_ == {parameter_name: 10}
    assert search.best_score_ > 0.8
