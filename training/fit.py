"""The PyTorch training loop of the prior network. It uses a GPU if there is one."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from svr_online.arrays import Floats
from svr_online.forecast.distribution import MEDIAN, QUANTILE_LEVELS
from svr_online.forecast.prior.inputs import LEAD_SECONDS, Inputs
from svr_online.forecast.prior.network import GAP_SIGNS, HEAD_COUNT, Network, Operations
from svr_online.quantity import Quantity
from svr_online.times import HOUR
from training.examples import Batch, draw_batch

ENCODER_WIDTH, DAY_WIDTH, TRUNK_WIDTH = 96, 64, 160
HOUSES_PER_BATCH = 64
USES_PER_BATCH, REUSE_DISTANCE = 4, 20  # drawing a batch costs more than a step, so it is used again later
LEARNING_RATE = 0.004
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 50
DECAY_FRACTION = 0.8  # of the steps, over which the learning rate decays to 0
EXTREME_LOSS_WEIGHT = 0.2
PROGRESS_REPORT_COUNT = 20

TORCH_OPERATIONS = Operations(
    linear=lambda values, weight, bias: functional.linear(values, weight.T, bias),
    relu=torch.relu_,
    exp=lambda values: values.float().exp(),
    softplus=lambda values: functional.softplus(values.float()),
    concatenate=torch.cat,
)


class BatchDataset(Dataset[Batch]):
    """Random batches. Each depends only on the seed and its index, whichever process draws it."""

    def __init__(self, houses: Floats, quantity: Quantity, batch_count: int, seed: int) -> None:
        self._houses, self._quantity, self._batch_count, self._seed = houses, quantity, batch_count, seed

    def __len__(self) -> int:
        return self._batch_count

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self._seed, index])
        return draw_batch(self._houses, HOUSES_PER_BATCH, self._quantity, rng)


def train_network(
    batches: BatchDataset,
    initial_weights: Mapping[str, Floats],
    seed: int,
    worker_count: int,
    report_progress: Callable[[int, Floats], None],
) -> dict[str, Floats]:
    """Return the trained weights. `report_progress(step, mean_losses)` is called periodically."""
    torch.manual_seed(seed)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    weights = _initialise_weights(batches[0].inputs) | {
        name: torch.tensor(array) for name, array in initial_weights.items()
    }
    weights = {name: weight.to(device, torch.float32).requires_grad_() for name, weight in weights.items()}
    network, optimisers, step_count = (
        Network(weights | {"gap_signs": torch.tensor(GAP_SIGNS, device=device)}, TORCH_OPERATIONS),
        _create_optimisers(weights),
        USES_PER_BATCH * len(batches),
    )
    schedulers = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: min((step + 1) / WARM_UP_STEPS, 1, (1 - step / step_count) / DECAY_FRACTION),
        )
        for optimiser in optimisers
    ]
    compute_losses = _create_loss_function(network, device)
    recent_losses = []
    for step, batch in enumerate(_iterate_batches(batches, worker_count, device), 1):
        losses = compute_losses(batch)
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        for optimiser, scheduler in zip(optimisers, schedulers, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            scheduler.step()
        recent_losses.append(losses.detach())
        if len(recent_losses) * PROGRESS_REPORT_COUNT >= step_count:
            report_progress(step, torch.stack(recent_losses).mean(0).cpu().numpy())
            recent_losses.clear()
    return {name: weight.detach().cpu().numpy() for name, weight in weights.items()}


def _iterate_batches(batches: BatchDataset, worker_count: int, device: torch.device) -> Iterator[Batch]:
    """Yield `USES_PER_BATCH` batches on `device` for each of `batches`: itself, and earlier ones."""
    recent: deque[Batch] = deque(maxlen=USES_PER_BATCH * REUSE_DISTANCE)
    for inputs, *labels in DataLoader(batches, batch_size=None, num_workers=worker_count):
        inputs = Inputs._make(tensor.to(device) for tensor in inputs)
        recent.appendleft(Batch(inputs, *(tensor.to(device) for tensor in labels)))
        yield from (recent[min(use * REUSE_DISTANCE, len(recent) - 1)] for use in range(USES_PER_BATCH))


def _initialise_weights(inputs: Inputs) -> dict[str, Tensor]:
    lead_count = len(LEAD_SECONDS)
    # The median starts near a damped mean of the earlier days, and learns a correction to it.
    output_biases = {
        "median_output": [0.15] * HEAD_COUNT + [0.3, 0, 0, 0, 0, 0, 0],
        "gap_output": [-0.5] * (len(QUANTILE_LEVELS) - 1),
        "overshoot_output": [-2.0] * 2 * len(QUANTILE_LEVELS),
    }
    layer_shapes = {
        "present_1": (inputs.present.shape[-1], ENCODER_WIDTH),
        "present_2": (ENCODER_WIDTH, ENCODER_WIDTH),
        "query": (ENCODER_WIDTH, ENCODER_WIDTH),
        "day_1": (inputs.days.shape[-1], ENCODER_WIDTH),
        "day_2": (ENCODER_WIDTH, DAY_WIDTH),
        "attention": (DAY_WIDTH, HEAD_COUNT),
        "trunk_1": (ENCODER_WIDTH + HEAD_COUNT * DAY_WIDTH, TRUNK_WIDTH),
        "fault": (2, TRUNK_WIDTH),
        "trunk_2": (TRUNK_WIDTH, TRUNK_WIDTH),
        "trunk_3": (TRUNK_WIDTH, TRUNK_WIDTH),
        **{name: (TRUNK_WIDTH, len(biases) * lead_count) for name, biases in output_biases.items()},
    }
    weights = {}
    for name, shape in layer_shapes.items():
        layer = torch.nn.Linear(*shape)
        weights[name], weights[f"{name}_bias"] = layer.weight.detach().T.contiguous(), layer.bias.detach()
    for name, biases in output_biases.items():
        weights[name] *= 0.1
        weights[f"{name}_bias"] = torch.tensor(biases).repeat_interleave(lead_count)
    return weights


def _create_optimisers(weights: dict[str, Tensor]) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden layers' weight matrices, and Adam for the other parameters."""
    hidden_names = [
        name
        for name, weight in weights.items()
        if weight.ndim == 2 and min(weight.shape) >= DAY_WIDTH and "output" not in name
    ]
    other_weights = [weight for name, weight in weights.items() if name not in hidden_names]
    matrices = [weights[name] for name in hidden_names]
    return [
        torch.optim.Muon(matrices, LEARNING_RATE, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(other_weights, LEARNING_RATE / 2, betas=(0.9, 0.98), fused=True),
    ]


def _create_loss_function(network: Network, device: torch.device) -> Callable[[Batch], Tensor]:
    """Return a function of a batch: the pinball losses of the value and of its running extremes."""
    hours = LEAD_SECONDS / HOUR
    # Long lead times are more numerous and have larger errors, so they would dominate an unweighted loss.
    lead_weights = np.minimum(hours, 4) ** -0.4 * np.where(hours <= 4, 1, 0.3)
    level_weights = np.where(np.arange(len(QUANTILE_LEVELS)) == MEDIAN, 2, 0.6)
    levels, value_weights, extreme_weights = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (
            QUANTILE_LEVELS[:, None],
            np.outer(level_weights, lead_weights / lead_weights.sum()),
            np.outer(level_weights, np.full(len(hours), EXTREME_LOSS_WEIGHT / len(hours))),
        )
    )

    def compute_pinball_loss(quantiles: Tensor, targets: Tensor, loss_weights: Tensor) -> Tensor:
        errors = targets.nan_to_num() - quantiles
        slopes = torch.where(errors < 0, levels - 1, levels).mul_(loss_weights).mul_(targets.isfinite())
        return torch.dot(errors.flatten(), slopes.flatten()) / len(errors)

    def compute_losses(batch: Batch) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16):
            quantiles, overshoots = network.predict(batch.inputs, batch.fault_flags)
        values, minima, maxima = batch.targets.split(1, dim=1)
        extreme_loss = sum(
            compute_pinball_loss(signed.cummax(-1).values.relu() + overshoot, targets, extreme_weights)
            for signed, overshoot, targets in zip(
                (-quantiles.flip(1), quantiles), overshoots.chunk(2, dim=1), (-minima, maxima), strict=True
            )
        )
        return torch.stack([compute_pinball_loss(quantiles, values, value_weights), extreme_loss])

    return compute_losses
