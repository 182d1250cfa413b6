"""This test needs PyTorch, so it is outside the default test paths. Run it with `pytest training`."""

import numpy as np
import pytest
import torch

from svr_online.forecast.prior.inputs import Inputs
from svr_online.forecast.prior.network import GAP_SIGNS, Network
from svr_online.quantity import TEMPERATURE
from training.fit import TORCH_OPERATIONS, BatchDataset, train_network
from training.houses import simulate_houses


def test_training_is_reproducible_and_numpy_matches_pytorch():
    batches = BatchDataset(simulate_houses(2, cache=None), TEMPERATURE, batch_count=1, seed=0)
    first, second = (
        train_network(batches, {}, 0, 0, report_progress=lambda step, losses: None) for _ in range(2)
    )
    assert all(np.array_equal(first[name], second[name]) for name in first)

    weights, (inputs, fault_flags, _) = first | {"gap_signs": GAP_SIGNS}, batches[0]
    torch_network = Network(
        {name: torch.from_numpy(weight) for name, weight in weights.items()}, TORCH_OPERATIONS
    )
    tensors = torch_network.predict(
        Inputs._make(map(torch.from_numpy, inputs)), torch.from_numpy(fault_flags)
    )
    for array, tensor in zip(Network(weights).predict(inputs, fault_flags), tensors, strict=True):
        assert np.abs(array - tensor.numpy()).max() == pytest.approx(0, abs=0.01)
