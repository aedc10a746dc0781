"""Proves anew the bounds of `range`, `sensitivity` and `diff`.

It follows docs/reference/certificate-values.md, and uses neither the points nor the trees.
"""

import struct
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import inf

from .arithmetic import (
    INF_NORM,
    ONE,
    ONE_NORM,
    ZERO,
    End,
    Matrix,
    Vector,
    cancel,
    diagonal,
    dot,
    transposed,
)
from .chain import Layer, graph_fingerprint, is_piecewise_linear, with_fixed_inputs
from .enclosures import Box, Near, enclose, holds_on_parts, point
from .pieces import pieces
from .problem import Problem
from .reader import Reader
from .rejection import require

RANGES, SENSITIVITY, DIFFERENCE = range(3)
CLAIM = 28


def skip_tree(file: Reader) -> None:
    pending = 1
    while pending:
        tag = file.byte()
        require(tag in (1, 2, 9, 10, CLAIM), f"a node with the tag {tag} is not covered")
        if tag == CLAIM:
            file.take(8)
            for _ in range(file.count()):
                file.count(), file.take(16)
            file.multipliers()
        else:
            file.count(), file.take(8)
        pending += -1 if tag == CLAIM else 1


def stated_bounds(file: Reader, goals: int) -> list[End]:
    """For one region, the least that any of its proofs states for each goal."""
    end = int(file.number()) + file.at
    file.take(8 * file.count())
    least: list[End] = [inf] * goals
    while file.at < end:
        for _ in range(file.count()):
            file.count(), file.take(8), file.take(4 * file.count()), file.take(8 * file.count())
        for goal in range(goals):
            (bound,) = struct.unpack("<d", file.take(8))
            if bound != inf:
                least[goal] = min(least[goal], Fraction(bound))
                skip_tree(file)
    require(file.at == end, "a part has the wrong length")
    return least


def read_boxes(problem: Problem, file: Reader) -> list[Box]:
    """The domain, or the noise around each state."""
    if states := file.count():
        require(file.count() == INF_NORM, "noise other than a box is not covered")
        noise = file.numbers()
        return [Near(file.numbers(), noise).ranges() for _ in range(states)]
    require(problem.bounded, "the domain is not bounded")
    return [[(Fraction(low), Fraction(high)) for low, high in problem.domain]]


@dataclass(frozen=True)
class Function:
    """The first chain minus the second, on a box with no fixed input."""

    first: list[Layer]
    second: list[Layer]
    box: Box

    def around(self, part: Box) -> Near:
        """By the mean value theorem, whose error shrinks with the square of the part."""
        middles, radii = Near.within(part)
        first, second = (
            enclose(chain, point(middles), slopes=False).outputs for chain in self.chains()
        )
        columns = zip(*(enclose(chain, part).columns for chain in self.chains()), strict=True)
        sizes = [[max(-low, high) for low, high in a.minus(b).ranges()] for a, b in columns]
        reach = [dot(row, radii) for row in transposed(sizes)] or [ZERO] * len(first.middles)
        return first.minus(second).minus(Near([ZERO] * len(reach), reach))

    def chains(self) -> tuple[list[Layer], list[Layer]]:
        return self.first, self.second

    def stays_under(self, rows: Matrix, bounds: Vector) -> bool:
        """Whether each row times the function is at most its bound."""

        def holds_on(part: Box) -> bool:
            ends = self.around(part).mapped(rows).ranges()
            return all(high <= bound for (_, high), bound in zip(ends, bounds, strict=True))

        if not self.box or not all(map(is_piecewise_linear, self.chains())):
            return holds_on_parts(self.box, holds_on)
        for first in pieces(self.first, self.box):
            for walls, outputs in pieces(self.second, None, first.walls):
                columns = zip(transposed(first.outputs), transposed(outputs), strict=True)
                forms = [[dot(row, a) - dot(row, b) for row in rows] for a, b in columns]
                for (*slopes, constant), bound in zip(transposed(forms), bounds, strict=True):
                    if not cancel([*walls, [*slopes, constant - bound]]):
                        return False
        return True

    def has_square_under(self, bound: Fraction) -> bool:
        def holds_on(part: Box) -> bool:
            sizes = [max(-low, high) for low, high in self.around(part).ranges()]
            return dot(sizes, sizes) <= bound

        return holds_on_parts(self.box, holds_on)


def check_values(problem: Problem, file: Reader, other: list[Layer] | None) -> list[str]:
    """Reads on from the header, and returns a line for each bound."""
    require(file.count() == 1, "this version of values is not covered")
    kind = file.count()
    require(kind <= DIFFERENCE, "the kind of values is unknown")
    require(
        (kind == DIFFERENCE) == bool(other), "give a second model for `diff`, and only for that"
    )
    require(
        file.number() == (graph_fingerprint(other) if other else 0), "it is for another network"
    )
    boxes = read_boxes(problem, file)
    for _ in range(file.count()):  # the pairs
        file.count(), file.count(), file.counts()

    picks = problem.whole[-1]
    outputs = len(picks.bias)
    nothing = Layer([[ZERO] * len(problem.domain)] * outputs, [ZERO] * outputs, [])
    second = [*other, picks] if other else [nothing]
    summed = kind == DIFFERENCE and outputs > 1 and problem.input_norm != INF_NORM
    signed = [[sign * x for x in row] for row in diagonal([ONE] * outputs) for sign in (1, -1)]
    lines = []
    for box in boxes:
        chains = (with_fixed_inputs(chain, box) for chain in (problem.whole, second))
        function = Function(next(chains), next(chains), [(a, b) for a, b in box if a != b])
        bounds = stated_bounds(file, 2 if summed else 2 * outputs)
        where = " x ".join(f"[{float(low)}, {float(high)}]" for low, high in box)
        if not summed:
            finite = [goal for goal, bound in enumerate(bounds) if bound != inf]
            holds = function.stays_under(
                [signed[k] for k in finite], [Fraction(bounds[k]) for k in finite]
            )
            ends = zip(bounds[1::2], bounds[::2], strict=True)
            claim = ", ".join(f"[{-float(low)}, {float(high)}]" for low, high in ends)
            claim = f"the {'differences' if other else 'outputs'} are in {claim}"
        elif problem.input_norm == ONE_NORM:
            rows = [list(signs) for signs in product((ONE, -ONE), repeat=outputs)]
            holds = function.stays_under(rows, [Fraction(bounds[0])] * len(rows))
            claim = f"the difference's 1-norm is at most {float(bounds[0])}"
        else:
            holds = function.has_square_under(Fraction(bounds[0]))
            claim = f"the square of the difference's 2-norm is at most {float(bounds[0])}"
        require(holds, "a stated bound does not hold")
        lines.append(f"on {where}, {claim}")
    file.require_end()
    return lines
