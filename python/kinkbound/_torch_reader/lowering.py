"""Hands the recorded steps to the table of ATen operators, which makes the graph."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from .._core import GraphModel, Lowering, Operand
from .._steps import floats, indices
from .graph import Kind, Step, mapped
from .trace import Trace, activation_names

_MATRIX_PRODUCTS = ("mm", "addmm", "bmm", "mv", "dot")
#: These treat each plane of an image alone, and each of its axes alone.
_SEPARABLE = ("avg_pool", "_adaptive_avg_pool", "upsample_", "_upsample_nearest")


def _constant(tensor: torch.Tensor) -> Operand:
    kind = 2 if tensor.is_floating_point() else int(tensor.dtype is not torch.bool)
    numbers = tensor.detach().to_dense().to("cpu", torch.float64).resolve_neg().numpy()
    return Lowering.constant(floats(numbers).reshape(-1), tensor.shape, kind)


def _is_empty(value: Any) -> bool:
    return isinstance(value, Step | torch.Tensor) and 0 in value.shape


def _keeps_its_weights(step: Step) -> bool:
    """Whether a product is a dense layer or a convolution. Any other becomes one matrix."""
    sources = step.sources()
    if len(sources) > 1 or step.kwargs:
        return False
    if step.name.endswith("convolution"):
        return sources[0] is step.args[0] and len(step.shape) < 5
    factors = step.args[-2:] if step.name in _MATRIX_PRODUCTS else ()
    return any(each is sources[0] for each in factors) and math.prod(factors[0].shape[:-2]) == 1


def _call_of(step: Step) -> tuple[str, tuple[Any, ...]]:
    """The ATen operator and its arguments. The recorder has a few steps of its own."""
    if step.name == "batch_norm":
        return step.name, (*step.args[:5], False, 0.0, step.args[5])
    if step.name in ("cat", "stack"):
        return step.name, ([part for part in step.args[0] if not _is_empty(part)], *step.args[1:])
    if step.name in ("mm", "addmm") and _keeps_its_weights(step):
        *bias, left, right = step.args
        if isinstance(left, Step):  # a transpose is free here, and undoes that of nn.Linear
            return "linear", (left, right.to_dense().T, *bias)
    return "mul" if step.name == "scale" else step.name, step.args


def _separable(table: Lowering, step: Step, x: Operand) -> Operand:
    """The weights as PyTorch's own kernel has them, whose last bits stored certificates name.

    A plane's matrix is a Kronecker product. Each factor shows on images that vary along its axis
    alone, though scaled by the other factors' sums.
    """

    def run(images: torch.Tensor) -> torch.Tensor:
        assert step.function is not None
        return torch.as_tensor(step.function(images.double(), *step.args[1:], **step.kwargs))

    axes, source = int(step.name[-2]), step.args[0]
    lengths, counts = source.shape[-axes:], step.shape[-axes:]
    corner = float(run(torch.ones(1, 1, *lengths, device="cpu")).flatten()[0])
    planes = source.size // math.prod(lengths)
    rows, columns, values = np.arange(planes), np.arange(planes), np.full(planes, corner)
    for axis, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        shape = [length if other == axis else 1 for other in range(axes)]
        images = torch.eye(length, device="cpu").reshape(length, 1, *shape)
        answers = run(images.expand(length, 1, *lengths).contiguous())
        factor = answers.movedim(axis + 2, 1).reshape(length, count, -1)[:, :, 0].numpy().T
        row, column = np.nonzero(factor)
        rows = np.add.outer(rows * count, row).ravel()
        columns = np.add.outer(columns * length, column).ravel()
        values = np.multiply.outer(values, factor[row, column] / corner).ravel()
    order = np.lexsort((columns, rows))
    return table.sparse(x, indices(rows[order]), indices(columns[order]), values[order], step.size)


def _result(table: Lowering, step: Step, sources: dict[Step, Operand]) -> Operand:
    def operand(value: Any) -> Any:
        if isinstance(value, Step):
            return sources[value]
        if isinstance(value, torch.Tensor):
            return _constant(value)
        return value if isinstance(value, bool | int | float | str) else None

    if not sources:
        assert step.observed is not None
        return _constant(step.observed)
    if step.kind is Kind.UNIT:
        return table.activate(sources[step.args[0]], activation_names(step))
    if step.name == "view":
        parts, places = step.args
        kept = [operand(part) for part in parts if not _is_empty(part)]
        return table.select(kept, indices(places.numpy()))
    if step.name.startswith(_SEPARABLE) and step.function is not None:
        return _separable(table, step, sources[step.args[0]])
    name, arguments = _call_of(step)
    return table.call(name, *mapped(operand, (arguments, step.kwargs)))


def lowered(trace: Trace) -> GraphModel:
    table = Lowering(trace.input.size)
    values = {trace.input: table.input()}
    for step in trace.steps:
        if step.kind is Kind.INPUT or step.size == 0:
            continue
        if step.kind is Kind.RESHAPE:
            values[step] = values[step.args[0]]
            continue
        is_product = step.kind is Kind.PRODUCT and step.name not in ("mul", "sum")
        table.begin(step.name, is_product and not _keeps_its_weights(step))
        sources = {
            source: table.opened(values[source], source.shape)
            for source in dict.fromkeys(step.sources())
            if source.size > 0
        }
        values[step] = table.built(_result(table, step, sources), step.shape)
    return table.finish(values[trace.logits])
