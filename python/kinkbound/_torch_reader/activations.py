"""PyTorch's elementwise operators as kinkbound's activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from .graph import Kind, Step, Unit, refused

RELU = Unit("relu")
SILU = Unit("silu", -0.09984, 1.09984)
SOFTPLUS = Unit("softplus")
SOFTSIGN = Unit("softsign")
_GELUS = {"none": Unit("gelu", -0.12891, 1.12891), "tanh": Unit("gelu_tanh", -0.129, 1.129)}
_LEAST_SOFTPLUS_THRESHOLD = 19.9


def applied(name: str, z: Step, unit: Unit, remark: str = "") -> Step:
    return Step(Kind.UNIT, name, z.shape, args=(z,), unit=unit, remark=remark)


def _scaled(z: Step, factor: float) -> Step:
    return z if factor == 1 else Step(Kind.ROUNDED, "scale", z.shape, torch.mul, (z, factor))


def _plain(name: str, unit: Unit) -> Callable[[Step], Step]:
    return lambda z: applied(name, z, unit)


def _leaky_relu(z: Step, negative_slope: float = 0.01) -> Step:
    unit = Unit(f"leaky_relu:{float(negative_slope)!r}", *sorted((negative_slope, 1.0)))
    return applied("leaky_relu", z, unit)


def _prelu(z: Step, leaks: torch.Tensor | Step) -> Step:
    if isinstance(leaks, Step):
        return refused("prelu", z.shape, "its slopes depend on the input")
    return applied("prelu", z, Unit("leaky_relu", leaks=leaks))


def _clamp(z: Step, low: Any = None, high: Any = None) -> Step:
    low = -math.inf if low is None else float(low)
    high = math.inf if high is None else float(high)
    if not low < high:
        return refused("clamp", z.shape, "its limits leave no interval")
    if math.isinf(low):
        name = "identity" if math.isinf(high) else f"pwl:{high!r}:1,0:{high!r}"
    elif math.isinf(high):
        name = "relu" if low == 0 else f"pwl:{low!r}:0,1:{low!r}"
    else:
        name = f"pwl:{low!r},{high!r}:0,1,0:{low!r}"
    return applied("clamp", z, Unit(name))


def _threshold(z: Step, threshold: float, value: float) -> Step:
    if threshold != value:
        return refused("threshold", z.shape, "it jumps, so it has no Lipschitz constant")
    return _clamp(z, value)


def _softshrink(z: Step, width: float = 0.5) -> Step:
    name = f"pwl:{-float(width)!r},{float(width)!r}:1,0,1:0" if width else "identity"
    return applied("softshrink", z, Unit(name))


def _softplus(z: Step, beta: float = 1, threshold: float = 20) -> Step:
    if threshold < _LEAST_SOFTPLUS_THRESHOLD or beta == 0:
        return refused("softplus", z.shape, "it jumps at its threshold; use the default of 20")
    remark = "the switch from softplus to a line at its threshold is left out"
    return _scaled(applied("softplus", _scaled(z, beta), SOFTPLUS, remark), 1 / beta)


def _elu(z: Step, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Step:
    if input_scale <= 0:
        return refused("elu", z.shape, "it grows exponentially")
    alpha = float(alpha * input_scale)
    unit = Unit(f"elu:{alpha!r}", min(alpha, 0.0), max(alpha, 1.0))
    return _scaled(applied("elu", _scaled(z, input_scale), unit), scale / input_scale)


#: Each takes the arguments of the ATen operator of its name.
ACTIVATIONS: dict[str, Callable[..., Step]] = {
    "relu": _plain("relu", RELU),
    "abs": _plain("abs", Unit("abs", -1.0)),
    "tanh": _plain("tanh", Unit("tanh")),
    "sigmoid": _plain("sigmoid", Unit("sigmoid", 0.0, 0.25)),
    "hardsigmoid": _plain("hardsigmoid", Unit("hardsigmoid", 0.0, 1 / 6)),
    "silu": _plain("silu", SILU),
    "gelu": lambda z, approximate="none": applied("gelu", z, _GELUS[approximate]),
    "leaky_relu": _leaky_relu,
    "_prelu_kernel": _prelu,
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda z, high: _clamp(z, None, high),
    "hardtanh": lambda z, low=-1, high=1: _clamp(z, low, high),
    "threshold": _threshold,
    "softshrink": _softshrink,
    "softplus": _softplus,
    "log_sigmoid_forward": lambda z: _scaled(applied("logsigmoid", _scaled(z, -1), SOFTPLUS), -1),
    "elu": _elu,
    "celu": lambda z, alpha=1: _elu(z, alpha, 1, 1 / alpha),
}
