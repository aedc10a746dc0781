"""Vectors, matrices and linear programs in rationals."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

Vector = list[Fraction]
Matrix = list[Vector]
End = Fraction | float
Range = tuple[End, End]
ZERO, ONE = Fraction(0), Fraction(1)
TWO_NORM, INF_NORM, ONE_NORM = 0, 1, 2
#: Far more than the 53 bits with which the certificate was found.
BITS = 160


def dot(a: Iterable[Fraction], b: Iterable[Fraction]) -> Fraction:
    return sum((x * y for x, y in zip(a, b, strict=True) if x and y), ZERO)


def transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def congruence(a: Matrix, symmetric: Matrix) -> Matrix:
    """a * symmetric * a'."""
    half = [[dot(row, column) for column in symmetric] for row in a]
    return [[dot(row, other) for other in a] for row in half]


def diagonal(entries: Vector) -> Matrix:
    return [[x if i == j else ZERO for j in range(len(entries))] for i, x in enumerate(entries)]


def times(a: Fraction, b: End) -> End:
    if isinstance(b, Fraction):
        return a * b
    return ZERO if a == 0 else b if a > 0 else -b


def greatest(row: Vector, ranges: Sequence[Range]) -> End:
    """The most that <row, x> can be, for x in the ranges."""
    return sum((times(a, ends[a > 0]) for a, ends in zip(row, ranges, strict=True)), ZERO)


def round_up(x: Fraction, bits: int = BITS) -> Fraction:
    step = Fraction(2) ** (x.numerator.bit_length() - x.denominator.bit_length() - bits)
    return -(-x // step) * step


def round_matrix_up(exact: Matrix) -> Matrix:
    """Shorter entries. What is added is diagonally dominant, and so positive semidefinite."""
    short = [[round_up(x) for x in row] for row in exact]
    for i, row in enumerate(short):
        row[i] = round_up(row[i] + sum(row) - sum(exact[i]))
    return short


def is_semidefinite(matrix: Matrix) -> bool:
    while matrix:
        (pivot, *first), *rest = matrix
        if pivot < 0 or (pivot == 0 and any(first)):
            return False
        scaled = [x / pivot if x else x for x in first]
        matrix = [[x - row[0] * y for x, y in zip(row[1:], scaled, strict=True)] for row in rest]
    return True


def squared_norm(vector: Vector, norm: int) -> Fraction:
    if norm == TWO_NORM:
        return dot(vector, vector)
    sizes = [abs(x) for x in vector]
    return (max(sizes) if norm == INF_NORM else sum(sizes, ZERO)) ** 2


def cancel(rows: Matrix) -> bool:
    """Whether some convex combination of the rows is 0, so that no z makes all <row, z> positive.

    This is phase one of the simplex method, with Bland's rule against cycling.
    """
    count = len(rows)
    table = [[*column, ZERO] for column in transposed(rows)] + [[ONE] * (count + 1)]
    basis = [count + i for i in range(len(table))]
    while True:
        artificial = [row for row, name in zip(table, basis, strict=True) if name >= count]
        if not any(row[-1] for row in artificial):
            return True
        enters = next((j for j in range(count) if sum(row[j] for row in artificial) > 0), None)
        if enters is None:
            return False
        ratios = [(r[-1] / r[enters], basis[i], i) for i, r in enumerate(table) if r[enters] > 0]
        leaves = min(ratios)[2]
        pivot = [x / table[leaves][enters] for x in table[leaves]]
        table = [[x - row[enters] * y for x, y in zip(row, pivot, strict=True)] for row in table]
        table[leaves], basis[leaves] = pivot, enters
