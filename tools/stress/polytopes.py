"""Convex polytopes in a few dimensions, cut exactly."""

import itertools
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from .rationals import ONE, Vector, dot


class Corner(NamedTuple):
    #: Its coordinates, and then 1, so that an affine form is a plain vector.
    point: Vector
    #: One bit for each face that it lies on.
    faces: int


Polytope: TypeAlias = list[Corner]


def box(sides: list[tuple[Fraction, Fraction]]) -> Polytope:
    return [
        Corner(
            [*(side[end] for side, end in zip(sides, ends, strict=True)), ONE],
            sum(1 << (2 * axis + end) for axis, end in enumerate(ends)),
        )
        for ends in itertools.product((0, 1), repeat=len(sides))
    ]


def halves(polytope: Polytope, form: Vector) -> tuple[Polytope, Polytope]:
    """Where the form is at most 0, and at least 0. A part with no volume is empty."""
    heights = [(corner, dot(form, corner.point)) for corner in polytope]
    below = [(corner, height) for corner, height in heights if height < 0]
    above = [(corner, height) for corner, height in heights if height > 0]
    if not above or not below:
        return ([], polytope) if above else (polytope, [])
    new_face = 1 << max(corner.faces for corner in polytope).bit_length()
    cut = [
        Corner(corner.point, corner.faces | new_face) for corner, height in heights if height == 0
    ]
    for (low, depth), (high, height) in itertools.product(below, above):
        shared = low.faces & high.faces
        # Two corners span an edge if no third lies on all the faces that they share.
        if sum(corner.faces & shared == shared for corner in polytope) == 2:
            share = depth / (depth - height)
            point = [a + share * (b - a) for a, b in zip(low.point, high.point, strict=True)]
            cut.append(Corner(point, shared | new_face))
    return [corner for corner, _ in below] + cut, [corner for corner, _ in above] + cut
