"""The oracle's activations, each exactly for judging and in floats for searching."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import mpmath
import numpy as np
from scipy.special import expit, ndtr

from .rationals import (
    ONE,
    ZERO,
    Array,
    Multiprecision,
    Vector,
    from_multiprecision,
    to_multiprecision,
)

#: f(c z) = c f(z) for c > 0, which lets kinkbound reason about points at infinity.
HOMOGENEOUS = [*["relu"] * 3, "abs", "leaky_relu:0.25", "leaky_relu:-0.5", "pwl:0:2,-1:0"]
SHIFTED = [
    *("relu6", "hardtanh", "hardsigmoid", "identity"),
    *("pwl:1:0,4:0", "pwl:-0.5,0.5:1,0,1:0", "pwl:0:0,1:1", "pwl:-1,0,1:0,1,-1,0:0"),
]
SMOOTH = [
    *("tanh", "tanh", "sigmoid", "gelu", "gelu_tanh", "silu", "softplus", "softsign"),
    *("elu", "elu:3", "elu:-0.5"),
]


@dataclass(frozen=True)
class PiecewiseLinear:
    """Piece k, which ends at kinks[k], is slopes[k] * z + intercepts[k]."""

    kinks: Vector
    slopes: Vector
    intercepts: Vector

    @classmethod
    def parse(cls, text: str) -> "PiecewiseLinear":
        """KINKS:SLOPES:VALUE, with the value at the first kink."""
        kinks, slopes, (value,) = (
            [Fraction(float(number)) for number in part.split(",") if number]
            for part in text.split(":")
        )
        intercepts = [value - slopes[0] * (kinks[0] if kinks else 0)]
        for k, kink in enumerate(kinks):
            intercepts.append(intercepts[k] + (slopes[k] - slopes[k + 1]) * kink)
        return cls(kinks, slopes, intercepts)

    def exactly(self, z: Fraction, rising: bool) -> tuple[Fraction, Fraction]:
        """The value, and the slope on the side to which z is moving."""
        piece = (bisect_right if rising else bisect_left)(self.kinks, z)
        return self.slopes[piece] * z + self.intercepts[piece], self.slopes[piece]

    def roughly(self, z: Array) -> tuple[Array, Array]:
        pieces = np.searchsorted(np.array(self.kinks, float), z)
        slopes = np.array(self.slopes, float)[pieces]
        return slopes * z + np.array(self.intercepts, float)[pieces], slopes


@dataclass(frozen=True)
class Smooth:
    precisely: Callable[[Multiprecision], tuple[Multiprecision, Multiprecision]]
    roughly: Callable[[Array], tuple[Array, Array]]
    #: Beyond this size of z, it is as near to its asymptotes as MANY_BITS can tell.
    far: int | None = 4200
    #: The slope and the intercept of its asymptote on the left, and on the right.
    asymptotes: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (1, 0))
    kinks: tuple[Fraction, ...] = ()

    def exactly(self, z: Fraction, rising: bool) -> tuple[Fraction, Fraction]:
        if self.far is not None and abs(z) > self.far:
            slope, intercept = self.asymptotes[z > 0]
            return slope * z + intercept, Fraction(slope)
        value, derivative = self.precisely(to_multiprecision(z))
        return from_multiprecision(value), from_multiprecision(derivative)


@dataclass(frozen=True)
class Elu:
    alpha: float
    kinks: tuple[Fraction, ...] = (ZERO,)

    def exactly(self, z: Fraction, rising: bool) -> tuple[Fraction, Fraction]:
        if z > 0 or (z == 0 and rising):
            return z, ONE
        x, alpha = to_multiprecision(max(z, Fraction(-5000))), Fraction(self.alpha)
        return alpha * from_multiprecision(mpmath.expm1(x)), alpha * from_multiprecision(
            mpmath.exp(x)
        )

    def roughly(self, z: Array) -> tuple[Array, Array]:
        x = np.minimum(z, 0)
        return np.where(z > 0, z, self.alpha * np.expm1(x)), np.where(
            z > 0, 1, self.alpha * np.exp(x)
        )


Activation = PiecewiseLinear | Smooth | Elu


def logistic(x: Multiprecision) -> Multiprecision:
    return 1 / (1 + mpmath.exp(-x))


def rough_logistic(z: Array) -> Array:
    values: Array = expit(np.clip(z, -700, 700).astype(float))
    return values


def gelu_by_tanh(x: Multiprecision) -> tuple[Multiprecision, Multiprecision]:
    factor, cubic = 2 * mpmath.sqrt(2 / mpmath.pi), mpmath.mpf("0.044715")
    gate = factor * (x + cubic * x**3)
    gate_slope = factor * (1 + 3 * cubic * x**2)
    return x * logistic(gate), logistic(gate) * (1 + x * gate_slope * logistic(-gate))


def rough_gelu(z: Array) -> tuple[Array, Array]:
    x = np.clip(z, -40, 40).astype(float)
    return z * ndtr(x), ndtr(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def softsign(z: Multiprecision) -> tuple[Multiprecision, Multiprecision]:
    return z / (1 + abs(z)), 1 / (1 + abs(z)) ** 2


NAMED: dict[str, Activation] = {
    "identity": PiecewiseLinear.parse(":1:0"),
    "relu": PiecewiseLinear.parse("0:0,1:0"),
    "abs": PiecewiseLinear.parse("0:-1,1:0"),
    "relu6": PiecewiseLinear.parse("0,6:0,1,0:0"),
    "hardtanh": PiecewiseLinear.parse("-1,1:0,1,0:-1"),
    "hardsigmoid": PiecewiseLinear.parse(f"-3,3:0,{1 / 6!r},0:0"),
    "tanh": Smooth(
        lambda x: (mpmath.tanh(x), mpmath.sech(x) ** 2),
        lambda z: (np.tanh(z), 4 * rough_logistic(2 * z) * rough_logistic(-2 * z)),
        asymptotes=((0, -1), (0, 1)),
    ),
    "sigmoid": Smooth(
        lambda x: (logistic(x), logistic(x) * logistic(-x)),
        lambda z: (rough_logistic(z), rough_logistic(z) * rough_logistic(-z)),
        asymptotes=((0, 0), (0, 1)),
    ),
    "softplus": Smooth(
        lambda x: (max(x, 0) + mpmath.log1p(mpmath.exp(-abs(x))), logistic(x)),
        lambda z: (np.logaddexp(z, 0), rough_logistic(z)),
    ),
    "silu": Smooth(
        lambda x: (x * logistic(x), logistic(x) * (1 + x * logistic(-x))),
        lambda z: (
            z * rough_logistic(z),
            rough_logistic(z) * (1 + np.clip(z, -700, 700) * rough_logistic(-z)),
        ),
    ),
    "gelu": Smooth(
        lambda x: (x * mpmath.ncdf(x), mpmath.ncdf(x) + x * mpmath.npdf(x)), rough_gelu, far=95
    ),
    "gelu_tanh": Smooth(gelu_by_tanh, rough_gelu, far=95),
    "softsign": Smooth(softsign, softsign, far=None),
    "elu": Elu(1),
}


@functools.cache
def activation(name: str) -> Activation:
    """By kinkbound's name for it."""
    kind, _, numbers = name.partition(":")
    if kind == "pwl":
        return PiecewiseLinear.parse(numbers)
    if kind == "leaky_relu":
        return PiecewiseLinear.parse(f"0:{numbers},1:0")
    return Elu(float(numbers)) if numbers else NAMED[name]
