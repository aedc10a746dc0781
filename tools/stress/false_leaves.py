"""Forges trees in which one leaf is false: the small region around the steepest point.

Every other leaf claims a huge bound, so the checker must reject the tree for that leaf alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from .activations import HOMOGENEOUS, activation
from .case import Case, expect
from .certificate import (
    CHART_SPLIT,
    CLAIMS,
    COORDINATE_SPLIT,
    ELLIPSOID,
    EMPTY,
    FOLDED_ELLIPSOID,
    GRAPH,
    HALVING,
    RANDOMISED,
    RIDGES,
    SKIPS_RANGES,
    TAYLOR,
    TRIANGLE,
    UNIT_SPLIT,
    Certificate,
    accepted,
    count,
    real,
    reals,
)
from .network import UnitState
from .questions import Everywhere, Question
from .rationals import ONE, Vector, exact, root
from .steepest import Slope

HUGE = 1e300


def claim(tag: int, bound: float, fields: bytes = b"") -> bytes:
    return bytes([tag]) + real(bound) + fields + count(0)


class Path:
    """Random splits from the root down to a region that holds the point."""

    def __init__(self, question: Question, point: Vector, units: list[UnitState]) -> None:
        self.dice, domain = question.dice, question.domain
        #: Each split, and the side of it that the point is on.
        self.splits: list[tuple[bytes, int]] = []
        self.cuts = 0
        #: The homogeneous coordinate, which follows the free inputs.
        self.w = len(domain.free)
        self.pivot = self.w
        self.point = [*(point[k] for k in domain.free), ONE]
        self.sides = [*((domain.low[k], domain.high[k]) for k in domain.free), (1.0, 1.0)]
        self.skipping = self.dice.pick([0, 0.5])
        self.nearness = 10.0 ** -self.dice.between(1, 11)
        if isinstance(domain, Everywhere):
            self.enter_chart()
        if self.dice.chance(0.8):
            self.split_coordinates()
        if self.pivot == self.w or question.network.activation_names <= {*HOMOGENEOUS, "identity"}:
            self.cut(units)

    def add(self, tag: int, index: int, value: float, side: int) -> None:
        skips = tag != CHART_SPLIT and self.dice.chance(self.skipping)
        self.splits.append((bytes([tag + SKIPS_RANGES * skips]) + count(index) + real(value), side))

    def enter_chart(self) -> None:
        if self.dice.chance(0.3):
            self.sides = []
            return
        half = 2.0 ** self.dice.between(-3, 3)
        self.sides[: self.w] = [(-half, half)] * self.w
        farthest = max(range(self.w), key=lambda k: abs(self.point[k]))
        if abs(self.point[farthest]) > half:
            self.pivot, self.sides[farthest], self.sides[self.w] = farthest, (half, half), (0, 1)
            factor = Fraction(half) / abs(self.point[farthest])
            self.point = [factor * entry for entry in self.point]
        outer = self.pivot != self.w
        for _ in range(2 * self.pivot + (outer and self.point[self.pivot] > 0)):
            self.add(CHART_SPLIT, 0, half, side=1)
        if outer:
            self.add(CHART_SPLIT, 0, half, side=0)

    def split_coordinates(self) -> None:
        for k, (low, high) in enumerate(self.sides):
            for sign in -1, 1:
                value = (
                    float(self.point[k]) + sign * self.nearness * (high - low) * self.dice.random()
                )
                if low < value < high and sign * (Fraction(value) - self.point[k]) > 0:
                    self.add(COORDINATE_SPLIT, k, value, side=sign < 0)

    def cut(self, units: list[UnitState]) -> None:
        for number in self.dice.permutation(len(units))[: self.dice.pick([0, 3, 30])].tolist():
            name, z, tangent = units[number]
            levels = [0.0, *map(float, activation(name).kinks)]
            if self.pivot == self.w and abs(z) < HUGE:
                levels += [float(z) * (1 - self.nearness), float(z) * (1 + self.nearness)]
            level = self.dice.pick(levels)
            if level != z or not tangent:
                self.add(UNIT_SPLIT, number, level, side=z > level)
                self.cuts += 1

    def constraints(self) -> list[int]:
        faces = [k for k in range(2 * len(self.sides)) if k // 2 != self.pivot]
        first_cut = 2 * self.w + 2
        return sorted({*faces, 2 * self.w, *range(first_cut, first_cut + self.cuts)})

    def tree_around(self, leaf: bytes) -> bytes:
        other = claim(TRIANGLE, HUGE)
        for split, side in reversed(self.splits):
            leaf = split + (other + leaf if side else leaf + other)
        return leaf


def false_claims(
    question: Question, path: Path, units: int, bound: float
) -> Iterator[tuple[str, bytes]]:
    """A new kind of claim goes here."""
    dice = question.dice
    for tag in TRIANGLE, TAYLOR, HALVING:
        yield CLAIMS[tag], claim(tag, bound)

    inputs, outputs = len(question.varied), question.picks.shape[0]
    groups = inputs * (question.norm == "inf" and inputs > 1)
    groups += outputs * (question.output_norm == "1" and outputs > 1)
    radii = b"".join(count(2 * k) + real(10 ** dice.uniform(-1, 3)) for k in range(units))
    for tag in ELLIPSOID, FOLDED_ELLIPSOID, RANDOMISED:
        yield CLAIMS[tag], claim(tag, bound, count(units) + radii + reals([1] * groups))
        yield f"{CLAIMS[tag]} with no radii", claim(tag, bound, count(0) + reals([1] * groups))

    constraints = path.constraints()
    for _ in range(3):
        used = dice.permutation(constraints)[: dice.between(1, len(constraints))].tolist()
        pairs = b"".join(count(k) + real(dice.pick([1, dice.uniform(0.01, 1)])) for k in used)
        yield "empty", bytes([EMPTY]) + count(len(used)) + pairs


def check_false_leaves(case: Case, question: Question, true: Certificate, slope: Slope) -> None:
    specimen, network = question.specimen, question.network
    if (
        true.method == RIDGES
        or not specimen.same_units
        or not Fraction(1, 10**200) < slope.squared < 10**200
    ):
        return
    direction = np.zeros(network.inputs)
    direction[question.domain.free] = case.dice.normal(size=len(question.domain.free))
    units = network.unit_states(slope.point, exact(direction))
    if any(tangent and z in activation(name).kinks for name, z, tangent in units):
        return  # On a kink, the slope may belong to the region next door.
    path = Path(question, slope.point, units)
    bound = root(slope.squared) * (1 - 1e-12)

    def forged(leaf: bytes) -> Certificate:
        return replace(
            true,
            lower=0,
            upper=HUGE if path.splits else bound,
            method=GRAPH,
            tree=path.tree_around(leaf),
        )

    if path.splits and not accepted(case, specimen, forged(claim(TRIANGLE, HUGE))):
        case.count("forged trees that fail even with a true leaf")
        return
    for name, leaf in false_claims(question, path, len(units), bound):
        expect(
            not accepted(case, specimen, forged(leaf)),
            f"a false {name} claim was accepted around a slope of {root(slope.squared)!r}",
        )
        case.count("false leaves rejected")
