"""Networks of any depth from your own weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_float64
from ._errors import InputError
from ._graph import Graph
from ._steps import floats, indices


class GraphBuilder:
    """Builds a Graph one step at a time. No step is multiplied into another, so none is rounded.

    Each call raises InputError for shapes that do not match, weights that are not finite, and
    graphs past the limits on depth and size.
    """

    @dataclass(frozen=True)
    class Value:
        """A vector that the graph computes. It belongs to the builder that returned it."""

        size: int
        _node: int = field(repr=False)
        _builder: _core.Builder = field(repr=False)

    def __init__(self, inputs: int) -> None:
        self._builder = _core.Builder(inputs)

    def _value(self, node: int) -> Value:
        return self.Value(self._builder.size(node), node, self._builder)

    def _node(self, value: Value) -> int:
        if not isinstance(value, self.Value) or value._builder is not self._builder:
            raise InputError(f"{value!r:.60} is no value that this builder returned")
        return value._node

    def name(self, name: str) -> None:
        """Sets what messages call the steps that follow."""
        self._builder.name(name)

    def input(self) -> Value:
        return self._value(0)

    def dense(self, x: Value, weight: ArrayLike, bias: ArrayLike | None = None) -> Value:
        """weight @ x + bias."""
        matrix = as_float64(weight, "weight")
        shift = np.zeros(matrix.shape[:1]) if bias is None else as_float64(bias, "bias")
        if matrix.ndim != 2 or shift.shape != matrix.shape[:1]:
            raise InputError(
                "`weight` must be a matrix, and `bias` must have one entry for each of its rows, "
                f"but their shapes are {matrix.shape} and {shift.shape}"
            )
        return self._value(self._builder.dense(self._node(x), floats(matrix), floats(shift)))

    def activate(self, x: Value, activation: str | Sequence[str]) -> Value:
        """One activation for all entries, or one for each, by names such as "leaky_relu:0.1"."""
        names = [activation] if isinstance(activation, str) else list(activation)
        return self._value(self._builder.activate(self._node(x), names))

    def add(self, left: Value, right: Value) -> Value:
        return self._value(self._builder.add(self._node(left), self._node(right)))

    def concatenate(self, parts: Sequence[Value]) -> Value:
        return self._value(self._builder.concatenate([*map(self._node, parts)]))

    def maximum(self, left: Value, right: Value) -> Value:
        """The larger of each pair of entries, as right + relu(left - right)."""
        return self._value(self._builder.maximum(self._node(left), self._node(right)))

    def multiply(self, left: Value, right: Value) -> Value:
        """The product of each pair of entries."""
        return self._value(self._builder.multiply(self._node(left), self._node(right)))

    def sum_products(self, left: Value, right: Value, outputs: int, products: ArrayLike) -> Value:
        """For each row (k, i, j) of `products`, output k gains left[i] * right[j]."""
        table = np.asarray(products)
        if table.ndim != 2 or table.shape[1] != 3 or table.dtype.kind not in "iu":
            raise InputError("`products` must be rows of three whole numbers")
        factors = self._node(left), self._node(right)
        return self._value(self._builder.sum_products(*factors, outputs, indices(table)))

    def normalise(self, x: Value, group: int, epsilon: float) -> Value:
        """u / sqrt(|u|^2 + epsilon), for each run u of `group` entries."""
        return self._value(self._builder.normalise(self._node(x), group, epsilon))

    def direction(self, x: Value, group: int, least_length: float) -> Value:
        """u / max(|u|, least_length), for each run u of `group` entries."""
        return self._value(self._builder.direction(self._node(x), group, least_length))

    def length(self, x: Value, group: int) -> Value:
        """The 2-norm of each run of `group` entries."""
        return self._value(self._builder.length(self._node(x), group))

    def softmax(self, x: Value, group: int) -> Value:
        return self._value(self._builder.softmax(self._node(x), group))

    def log_softmax(self, x: Value, group: int) -> Value:
        return self._value(self._builder.log_softmax(self._node(x), group))

    def log_sum_exp(self, x: Value, group: int) -> Value:
        return self._value(self._builder.log_sum_exp(self._node(x), group))

    def lstm_output(self, gates: Value, cell: Value) -> Value:
        """sigmoid(o) tanh(sigmoid(f) cell + sigmoid(i) tanh(g)), where `gates` is (i, f, g, o)."""
        return self._value(self._builder.lstm_output(self._node(gates), self._node(cell)))

    def finish(self, output: Value) -> Graph:
        """Leaves out whatever `output` does not depend on. The builder may go on being used."""
        return Graph(self._builder.finish(self._node(output)))
