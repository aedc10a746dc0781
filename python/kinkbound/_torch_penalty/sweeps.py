"""The dual of the relaxation at any depth, by the sweeps of docs/theory/deep.md.

A tangent u passes a unit as middle * u + half * |u| * g, where g is a unit vector. Tangents have
the shape (lines, rank, entries), and lengths are taken along the rank. Lines are separate problems:
the outputs in the inf-norm, the inputs in the 1-norm, and a single one in the 2-norm.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .graph import Activation, TangentGraph
from .slopes import SlopeRange

_MOST_RANK = 16
#: Lines share this many vectors, but each keeps at least the least rank.
_MOST_VECTORS = 64
_LEAST_RANK = 4
#: Training would otherwise push the steepest direction into one that the tangents have lost.
_JITTER = 1e-4
#: Runs of more sweeps than this use momentum.
_MOST_PLAIN_SWEEPS = 8
#: They end early once the value has changed by less than this share, several times in a row.
_SETTLED, _SETTLED_SWEEPS = 1e-7, 4


@dataclass
class Problem:
    graph: TangentGraph
    ranges: list[SlopeRange]
    norm: float
    #: An input that is fixed has the scale 0.
    input_scale: Tensor | None
    output_scale: Tensor | None


def _lengths(tangents: Tensor) -> Tensor:
    # Faster than vector_norm along a middle axis. The floor keeps the root differentiable.
    return (tangents * tangents).sum(1, True).clamp_min(torch.finfo(tangents.dtype).tiny).sqrt()


class _SweptUnit(torch.autograd.Function):  # type: ignore[misc]
    """Backwards it turns g towards the adjoint first, which no later sweep could improve on."""

    @staticmethod
    def forward(ctx: Any, u: Tensor, slopes: SlopeRange, aims: list[Tensor], place: int) -> Tensor:
        lengths = _lengths(u)
        ctx.held = u, lengths, slopes, aims, place
        return torch.addcmul(slopes[0] * u, slopes[1] * lengths, aims[place])

    @staticmethod
    def backward(ctx: Any, *adjoints: Tensor) -> tuple[Tensor | None, ...]:
        u, lengths, (middle, half), aims, place = ctx.held
        sizes = _lengths(adjoints[0])
        aims[place] = adjoints[0] / sizes
        return torch.addcmul(middle * adjoints[0], half * sizes, u / lengths), None, None, None


def _value(problem: Problem, q: Tensor, through: Callable[[Tensor, int], Tensor]) -> Tensor:
    """One for each line. `through` takes tangents through the activation of that number."""
    lines, rank, _ = q.shape
    values = [(q if problem.input_scale is None else q * problem.input_scale).flatten(0, 1)]
    place = 0
    for node in problem.graph.nodes:
        sources = [values[source] for source in node.sources]
        if isinstance(node.action, Activation):
            values.append(through(sources[0].reshape(lines, rank, -1), place).flatten(0, 1))
            place += 1
        else:
            values.append(node.action.linear(*sources))
    outputs = values[problem.graph.output].reshape(lines, rank, -1)
    outputs = outputs if problem.output_scale is None else outputs / problem.output_scale
    value: Tensor
    if problem.norm == 1:
        value = torch.linalg.vector_norm(outputs, dim=1).sum(1)
    elif problem.norm == 2:
        value = torch.linalg.vector_norm(outputs, dim=(1, 2))
    else:
        value = torch.linalg.vector_norm(outputs.diagonal(0, 0, 2), dim=0)
    return value


class Sweeps:
    """The input's tangents and each unit's g between calls, with random numbers of their own."""

    def __init__(self, problem: Problem) -> None:
        graph = problem.graph
        widths = [node.size for node in graph.nodes if isinstance(node.action, Activation)]
        lines = {1: graph.inputs, 2: 1, math.inf: graph.outputs}[problem.norm]
        rank = min(math.isqrt(2 * sum(widths)) + 2, _MOST_RANK)
        rank = max(min(rank, _MOST_VECTORS // lines), _LEAST_RANK)
        self._norm = problem.norm
        self._generator = torch.Generator(graph.like.device).manual_seed(0)
        self._q = self._feasible(self._noise(graph.like.new_empty(lines, rank, graph.inputs)))
        aims = (self._noise(graph.like.new_empty(lines, rank, width)) for width in widths)
        self._aims = [aim / _lengths(aim) for aim in aims]

    def _noise(self, like: Tensor) -> Tensor:
        return torch.empty_like(like).normal_(generator=self._generator)

    def _feasible(self, q: Tensor) -> Tensor:
        if self._norm == 2:
            size: Tensor = torch.linalg.vector_norm(q)
            return q / size.clamp_min(torch.finfo(q.dtype).tiny)
        q = q / _lengths(q)
        return q if self._norm == math.inf else torch.diag_embed(q.diagonal(0, 0, 2), 0, 0, 2)

    def _sweep(self, problem: Problem, q: Tensor, aims: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Updates `aims`, and returns the next tangents and the value that it started from."""
        ranges = [
            tuple(end.detach() if isinstance(end, Tensor) else end for end in slopes)
            for slopes in problem.ranges
        ]
        with torch.enable_grad():
            q = q.detach().requires_grad_()
            total = _value(
                problem, q, lambda u, place: _SweptUnit.apply(u, ranges[place], aims, place)
            ).sum()
            (pull,) = torch.autograd.grad(total, q)
        return self._feasible(pull), total.detach()

    def advance(self, problem: Problem, sweeps: int) -> None:
        """Call it without gradients."""
        jitter = _JITTER / (math.sqrt(self._q.numel()) if self._norm == 2 else 1)
        q, aims = self._q + jitter * self._noise(self._q), list(self._aims)
        last, best, streak, calm = [q, *aims], 0.0, 0, 0
        for remaining in reversed(range(sweeps)):
            q, value = self._sweep(problem, q, aims)
            if sweeps > _MOST_PLAIN_SWEEPS and remaining > 0:
                calm = 0 if abs(value - best) > _SETTLED * best else calm + 1
                if calm == _SETTLED_SWEEPS:
                    break
                streak, best = streak + 1 if value >= best else 0, float(value)
                now = [q, *aims]
                ahead = [
                    torch.lerp(new, old, -streak / (streak + 3))
                    for new, old in zip(now, last, strict=True)
                ]
                last, q = now, self._feasible(ahead[0])
                aims = [aim / _lengths(aim) for aim in ahead[1:]]
        # Weights that were 0 or NaN for one step must not spoil the later ones.
        if 0 < float(q.abs().sum()) < math.inf:
            self._q, self._aims = q, aims

    def value(self, problem: Problem) -> Tensor:
        """The dual's objective. At its optimum, its gradient is that of the relaxation's value."""

        def through(u: Tensor, place: int) -> Tensor:
            middle, half = problem.ranges[place]
            return torch.addcmul(middle * u, half * _lengths(u), self._aims[place])

        return _value(problem, self._q, through).max()
