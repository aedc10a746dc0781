"""Domains that are given by arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, as_float64
from ._errors import InputError
from ._paths import Path
from ._record import Record, record


@record
class Ball(Record):
    """The closed Euclidean ball. `center` is flattened, and None is the origin."""

    radius: float
    center: Array | None

    def __init__(self, radius: float, center: ArrayLike | None = None) -> None:
        size = as_float64(radius, "radius")
        if size.ndim > 0:
            raise InputError("radius must be one number: write Ball(radius, center)")
        point = None if center is None else center_array(center)
        self._assign(radius=float(size), center=point)


@record
class Box(Record):
    """lower <= x <= upper. Arrays are flattened, and one number bounds every coordinate."""

    lower: Array
    upper: Array

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        low, high = as_float64(lower, "lower"), as_float64(upper, "upper")
        if low.ndim > 0 and high.ndim > 0 and low.shape != high.shape:
            raise InputError(f"lower has the shape {low.shape}, but upper has {high.shape}")
        low, high = np.broadcast_arrays(low, high)
        if low.size == 0:
            raise InputError("the box has no coordinates")
        shape = (low.size,) if low.ndim > 0 else ()
        self._assign(lower=low.reshape(shape).copy(), upper=high.reshape(shape).copy())


Domain: TypeAlias = Ball | Box | Sequence[Box] | Path


def center_array(center: ArrayLike) -> Array:
    point = as_float64(center, "center").flatten()
    if point.size == 0:
        raise InputError("the center has no coordinates")
    return point


def reported_domain(fields: dict[str, Any]) -> Ball | Box | str:
    """The domain in a report's JSON, in a form that any call takes."""
    if fields["kind"] == "ball":
        return Ball(fields["radius"], fields["center"] or None)
    if fields["kind"] == "box":
        return Box(fields["lower"], fields["upper"])
    return str(fields["kind"])
