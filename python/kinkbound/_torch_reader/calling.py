"""A module that takes or returns dicts and tuples, as a function from one tensor to one."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .._errors import InputError
from .layers import MAX_WEIGHTS
from .recorder import run

Shape = tuple[int, ...]


def _is_nested(shapes: Any) -> bool:
    return isinstance(shapes, Mapping) or (
        isinstance(shapes, list | tuple) and len(shapes) > 0 and all(map(np.iterable, shapes))
    )


def leaf_shapes(given: Any) -> list[Shape]:
    """The shapes in `input_shape`, which may be a dict or a tuple of them, in order."""
    if _is_nested(given) and len(given) > 0:
        parts = given.values() if isinstance(given, Mapping) else given
        return [shape for part in parts for shape in leaf_shapes(part)]
    try:
        shape = tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        shape = ()
    if not shape or min(shape) < 1 or np.prod(shape, dtype=float) > MAX_WEIGHTS:
        raise InputError(
            f"input_shape has {given!r:.60}, but must be positive whole numbers such as "
            "(1, 28, 28), with at most 2^28 elements in all"
        )
    return [shape]


def _filled(tree: Any, tensors: Iterator[torch.Tensor]) -> Any:
    if not _is_nested(tree):
        return next(tensors)
    if isinstance(tree, Mapping):
        return {key: _filled(part, tensors) for key, part in tree.items()}
    return tuple(_filled(part, tensors) for part in tree)


def _rows(shapes: Sequence[Sequence[int]]) -> int:
    """The length of the first axis if all have the same, and else 1."""
    lengths = {shape[0] if shape else 1 for shape in shapes}
    return lengths.pop() if len(lengths) == 1 else 1


def _named_tensors(value: Any, path: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """Under their keys or their numbers, with dots between."""
    if isinstance(value, torch.Tensor):
        yield path or "0", value
        return
    parts: Any = enumerate(value) if isinstance(value, list | tuple) else ()
    if isinstance(value, Mapping):
        parts = value.items()
    elif dataclasses.is_dataclass(value):
        parts = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    for key, part in parts:
        yield from _named_tensors(part, f"{path}.{key}" if path else str(key))


def chosen_output(returned: Any, choice: str | None) -> torch.Tensor:
    """Several outputs, with commas between their names, are joined row by row."""
    outputs = dict(_named_tensors(returned))
    if not choice and len(outputs) == 1:
        return next(iter(outputs.values()))
    fields = {field: str(place) for place, field in enumerate(getattr(returned, "_fields", ()))}
    names = [fields.get(name, name) for name in (choice or "logits").split(",")]
    if not outputs.keys() >= set(names):
        raise InputError(
            f"the module returns {len(outputs)} tensors: choose with `graph_output` among "
            f"{', '.join(map(repr, fields or outputs)):.300}"
        )
    parts = [outputs[name] for name in names]
    rows = _rows([part.shape for part in parts])
    return parts[0] if len(parts) == 1 else torch.cat([p.reshape(rows, -1) for p in parts], 1)


@dataclasses.dataclass(frozen=True)
class Calling:
    """`tree` is `input_shape` as it was given, and `output` is `graph_output`."""

    tree: Any = None
    output: str | None = None

    def joined_shape(self, shapes: Sequence[Shape]) -> Shape:
        """Several tensors are joined in order, row by row."""
        if not _is_nested(self.tree):
            return shapes[0]
        return _rows(shapes), sum(map(math.prod, shapes)) // _rows(shapes)

    def function(
        self, module: torch.nn.Module, shapes: Sequence[Shape] = ()
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        def arguments(x: torch.Tensor) -> Any:
            parts = x.split([math.prod(shape) // len(x) for shape in shapes], 1)
            tensors = (p.reshape(shape).clone() for p, shape in zip(parts, shapes, strict=True))
            return _filled(self.tree, tensors)

        def returned(x: torch.Tensor) -> Any:
            if not _is_nested(self.tree):
                return run(module, x)
            try:
                return run(module, arguments(x))
            except InputError:
                raise
            except Exception as error:  # so it takes the parts as several arguments
                parts = arguments(x)
                try:
                    return run(module, **parts) if isinstance(parts, dict) else run(module, *parts)
                except TypeError:
                    raise error from None

        return lambda x: chosen_output(returned(x), self.output)
