"""Lists the pieces on which a piecewise-linear chain is affine."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from .arithmetic import ONE, ZERO, Matrix, Vector, cancel, diagonal, dot, transposed
from .chain import Layer
from .enclosures import Box


class Piece(NamedTuple):
    """Both are rows over (x, 1). The walls are positive inside the piece."""

    walls: Matrix
    outputs: Matrix


def pieces(layers: list[Layer], box: Box | None, walls: Sequence[Vector] = ()) -> Iterator[Piece]:
    """Those with an interior, in the box or on R^d, and where all of `walls` are positive."""
    *inputs, one = diagonal([ONE] * (len(layers[0].weight[0]) + 1))

    def plus(row: Vector, factor: Fraction, constant: Fraction) -> Vector:
        return [factor * a + constant * b for a, b in zip(row, one, strict=True)]

    def visit(node: int, given: Matrix, made: Matrix, walls: Matrix) -> Iterator[Piece]:
        if node == len(layers):
            yield Piece(walls, given)
            return
        layer, j = layers[node], len(made)
        if j == len(layer.bias):
            yield from visit(node + 1, made, [], walls)
            return
        u = plus([dot(layer.weight[j], c) for c in transposed(given)], ONE, layer.bias[j])
        if not layer.activations or not any(u[:-1]):
            value = plus(one, ZERO, layer.kinked(j)(u[-1])) if layer.activations else u
            yield from visit(node, given, [*made, value], walls)
            return
        f = layer.kinked(j)
        for piece, slope in enumerate(f.slopes):
            own = [plus(u, ONE, -kink) for kink in f.kinks[:piece][-1:]]
            own += [plus(u, -ONE, kink) for kink in f.kinks[piece:][:1]]
            if not cancel(walls + own):
                anchor = f.kinks[max(piece - 1, 0)]
                value = plus(u, slope, f(anchor) - slope * anchor)
                yield from visit(node, given, [*made, value], walls + own)

    faces = [one, *walls]
    for x, (low, high) in zip(inputs, box, strict=True) if box else ():
        faces += [plus(x, ONE, -low), plus(x, -ONE, high)]
    return visit(0, inputs, [], faces)
