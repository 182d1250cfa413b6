"""The dual problem with coordinate descent and slot reuse, as the daemon uses them."""

import subprocess
import sys

import numpy as np
import pytest

from svr_online.svm.descent import run_coordinate_descent
from svr_online.svm.dual import DualProblem
from svr_online.svm.kernels import RBF
from svr_online.svm.losses import LOSSES, make_loss
from svr_online.svm.qp import solve_dual_qp
from tests.svm.problems import make_noisy_sine

SLOT_COUNT, OUTPUT_COUNT = 30, 3
X, Y = make_noisy_sine(120)
X = X.astype(np.float32)


def create_dual(loss, fit_intercept, dtype=np.float32):
    return DualProblem(
        np.zeros((SLOT_COUNT, SLOT_COUNT), dtype), OUTPUT_COUNT, make_loss(loss, 2, 0.1), fit_intercept
    )


def run_online_steps(dual, rows, steps):
    """Reuse the slots cyclically, and return the predictions. Output h gets each label h + 1 steps late."""
    predictions = []
    for step in steps:
        slot = step % SLOT_COUNT
        dual.clear_slot(slot)
        rows[slot] = X[step]
        dual.gram[slot] = dual.gram[:, slot] = RBF()(X[step : step + 1], rows)[0]
        predictions.append(dual.activate_slot(slot))
        np.testing.assert_array_equal(predictions[-1], dual.coef @ dual.gram[slot] + dual.intercept)
        outputs = np.arange(min(step, OUTPUT_COUNT))
        dual.set_targets(outputs, (step - 1 - outputs) % SLOT_COUNT, Y[step - 1 - outputs] * (1 + outputs))
        run_coordinate_descent(dual, 0.05, 10)
    return predictions


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_descent_with_reused_slots_converges_to_optimum_of_labelled_rows(loss, fit_intercept):
    dual, rows = create_dual(loss, fit_intercept), np.zeros((SLOT_COUNT, 2), np.float32)
    run_online_steps(dual, rows, range(3 * SLOT_COUNT))
    assert run_coordinate_descent(dual, 1e-4, 100_000) < 100_000
    assert dual.state.dtype == np.float32

    reference = create_dual(loss, fit_intercept, np.float64)
    reference.gram[:] = RBF()(rows, rows)
    for output in range(OUTPUT_COUNT):
        labelled_slots = np.arange(SLOT_COUNT - 1 - output)
        reference.set_targets(output, labelled_slots, Y[2 * SLOT_COUNT + labelled_slots] * (1 + output))
        assert not dual.coef[output, len(labelled_slots) :].any()
        expected = solve_dual_qp(reference, output) @ reference.gram
        np.testing.assert_allclose(dual.coef[output] @ dual.gram, expected, atol=5e-3)


def test_clearing_slots_preserves_zero_sum():
    dual = create_dual("epsilon_insensitive", fit_intercept=True)
    run_online_steps(dual, np.zeros((SLOT_COUNT, 2), np.float32), range(SLOT_COUNT))
    assert dual.coef.any()
    for slot in range(SLOT_COUNT):
        dual.clear_slot(slot)
        np.testing.assert_allclose(dual.coef.sum(axis=1), 0, atol=1e-5)
    assert not dual.coef.any()
    assert not dual.intercept.any()


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_restored_state_resumes_bit_for_bit(fit_intercept):
    original, rows = create_dual("huber", fit_intercept), np.zeros((SLOT_COUNT, 2), np.float32)
    run_online_steps(original, rows, range(50))
    restored = create_dual("huber", fit_intercept)
    restored.gram[...], restored.state[...] = original.gram, original.state
    np.testing.assert_array_equal(
        run_online_steps(restored, rows.copy(), range(50, 120)),
        run_online_steps(original, rows, range(50, 120)),
    )


def test_daemon_modules_import_only_numpy():
    program = (
        "import sys, svr_online.svm.descent, svr_online.svm.kernel_config;"
        "print(*{'sklearn', 'scipy', 'pandas', 'cvxopt'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()
