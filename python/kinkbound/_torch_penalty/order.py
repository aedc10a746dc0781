"""Maxima and sorts as steps of the penalty's graph.

Each function takes the value of its operand and then the arguments of the ATen operator.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._torch_reader.graph import Step

if TYPE_CHECKING:
    from .graph import TangentGraph

Places = NDArray[np.int64]


def _places(shape: Sequence[int]) -> Places:
    return np.arange(math.prod(shape)).reshape(shape)


def _pooled(steps: TangentGraph, x: int, shape: tuple[int, ...], windows: list[Places]) -> int:
    """One axis at a time, which takes fewer units than whole windows that overlap.

    There is one table for each of the last axes. Its rows list the positions in a window, and are
    padded with -1.
    """
    lengths = list(shape)
    for axis, table in reversed(list(enumerate(windows, len(shape) - len(windows)))):
        members = np.moveaxis(np.take(_places(lengths), table, axis), axis + 1, -1)
        padding = (table < 0).reshape(len(table), *[1] * (len(shape) - axis - 1), -1)
        groups = np.where(padding, -1, members).reshape(-1, table.shape[1])
        x = steps.extremes(x, groups)
        lengths[axis] = len(table)
    return x


def _max_pool(
    axes: int,
    steps: TangentGraph,
    x: int,
    step: Step,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,  # the step's shape shows its effect
) -> int:
    shape = step.args[0].shape
    settings = (kernel_size, stride or kernel_size, padding, dilation)
    windows = []
    for length, count, size, jump, before, gap in zip(
        shape[-axes:],
        step.shape[-axes:],
        *(np.broadcast_to(s, axes) for s in settings),
        strict=True,
    ):
        table = np.arange(count)[:, np.newaxis] * jump + np.arange(size) * gap - before
        windows.append(np.where((table >= 0) & (table < length), table, -1))
    return _pooled(steps, x, shape, windows)


def _adaptive_max_pool(steps: TangentGraph, x: int, step: Step, output_size: Sequence[int]) -> int:
    shape = step.args[0].shape
    windows = []
    for length, count in zip(shape[-len(output_size) :], output_size, strict=True):
        starts = np.arange(count)[:, np.newaxis] * length // count
        ends = -(-np.arange(1, count + 1)[:, np.newaxis] * length // count)
        table = starts + np.arange((ends - starts).max())
        windows.append(np.where(table < ends, table, -1))
    return _pooled(steps, x, shape, windows)


def _extreme(
    sign: int,
    steps: TangentGraph,
    x: int,
    step: Step,
    dim: int | Sequence[int] = (),
    keepdim: bool = False,
) -> int:
    places = _places(step.args[0].shape or (1,))
    axes = np.atleast_1d(dim).tolist() or list(range(places.ndim))
    groups = np.moveaxis(places, axes, list(range(-len(axes), 0))).reshape(step.size, -1)
    return steps.extremes(x, groups, sign)


def _sort(
    steps: TangentGraph,
    x: int,
    step: Step,
    dim: int = -1,
    descending: bool = False,
    stable: bool = False,
) -> int:
    """As many of the first values as the step's shape has room for."""
    places = _places(step.args[0].shape or (1,))
    groups = np.moveaxis(places, dim, -1).reshape(-1, places.shape[dim])
    falling = steps.sort(x, groups)
    count = (step.shape or (1,))[dim]
    kept = np.take(places if descending else np.flip(places, dim), np.arange(count), dim)
    return steps.gather(falling, kept)


def _top(
    steps: TangentGraph,
    x: int,
    step: Step,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
) -> int:
    if k == 1:
        return _extreme(1 if largest else -1, steps, x, step, dim)
    return _sort(steps, x, step, dim, largest)


ORDERS: dict[str, Callable[..., int]] = {
    **{f"max_pool{n}d_with_indices": functools.partial(_max_pool, n) for n in (2, 3)},
    **{f"adaptive_max_pool{n}d": _adaptive_max_pool for n in (2, 3)},
    **dict.fromkeys(("max", "amax"), functools.partial(_extreme, 1)),
    **dict.fromkeys(("min", "amin"), functools.partial(_extreme, -1)),
    "sort": _sort,
    "topk": _top,
}
