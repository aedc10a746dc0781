"""Checks a reading against the module, on random inputs.

Each input must take the same steps with the same constants. The logits must agree to half the
digits of the module's float type.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._agreement import require_agreement, term_sizes
from .._arrays import Array
from .._core import GraphModel
from .._errors import InputError
from .graph import Step, unreshaped
from .trace import Trace

_SCALES = (1.0, 0.01, 0.3, 4.0, 100.0)


def _same(first: Any, second: Any, twins: dict[Step, Step]) -> bool:
    if isinstance(first, Step):
        return twins[first] is second
    if isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor):
        return first is second or torch.equal(first.to_dense(), second.to_dense())
    return type(first) is type(second) and bool(first == second)


def _description(step: Step) -> list[Any]:
    unit = [step.unit.name, step.unit.leaks] if step.unit else []
    return [step.name, *step.shape, *unit, *step.operands()]


def same_steps(first: Trace, second: Trace) -> bool:
    if len(first.steps) != len(second.steps) or first.heads != second.heads:
        return False
    twins = dict(zip(first.steps, second.steps, strict=True))
    pairs = [(_description(one), _description(other)) for one, other in twins.items()]
    return all(
        len(one) == len(other) and all(_same(*pair, twins) for pair in zip(one, other, strict=True))
        for one, other in pairs
    )


def _observed(step: Step) -> torch.Tensor:
    """The module's own values of a step. Views are not recorded, so they are made again."""
    step = unreshaped(step)
    if step.observed is not None:
        return step.observed
    assert step.function is not None
    parts, index = step.args
    values = [_observed(part) if isinstance(part, Step) else part for part in parts]
    return torch.as_tensor(step.function([value.cpu() for value in values], index))


def _rows(tensors: list[torch.Tensor]) -> Array:
    return np.stack([tensor.detach().cpu().double().reshape(-1).numpy() for tensor in tensors])


def _tolerance(trace: Trace) -> float:
    """Half the digits of the shortest float that the module computes in."""
    types = {step.observed.dtype for step in trace.steps if step.observed is not None}
    return float(max(torch.finfo(dtype).eps for dtype in types) ** 0.5)


def _random_inputs(like: torch.Tensor) -> list[torch.Tensor]:
    generator = np.random.default_rng(0)
    return [torch.tensor(scale * generator.normal(size=like.shape)).to(like) for scale in _SCALES]


def _largest_value(trace: Trace) -> float:
    seen = (step.observed for step in trace.steps if step.observed is not None and step.size > 0)
    return max(float(values.nan_to_num(0, 0, 0).abs().max()) for values in seen)


def compare(
    model: GraphModel, trace: Trace, read: Callable[[torch.Tensor], Trace], like: torch.Tensor
) -> None:
    """Each input must take the same steps with the same constants, and give the same logits."""
    inputs = _random_inputs(like)
    logits, largest = [], []
    for x in inputs:
        again = read(x)
        if not same_steps(trace, again):
            raise InputError(
                "the module's steps or constants differ from one call to the next, so it is no "
                "fixed network: remove randomness, state and branches on the input from forward"
            )
        logits.append(_observed(again.logits))
        largest.append(_largest_value(again))
    rows, network = _rows(inputs), model.two_layer()
    sizes = np.array(largest) if network is None else term_sizes(network, rows)
    require_agreement(model, rows, _rows(logits), sizes, _tolerance(trace), "module")
