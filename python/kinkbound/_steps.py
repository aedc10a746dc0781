"""Steps for scikit-learn and for pickled Graphs. A value is a number, and 0 is the input."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Array


def floats(values: ArrayLike) -> Array:
    return np.require(values, np.float64, ["C", "A"])


def indices(values: ArrayLike) -> NDArray[np.int64]:
    return np.require(values, np.int64, ["C", "A"])


class Steps:
    def __init__(self, inputs: int) -> None:
        self.builder = _core.Builder(inputs)

    def gather(self, x: int, places: ArrayLike, bias: ArrayLike, factors: ArrayLike = 1.0) -> int:
        """Entry i is factors[i] * x[places[i]] + bias[i], or bias[i] if that place is negative."""
        columns = indices(places).ravel()
        values = np.broadcast_to(floats(factors).ravel(), columns.shape)
        shift = floats(bias).ravel()
        if np.array_equal(columns, np.arange(self.builder.size(x))) and (values == 1).all():
            return self.builder.shift(x, shift) if shift.any() else x
        rows = np.flatnonzero((columns >= 0) & (values != 0))
        return self.builder.sparse(x, rows, columns[rows], values[rows], shift)

    def scale(self, x: int, factors: ArrayLike, bias: ArrayLike) -> int:
        places = np.arange(self.builder.size(x))
        return self.gather(x, places, np.broadcast_to(bias, places.shape), factors)

    def total(self, values: Sequence[int]) -> int:
        return functools.reduce(self.builder.add, values)

    def activate(self, x: int, names: Sequence[str]) -> int:
        return self.builder.activate(x, names)
