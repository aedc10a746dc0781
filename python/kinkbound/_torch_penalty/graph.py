"""A recorded forward pass as linear maps and activations on batches of flat vectors.

It holds the module's own tensors, so it follows their updates and passes gradients to them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._torch_reader.activations import RELU
from .._torch_reader.graph import Kind, Step, Unit, mapped
from .._torch_reader.trace import Trace
from .order import ORDERS

#: Vectors pass a step that is not understood this much larger, so that its bias cannot swamp them.
_MAGNIFIED = 2.0**20


class AffineMap(Protocol):
    """Each takes one batch for each source."""

    def linear(self, *vectors: Tensor) -> Tensor: ...
    def whole(self, *points: Tensor) -> Tensor: ...
    def absolute(self, *radii: Tensor) -> Tensor:
        """With the absolute value of each entry of its matrix."""


@dataclass
class Product:
    """A dense layer or a convolution: `multiply(batch, weight, bias or None)`."""

    multiply: Callable[[Tensor, Tensor, Tensor | None], Tensor]
    weight: Tensor
    bias: Tensor | None

    def using(self, weight: Tensor, batch: Tensor) -> Tensor:
        return self.multiply(batch, weight.to(batch.dtype), None)

    def linear(self, *vectors: Tensor) -> Tensor:
        return self.using(self.weight, vectors[0])

    def whole(self, *points: Tensor) -> Tensor:
        dtype = points[0].dtype
        bias = None if self.bias is None else self.bias.to(dtype)
        return self.multiply(points[0], self.weight.to(dtype), bias)

    def absolute(self, *radii: Tensor) -> Tensor:
        return self.using(self.weight.abs(), radii[0])


@dataclass
class Selection:
    """The sum of sign * (a source's entries at these places, or else all of them)."""

    terms: list[tuple[int, Tensor | None]]

    def _sum(self, batches: Sequence[Tensor], signed: bool) -> Tensor:
        parts = []
        for (sign, places), batch in zip(self.terms, batches, strict=True):
            part = batch if places is None else batch.index_select(1, places)
            parts.append(-part if signed and sign < 0 else part)
        return sum(parts[1:], parts[0])

    def linear(self, *vectors: Tensor) -> Tensor:
        return self._sum(vectors, True)

    def whole(self, *points: Tensor) -> Tensor:
        return self._sum(points, True)

    def absolute(self, *radii: Tensor) -> Tensor:
        return self._sum(radii, False)


class Concatenation:
    def linear(self, *vectors: Tensor) -> Tensor:
        return torch.cat(vectors, 1)

    whole = absolute = linear


@dataclass
class Replayed:
    """Any other affine step, by its own operator."""

    step: Step
    sources: list[Step]
    trace: Trace

    def _run(self, batches: Sequence[Tensor], absolute: bool = False) -> Tensor:
        def one(*vectors: Tensor) -> Tensor:
            given = dict(zip(self.sources, vectors, strict=True))

            def value_of(operand: Any) -> Any:
                if isinstance(operand, Step):
                    return given[operand].reshape(operand.shape)
                value = self.trace.constant(operand)
                return value.abs() if absolute and isinstance(value, Tensor) else value

            assert self.step.function is not None
            args, kwargs = mapped(value_of, (self.step.args, self.step.kwargs))
            return torch.as_tensor(self.step.function(*args, **kwargs)).reshape(-1)

        result: Tensor = torch.vmap(one)(*batches)
        return result

    def _without_bias(self, batches: Sequence[Tensor], absolute: bool) -> Tensor:
        padded = [torch.nn.functional.pad(_MAGNIFIED * batch, (0, 0, 0, 1)) for batch in batches]
        values = self._run(padded, absolute)
        return (values[:-1] - values[-1]) / _MAGNIFIED

    def linear(self, *vectors: Tensor) -> Tensor:
        return self._without_bias(vectors, False)

    def whole(self, *points: Tensor) -> Tensor:
        return self._run(points)

    def absolute(self, *radii: Tensor) -> Tensor:
        # Outside products, the weights that an entry gives one source have one sign.
        alone = torch.eye(len(radii)).to(radii[0])
        batches = [alone[:, place, None] * radius for place, radius in enumerate(radii)]
        return self._without_bias(batches, self.step.kind is Kind.PRODUCT).abs().sum(0, True)


@dataclass
class Activation:
    unit: Unit
    shape: tuple[int, ...]


@dataclass
class Node:
    """Value 0 is the input, and node i gives value i + 1."""

    sources: tuple[int, ...]
    action: AffineMap | Activation
    size: int


def _product(step: Step, trace: Trace) -> Product | None:
    sources = step.sources()
    if len(sources) != 1 or step.kwargs:
        return None
    source = sources[0]

    def stored(tensor: Any) -> Any:
        plain = tensor is None or (tensor.layout is torch.strided and not tensor.is_inference())
        return tensor if plain else trace.constant(tensor)

    if step.name.endswith("convolution") and step.args[0] is source:

        def convolve(batch: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
            images = batch.reshape(-1, *source.shape[1:])
            return torch.convolution(images, weight, bias, *step.args[3:9]).reshape(len(batch), -1)

        return Product(convolve, stored(step.args[1]), stored(step.args[2]))
    if step.name not in ("mm", "addmm") or step.args[-2] is not source or step.shape[0] != 1:
        return None
    weight = stored(step.args[-1])
    whole = weight._base
    transposed = whole is not None and whole.dim() == 2 and whole.mT.is_set_to(weight)
    bias = stored(step.args[0]) if step.name == "addmm" else None
    # The parameter itself is faster to differentiate than a view of it that outlives its updates.
    return Product(torch.nn.functional.linear, whole if transposed else weight.mT, bias)


class TangentGraph:
    """Its methods `gather`, `extremes` and `sort` are those that ORDERS calls.

    As in the certifier, the maximum and the minimum of a pair share their unit, and with
    `pools_first` a rising activation that only a maximum or a minimum reads comes after it.
    """

    def __init__(self, trace: Trace, pools_first: bool) -> None:
        self.like = trace.like
        self.inputs = trace.input.size
        self.nodes: list[Node] = []
        self._excesses: dict[tuple[int, bytes, bytes], int] = {}
        self._pools_first = pools_first
        read = [source for step in trace.steps for source in step.sources()]
        self._readers = Counter([*read, trace.logits])
        values = {trace.input: 0}
        for step in trace.steps:
            if step.kind is not Kind.INPUT:
                values[step] = self._add_step(step, values, trace)
        self.output = values[trace.logits]
        self.outputs = trace.logits.size

    def _add(self, sources: Sequence[int], action: AffineMap | Activation, size: int) -> int:
        self.nodes.append(Node(tuple(sources), action, size))
        return len(self.nodes)

    def _size(self, x: int) -> int:
        return self.nodes[x - 1].size if x else self.inputs

    def _add_step(self, step: Step, values: dict[Step, int], trace: Trace) -> int:
        sources = list(dict.fromkeys(step.sources()))
        read = [values[source] for source in sources]
        if step.kind is Kind.RESHAPE:
            return read[0]
        if step.unit is not None:
            return self._add(read, Activation(step.unit, step.shape), step.size)
        if step.kind is Kind.ORDER:
            unit = self._postponed_unit(sources[0], read[0]) if self._pools_first else None
            x = ORDERS[step.name](self, read[0], step, *step.args[1:], **step.kwargs)
            return x if unit is None else self._add([x], Activation(unit, step.shape), step.size)
        plain_sum = step.name == "add" and len(step.args) == 2 and not step.kwargs
        if plain_sum and [source.size for source in sources] == [step.size] * 2:
            return self._add(read, Selection([(1, None), (1, None)]), step.size)
        if not sources:  # a constant that overwrote what depended on the input
            return self._add([0], Replayed(step, [trace.input], trace), step.size)
        return self._add(read, _product(step, trace) or Replayed(step, sources, trace), step.size)

    def _postponed_unit(self, source: Step, x: int) -> Unit | None:
        """Takes the activation out of node x, if it can as well follow the step that reads it."""
        while source.kind is Kind.RESHAPE and self._readers[source] == 1:
            source = source.sources()[0]
        unit = source.unit
        if unit is None or unit.leaks is not None or unit.least_slope < 0:
            return None
        if self._readers[source] > 1:
            return None
        self.nodes[x - 1].action = Selection([(1, None)])
        return unit

    def _select(self, *terms: tuple[int, int, ArrayLike | None]) -> int:
        """Each term is a sign, a value and the places in it."""
        picks = [
            (sign, None if at is None else torch.tensor(np.ravel(at), device=self.like.device))
            for sign, _, at in terms
        ]
        size = self._size(terms[0][1]) if picks[0][1] is None else len(picks[0][1])
        return self._add([x for _, x, _ in terms], Selection(picks), size)

    def _excess(self, x: int, left: ArrayLike, right: ArrayLike) -> int:
        """relu(left - right)."""
        key = x, np.ravel(left).tobytes(), np.ravel(right).tobytes()
        if key not in self._excesses:
            difference = self._select((1, x, left), (-1, x, right))
            size = self._size(difference)
            self._excesses[key] = self._add([difference], Activation(RELU, (size,)), size)
        return self._excesses[key]

    def _joined(self, *parts: int) -> int:
        return self._add(parts, Concatenation(), sum(map(self._size, parts)))

    def gather(self, x: int, places: ArrayLike) -> int:
        return self._select((1, x, places))

    def extremes(self, x: int, groups: Any, sign: int = 1) -> int:
        """The largest in each row of places, or for a sign of -1 the least. Place -1 is padding."""
        groups = np.where(groups < 0, groups.max(1, keepdims=True), groups)
        while groups.shape[1] > 1:
            if groups.shape[1] % 2:
                groups = np.column_stack([groups, groups[:, -1]])
            left, right = groups[:, ::2], groups[:, 1::2]
            base = right if sign > 0 else left
            x = self._select((1, x, base), (sign, self._excess(x, left, right), None))
            groups = np.arange(left.size).reshape(left.shape)
        return self._select((1, x, groups))

    def sort(self, x: int, groups: Any) -> int:
        """Each row's places get its values in falling order, by odd-even transposition."""
        size = self._size(x)
        for turn in range(groups.shape[1]):
            left, right = groups[:, turn % 2 : -1 : 2], groups[:, turn % 2 + 1 :: 2]
            if left.size:
                excess = self._excess(x, left, right)
                larger = self._select((1, x, right), (1, excess, None))
                smaller = self._select((1, x, left), (-1, excess, None))
                places = np.arange(size)
                places[np.concatenate([left.ravel(), right.ravel()])] = size + np.arange(
                    2 * left.size
                )
                x = self._select((1, self._joined(x, larger, smaller), places))
        return x
