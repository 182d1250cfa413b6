"""Loss functions, represented by their terms in the dual problem."""

import math
from dataclasses import dataclass

from svr_online.svm.checks import check_number, check_positive

LOSSES = ("epsilon_insensitive", "squared_epsilon_insensitive", "huber", "least_squares", "least_modulus")


@dataclass(frozen=True)
class Loss:
    """The dual terms of a loss for a sample of weight 1: ε, the ridge ρ and the bound on |β|.

    If `one_sided`, as for the hinge loss, each coefficient has the sign of its target.
    """

    epsilon: float
    ridge: float
    bound: float
    one_sided: bool = False


def make_loss(name: str, C: float, epsilon: float) -> Loss:
    """Return the regression loss `name`. `epsilon` is the ε-tube's half-width, or the Huber threshold.

    >>> make_loss("huber", C=4, epsilon=0.5)
    Loss(epsilon=0.0, ridge=0.25, bound=2.0, one_sided=False)
    """
    C, epsilon = check_positive("C", C), check_number("epsilon", epsilon, minimum=0)
    match name:
        case "epsilon_insensitive":
            return Loss(epsilon, ridge=0.0, bound=C)
        case "squared_epsilon_insensitive":
            return Loss(epsilon, ridge=1 / C, bound=math.inf)
        case "huber":
            return Loss(
                0.0, ridge=1 / C, bound=C * check_positive("epsilon, the Huber loss's knee,", epsilon)
            )
        case "least_squares":
            return Loss(0.0, ridge=1 / C, bound=math.inf)
        case "least_modulus":
            return Loss(0.0, ridge=0.0, bound=C)
    raise ValueError(f"unknown loss {name!r}; choose from {', '.join(LOSSES)}")
