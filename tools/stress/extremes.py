"""Finds points at which values are great. Floats only propose them, and the measure is exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import mpmath
import numpy as np

from .case import Case, expect
from .cells import can_list, cells
from .network import Network
from .questions import Domain, Sphere
from .rationals import DUALS, MANY_BITS, Array, Vector, dot, exact, minus, root, squared_norm
from .steepest import pushing_most


def signed_square(value: float | Fraction) -> float | Fraction:
    """It keeps the order of numbers, and makes a 2-norm rational."""
    return value if abs(value) == np.inf else Fraction(value) * abs(Fraction(value))


@dataclass
class Goal:
    """The norm of `rows` times the outputs, or with no norm, that of the one row with its sign."""

    name: str
    network: Network
    rows: Array
    norm: str | None = None
    #: A point whose outputs are first taken off.
    origin: Array | None = None

    def squared_at(self, x: Vector) -> float | Fraction:
        values = self.network.value(x)
        if self.origin is not None:
            values = minus(values, self.network.value(exact(self.origin)))
        picked = [dot(exact(row), values) for row in self.rows]
        return squared_norm(picked, self.norm) if self.norm else signed_square(picked[0])

    def roughly(self, points: Array) -> tuple[Array, Array]:
        """At each point, a score that grows with the goal, and the goal's gradient."""
        values, jacobians = self.network.roughly(points)
        if self.origin is not None:
            values = values - self.network.roughly(self.origin[None]).values
        picked = (self.rows @ values).T
        weights = pushing_most(picked, DUALS[self.norm]) if self.norm else np.ones(picked.shape)
        if self.norm == "2":
            weights = np.nan_to_num(weights / np.linalg.norm(weights, axis=1, keepdims=True))
        scores = np.nan_to_num((weights * picked).sum(axis=1), nan=-np.inf)
        return scores, np.einsum("po,opi->pi", weights @ self.rows, jacobians)

    def expect_at(self, x: Vector, least: float, most: float, subject: str) -> None:
        def holds() -> bool:
            return signed_square(least) <= self.squared_at(x) <= signed_square(most)

        if not holds():
            with mpmath.workprec(MANY_BITS):
                expect(
                    holds(),
                    f"{subject} has {self.name} in [{least!r}, {most!r}], not {self.at(x)!r}",
                )

    def is_defined_at(self, x: Vector) -> bool:
        try:
            self.squared_at(x)
        except ZeroDivisionError:
            return False
        return True

    def at(self, x: Vector) -> float:
        square = Fraction(self.squared_at(x))
        return root(square) if square >= 0 else -root(-square)


class Peak(NamedTuple):
    """The best points that the oracle knows for a goal, the very best first."""

    goal: Goal
    points: list[Vector]

    def expect_under(self, bound: float, subject: str) -> None:
        for x in self.points:
            self.goal.expect_at(x, -np.inf, bound, subject)


@dataclass
class Terrain:
    """A network on a bounded domain."""

    case: Case
    network: Network
    domain: Domain

    @cached_property
    def corners(self) -> list[Vector]:
        """Of all cells, where a convex goal is greatest. Empty if they cannot be listed."""
        domain = self.domain
        if isinstance(domain, Sphere) or not can_list(self.network, len(domain.free)):
            return []
        listed = cells(self.network, *domain.exact_ends(), most=250) or ()
        self.case.count("networks with all cells listed", bool(listed))
        corners = {tuple(corner) for cell in listed for corner in cell.corners}
        return [list(corner) for corner in sorted(corners) if domain.holds(list(corner))]

    def climbed(self, goal: Goal, hints: Sequence[Array]) -> Array:
        """The best point of a projected ascent in ever smaller steps."""
        dice, domain = self.case.dice, self.domain
        reach = (domain.high - domain.low) / 2
        starts = domain.center + reach * dice.uniform(-1.3, 1.3, (12, self.network.inputs))
        points = domain.pulled_in(np.vstack([starts, *hints]))
        scores, gradients = goal.roughly(points)
        for step in 4.0 ** -np.arange(-0.5, 6):
            moved = domain.pulled_in(points + step * reach * pushing_most(gradients * reach, "2"))
            new_scores, new_gradients = goal.roughly(moved)
            better = new_scores > scores
            points[better], gradients[better] = moved[better], new_gradients[better]
            scores[better] = new_scores[better]
        return np.asarray(points[scores.argmax()])

    def peak(self, goal: Goal, hints: Sequence[Array] = ()) -> Peak:
        found = [x for x in (self.climbed(goal, hints), *hints) if np.isfinite(x).all()]
        points = [x for x in map(self.domain.meant_point, found) if self.domain.holds(x)]
        if self.corners:
            points.append(self.corners[goal.roughly(np.array(self.corners, float))[0].argmax()])
        if self.network.general:
            points = list(filter(goal.is_defined_at, points))
        return Peak(goal, sorted(points, key=goal.squared_at, reverse=True))
