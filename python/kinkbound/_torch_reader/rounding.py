"""Whether multiplying out a graph's affine steps can round. In doubt, it can."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from .graph import Kind, Step


@dataclass(frozen=True)
class _Terms:
    leaves: frozenset[Step]
    weighted: bool = False  # more than a selection of the leaves' elements
    biased: bool = False


def _constants(step: Step) -> int:
    """The number of an operator's tensors, or of a sum's terms, that are constant."""
    if step.kind is Kind.SUM:
        return sum(not isinstance(operand, Step) for operand in step.args)
    operands = step.operands()
    return sum(isinstance(value, torch.Tensor) and value.is_floating_point() for value in operands)


def _exact_terms(step: Step, sources: list[_Terms]) -> _Terms | None:
    leaves = frozenset[Step]().union(*(source.leaves for source in sources))
    shared = len(leaves) < sum(len(source.leaves) for source in sources)
    weighted = any(source.weighted for source in sources)
    biases = sum(source.biased for source in sources)
    broadcast = any(source.size != step.size for source in step.sources())
    if step.kind is Kind.ROUNDED:
        return None
    if step.kind is Kind.PRODUCT:
        if weighted or biases or step.kwargs or len(sources) > 1:
            return None
        return _Terms(leaves, True, _constants(step) > 1)
    if step.kind is Kind.SUM:
        biases += _constants(step)
        if shared or biases > 1 or step.kwargs or len(step.args) > 2:
            return None
        return _Terms(leaves, weighted or broadcast, biases > 0)
    if step.name in ("where", "masked_fill"):
        return _Terms(leaves, True, True)
    padded = step.name == "constant_pad_nd" and any(step.args[2:])
    repeats = shared or step.kind is Kind.COPY
    return _Terms(leaves, weighted or repeats, biases + _constants(step) > 0 or padded)


def may_round(steps: list[Step]) -> bool:
    terms: dict[Step, _Terms] = {}
    for step in steps:
        if step.kind in (Kind.INPUT, Kind.UNIT):
            terms[step] = _Terms(frozenset([step]))
        elif exact := _exact_terms(step, [terms[source] for source in step.sources()]):
            terms[step] = exact
        else:
            return True
    return False
