"""Interval arithmetic for the outputs and the Jacobian on a box, and halving that box."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

from .arithmetic import ONE, ZERO, Matrix, Vector, diagonal, dot, round_up
from .chain import Layer
from .rejection import Rejected

MOST_BOXES = 200_000
Box = list[tuple[Fraction, Fraction]]


class Near(NamedTuple):
    """A vector, as a middle and a radius for each entry."""

    middles: Vector
    radii: Vector

    @classmethod
    def within(cls, ranges: Iterable[tuple[Fraction, Fraction]]) -> "Near":
        ends = list(ranges)
        return cls([(a + b) / 2 for a, b in ends], [(b - a) / 2 for a, b in ends])

    def ranges(self) -> Box:
        return [(m - r, m + r) for m, r in zip(self.middles, self.radii, strict=True)]

    def mapped(self, matrix: Matrix, bias: Vector | None = None) -> "Near":
        offsets = bias or [ZERO] * len(matrix)
        return Near(
            [dot(row, self.middles) + b for row, b in zip(matrix, offsets, strict=True)],
            [dot(map(abs, row), self.radii) for row in matrix],
        )

    def scaled(self, factors: Box) -> "Near":
        corners = (
            [a * b for a in x for b in y] for x, y in zip(self.ranges(), factors, strict=True)
        )
        return Near.within((-round_up(-min(each)), round_up(max(each))) for each in corners)

    def minus(self, other: "Near") -> "Near":
        return Near(
            [a - b for a, b in zip(self.middles, other.middles, strict=True)],
            [a + b for a, b in zip(self.radii, other.radii, strict=True)],
        )


class Enclosure(NamedTuple):
    outputs: Near
    #: Of the Jacobian.
    columns: list[Near]


def enclose(layers: list[Layer], box: Box, slopes: bool = True) -> Enclosure:
    """At a single point of a piecewise-linear chain, the outputs are exact."""
    values = Near.within(box)
    columns = [Near(row, [ZERO] * len(box)) for row in diagonal([ONE] * len(box) * slopes)]
    for layer in layers:
        values = values.mapped(layer.weight, layer.bias)
        columns = [column.mapped(layer.weight) for column in columns]
        if layer.activations:
            units = list(zip(layer.activations, values.ranges(), strict=True))
            values = Near.within(f.value_range(*ends) for f, ends in units)
            factors = [f.slope_range(*ends) for f, ends in units] if columns else []
            columns = [column.scaled(factors) for column in columns]
    return Enclosure(values, columns)


def point(x: Vector) -> Box:
    return [(entry, entry) for entry in x]


def holds_on_parts(box: Box, holds: Callable[[Box], bool]) -> bool:
    """Halves the box until `holds` is true of every part. False once it fails at a mere point."""
    pending = [box]
    for _ in range(MOST_BOXES):
        if not pending:
            return True
        part = pending.pop()
        if holds(part):
            continue
        middles, radii = Near.within(part)
        if not holds(point(middles)):
            return False
        k = radii.index(max(radii))
        low, high = part[k]
        pending += [
            [*part[:k], side, *part[k + 1 :]] for side in ((low, middles[k]), (middles[k], high))
        ]
    raise Rejected(f"{MOST_BOXES} boxes do not decide the bound")
