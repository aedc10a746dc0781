"""Networks of any depth from your own weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_float64
from ._errors import InputError
from ._graph import Graph
from ._steps import floats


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

    def finish(self, output: Value) -> Graph:
        """Leaves out whatever `output` does not depend on. The builder may go on being used."""
        return Graph(self._builder.finish(self._node(output)))
