"""Binary support vector classification."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svr_online.arrays import Floats
from svr_online.svm.checks import check_positive
from svr_online.svm.estimators.base import (
    KernelEstimator,
    check_sample_weight,
    is_finite_float_array,
    rollback_on_error,
)
from svr_online.svm.losses import Loss
from svr_online.svm.machine import Formulation, SupportVectorMachine
from svr_online.svm.matrix_free import check_finite, compute_squared_norms

# A hard margin is solved as a soft margin with C = HARD_MARGIN_C / max k(x, x). A coefficient reaches that
# bound only if the classes overlap, or if their separation is below rounding error.
HARD_MARGIN_C = 1e11


class SVC(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """A maximum-margin binary classifier.

    `C=math.inf` selects a hard margin, which permits no margin violations.
    The other parameters are `OnlineSVR`'s. After Cortes and Vapnik, "Support-vector networks",
    Machine Learning 20, 1995.

    Attributes
    ----------
    classes_ : the two labels. `decision_function` is positive for the second.
    support_, support_vectors_ : the indices and rows of the support vectors, in the order of X.
    dual_coef_, intercept_ : of shapes (1, support vectors) and (1,).

    Examples
    --------
    >>> model = SVC(kernel="linear", C=math.inf).fit([[0], [1], [5]], ["cold", "cold", "warm"])
    >>> model.support_, round(model.margin_, 3), model.predict([[3.5]]).tolist()
    (array([1, 2]), 2.0, ['warm'])
    """

    def __init__(
        self,
        *,
        kernel: object = "rbf",
        degree: int = 3,
        gamma: float | str | None = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        solver: str = "active_set",
        tol: float = 1e-3,
        max_iter: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.C = C
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter

    @property
    def margin_(self) -> float:
        """1 / ‖w‖: the feature-space distance from the decision boundary to either margin hyperplane."""
        check_is_fitted(self)
        squared_norm = compute_squared_norms(self.kernel_, self.support_vectors_, self.dual_coef_)[0]
        return 1 / math.sqrt(squared_norm) if squared_norm > 0 else math.inf

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        with rollback_on_error(self):
            rows, labels = self._check_samples(X, y)
            weights = check_sample_weight(sample_weight, len(rows))
            self.classes_ = np.unique(labels[weights > 0])
            if len(self.classes_) > 2:
                raise ValueError(
                    f"Only binary classification is supported, and y has {len(self.classes_)} classes; "
                    "wrap SVC in sklearn.multiclass.OneVsRestClassifier"
                )
            if len(self.classes_) < 2:
                raise ValueError("SVC needs rows of two classes, and was given one class")
            self._fit_signed_labels(rows, np.where(labels == self.classes_[1], 1.0, -1.0), weights)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        return self._compute_decision_values(X)[:, 0]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        positive_mask = self.decision_function(X) > 0
        return np.asarray(self.classes_[positive_mask.astype(int)])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_samples(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, NDArray[Any]]:
        # scikit-learn's checks take a sixth of a small fit's time.
        has_integer_labels = type(y) is np.ndarray and y.dtype.kind in "biu" and y.ndim == 1
        if has_integer_labels and is_finite_float_array(X) and X.shape[:-1] == np.shape(y):
            validate_data(self, X, skip_check_array=True)
            return X, np.asarray(y)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        return rows, labels

    def _fit_signed_labels(self, X: Floats, signs: Floats, weights: Floats) -> None:
        kernel = self._build_kernel(X, weights)
        is_hard_margin = math.inf == self.C
        if is_hard_margin:
            bound = HARD_MARGIN_C / (float(np.abs(check_finite(kernel.compute_diagonal(X))).max()) or 1.0)
            weights = np.sign(weights)
        else:
            bound = check_positive("C", self.C)
        hinge_loss = Loss(epsilon=0.0, ridge=0.0, bound=bound, one_sided=True)
        machine = SupportVectorMachine(
            Formulation(kernel, hinge_loss, fit_intercept=True), X, signs[None], weights
        )
        self._solve_dual(machine)
        if is_hard_margin and np.abs(machine.coef).max() >= bound:
            raise ValueError(
                "the classes overlap under this kernel, so no hard margin separates them; "
                "give C a finite value for a soft margin, or try another kernel or scaled features"
            )
        self._set_fitted_attributes(machine, X)
