"""Vectors and matrices in exact arithmetic, and the ways to and from floats."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import mpmath
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Vector: TypeAlias = list[Fraction]
Array: TypeAlias = NDArray[Any]
#: A NumPy array or a sparse one of SciPy's.
Matrix: TypeAlias = Any
Multiprecision: TypeAlias = Any

ZERO, ONE = Fraction(0), Fraction(1)
#: Smooth activations are worked out to USUAL_BITS, and to MANY_BITS before a claim is called false.
USUAL_BITS, MANY_BITS = 300, 4000
mpmath.mp.prec = USUAL_BITS
#: NumPy's orders of the norms, by kinkbound's names, and the dual of each.
ORDERS = {"1": 1, "2": 2, "inf": np.inf}
DUALS = {"1": "inf", "2": "2", "inf": "1"}


def exact(values: ArrayLike) -> Vector:
    return [Fraction(value) for value in np.asarray(values, float).ravel().tolist()]


def dot(left: Iterable[Fraction], right: Iterable[Fraction]) -> Fraction:
    return sum((a * b for a, b in zip(left, right, strict=True) if a), ZERO)


def minus(left: Iterable[Fraction], right: Iterable[Fraction]) -> Vector:
    return [a - b for a, b in zip(left, right, strict=True)]


def divided(values: Iterable[Fraction], scales: ArrayLike) -> Vector:
    return [a / b for a, b in zip(values, exact(scales), strict=True)]


def squared_norm(values: Sequence[Fraction], norm: str) -> Fraction:
    if norm == "2":
        return dot(values, values)
    sizes = [abs(value) for value in values]
    return (sum(sizes, ZERO) if norm == "1" else max(sizes)) ** 2


def to_multiprecision(value: Fraction) -> Multiprecision:
    return mpmath.mpf(value.numerator) / value.denominator


def from_multiprecision(value: Multiprecision) -> Fraction:
    """What no product of float64 numbers could bring back into view is 0."""
    mantissa, exponent = mpmath.frexp(value)
    if exponent < -6000:
        return ZERO
    bits = mpmath.mp.prec
    return int(mpmath.ldexp(mantissa, bits)) * Fraction(2) ** int(exponent - bits)


def to_long_double(value: Fraction) -> Any:
    shift = value.numerator.bit_length() - value.denominator.bit_length()
    return np.ldexp(np.longdouble(float(value / Fraction(2) ** shift)), shift)


def root(square: Fraction) -> float:
    return float(mpmath.sqrt(to_multiprecision(square)))


class ExactMatrix:
    """Whole numbers over one denominator, which is many times faster than a sum of fractions."""

    def __init__(self, matrix: Matrix) -> None:
        rows = sparse.csr_array(matrix)
        self._denominator, whole = self._over_one_denominator(exact(rows.data))
        entries = list(zip(rows.indices.tolist(), whole, strict=True))
        self._rows = [entries[a:b] for a, b in zip(rows.indptr, rows.indptr[1:], strict=False)]

    @staticmethod
    def _over_one_denominator(values: Vector) -> tuple[int, list[int]]:
        common = math.lcm(*{value.denominator for value in values})
        return common, [value.numerator * (common // value.denominator) for value in values]

    def __matmul__(self, vector: Vector) -> Vector:
        common, whole = self._over_one_denominator(vector)
        common *= self._denominator
        return [Fraction(sum(weight * whole[k] for k, weight in row), common) for row in self._rows]
