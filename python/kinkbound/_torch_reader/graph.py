"""The steps of a forward pass that depend on its input, as a graph without mutation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import torch


class Kind(Enum):
    INPUT = auto()
    RESHAPE = auto()  # keeps the elements in row-major order
    MOVE = auto()  # copies each element at most once
    COPY = auto()  # may repeat elements
    SUM = auto()
    PRODUCT = auto()  # with a constant factor, which becomes the weights as it is
    ROUNDED = auto()  # affine, with weights that have to be worked out
    UNIT = auto()
    ORDER = auto()  # takes maxima or sorts
    OTHER = auto()  # left to the table of ATen operators, which reads or refuses it
    REFUSED = auto()  # an error only if it reaches the output


@dataclass(frozen=True)
class Unit:
    """An activation: kinkbound's name for it, and the range of its slope."""

    name: str
    least_slope: float = 0.0
    greatest_slope: float = 1.0
    #: PReLU's slopes for negative values, one for each element. They replace `least_slope`.
    leaks: torch.Tensor | None = None


@dataclass(eq=False)
class Step:
    """`function(*args, **kwargs)`, where the arguments hold constants and earlier steps."""

    kind: Kind
    name: str
    shape: tuple[int, ...]
    function: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    unit: Unit | None = None
    #: Why it is refused, or else what reading it assumes.
    remark: str = ""
    #: What the module itself computed here.
    observed: torch.Tensor | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def operands(self) -> list[Any]:
        return list(flattened([self.args, list(self.kwargs.values())]))

    def sources(self) -> list[Step]:
        return [operand for operand in self.operands() if isinstance(operand, Step)]


def flattened(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from flattened(item)
    else:
        yield value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(mapped(function, item) for item in value)
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    return function(value)


def ancestry(last: Step) -> list[Step]:
    """`last` and all that it depends on, each after its sources."""
    ordered: dict[Step, None] = {}
    pending = [(last, False)]
    while pending:
        step, ready = pending.pop()
        if ready:
            ordered[step] = None
        elif step not in ordered:
            pending.append((step, True))
            pending.extend((source, False) for source in reversed(step.sources()))
    return list(ordered)


def reshaped(step: Step, shape: tuple[int, ...], remark: str = "") -> Step:
    return Step(Kind.RESHAPE, "reshape", shape, torch.reshape, (step, shape), remark=remark)


def unreshaped(step: Step) -> Step:
    while step.kind is Kind.RESHAPE:
        step = step.args[0]
    return step


def refused(name: str, shape: tuple[int, ...], reason: str) -> Step:
    return Step(Kind.REFUSED, name, shape, remark=reason)
