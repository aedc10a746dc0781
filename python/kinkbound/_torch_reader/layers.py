"""A recorded graph as two layers, with its affine steps multiplied out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from .._errors import InputError
from .graph import Kind, Step, mapped
from .trace import Trace

MAX_WEIGHTS = 2**28
CHUNK_ELEMENTS = 2**22

#: For each input or unit that a value depends on, its matrix. None stands for the identity.
_Form = dict[Step, torch.Tensor | None]


@dataclass
class Matrices:
    hidden: torch.Tensor
    output: torch.Tensor
    skip: torch.Tensor | None


def not_two_layers(trace: Trace) -> str | None:
    """Why the steps make no two-layer network, if they do not."""
    names = dict.fromkeys(step.name for step in trace.steps if step.kind in (Kind.UNIT, Kind.ORDER))
    if other := [step.name for step in trace.steps if step.kind is Kind.OTHER]:
        return f"has the operator '{other[0]}', which is not multiplied out"
    if trace.depth > 1:
        return f"has {trace.depth} hidden layers ({', '.join(names)})"
    if any(step.kind is Kind.ORDER for step in trace.steps):
        return f"takes maxima or sorts ({', '.join(names)})"
    sides = sorted((trace.input.size, trace.width, trace.logits.size))
    if sides[1] * sides[2] > MAX_WEIGHTS:
        return (
            f"has {trace.input.size} inputs, {trace.width} hidden units and {trace.logits.size} "
            "outputs, which is more than a matrix of at most 2^28 weights holds"
        )
    return None


class Layers(Trace):
    def __init__(self, last: Step, like: torch.Tensor) -> None:
        super().__init__(last, like)
        if reason := not_two_layers(self):
            raise InputError(
                f"the module {reason}, but this needs two layers, of which one is hidden: pass a "
                "block of it. certify, verify, audit and load_graph take any depth"
            )

    def _evaluate(self, x: torch.Tensor, h: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The units' arguments and the logits, with `h` in place of the units' values."""
        values = {self.input: x.reshape(self.input.shape)}
        start = 0
        for unit in self.units:
            values[unit] = h[start : start + unit.size].reshape(unit.shape)
            start += unit.size

        def value_of(operand: Any) -> Any:
            return values[operand] if isinstance(operand, Step) else self.constant(operand)

        for step in self.steps:
            if step.function is not None:
                args, kwargs = mapped(value_of, (step.args, step.kwargs))
                values[step] = step.function(*args, **kwargs)
        arguments = [values[unit.args[0]].reshape(-1) for unit in self.units]
        return torch.cat([x[:0], *arguments]), values[self.logits].reshape(-1)

    def biases(self) -> tuple[torch.Tensor, torch.Tensor]:
        zeros = self.like.new_zeros
        return self._evaluate(zeros(self.input.size), zeros(self.width))

    def matrices(self) -> Matrices:
        """Differentiable in the module's parameters, if gradients are enabled."""
        return self._dense_matrices() or self._matrices_by_autograd()

    def _matrices_by_autograd(self) -> Matrices:
        differentiable = torch.is_grad_enabled()
        chunk = max(1, CHUNK_ELEMENTS // max(step.size for step in self.steps))
        with torch.enable_grad():
            x = self.like.new_zeros(self.input.size, requires_grad=True)
            h = self.like.new_zeros(self.width, requires_grad=True)
            z, logits = self._evaluate(x, h)
            pairs = ((z, x), (logits, h), (logits, x))
            return Matrices(*(jacobian(*pair, chunk, differentiable) for pair in pairs))

    def _dense_matrices(self) -> Matrices | None:
        """The weights as they are stored, if there are only dense layers and sums."""
        forms: dict[Step, _Form] = {}
        for step in self.steps:
            form = self._dense_form(step, forms)
            if form is None:
                return None
            forms[step] = form
        if not self.units:
            return None
        last = forms[self.logits]
        rows = [self._block(forms[unit.args[0]], unit, self.input) for unit in self.units]
        columns = [self._block(last, self.logits, unit) for unit in self.units]
        skip = self._block(last, self.logits, self.input) if self.input in last else None
        return Matrices(torch.cat(rows), torch.cat(columns, dim=1), skip)

    def _block(self, form: _Form, value: Step, leaf: Step) -> torch.Tensor:
        if leaf not in form:
            return self.like.new_zeros(value.size, leaf.size)
        matrix = form[leaf]
        return torch.diag(self.like.new_ones(leaf.size)) if matrix is None else matrix

    def _dense_form(self, step: Step, forms: dict[Step, _Form]) -> _Form | None:
        sources = step.sources()
        if step.kind in (Kind.INPUT, Kind.UNIT):
            return {step: None}
        if step.kind is Kind.RESHAPE:
            return forms[sources[0]]
        if step.kwargs:
            return None
        if step.name in ("mm", "addmm") and step.shape[0] == 1 and len(sources) == 1:
            if step.args[-2] is not sources[0]:
                return None
            weight = self.constant(step.args[-1]).T
            return {
                leaf: weight if matrix is None else weight @ matrix
                for leaf, matrix in forms[sources[0]].items()
            }
        if step.name == "add" and len(step.args) == 2:
            if any(source.size != step.size for source in sources):
                return None
            total = dict(forms[sources[0]])
            for source in sources[1:]:
                for leaf, matrix in forms[source].items():
                    if leaf in total:
                        earlier = self._block(total, step, leaf)
                        matrix = earlier + self._block(forms[source], step, leaf)
                    total[leaf] = matrix
            return total
        return None


def jacobian(y: torch.Tensor, x: torch.Tensor, chunk: int, differentiable: bool) -> torch.Tensor:
    """The matrix of an affine map, in as many passes as its shorter side has elements."""

    def pull(seed: torch.Tensor, graph: bool = differentiable) -> Any:
        return torch.autograd.grad(
            y, x, seed, retain_graph=True, create_graph=graph, allow_unused=True
        )[0]

    seed = torch.zeros_like(y, requires_grad=True)
    pulled = pull(seed, True) if y.requires_grad and len(x) and len(y) else None
    if pulled is None:
        return x.new_zeros(len(y), len(x))
    if len(y) > len(x):
        return jacobian(pulled, seed, chunk, differentiable).T
    places = torch.arange(len(y), device=y.device)
    seeds = ((part[:, None] == places).to(y.dtype) for part in places.split(chunk))
    return torch.cat([torch.vmap(pull)(rows) for rows in seeds])
