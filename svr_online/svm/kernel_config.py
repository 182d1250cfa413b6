"""Kernel construction from plain data: a configuration file's section or an estimator's `kernel=`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from svr_online.svm import kernels

KERNELS: dict[str, Any] = {
    "linear": kernels.Linear,
    "poly": kernels.Polynomial,
    "rbf": kernels.RBF,
    "laplacian": kernels.Laplacian,
    "sigmoid": kernels.Sigmoid,
    "fourier": kernels.Fourier,
    "bspline": kernels.BSpline,
}
MAX_PARTS = 100  # YAML aliases can make a short document describe an infinite kernel


def make_kernel(config: object, **defaults: object) -> kernels.Kernel:
    """Build a kernel from a name, `{name: ..., parameter: ...}`, `{sum: [...]}` or `{product: [...]}`.

    A number is a constant kernel, a function is wrapped, and a `Kernel` is returned unchanged. `defaults`
    supplies the parameters of a named kernel that `config` omits.

    >>> make_kernel({"name": "poly", "degree": 2})
    Polynomial(gamma=None, degree=2, coef0=1.0)
    >>> make_kernel({"sum": [0.1, "linear"]})
    Sum(parts=(Constant(value=0.1), Linear()))
    """
    part_count = 0

    def build_part(part: object) -> kernels.Kernel:
        nonlocal part_count
        part_count += 1
        if part_count > MAX_PARTS:
            raise ValueError(f"a kernel may have at most {MAX_PARTS} parts")
        match part:
            case kernels.Kernel():
                return part
            case int() | float():
                return kernels.Constant(part)
            case str():
                return _build_named_kernel(part, {}, defaults)
            case {"name": str(name), **parameters}:
                return _build_named_kernel(name, parameters, defaults)
            case {"sum": [*terms], **extra_keys} if terms and not extra_keys:
                return kernels.Sum(tuple(map(build_part, terms)))
            case {"product": [*factors], **extra_keys} if factors and not extra_keys:
                return kernels.Product(tuple(map(build_part, factors)))
            case _ if callable(part):
                return kernels.Custom(part)
        raise ValueError(
            "a kernel is a name such as rbf, a mapping such as {name: poly, degree: 3}, "
            "or {sum: [...]} or {product: [...]} with a list of kernels and numbers"
        )

    return build_part(config)


def _build_named_kernel(
    name: str, parameters: Mapping[Any, object], defaults: Mapping[str, object]
) -> kernels.Kernel:
    if name not in KERNELS:
        raise ValueError(f"unknown kernel {name!r}; choose from {', '.join(KERNELS)}")
    parameter_names = [field.name for field in fields(KERNELS[name])]
    for parameter in parameters:
        if parameter not in parameter_names:
            raise ValueError(
                f"the {name} kernel has no parameter {parameter!r}; "
                f"it takes {', '.join(parameter_names) or 'none'}"
            )
    inherited = {key: value for key, value in defaults.items() if key in parameter_names}
    kernel: kernels.Kernel = KERNELS[name](**{**inherited, **parameters})
    return kernel
