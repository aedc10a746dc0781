"""Lists every cell on which a piecewise-linear network is affine, in exact arithmetic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from .activations import PiecewiseLinear, activation
from .network import Affine, Maxima, Network, Node, Units
from .polytopes import Polytope, box, halves
from .rationals import ONE, ZERO, Vector, dot, exact, minus

#: An affine function of the free inputs: a coefficient for each, and then a constant.
Form: TypeAlias = Vector
Piece: TypeAlias = tuple[Polytope, Form]


class Cell(NamedTuple):
    #: Over all inputs.
    corners: list[Vector]
    outputs: list[Form]


def can_list(network: Network, free_inputs: int) -> bool:
    return network.piecewise_linear and free_inputs <= 3 and network.entries <= 90


def pieces_of_unit(polytope: Polytope, name: str, form: Form) -> Iterator[Piece]:
    unit = activation(name)
    assert isinstance(unit, PiecewiseLinear)
    for k, (slope, intercept) in enumerate(zip(unit.slopes, unit.intercepts, strict=True)):
        if k < len(unit.kinks):
            part, polytope = halves(polytope, [*form[:-1], form[-1] - unit.kinks[k]])
        else:
            part = polytope
        if part:
            yield part, [*(slope * entry for entry in form[:-1]), slope * form[-1] + intercept]
        if not polytope:
            return


def pieces_of_maximum(polytope: Polytope, forms: list[Form]) -> list[Piece]:
    pieces = [(polytope, forms[0])]
    for rival in forms[1:]:
        pieces = [
            (half, winner)
            for part, best in pieces
            for half, winner in zip(halves(part, minus(rival, best)), (best, rival), strict=True)
            if half
        ]
    return pieces


def parts_after(
    node: Node, polytope: Polytope, earlier: list[list[Form]]
) -> Iterator[tuple[Polytope, list[Form]]]:
    """The parts of the polytope on which the node is affine, with the forms of its entries."""
    if isinstance(node, Affine):
        columns = [
            node.without_bias([[form[k] for form in forms] for forms in earlier])
            for k in range(len(polytope[0].point))
        ]
        rows = zip(*columns, exact(node.bias), strict=True)
        yield polytope, [[*slopes, constant + bias] for *slopes, constant, bias in rows]
        return
    pending: list[tuple[Polytope, list[Form]]] = [(polytope, [])]
    while pending:
        part, made = pending.pop()
        entry = len(made)
        if entry == len(node):
            yield part, made
            continue
        match node:
            case Units(source, names):
                pieces = list(pieces_of_unit(part, names[entry], earlier[source][entry]))
            case Maxima(source, groups):
                pieces = pieces_of_maximum(part, [earlier[source][k] for k in groups[entry]])
        pending += [(piece, [*made, form]) for piece, form in pieces]


def cells(
    network: Network, low: Vector, high: Vector, most: int, walls: Sequence[Vector] = ()
) -> list[Cell] | None:
    """In a box, where each wall, a form over all inputs, is at most 0. None for over `most`."""
    free = [k for k in range(network.inputs) if low[k] < high[k]]
    inputs = [
        [*(ONE if k == j else ZERO for j in free), ZERO if k in free else low[k]]
        for k in range(network.inputs)
    ]
    start = box([(low[k], high[k]) for k in free])
    for wall in walls:
        form = [dot(wall[:-1], column) for column in zip(*inputs, strict=True)]
        start = halves(start, [*form[:-1], form[-1] + wall[-1]])[0]
    found: list[Cell] = []
    pending = [(start, [inputs])] if start else []
    while pending:
        polytope, earlier = pending.pop()
        if len(earlier) > network.last:
            corners = [[dot(form, corner.point) for form in inputs] for corner in polytope]
            found.append(Cell(corners, earlier[-1]))
            continue
        for part, forms in parts_after(network.nodes[len(earlier) - 1], polytope, earlier):
            pending.append((part, [*earlier, forms]))
            if len(found) + len(pending) > most:
                return None
    return found
