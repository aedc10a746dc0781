"""The GraphBuilder, for the readers of live models. A value is a number, and 0 is the input."""

import functools
import hashlib
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Array


def floats(values: ArrayLike) -> Array:
    return np.require(values, np.float64, ["C", "A"])


def indices(values: ArrayLike) -> NDArray[np.int64]:
    return np.require(values, np.int64, ["C", "A"])


class Steps:
    """A step that is asked for twice is made once, so max(a, b) and min(a, b) share their unit."""

    def __init__(self, inputs: int) -> None:
        self.builder = _core.Builder(inputs)
        self._made: dict[tuple[object, ...], int] = {}

    def _once(self, make: Callable[[], int], *key: object) -> int:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def sparse(
        self, x: int, rows: ArrayLike, columns: ArrayLike, values: ArrayLike, bias: ArrayLike
    ) -> int:
        """The entries may come in any order, but no place twice."""
        row, column, shift = indices(rows).ravel(), indices(columns).ravel(), floats(bias).ravel()
        value = np.broadcast_to(floats(values).ravel(), row.shape)
        order = np.lexsort((column, row))
        order = order[value[order] != 0]
        row, column, value = row[order], column[order], value[order]
        same = np.arange(self.builder.size(x))
        unmoved = len(shift) == len(same) and np.array_equal(row, same)
        if unmoved and np.array_equal(column, same) and (value == 1).all():
            return self.builder.shift(x, shift) if shift.any() else x
        digests = (hashlib.sha256(part.data).digest() for part in (row, column, value, shift))
        return self._once(lambda: self.builder.sparse(x, row, column, value, shift), x, *digests)

    def gather(self, x: int, places: ArrayLike, bias: ArrayLike, factors: ArrayLike = 1.0) -> int:
        """Entry i is factors[i] * x[places[i]] + bias[i], or bias[i] if that place is negative."""
        columns = indices(places).ravel()
        rows = np.flatnonzero(columns >= 0)
        values = np.broadcast_to(floats(factors).ravel(), columns.shape)[rows]
        return self.sparse(x, rows, columns[rows], values, bias)

    def scale(self, x: int, factors: ArrayLike, bias: ArrayLike) -> int:
        places = np.arange(self.builder.size(x))
        return self.gather(x, places, np.broadcast_to(bias, places.shape), factors)

    def total(self, values: Sequence[int]) -> int:
        return self._once(lambda: functools.reduce(self.builder.add, values), "total", *values)

    def activate(self, x: int, names: Sequence[str]) -> int:
        return self._once(lambda: self.builder.activate(x, names), x, tuple(names))
