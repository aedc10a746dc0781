"""The values and slopes of activations on a range."""

import re
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction

from .arithmetic import ONE, ZERO, End, Range, dot, round_up, times
from .rejection import require


class PiecewiseLinear:
    """Continuous: its kinks, its slopes, and its value at the first kink."""

    SPELT_OUT = {
        "relu": "pwl:0:0,1:0",
        "abs": "pwl:0:-1,1:0",
        "relu6": "pwl:0,6:0,1,0:0",
        "hardtanh": "pwl:-1,1:0,1,0:-1",
    }

    def __init__(self, name: str) -> None:
        self.name = name
        name = re.sub(r"^leaky_relu:(.*)", r"pwl:0:\1,1:0", self.SPELT_OUT.get(name, name))
        require(name.startswith("pwl:"), f"the activation {name} is not covered")
        lists = [[Fraction(float(x)) for x in part.split(",")] for part in name.split(":")[1:]]
        self.kinks, self.slopes, (self.first_value,) = lists
        require(self.kinks == sorted(set(self.kinks)), "the kinks do not rise")
        self.turns = [b - a for a, b in zip(self.slopes, self.slopes[1:], strict=False)]

    def __call__(self, u: Fraction) -> Fraction:
        bends = dot(self.turns, [max(u - kink, ZERO) for kink in self.kinks])
        return self.first_value + self.slopes[0] * (u - self.kinks[0]) + bends

    def slope_range(self, low: End, high: End) -> tuple[Fraction, Fraction]:
        # Where a pre-activation stays at a kink its gradient is 0, and any slope will do.
        last = sum(kink < high for kink in self.kinks)
        inside = self.slopes[min(last, sum(kink <= low for kink in self.kinks)) : last + 1]
        return min(inside), max(inside)

    def excess(self, slope: Fraction, low: End, high: End) -> Range:
        """The least and the greatest of f(u) - slope * u on the range."""
        corners = [u for u in (low, high, *self.kinks) if isinstance(u, Fraction)]
        values: list[End] = [self(u) - slope * u for u in corners if low <= u <= high]
        for end, outer in (low, self.slopes[0]), (high, self.slopes[-1]):
            if isinstance(end, float) and outer != slope:
                values.append(times(outer - slope, end))
        return min(values), max(values)

    def value_range(self, low: Fraction, high: Fraction) -> tuple[Fraction, Fraction]:
        values = [self(u) for u in (low, high, *self.kinks) if low <= u <= high]
        return min(values), max(values)

    def line(self, low: End, high: End, upper: bool) -> tuple[Fraction, End]:
        """The slope and offset of a line above or below f. The offset makes any slope sound."""
        least, most = self.slope_range(low, high)
        if least == most or isinstance(low, float) or isinstance(high, float):
            slope = least if least == most else ZERO
            return slope, self.excess(slope, low, high)[upper]
        point = low + Fraction(4995, 10000) * (high - low)
        chord = round_up((self(high) - self(low)) / (high - low))
        slopes = chord, self.slope_range(point, point)[0]
        lines = [(slope, self.excess(slope, low, high)[upper]) for slope in slopes]
        return (min if upper else max)(lines, key=lambda line: line[0] * point + line[1])


def logistic(u: Fraction) -> tuple[Fraction, Fraction]:
    """An interval that holds 1 / (1 + exp(-u)).

    Python's division and exp of decimals are correctly rounded, and the slope is under 1. So
    with |u| at most 200, the errors are far below 10^-70, and beyond that so is the change.
    """
    digits, u = Context(prec=80), max(min(u, Fraction(200)), Fraction(-200))
    power = digits.exp(digits.divide(Decimal(-u.numerator), Decimal(u.denominator)))
    value, error = round_up(1 / (1 + Fraction(power)), bits=240), Fraction(1, 2**230)
    return value - error, value + error


@dataclass(frozen=True)
class Sigmoid:
    """stretch * logistic(stretch * u) + 1 - stretch, which is tanh for a stretch of 2."""

    name: str
    stretch: int

    def value_range(self, low: Fraction, high: Fraction) -> tuple[Fraction, Fraction]:
        least, most = logistic(self.stretch * low)[0], logistic(self.stretch * high)[1]
        return self.stretch * (least - 1) + 1, self.stretch * (most - 1) + 1

    def slope_range(self, low: Fraction, high: Fraction) -> tuple[Fraction, Fraction]:
        least, most = logistic(self.stretch * low)[0], logistic(self.stretch * high)[1]
        shares = least, most, max(least, min(most, ONE / 2))
        slopes = [self.stretch**2 * share * (1 - share) for share in shares]
        return min(slopes), max(slopes)


Activation = PiecewiseLinear | Sigmoid


def activation_named(name: str) -> Activation:
    stretch = {"sigmoid": 1, "tanh": 2}.get(name)
    return Sigmoid(name, stretch) if stretch else PiecewiseLinear(name)
