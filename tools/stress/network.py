"""The oracle's networks. A new kind of node goes here, and into `building` and `cells`."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import mpmath
import numpy as np
from scipy import sparse

from .activations import PiecewiseLinear, activation
from .couplings import Rule
from .rationals import (
    ZERO,
    Array,
    ExactMatrix,
    Matrix,
    Vector,
    exact,
    from_multiprecision,
    to_multiprecision,
)


class Moving(NamedTuple):
    """Exact values, and their one-sided derivatives along some direction."""

    values: Vector
    tangents: Vector


class Batch(NamedTuple):
    """Values as [entry, point], and Jacobians as [entry, point, input]."""

    values: Array
    jacobians: Array


class Linearised(NamedTuple):
    """Values at one point, and a sparse Jacobian."""

    values: Array
    jacobian: Matrix


@dataclass
class Affine:
    terms: list[tuple[int, Matrix]]
    bias: Array

    def __len__(self) -> int:
        return len(self.bias)

    def __str__(self) -> str:
        return f"{len(self)} from {[source for source, _ in self.terms]}"

    @cached_property
    def _exact_terms(self) -> list[tuple[int, ExactMatrix]]:
        return [(source, ExactMatrix(matrix)) for source, matrix in self.terms]

    def without_bias(self, earlier: list[Vector]) -> Vector:
        parts = [matrix @ earlier[source] for source, matrix in self._exact_terms]
        return [sum(column[1:], column[0]) for column in zip(*parts, strict=True)]

    def exactly(self, earlier: list[Moving]) -> Moving:
        sums = self.without_bias([each.values for each in earlier])
        values = [a + b for a, b in zip(sums, exact(self.bias), strict=True)]
        if not any(earlier[0].tangents):
            return Moving(values, [ZERO] * len(self))
        return Moving(values, self.without_bias([each.tangents for each in earlier]))

    def roughly(self, earlier: list[Batch]) -> Batch:
        values = sum(m @ earlier[k].values for k, m in self.terms) + self.bias[:, None]
        flat = sum(m @ earlier[k].jacobians.reshape(m.shape[1], -1) for k, m in self.terms)
        return Batch(values, np.reshape(flat, (*values.shape, -1)))

    def linearised(self, earlier: list[Linearised]) -> Linearised:
        return Linearised(
            sum(m @ earlier[k].values for k, m in self.terms) + self.bias,
            sum(sparse.csr_array(m) @ earlier[k].jacobian for k, m in self.terms),
        )


@dataclass
class Units:
    source: int
    #: One activation for each entry.
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        return " and ".join(sorted(set(self.names)))

    def exactly(self, earlier: list[Moving]) -> Moving:
        result = Moving([], [])
        for name, z, tangent in zip(self.names, *earlier[self.source], strict=True):
            value, slope = activation(name).exactly(z, tangent > 0)
            result.values.append(value)
            result.tangents.append(slope * tangent)
        return result

    def _values_and_slopes(self, z: Array) -> tuple[Array, Array]:
        values, slopes, names = np.empty_like(z), np.empty_like(z), np.array(self.names)
        for name in set(self.names):
            values[names == name], slopes[names == name] = activation(name).roughly(
                z[names == name]
            )
        return values, slopes

    def roughly(self, earlier: list[Batch]) -> Batch:
        values, slopes = self._values_and_slopes(earlier[self.source].values)
        return Batch(values, earlier[self.source].jacobians * slopes[:, :, None])

    def linearised(self, earlier: list[Linearised]) -> Linearised:
        values, slopes = self._values_and_slopes(earlier[self.source].values)
        return Linearised(values, sparse.diags_array(slopes) @ earlier[self.source].jacobian)


@dataclass
class Maxima:
    source: int
    groups: list[list[int]]

    def __len__(self) -> int:
        return len(self.groups)

    def __str__(self) -> str:
        return f"{len(self)} maxima"

    def table(self, filler: int | None = None) -> Array:
        """One row for each group, filled up with `filler` or else with the group's first member."""
        width = max(map(len, self.groups))
        return np.array(
            [g + [g[0] if filler is None else filler] * (width - len(g)) for g in self.groups]
        )

    def exactly(self, earlier: list[Moving]) -> Moving:
        # Of equal values, the one that rises fastest takes over.
        pairs = list(zip(*earlier[self.source], strict=True))
        winners = [max(pairs[k] for k in group) for group in self.groups]
        return Moving([value for value, _ in winners], [tangent for _, tangent in winners])

    def _winners(self, values: Array) -> Array:
        table = self.table()
        return np.take_along_axis(table, values[table].argmax(axis=1), axis=1)

    def roughly(self, earlier: list[Batch]) -> Batch:
        values, jacobians = earlier[self.source]
        places = self._winners(values), np.arange(values.shape[1])
        return Batch(values[places], jacobians[places])

    def linearised(self, earlier: list[Linearised]) -> Linearised:
        values, jacobian = earlier[self.source]
        winners = self._winners(values[:, None])[:, 0]
        return Linearised(values[winners], sparse.csr_array(jacobian)[winners])


@dataclass
class Coupled:
    """Derivatives are by a complex step, which loses no digits to a difference."""

    source: int
    rule: Rule
    size: int

    def __len__(self) -> int:
        return self.size

    def __str__(self) -> str:
        return str(self.rule)

    def exactly(self, earlier: list[Moving]) -> Moving:
        values, tangents = (list(map(to_multiprecision, part)) for part in earlier[self.source])
        step = mpmath.ldexp(1, -mpmath.mp.prec - 200) / max(1, *map(abs, tangents))
        u = [mpmath.mpc(z, step * t) for z, t in zip(values, tangents, strict=True)]
        results = [mpmath.mpc(z) for z in self.rule.values(mpmath, u)]
        return Moving(
            [from_multiprecision(z.real) for z in results],
            [from_multiprecision(z.imag / step) for z in results],
        )

    def roughly(self, earlier: list[Batch]) -> Batch:
        values, jacobians = earlier[self.source]
        step = np.longdouble(1e-150)
        results = np.array(self.rule.values(np, list(values[:, :, None] + 1j * step * jacobians)))
        return Batch(results.real[:, :, 0], results.imag / step)

    def linearised(self, earlier: list[Linearised]) -> Linearised:
        raise NotImplementedError("no wide network has such a node")


Node = Affine | Units | Maxima | Coupled


class UnitState(NamedTuple):
    name: str
    argument: Fraction
    tangent: Fraction


@dataclass
class Network:
    """Value 0 is the input, value k + 1 is made by node k, and the last is the output."""

    inputs: int
    nodes: list[Node] = field(default_factory=list)

    def __str__(self) -> str:
        return " -> ".join(map(str, [self.inputs, *self.nodes]))

    @property
    def last(self) -> int:
        return len(self.nodes)

    @property
    def outputs(self) -> int:
        return self.size(self.last)

    @property
    def entries(self) -> int:
        return self.inputs + sum(len(node) for node in self.nodes if not isinstance(node, Units))

    @property
    def activation_names(self) -> set[str]:
        return {name for node in self.nodes if isinstance(node, Units) for name in node.names}

    @property
    def piecewise_linear(self) -> bool:
        kinked = (isinstance(activation(name), PiecewiseLinear) for name in self.activation_names)
        return all(kinked) and not self.general

    @property
    def general(self) -> bool:
        return any(isinstance(node, Coupled) for node in self.nodes)

    def size(self, value: int) -> int:
        return len(self.nodes[value - 1]) if value else self.inputs

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return self.last

    def add_layer(
        self, terms: list[tuple[int, Matrix]], bias: Array, names: str | list[str] | None = None
    ) -> int:
        made = self.add(Affine(terms, bias))
        if names is None:
            return made
        return self.add(Units(made, [names] * len(bias) if isinstance(names, str) else names))

    def _trace(self, x: Vector, direction: Vector) -> list[Moving]:
        trace = [Moving(x, direction)]
        for node in self.nodes:
            trace.append(node.exactly(trace))
        return trace

    def value(self, x: Vector) -> Vector:
        return self._trace(x, [ZERO] * self.inputs)[-1].values

    def derivative(self, x: Vector, direction: Vector) -> Vector:
        return self._trace(x, direction)[-1].tangents

    def unit_states(self, x: Vector, direction: Vector) -> list[UnitState]:
        trace = self._trace(x, direction)
        return [
            UnitState(*state)
            for node in self.nodes
            if isinstance(node, Units)
            for state in zip(node.names, *trace[node.source], strict=True)
        ]

    def roughly(self, points: Array) -> Batch:
        """In long doubles, whose range holds any product of a few float64 numbers."""
        identity = np.eye(self.inputs, dtype=np.longdouble)[:, None, :]
        trace = [Batch(points.T.astype(np.longdouble), np.repeat(identity, len(points), axis=1))]
        for node in self.nodes:
            trace.append(node.roughly(trace))
        return trace[-1]

    def sparse_jacobian(self, point: Array) -> Matrix:
        trace = [Linearised(point, sparse.identity(self.inputs, format="csr"))]
        for node in self.nodes:
            trace.append(node.linearised(trace))
        return trace[-1].jacobian
