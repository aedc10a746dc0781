"""Random domains, norms, scales and choices of inputs and outputs, and what they mean exactly."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import kinkbound
import numpy as np
from scipy import sparse

from .building import Specimen
from .case import Dice
from .rationals import ORDERS, ZERO, Array, Vector, divided, dot, exact, minus, squared_norm


@dataclass
class Domain(ABC):
    """All of it that is searched lies between `low` and `high`."""

    center: Array
    radius: float

    def __post_init__(self) -> None:
        self.low, self.high = self.center - self.radius, self.center + self.radius

    @property
    def free(self) -> list[int]:
        return list(range(len(self.center)))

    @abstractmethod
    def for_kinkbound(self) -> Any: ...

    @abstractmethod
    def holds(self, x: Vector) -> bool: ...

    @abstractmethod
    def pulled_in(self, points: Array) -> Array:
        """Nearby points that lie inside, as far as floats allow."""

    def exact_ends(self) -> tuple[Vector, Vector]:
        return exact(self.low), exact(self.high)

    def meant_point(self, x: Array) -> Vector:
        return exact(x)

    def along(self, x: Vector, direction: Vector) -> Vector:
        """The part of a direction that stays in the domain."""
        return direction


class Everywhere(Domain):
    def for_kinkbound(self) -> Any:
        return "all"

    def holds(self, x: Vector) -> bool:
        return True

    def pulled_in(self, points: Array) -> Array:
        return points


class Box(Domain):
    @property
    def free(self) -> list[int]:
        return [int(k) for k in np.flatnonzero(self.low < self.high)]

    def for_kinkbound(self) -> Any:
        return kinkbound.Box(self.low, self.high)

    def holds(self, x: Vector) -> bool:
        return all(
            a <= v <= b for a, v, b in zip(exact(self.low), x, exact(self.high), strict=True)
        )

    def pulled_in(self, points: Array) -> Array:
        margin = (self.high - self.low) * 1e-12
        return np.asarray(np.clip(points, self.low + margin, self.high - margin))

    def squeeze(self, dice: Dice) -> None:
        """Fixes some inputs, leaves some only two floats, and puts faces through the center."""
        rolls = dice.random(len(self.center))
        rolls[dice.below(len(rolls))] += 0.3
        self.low = np.where(rolls < 0.5, self.center, self.low)
        self.high = np.where(rolls < 0.26, np.nextafter(self.center, np.inf), self.high)
        self.high = np.where(rolls < 0.22, self.center, self.high)


class Ball(Domain):
    def for_kinkbound(self) -> Any:
        return kinkbound.Ball(self.radius, self.center)

    def holds(self, x: Vector) -> bool:
        return squared_norm(minus(x, exact(self.center)), "2") <= Fraction(self.radius) ** 2

    def pulled_in(self, points: Array) -> Array:
        away = points - self.center
        lengths = np.linalg.norm(away, axis=1, keepdims=True) / self.radius
        return np.asarray(self.center + away / np.maximum(lengths * (1 + 1e-7), 1))


class Sphere(Domain):
    def for_kinkbound(self) -> Any:
        return "sphere"

    def holds(self, x: Vector) -> bool:
        return dot(x, x) == 1

    def pulled_in(self, points: Array) -> Array:
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))

    def meant_point(self, x: Array) -> Vector:
        """Where the line from the farthest pole through x meets the sphere again."""
        pole, axis = np.zeros(len(x)), abs(x).argmax()
        pole[axis] = -1 if x[axis] > 0 else 1
        line = minus(exact(x), exact(pole))
        step = 2 * dot(exact(pole), line) / dot(line, line)
        return minus(exact(pole), [step * entry for entry in line])

    def along(self, x: Vector, direction: Vector) -> Vector:
        outward = dot(x, direction)
        return minus(direction, [outward * entry for entry in x])


@dataclass
class Noise(Domain):
    """Around a state. Its ends are exact sums, which need not be floats."""

    noise: Array
    norm: str

    def __post_init__(self) -> None:
        self.low, self.high = self.center - self.noise, self.center + self.noise

    @property
    def free(self) -> list[int]:
        return [int(k) for k in np.flatnonzero(self.noise)]

    def for_kinkbound(self) -> Any:
        raise NotImplementedError("kinkbound takes the states and the noise apart")

    def exact_ends(self) -> tuple[Vector, Vector]:
        center = exact(self.center)
        return minus(center, exact(self.noise)), minus(center, exact(-self.noise))

    def holds(self, x: Vector) -> bool:
        step = minus(x, exact(self.center))
        shares = divided([step[k] for k in self.free], self.noise[self.free])
        return (
            not any(np.delete(np.array(step), self.free)) and squared_norm(shares, self.norm) <= 1
        )

    def pulled_in(self, points: Array) -> Array:
        shares = np.clip(np.nan_to_num((points - self.center) / self.noise), -1, 1) * (
            self.noise > 0
        )
        lengths = np.linalg.norm(shares, ORDERS[self.norm], axis=1, keepdims=True)
        return np.asarray(self.center + self.noise * shares / np.maximum(lengths * (1 + 1e-7), 1))


def draw_domain(dice: Dice, specimen: Specimen, may_be_sphere: bool, bounded: bool) -> Domain:
    size, plain = specimen.network.inputs, specimen.scale == specimen.radius == 1
    if may_be_sphere and plain and size > 1 and dice.chance(0.05):
        return Sphere(np.zeros(size), 1)
    kinds: list[type[Domain]] = [Box, Box, Box, Ball, Everywhere]
    kind = dice.pick(kinds if specimen.radius == 1 and not bounded else kinds[:-1])
    if specimen.steep_points:
        return kind(np.zeros(size), 2)
    center = dice.pick([np.zeros(size), dice.integers(-2, 3, size) / 2, dice.normal(size=size)])
    radius = dice.pick([1, 1, 1, 0.5, 3, 0.05, 1e-7, 1e6 if plain else 1])
    domain = kind(center * specimen.scale, radius * specimen.scale * specimen.radius)
    if isinstance(domain, Box) and dice.chance(0.5):
        domain.squeeze(dice)
    return domain


class Question:
    """It starts with the defaults. Each `draw_` method may change a part, and its keywords."""

    def __init__(
        self, dice: Dice, specimen: Specimen, may_be_sphere: bool = False, bounded: bool = False
    ) -> None:
        self.dice, self.specimen, self.network = dice, specimen, specimen.network
        self.domain = draw_domain(dice, specimen, may_be_sphere, bounded)
        self.keywords: dict[str, Any] = {"domain": self.domain.for_kinkbound()}
        self.norm = self.output_norm = "2"
        self.input_scale = np.ones(self.network.inputs)
        self.output_scale = np.ones(self.network.outputs)
        #: The inputs in which two points may differ.
        self.varied = self.domain.free
        #: The outputs that count, as rows over all outputs.
        self.picks = sparse.identity(self.network.outputs, format="csr")

    def __str__(self) -> str:
        return ", ".join(f"{key}={value!r}" for key, value in reversed(self.keywords.items()))

    def _scales(self, count: int) -> Array:
        if self.dice.chance(0.33):
            return 10.0 ** self.dice.integers(-29, 30, count)
        return self.dice.uniform(0.1, 5, count)

    def draw_norm(self) -> None:
        if not isinstance(self.domain, Sphere):
            self.norm = self.output_norm = self.keywords["norm"] = self.dice.pick(
                ["2", "2", "inf", "inf", "1"]
            )

    def draw_inputs(self) -> None:
        dice, size = self.dice, self.network.inputs
        if isinstance(self.domain, Sphere):
            return
        if dice.chance(0.25):
            self.input_scale = self.keywords["input_scale"] = self._scales(size)
        if dice.chance(0.25):
            chosen = {dice.pick(self.varied), *dice.choice(size, dice.below(size)).tolist()}
            self.keywords["input"], self.varied = sorted(chosen), sorted(chosen & set(self.varied))

    def draw_output_scale(self) -> None:
        if self.dice.chance(0.2):
            self.output_scale = self.keywords["output_scale"] = self._scales(self.network.outputs)

    def draw_outputs(self) -> None:
        if self.dice.chance(0.35):
            self.output_norm = self.keywords["output_norm"] = self.dice.pick(["2", "inf", "1"])
        self.draw_picks()

    def draw_picks(self) -> None:
        dice, size = self.dice, self.network.outputs
        if dice.chance(0.15):
            self.keywords["output"] = dice.below(size)
            self.picks = self.picks[[self.keywords["output"]]]
        elif size > 1 and dice.chance(0.18):
            first, second = self.keywords["margin"] = tuple(
                dice.choice(size, 2, replace=False).tolist()
            )
            self.picks = self.picks[[first]] - self.picks[[second]]
            self.output_scale[second] = self.output_scale[first]

    def squared_slope(self, rise: Vector, run: Vector) -> Fraction:
        rise = divided(rise, self.output_scale)
        if "margin" in self.keywords:
            first, second = self.keywords["margin"]
            rise = [rise[first] - rise[second]]
        elif "output" in self.keywords:
            rise = [rise[self.keywords["output"]]]
        return squared_norm(rise, self.output_norm) / squared_norm(
            divided(run, self.input_scale), self.norm
        )

    def squared_slope_at(self, x: Vector, direction: Array) -> Fraction:
        """Pairs of the domain come as near to it as one likes, if x is inside."""
        run = self.domain.along(x, exact(direction))
        if not any(run) or not self.domain.holds(x):
            return ZERO
        return self.squared_slope(self.network.derivative(x, run), run)

    def as_asked(self, jacobians: Array) -> Array:
        """Scales an array of [output, ..., input], and keeps the rows and columns that count."""
        scaled = jacobians[..., self.varied] * self.input_scale[self.varied].astype(np.longdouble)
        rows = self.picks @ (scaled.reshape(len(scaled), -1) / self.output_scale[:, None])
        return np.reshape(rows, (-1, *scaled.shape[1:]))
