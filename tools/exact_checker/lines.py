"""The norm of a Jacobian is the largest over its lines."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from .arithmetic import (
    INF_NORM,
    ONE,
    ONE_NORM,
    TWO_NORM,
    Matrix,
    congruence,
    diagonal,
    dot,
    is_semidefinite,
    squared_norm,
    transposed,
)
from .problem import Problem
from .rejection import require


@dataclass(frozen=True)
class Side:
    """The Jacobian's inputs or outputs. Each entry is a vector over the graph's own."""

    entries: Matrix
    norm: int
    kind: str  # of its lines: "entries", "signs" or "one"

    def lines(self) -> int:
        size = len(self.entries)
        return {"entries": size, "signs": 1 << min(size - 1, 27), "one": 1}[self.kind]

    def covered(self, first: int, last: int) -> Matrix:
        return self.entries[first : last + 1] if self.kind == "entries" else self.entries

    def groups(self, first: int, last: int) -> Matrix:
        if self.kind != "signs":
            return self.covered(first, last)
        bits = self.lines().bit_length() - 1
        tied = bits - (first ^ last).bit_length()
        signs = [ONE] + [-ONE if first >> (bits - 1 - i) & 1 else ONE for i in range(tied)]
        joined = [dot(signs, column) for column in transposed(self.entries[: tied + 1])]
        return [joined, *self.entries[tied + 1 :]]


def sides(problem: Problem) -> tuple[Side, Side]:
    scaled = diagonal([problem.scales[k] for k in problem.free])
    columns = [row for k, row in zip(problem.free, scaled, strict=True) if k in problem.varied]
    rows = diagonal([ONE] * len(problem.layers[-1].bias))
    n, r = len(columns), len(rows)
    source = problem.input_norm if n > 1 else TWO_NORM
    target = problem.output_norm if r > 1 else INF_NORM
    kind = "entries" if target == INF_NORM else "one"
    if target == ONE_NORM and n > 1 and (source == TWO_NORM or (source == INF_NORM and r < n)):
        kind = "signs"
    outputs, kind = Side(rows, target, kind), "one"
    if source == ONE_NORM and n * outputs.lines() < 2**27:
        kind = "entries"
    if source == INF_NORM and (target == TWO_NORM or (target == ONE_NORM and r >= n)):
        kind = "signs"
    return Side(columns, source, kind), outputs


def has_norm_within(jacobian: Matrix, bound: Fraction, inputs: Side, outputs: Side) -> bool:
    for i, o in product(range(inputs.lines()), range(outputs.lines())):
        images = [[dot(row, v) for row in jacobian] for v in inputs.groups(i, i)]
        seen = [[dot(p, image) for image in images] for p in outputs.groups(o, o)]
        if len(seen) == 1:
            dual = (TWO_NORM, ONE_NORM, INF_NORM)[inputs.norm]
            holds = squared_norm(seen[0], dual) <= bound**2
        elif len(images) == 1:
            holds = squared_norm([row[0] for row in seen], outputs.norm) <= bound**2
        else:
            require(inputs.norm == outputs.norm == TWO_NORM, "too many lines")
            room = congruence(seen, diagonal([-ONE] * len(images)))
            for k, row in enumerate(room):
                row[k] += bound**2
            holds = is_semidefinite(room)
        if not holds:
            return False
    return bound >= 0
