"""The penalty's keywords as tensors."""

import math

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from .._arrays import Array, as_float64
from .._domain import Ball, Box
from .._errors import InputError
from .slopes import Region

_NORMS: dict[object, float] = {1: 1, "1": 1, 2: 2, "2": 2, math.inf: math.inf, "inf": math.inf}


def checked_norm(norm: object) -> float:
    if isinstance(norm, bool) or not isinstance(norm, str | int | float) or norm not in _NORMS:
        raise InputError(f"`norm` is {norm!r:.60}, but must be 2, 'inf' or 1")
    return _NORMS[norm]


def checked_scale(scale: ArrayLike | None, name: str, size: int, like: Tensor) -> Tensor | None:
    if scale is None:
        return None
    values = as_float64(scale, f"`{name}`").ravel()
    if len(values) != size:
        raise InputError(f"`{name}` has {len(values)} values, but the module needs {size}")
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"`{name}` must be finite and above 0")
    return like.new_tensor(values.copy())


def _spelt_out(text: str) -> Ball | Box:
    kind, _, sizes = text.partition(":")
    try:
        numbers = [float(number) for number in sizes.split(",")] if sizes else []
    except ValueError:
        numbers = []
    if text == "sphere" or (kind, len(numbers)) == ("ball", 1):
        return Ball(numbers[0] if numbers else 1)
    if (kind, len(numbers)) == ("box", 2):
        return Box(*numbers)
    raise InputError(
        f"`domain` is {text!r:.60}, but must be 'all', 'ball:R', 'sphere', 'box:LO,HI', a "
        "kinkbound.Ball or a kinkbound.Box"
    )


def checked_region(domain: object, inputs: int, like: Tensor) -> Region | None:
    """None for R^d."""
    if not isinstance(domain, Ball | Box):
        if domain is None or str(domain) == "all":
            return None
        domain = _spelt_out(str(domain))
    center: Array
    if isinstance(domain, Ball):
        center = np.zeros(()) if domain.center is None else domain.center
        radius = np.asarray(domain.radius)
    else:
        center, radius = domain.upper / 2 + domain.lower / 2, domain.upper / 2 - domain.lower / 2
    if center.shape not in ((), (inputs,)):
        raise InputError(f"`domain` has {center.size} coordinates, but the module takes {inputs}")
    if not (np.isfinite(center + radius).all() and (radius >= 0).all() and radius.any()):
        raise InputError("`domain` must be finite, and hold more than one point")
    middle, reach = (like.new_tensor(np.full(inputs, part)) for part in (center, radius))
    return Region(middle, reach, isinstance(domain, Ball))
