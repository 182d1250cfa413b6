"""The model's settings. Every default follows the data, so none needs tuning."""

import math
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from svr_online.forecast.horizons import Horizons
from svr_online.settings import Duration, Settings, format_duration
from svr_online.svm.kernel_config import make_kernel
from svr_online.svm.losses import Loss, make_loss

BASELINE_C, BASELINE_EPSILON = 0.25, 0.05
"""What "auto" gives at the noise level of a typical greenhouse."""
MAX_HORIZON_STEPS = 1440

_shared_horizons = cache(Horizons)


class ModelSettings(Settings):
    """The loop's m and Δ, its regression, and the prior."""

    warm_up: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """m: the samples that a horizon learns from before it forecasts."""
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """Δ in the output's unit. Here and in `C` and `epsilon`, None ("auto") follows the noise level."""
    budget: Annotated[int, Field(ge=10, le=10_000)] = 1500
    kernel: Any = "greenhouse"
    loss: str = "epsilon_insensitive"
    C: float | None = None
    epsilon: float | None = None
    predict: Literal["change", "level"] = "change"
    check: Literal["step", "block"] = "step"
    prior: bool | None = None
    """Whether to blend with the prior. By default, only the default kernel and target do."""

    @property
    def uses_prior(self) -> bool:
        return self.kernel == "greenhouse" and self.predict == "change" if self.prior is None else self.prior

    def build_loss(self, noise_factor: float = 1.0) -> Loss:
        """Return the loss for a noise level of `noise_factor` times the baseline."""
        return make_loss(self.loss, self.get_capacity(noise_factor), self.get_epsilon(noise_factor))

    def get_capacity(self, noise_factor: float) -> float:
        """Return C. The automatic one is inverse to the noise, as in the likelihood of Laplacian errors."""
        return BASELINE_C / noise_factor if self.C is None else self.C

    def get_epsilon(self, noise_factor: float) -> float:
        """Return ε. The automatic one is proportional to the noise."""
        return BASELINE_EPSILON * noise_factor if self.epsilon is None else self.epsilon

    @field_validator("warm_up", "tolerance", "C", "epsilon", mode="before")
    @classmethod
    def _auto_is_none(cls, value: object) -> object:
        return None if value == "auto" else value

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        loss = self.build_loss()
        if (
            self.kernel != "greenhouse"
            and not make_kernel(self.kernel).is_semidefinite
            and math.isinf(loss.bound)
        ):
            raise ValueError(f"this kernel is indefinite, so the loss {self.loss} could diverge; use huber")
        return self


class ForecastSettings(Settings):
    """How often and how far to forecast, and with which model."""

    step: Duration = 300
    horizon: Duration = 3600
    """n steps."""
    model: ModelSettings = ModelSettings()

    @property
    def horizons(self) -> Horizons:
        return _shared_horizons(self.step, self.horizon)

    @model_validator(mode="after")
    def _spans_fit(self) -> Self:
        step, horizon = format_duration(self.step), format_duration(self.horizon)
        if not 1 <= self.step <= 3600:
            raise ValueError(f"the step must be between 1s and 1h, not {step}")
        if not self.step <= self.horizon <= 86400:
            raise ValueError(f"the horizon must be between one step ({step}) and 24h, not {horizon}")
        if self.horizon // self.step > MAX_HORIZON_STEPS:
            raise ValueError(
                f"the horizon must be at most {MAX_HORIZON_STEPS} steps of {step}, not {horizon}"
            )
        return self
