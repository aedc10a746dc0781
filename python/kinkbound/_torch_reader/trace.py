"""A recorded forward pass, split into its head and the steps before that."""

from __future__ import annotations

import math
from typing import Any

import torch

from .._errors import InputError
from .graph import Kind, Step, ancestry, unreshaped

_HEADS = ("sigmoid", "tanh", "relu")
_SOFTMAXES = ("_softmax", "_log_softmax")


def _depths(steps: list[Step]) -> dict[Step, int]:
    depths: dict[Step, int] = {}
    for step in steps:
        before = max((depths[source] for source in step.sources()), default=0)
        depths[step] = before + (step.kind in (Kind.UNIT, Kind.ORDER, Kind.OTHER))
    return depths


def _softmax_name(step: Step) -> str:
    """As a step of a head, which says how many outputs it takes together and how far apart."""
    shape = step.shape or (1,)
    axis = step.args[1] % len(shape)
    stride = math.prod(shape[axis + 1 :])
    return step.name[1:] + ("" if shape[axis] == step.size > 1 else f":{shape[axis]}:{stride}")


def activation_names(step: Step) -> list[str]:
    """One for all of the step's values, or one for each."""
    assert step.unit is not None
    if step.unit.leaks is None:
        return [step.unit.name]
    return [
        f"leaky_relu:{leak!r}" for leak in step.unit.leaks.expand(step.shape).flatten().tolist()
    ]


class Trace:
    """The graph that ends in `last`, evaluated in the type and on the device of `like`."""

    def __init__(self, last: Step, like: torch.Tensor) -> None:
        self.last, self.like = last, like
        self.heads: list[str] = []
        depths = _depths(ancestry(last))
        while (head := unreshaped(last)).name in _SOFTMAXES or (
            head.kind is Kind.UNIT and head.name in _HEADS and depths[head] > 1
        ):
            self.heads.insert(0, _softmax_name(head) if head.name in _SOFTMAXES else head.name)
            last = head.args[0]
        self.logits = last
        self.depth = depths[last]
        self.steps = ancestry(last)
        self.units = [step for step in self.steps if step.kind is Kind.UNIT]
        self.width = sum(unit.size for unit in self.units)
        for step in self.steps:
            if step.kind is Kind.REFUSED:
                raise InputError(f"the module's operator '{step.name}' is refused: {step.remark}")
        inputs = [step for step in self.steps if step.kind is Kind.INPUT]
        if not inputs or last.size == 0:
            raise InputError("the module's output does not depend on its input")
        self.input = inputs[0]

    def constant(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        dense = value if value.layout is torch.strided else value.to_dense()
        dense = dense.clone() if dense.is_inference() else dense  # autograd refuses those
        return dense.to(self.like) if value.is_floating_point() else dense.to(self.like.device)
