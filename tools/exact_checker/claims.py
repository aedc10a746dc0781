"""The claims at the leaves of a graph's tree."""

from dataclasses import replace
from fractions import Fraction

from .arithmetic import (
    INF_NORM,
    ONE,
    ONE_NORM,
    TWO_NORM,
    ZERO,
    Matrix,
    Vector,
    cancel,
    congruence,
    diagonal,
    dot,
    is_semidefinite,
    round_matrix_up,
    squared_norm,
    transposed,
)
from .lines import Side, sides
from .problem import Problem
from .ranges import Ranges
from .reader import Reader
from .regions import Region
from .rejection import require

EMPTY, TRIANGLE = 16, 17
#: Plain, folded and randomised. All assert the same, which is checked here with no randomness.
ELLIPSOIDS = 20, 23, 27


def has_no_interior(ranges: Ranges, multipliers: list[tuple[int, Fraction]]) -> bool:
    if ranges.empty or not ranges.affine:
        return ranges.empty
    box, cuts = ranges.region.box, []
    for constraint, weight in multipliers:
        require(weight > 0, "a multiplier is not positive")
        if constraint >= 2 * len(box):
            unit, level, side = ranges.region.cuts[constraint - 2 * len(box)]
            cuts.append((ranges.problem.units[unit], level, ONE if side else -ONE, weight))

    total: dict[tuple[int, int], Fraction] = {}
    for place, _, sign, weight in cuts:
        total[place] = total.get(place, ZERO) + sign * weight
    if cuts and ranges.most(total) < sum(sign * weight * level for _, level, sign, weight in cuts):
        return True

    # The page's other two tests are special cases of an exact linear program. Each row is an
    # affine function of the box's open coordinates that is positive almost all over the region.
    moving = [k for k, (low, high) in enumerate(box) if low != high]
    held = [Fraction(low) if low == high else ZERO for low, high in box]
    rows = [[ZERO] * len(moving) + [ONE]]
    for k in moving if ranges.region.has_box() else []:
        for sign, end in zip((ONE, -ONE), box[k], strict=True):
            rows.append([sign * (i == k) for i in moving] + [-sign * Fraction(end)])
    for place, level, sign, _ in cuts:
        row, offset = ranges.substitute({place: sign})
        if isinstance(offset, Fraction):
            row = [row[k] for k in moving] + [dot(row, held) + offset - sign * level]
            # Side 0 owns a pre-activation that is constant at its level.
            if any(row) or sign > 0:
                rows.append(row)
    return cancel(rows)


def triangle_holds(ranges: Ranges, square: Fraction, inputs: Side, outputs: Side) -> bool:
    columns = inputs.entries
    for node, layer in enumerate(ranges.problem.layers):
        sizes = [[abs(a) for a in row] for row in layer.weight]
        for j in range(len(layer.activations)):
            sizes[j] = [a * max(map(abs, ranges.slopes(node, j))) for a in sizes[j]]
        columns = [[dot(row, column) for row in sizes] for column in columns]
    columns = [[dot(row, column) for row in outputs.entries] for column in columns]
    rows = transposed(columns)
    dual = (TWO_NORM, ONE_NORM, INF_NORM)[inputs.norm]
    row_sums = [sum(row, ZERO) for row in rows]
    if inputs.norm == ONE_NORM:
        return all(squared_norm(column, outputs.norm) <= square for column in columns)
    if outputs.norm == INF_NORM:
        return all(squared_norm(row, dual) <= square for row in rows)
    if inputs.norm == INF_NORM:
        return squared_norm(row_sums, outputs.norm) <= square
    if outputs.norm == ONE_NORM:
        return squared_norm([sum(column, ZERO) for column in columns], dual) <= square
    return all(dot(column, row_sums) <= square for column in columns)


def units_that_count(ranges: Ranges, outputs: Side) -> set[tuple[int, int]]:
    """Those with a path to one of these outputs. The others may as well have the slope 0."""
    counting, rows = set(), outputs.entries
    for node, layer in reversed(list(enumerate(ranges.problem.layers))):
        read = [j for j, column in enumerate(transposed(rows)) if any(column)]
        if layer.activations:
            read = [j for j in read if any(ranges.slopes(node, j))]
            counting |= {(node, j) for j in read}
        rows = [layer.weight[j] for j in read]
    return counting


def pass_units(
    ranges: Ranges, node: int, k: Matrix, radii: dict[int, Vector], counting: set[tuple[int, int]]
) -> Matrix:
    """From the ellipsoid K of a node's pre-activations to that of its values."""
    first = ranges.problem.units.index((node, 0))
    middles, spreads = [], []
    for j in range(len(k)):
        f, (least, most) = ranges.problem.hidden[node].kinked(j), ranges.slopes(node, j)
        radius = ZERO
        if (node, j) not in counting:
            least = most = ZERO
        elif first + j in radii:
            radius, *stated = radii[first + j]
            low, high = stated or (min(f.slopes), max(f.slopes))
            require(low <= least and most <= high, "a unit's stated slopes miss its own")
            least, most = low, high
            # One step of Cholesky's elimination of S, by the Sherman-Morrison formula.
            pivot = radius**2 - k[j][j]
            require(pivot > 0, "a unit's radius is too small")
            ratios = [x / pivot for x in k[j]]
            k = [[x + row[j] * y for x, y in zip(row, ratios, strict=True)] for row in k]
            k = round_matrix_up(k)
        else:
            require(least == most, "an unstable unit has no radius")
        middles.append((least + most) / 2)
        spreads.append(radius * (most - least) / 2)
    k = congruence(diagonal(middles), k)
    for j, spread in enumerate(spreads):
        k[j][j] += spread**2
    return k


def ellipsoid_holds(
    ranges: Ranges,
    square: Fraction,
    inputs: Side,
    outputs: Side,
    radii: dict[int, Vector],
    weights: Vector,
) -> bool:
    count = len(inputs.entries) * (inputs.norm == INF_NORM)
    mu, nu = weights[:count], weights[count:]
    wanted = count + len(outputs.entries) * (outputs.norm == ONE_NORM)
    require(len(weights) == wanted and all(x > 0 for x in weights), "the weights do not fit")
    start = diagonal([1 / x for x in mu] or [ONE] * len(inputs.entries))
    k, counting = congruence(transposed(inputs.entries), start), units_that_count(ranges, outputs)
    for node, layer in enumerate(ranges.problem.layers):
        k = round_matrix_up(congruence(layer.weight, k))
        if layer.activations:
            k = pass_units(ranges, node, k, radii, counting)
    factor = (sum(mu) or ONE) * (sum(nu) or ONE)
    room = [[-factor * x for x in row] for row in congruence(outputs.entries, k)]
    for i, row in enumerate(room):
        row[i] += square * (nu[i] if nu else ONE)
    if outputs.norm == INF_NORM:
        return all(row[i] >= 0 for i, row in enumerate(room))
    return is_semidefinite(room)


def check_leaf(problem: Problem, region: Region, tag: int, file: Reader) -> Fraction:
    """Returns the leaf's bound."""
    if tag == EMPTY:
        multipliers = file.multipliers()
        require(
            has_no_interior(Ranges(problem, region), multipliers)
            or has_no_interior(Ranges(problem, region).work_out(), multipliers),
            "a region is not proved empty",
        )
        return ZERO
    require(tag in (TRIANGLE, *ELLIPSOIDS), f"a node with the tag {tag} is not covered")
    bound, ranges = file.number(), Ranges(problem, region).work_out()
    inputs, outputs = sides(problem)
    (first, top), (last, bottom) = (divmod(line, outputs.lines()) for line in region.lines)
    if first != last:
        top, bottom = 0, outputs.lines() - 1
    part = Side.covered if tag == TRIANGLE else Side.groups
    inputs = replace(inputs, entries=part(inputs, first, last))
    outputs = replace(outputs, entries=part(outputs, top, bottom))
    if tag == TRIANGLE:
        holds = ranges.empty or triangle_holds(ranges, bound**2, inputs, outputs)
    else:
        radii, weights = file.radii(), file.numbers()
        holds = ranges.empty or ellipsoid_holds(ranges, bound**2, inputs, outputs, radii, weights)
    file.multipliers()
    require(holds and bound >= 0, "a leaf does not prove its bound")
    return bound
