"""Products, normalisation, softmax and elementary functions, on complex numbers.

`maths` is NumPy or mpmath, and an entry is an array of the one or a number of the other.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from kinkbound import _core

Entries = list[Any]


class Rule(ABC):
    @abstractmethod
    def values(self, maths: Any, u: Entries) -> Entries: ...

    @abstractmethod
    def build(self, builder: _core.Builder, x: int) -> int: ...


def greater(maths: Any, left: Any, right: Any) -> Any:
    if maths is np:
        return np.where(np.real(left) >= np.real(right), left, right)
    return max(left, right, key=lambda z: (z.real, z.imag))


def length(maths: Any, u: Entries, epsilon: float = 0) -> Any:
    root = maths.sqrt(sum(z * z for z in u) + epsilon)
    # At 0 the root of a negative number may take either sign, and a length can only rise.
    return greater(maths, root, -root)


def log_sum_exp(maths: Any, u: Entries) -> Any:
    highest = u[0]
    for z in u:
        highest = greater(maths, highest, z)
    return highest + maths.log(sum(maths.exp(z - highest) for z in u))


@dataclass
class Elementary(Rule):
    name: str

    def values(self, maths: Any, u: Entries) -> Entries:
        own = {
            "square": lambda z: z * z,
            "rsqrt": lambda z: 1 / maths.sqrt(z),
            "reciprocal": lambda z: 1 / z,
        }
        return list(map(own.get(self.name) or getattr(maths, self.name), u))

    def build(self, builder: _core.Builder, x: int) -> int:
        return builder.activate(x, [self.name])


@dataclass
class Products(Rule):
    outputs: int
    #: The output of each term, and its two factors.
    terms: list[list[int]]

    def values(self, maths: Any, u: Entries) -> Entries:
        sums = [0 * u[0]] * self.outputs
        for output, left, right in self.terms:
            sums[output] = sums[output] + u[left] * u[right]
        return sums

    def build(self, builder: _core.Builder, x: int) -> int:
        return builder.sum_products(x, x, self.outputs, np.array(self.terms, np.int64))


@dataclass
class InRuns(Rule):
    #: The builder's method.
    name: str
    group: int
    epsilon: float | None = None

    def _of_run(self, maths: Any, u: Entries) -> Entries:
        match self.name:
            case "normalise":
                return [z / length(maths, u, self.epsilon or 0) for z in u]
            case "direction":
                return [z / greater(maths, length(maths, u), self.epsilon) for z in u]
            case "length":
                return [length(maths, u)]
            case "softmax":
                return [maths.exp(z - log_sum_exp(maths, u)) for z in u]
            case "log_softmax":
                return [z - log_sum_exp(maths, u) for z in u]
        return [log_sum_exp(maths, u)]

    def values(self, maths: Any, u: Entries) -> Entries:
        runs = (u[first : first + self.group] for first in range(0, len(u), self.group))
        return [z for run in runs for z in self._of_run(maths, run)]

    def build(self, builder: _core.Builder, x: int) -> int:
        more = [] if self.epsilon is None else [self.epsilon]
        return int(getattr(builder, self.name)(x, self.group, *more))


@dataclass
class LstmOutput(Rule):
    cells: int

    def values(self, maths: Any, u: Entries) -> Entries:
        def sigmoid(z: Any) -> Any:
            return (1 + maths.tanh(z / 2)) / 2

        parts = (u[j :: self.cells] for j in range(self.cells))
        return [
            sigmoid(o) * maths.tanh(sigmoid(f) * c + sigmoid(i) * maths.tanh(g))
            for i, f, g, o, c in parts
        ]

    def build(self, builder: _core.Builder, x: int) -> int:
        picks = np.eye(5 * self.cells)
        gates, cell = (
            builder.dense(x, rows, np.zeros(len(rows)))
            for rows in (picks[: 4 * self.cells], picks[4 * self.cells :])
        )
        return builder.lstm_output(gates, cell)
