"""A module that keeps or returns a state, as one from an observation and a state to the next."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from .._errors import InputError
from .calling import Shape, chosen_output
from .graph import flattened, mapped
from .recorder import run

#: The name of a submodule, and that of its attribute.
Slot = tuple[str, str]


def _tensors(value: Any) -> list[torch.Tensor]:
    """Those of a tensor or of nested tuples, if all that it holds are tensors of floats."""
    parts = list(flattened(value))
    floats = all(isinstance(part, torch.Tensor) and part.is_floating_point() for part in parts)
    return parts if floats else []


def _attributes(module: nn.Module) -> Iterator[tuple[Slot, Any]]:
    for path, part in module.named_modules():
        for name, value in (*part._buffers.items(), *vars(part).items()):
            if _tensors(value):
                yield (path, name), value


def _shapes(value: Any) -> Any:
    return mapped(lambda tensor: tensor.shape, value)


@dataclass(frozen=True)
class Layout:
    """Each part of the state is a tensor or a tuple of them, whose values do not matter."""

    observation: Shape
    kept: dict[Slot, Any]
    #: The arguments after the observation, which are also the last results.
    passed: tuple[Any, ...]

    @property
    def size(self) -> int:
        return sum(part.numel() for part in flattened([*self.kept.values(), self.passed]))


def _kept(module: nn.Module, x: torch.Tensor, passed: tuple[Any, ...]) -> dict[Slot, Any]:
    """The attributes that a call leaves with other values for another input."""
    twins = copy.deepcopy(module), copy.deepcopy(module)
    for twin, observation in zip(twins, (x, x + 1), strict=True):
        for _ in range(4):  # a part of the state may reach another only a few calls later
            run(twin, observation, *passed)
    first, second = (dict(_attributes(twin)) for twin in twins)
    return {
        slot: value
        for slot, value in first.items()
        if not all(map(torch.equal, _tensors(value), _tensors(second.get(slot))))
    }


def _passed(module: nn.Module, x: torch.Tensor, given: Any) -> tuple[Any, ...]:
    """The results after the first, if the module takes them back and returns their like."""
    returned = run(copy.deepcopy(module), x, *given)
    state = tuple(returned[1:]) if isinstance(returned, tuple | list) else ()
    if _tensors(state):
        for arguments in (state, (state,)):
            with suppress(Exception):
                again = run(copy.deepcopy(module), x, *arguments)
                if _shapes(again[1:]) == _shapes(state):
                    return arguments
    return ()


def find_layout(module: nn.Module, trees: Sequence[Any], like: torch.Tensor) -> Layout | None:
    """By the first call that works. A tree has the shapes of a call's arguments."""

    def zeros(tree: Any) -> Any:
        return like.new_zeros(tree) if isinstance(tree[0], int) else tuple(map(zeros, tree))

    for tree in trees:
        with suppress(Exception):
            x, *given = zeros(tree)
            passed = _passed(module, x, given)
            layout = Layout(tuple(x.shape), _kept(module, x, passed), passed)
            return layout if layout.size > 0 else None
    return None


class OneStep(nn.Module):  # type: ignore[misc]
    """Takes and returns one vector, which ends in the state. The module keeps its attributes."""

    def __init__(self, module: nn.Module, layout: Layout, output: str | None) -> None:
        super().__init__()
        self.module, self.layout, self.output = module, layout, output
        self.training = module.training

    def _exchange(self, values: Sequence[Any]) -> list[Any]:
        old = []
        for (path, name), value in zip(self.layout.kept, values, strict=True):
            owner = self.module.get_submodule(path)
            old.append(getattr(owner, name, None))
            setattr(owner, name, value)
        return old

    def forward(self, joined: torch.Tensor) -> torch.Tensor:
        layout = self.layout
        parts = (tuple(layout.kept.values()), layout.passed)
        sizes = [math.prod(layout.observation), *(part.numel() for part in flattened(parts))]
        pieces = iter(joined.reshape(sum(sizes)).split(sizes))
        x = next(pieces).reshape(layout.observation).clone()
        kept, passed = mapped(lambda part: next(pieces).reshape(part.shape).clone(), parts)
        own = self._exchange(kept)
        try:
            returned = run(self.module, x, *passed)
        finally:
            kept = self._exchange(own)
        if passed:
            returned, *passed = returned
        state = _tensors([kept, passed])
        if [part.numel() for part in state] != sizes[1:]:
            raise InputError("the module's state changes its size from one call to the next")
        results = [chosen_output(returned, self.output), *state]
        return torch.cat([result.reshape(-1) for result in results])
