"""A recorded graph as two layers: its hidden units, its heads, and its matrices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from .._errors import InputError
from .graph import Kind, Step, ancestry, mapped, unreshaped

MAX_WEIGHTS = 2**28
_HEADS = ("sigmoid", "tanh", "relu")
_CHUNK_ELEMENTS = 2**22

#: For each input or unit that a value depends on, its matrix. None stands for the identity.
_Form = dict[Step, torch.Tensor | None]


@dataclass
class Matrices:
    hidden: torch.Tensor
    output: torch.Tensor
    skip: torch.Tensor | None


def _depths(steps: list[Step]) -> dict[Step, int]:
    depths: dict[Step, int] = {}
    for step in steps:
        before = max((depths[source] for source in step.sources()), default=0)
        depths[step] = before + (step.kind is Kind.UNIT)
    return depths


class Layers:
    """The graph that ends in `last`, evaluated in the type and on the device of `like`."""

    def __init__(self, last: Step, like: torch.Tensor) -> None:
        self._like = like
        self.heads: list[str] = []
        depths = _depths(ancestry(last))
        while (head := unreshaped(last)).kind is Kind.SOFTMAX or (
            head.kind is Kind.UNIT and head.name in _HEADS and depths[head] > 1
        ):
            self.heads.insert(0, head.name)
            last = head.args[0]
        self.logits = last
        self.steps = ancestry(last)
        self.units = [step for step in self.steps if step.kind is Kind.UNIT]
        for step in self.steps:
            if step.kind in (Kind.REFUSED, Kind.SOFTMAX):
                raise InputError(f"the module's operator '{step.name}' is refused: {step.remark}")
        if depths[last] > 1:
            names = ", ".join(dict.fromkeys(unit.name for unit in self.units))
            raise InputError(
                f"the module has {depths[last]} hidden layers ({names}), but kinkbound reads "
                "networks with one: pass a block of it"
            )
        inputs = [step for step in self.steps if step.kind is Kind.INPUT]
        if not inputs or last.size == 0:
            raise InputError("the module's output does not depend on its input")
        self.input = inputs[0]
        self.width = sum(unit.size for unit in self.units)
        sides = sorted((self.input.size, self.width, last.size))
        if sides[1] * sides[2] > MAX_WEIGHTS:
            raise InputError(
                f"the module has {self.input.size} inputs, {self.width} hidden units and "
                f"{last.size} outputs, but a matrix may have at most 2^28 weights"
            )

    def constant(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        dense = value if value.layout is torch.strided else value.to_dense()
        dense = dense.clone() if dense.is_inference() else dense  # autograd refuses those
        return dense.to(self._like) if value.is_floating_point() else dense.to(self._like.device)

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
        zeros = self._like.new_zeros
        return self._evaluate(zeros(self.input.size), zeros(self.width))

    def matrices(self) -> Matrices:
        """Differentiable in the module's parameters, if gradients are enabled."""
        return self._dense_matrices() or self._matrices_by_autograd()

    def _matrices_by_autograd(self) -> Matrices:
        differentiable = torch.is_grad_enabled()
        chunk = max(1, _CHUNK_ELEMENTS // max(step.size for step in self.steps))
        with torch.enable_grad():
            x = self._like.new_zeros(self.input.size, requires_grad=True)
            h = self._like.new_zeros(self.width, requires_grad=True)
            z, logits = self._evaluate(x, h)
            pairs = ((z, x), (logits, h), (logits, x))
            return Matrices(*(_jacobian(*pair, chunk, differentiable) for pair in pairs))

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
            return self._like.new_zeros(value.size, leaf.size)
        matrix = form[leaf]
        return torch.diag(self._like.new_ones(leaf.size)) if matrix is None else matrix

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


def _jacobian(y: torch.Tensor, x: torch.Tensor, chunk: int, differentiable: bool) -> torch.Tensor:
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
        return _jacobian(pulled, seed, chunk, differentiable).T
    places = torch.arange(len(y), device=y.device)
    seeds = ((part[:, None] == places).to(y.dtype) for part in places.split(chunk))
    return torch.cat([torch.vmap(pull)(rows) for rows in seeds])
