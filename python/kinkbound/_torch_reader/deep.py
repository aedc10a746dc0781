"""A recorded graph of any depth, step by step as PyTorch ran it.

An affine step's weights are found by running its own operator on well-chosen inputs, so its
arguments need not be understood here.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._arrays import Array
from .._core import GraphModel
from .._errors import InputError
from .._steps import Steps, floats, indices
from .graph import Kind, Step, mapped
from .layers import CHUNK_ELEMENTS, jacobian
from .order import ORDERS
from .trace import Trace, activation_names

_MOST_PROBED_WEIGHTS = 2**26
_ENTRYWISE = ("add", "sub", "rsub", "neg", "mul", "div", "scale", "batch_norm")
_MATRIX_PRODUCTS = ("mm", "addmm", "bmm", "mv", "dot")
#: These treat each plane of an image alone, and each of its axes alone.
_SEPARABLE = ("avg_pool", "_adaptive_avg_pool", "upsample_")


def _array(tensor: torch.Tensor) -> Array:
    return floats(tensor.detach().resolve_neg().numpy())


def _axis(
    length: int,
    output: int = 1,
    kernel: int = 1,
    stride: int = 1,
    dilation: int = 1,
    padding: int = 0,
) -> list[int]:
    return [length, output, kernel, stride, dilation, padding]


class _Translation:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._zeros = trace.like.new_zeros
        self.steps = Steps(trace.input.size)
        self.values = {trace.input: 0}

    def add(self, step: Step) -> None:
        self.steps.builder.name(step.name)
        if step.kind is not Kind.INPUT and step.size > 0:
            self.values[step] = self._value(step)

    def _value(self, step: Step) -> int:
        if step.kind is Kind.RESHAPE:
            return self.values[step.args[0]]
        if step.kind is Kind.UNIT:
            return self.steps.activate(self.values[step.args[0]], activation_names(step))
        if step.kind is Kind.ORDER:
            x = self.values[step.args[0]]
            return ORDERS[step.name](self.steps, x, step, *step.args[1:], **step.kwargs)
        bias = _array(self._run(step, {})).ravel()
        sources = [source for source in dict.fromkeys(step.sources()) if source.size > 0]
        terms = [
            self._term(step, source, bias if place == 0 else np.zeros(step.size))
            for place, source in enumerate(sources)
        ]
        return self.steps.total(terms or [self.steps.gather(0, np.full(step.size, -1), bias)])

    def _run(self, step: Step, given: Mapping[Step, torch.Tensor]) -> torch.Tensor:
        """The step's operator, with zeros for the sources that are not given."""

        def value_of(operand: Any) -> Any:
            if not isinstance(operand, Step):
                return self._trace.constant(operand)
            return given[operand] if operand in given else self._zeros(operand.shape)

        assert step.function is not None
        args, kwargs = mapped(value_of, (step.args, step.kwargs))
        return torch.as_tensor(step.function(*args, **kwargs))

    def _pulled(self, step: Step, source: Step, shape: tuple[int, ...], seed: Any = 1.0) -> Array:
        """The gradient of sum(seed * step) by a source of this shape."""
        with torch.enable_grad():
            x = self._zeros(shape, requires_grad=True)
            return _array(torch.autograd.grad((self._run(step, {source: x}) * seed).sum(), x)[0])

    def _term(self, step: Step, source: Step, bias: Array) -> int:
        """The part of an affine step that `source` gives, plus `bias`."""
        x = self.values[source]
        numbers = torch.arange(source.size).reshape(source.shape)
        if step.kind in (Kind.MOVE, Kind.COPY):
            moved = self._run(step, {source: numbers.to(self._trace.like) + 1})
            places = torch.where(moved != self._run(step, {}), moved - 1, -1)
            return self.steps.gather(x, _array(places), bias)
        if step.name in _ENTRYWISE:
            factors = self._pulled(step, source, step.shape)
            return self.steps.gather(x, numbers.expand(step.shape).numpy(), bias, factors)
        if step.name in ("sum", "mean"):
            factors = self._pulled(step, source, source.shape)
            seed = torch.arange(step.size).reshape(step.shape)
            rows = np.rint(self._pulled(step, source, source.shape, seed) / factors)
            return self.steps.sparse(x, rows, numbers.numpy(), factors, bias)
        if step.name.startswith(_SEPARABLE):
            return self._separable(step, source, bias)
        alone = len(step.sources()) == 1 and not step.kwargs
        if step.name.endswith("convolution") and alone and source is step.args[0]:
            if len(source.shape) in (3, 4):
                return self._convolution(step, source, bias)
        elif step.name in _MATRIX_PRODUCTS and alone:
            left, right = step.args[-2:]
            if (left is source or right is source) and math.prod(left.shape[:-2]) == 1:
                return self._matrix_product(step, source, bias)
        return self._probed(step, source, bias)

    def _matrix_product(self, step: Step, source: Step, bias: Array) -> int:
        left, right = step.args[-2:]
        inner = left.shape[-1]
        if left is source:
            weight = floats(_array(self._trace.constant(right)).reshape(inner, -1).T)
        else:
            weight = _array(self._trace.constant(left)).reshape(-1, inner)
        x, count, builder = self.values[source], source.size // inner, self.steps.builder
        if count == 1:
            return builder.dense(x, weight, bias)
        # One weight for many vectors is a convolution whose windows are those vectors.
        if right is source:
            geometry = [inner, len(weight), 1, *_axis(1), *_axis(count, count)]
            return builder.convolution(x, indices(geometry), False, weight, bias)
        geometry = [1, len(weight), 1, *_axis(count, count), *_axis(inner, kernel=inner)]
        columns = builder.convolution(x, indices(geometry), False, weight, np.zeros(step.size))
        return self.steps.gather(columns, np.arange(step.size).reshape(-1, count).T, bias)

    def _convolution(self, step: Step, source: Step, bias: Array) -> int:
        _, kernel, _, stride, padding, dilation, transposed, _, groups = step.args[:9]
        # A transposed convolution is described by the one that maps its result to its source.
        fine, coarse = (step.shape, source.shape) if transposed else (source.shape, step.shape)
        images, axes = fine[0], len(fine) - 2
        geometry = [images * fine[1], images * coarse[1], images * groups, *_axis(1) * (2 - axes)]
        settings = (np.broadcast_to(each, axes) for each in (stride, dilation, padding))
        for axis in zip(fine[2:], coarse[2:], kernel.shape[2:], *settings, strict=True):
            geometry += axis
        rows = np.tile(_array(self._trace.constant(kernel)).reshape(len(kernel), -1), (images, 1))
        x = self.values[source]
        return self.steps.builder.convolution(x, indices(geometry), bool(transposed), rows, bias)

    def _separable(self, step: Step, source: Step, bias: Array) -> int:
        """A plane's matrix is a Kronecker product. Each factor shows on images that vary along its
        axis alone, though scaled by the other factors' sums."""
        axes = int(step.name[-2])
        lengths, counts = source.shape[-axes:], step.shape[-axes:]
        corner = float(self._run(step, {source: self._zeros(1, 1, *lengths) + 1}).flatten()[0])
        planes = source.size // math.prod(lengths)
        rows, columns, values = np.arange(planes), np.arange(planes), np.full(planes, corner)
        for axis, (length, count) in enumerate(zip(lengths, counts, strict=True)):
            shape = [length if other == axis else 1 for other in range(axes)]
            images = torch.eye(length).to(self._trace.like).reshape(length, 1, *shape)
            answers = self._run(step, {source: images.expand(length, 1, *lengths).contiguous()})
            factor = _array(answers.movedim(axis + 2, 1).reshape(length, count, -1)[:, :, 0]).T
            row, column = np.nonzero(factor)
            rows = np.add.outer(rows * count, row).ravel()
            columns = np.add.outer(columns * length, column).ravel()
            values = np.multiply.outer(values, factor[row, column] / corner).ravel()
        return self.steps.sparse(self.values[source], rows, columns, values, bias)

    def _probed(self, step: Step, source: Step, bias: Array) -> int:
        if step.size * source.size > _MOST_PROBED_WEIGHTS:
            raise InputError(
                f"the module's operator '{step.name}' maps {source.size} values to {step.size}, "
                "but in this form it is read only as a matrix of at most 2^26 weights"
            )
        with torch.enable_grad():
            x = self._zeros(source.size, requires_grad=True)
            y = self._run(step, {source: x.reshape(source.shape)}).reshape(-1)
            chunk = max(1, CHUNK_ELEMENTS // max(step.size, source.size))
            matrix = _array(jacobian(y, x, chunk, False))
        rows, columns = np.nonzero(matrix)
        if 4 * len(rows) > matrix.size:
            return self.steps.builder.dense(self.values[source], matrix, bias)
        return self.steps.sparse(self.values[source], rows, columns, matrix[rows, columns], bias)


def deep_model(trace: Trace) -> GraphModel:
    translation = _Translation(trace)
    for step in trace.steps:
        translation.add(step)
    return translation.steps.builder.finish(translation.values[trace.logits])
