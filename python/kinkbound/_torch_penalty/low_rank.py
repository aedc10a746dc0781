"""The dual of the relaxation at any depth, by the iterations of docs/theory/deep.md.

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

from .graph import Activation, Node, Product, TangentGraph
from .slopes import SlopeRange

_MOST_RANK = 16
#: Lines share this many vectors, but each keeps at least the least rank.
_MOST_VECTORS = 64
_LEAST_RANK = 4
#: Training would otherwise push the steepest direction into one that the tangents have lost.
_JITTER = 1e-4
#: Runs of more iterations than this use momentum.
_MOST_PLAIN_SWEEPS = 8
#: They end early once the value has changed by less than this share, several times in a row.
_SETTLED, _SETTLED_SWEEPS = 1e-7, 4
#: What an entry of a node costs, a usual convolution included.
_WORK_PER_ENTRY = 200


@dataclass
class Problem:
    graph: TangentGraph
    ranges: list[SlopeRange]
    norm: float
    #: An input that is fixed has the scale 0.
    input_scale: Tensor | None
    output_scale: Tensor | None
    #: Whether any weight needs a gradient.
    trains: bool


def _work(node: Node) -> int:
    weights = node.action.weight.numel() if isinstance(node.action, Product) else 0
    return _WORK_PER_ENTRY * node.size + 2 * weights


def _is_usable(q: Tensor) -> bool:
    return 0 < float(torch.linalg.vector_norm(q)) < math.inf


def _lengths(tangents: Tensor) -> Tensor:
    # Faster than vector_norm along a middle axis. The floor keeps the root differentiable.
    return (tangents * tangents).sum(1, True).clamp_min(torch.finfo(tangents.dtype).tiny).sqrt()


@dataclass
class _Turn:
    """What one pass backwards learns."""

    aims: list[Tensor]
    #: That of the loss's factor, which the adjoints carry.
    sign: Tensor | None = None
    pull: Tensor | None = None

    def signed(self, adjoint: Tensor) -> Tensor:
        return adjoint if self.sign is None else adjoint * self.sign


class _IteratedUnit(torch.autograd.Function):  # type: ignore[misc]
    """Backwards it turns g towards the adjoint first, which no later iteration could improve on."""

    @staticmethod
    def forward(ctx: Any, u: Tensor, middle: Any, half: Any, turn: _Turn, place: int) -> Tensor:
        lengths = _lengths(u)
        ctx.held = u, lengths, middle, half, turn, place, turn.aims[place]
        return torch.addcmul(middle * u, half * lengths, turn.aims[place])

    @staticmethod
    def backward(ctx: Any, *adjoints: Tensor) -> tuple[Tensor | None, ...]:
        u, lengths, middle, half, turn, place, aim = ctx.held
        (adjoint,) = adjoints
        if torch.is_grad_enabled():  # for a second derivative
            lengths, sizes = _lengths(u), (adjoint * aim).sum(1, True)
        else:
            sizes = turn.signed(_lengths(adjoint))
            turn.aims[place] = adjoint / sizes
        _, of_middle, of_half, *_ = ctx.needs_input_grad
        return (
            torch.addcmul(middle * adjoint, half * sizes / lengths, u),
            (adjoint * u).sum((0, 1)).reshape(middle.shape) if of_middle else None,
            (sizes * lengths).sum((0, 1)).reshape(half.shape) if of_half else None,
            None,
            None,
        )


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


class Iterations:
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
        self._turn: _Turn | None = None
        #: About as many multiplications as take the time of one iteration.
        self.work = lines * rank * sum(map(_work, graph.nodes))

    def _noise(self, like: Tensor) -> Tensor:
        return torch.empty_like(like).normal_(generator=self._generator)

    def _feasible(self, q: Tensor) -> Tensor:
        if self._norm == 2:
            size: Tensor = torch.linalg.vector_norm(q)
            return q / size.clamp_min(torch.finfo(q.dtype).tiny)
        q = q / _lengths(q)
        return q if self._norm == math.inf else torch.diag_embed(q.diagonal(0, 0, 2), 0, 0, 2)

    def _iteration(self, problem: Problem, q: Tensor, aims: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Updates `aims`, and returns the next tangents and the value that it started from."""
        ranges = [
            tuple(end.detach() if isinstance(end, Tensor) else end for end in slopes)
            for slopes in problem.ranges
        ]
        with torch.enable_grad():
            q = q.detach().requires_grad_()
            turn = _Turn(aims)
            total = _value(
                problem, q, lambda u, place: _IteratedUnit.apply(u, *ranges[place], turn, place)
            ).sum()
            (pull,) = torch.autograd.grad(total, q)
        return self._feasible(pull), total.detach()

    def advance(self, problem: Problem, iterations: int) -> None:
        """Call it without gradients."""
        q, aims = self._q, list(self._aims)
        turn, self._turn = self._turn, None
        # The user's last pass backwards was an iteration, unless its factor was 0 or it overflowed.
        if turn is not None and turn.pull is not None and _is_usable(turn.pull):
            q, aims, iterations = self._feasible(turn.signed(turn.pull)), turn.aims, iterations - 1
        jitter = _JITTER / (math.sqrt(q.numel()) if self._norm == 2 else 1)
        q = torch.add(q, self._noise(q), alpha=jitter)
        last, best, streak, calm = [q, *aims], 0.0, 0, 0
        for remaining in reversed(range(iterations)):
            q, value = self._iteration(problem, q, aims)
            if iterations > _MOST_PLAIN_SWEEPS and remaining > 0:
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
        if _is_usable(q):
            self._q, self._aims = q if iterations else self._feasible(q), aims

    def value(self, problem: Problem) -> Tensor:
        """The dual's objective. At its optimum, its gradient is that of the relaxation's value."""
        if len(self._q) == 1 and torch.is_grad_enabled() and problem.trains:
            return self._iterating_value(problem)

        def through(u: Tensor, place: int) -> Tensor:
            middle, half = problem.ranges[place]
            return torch.addcmul(middle * u, half * _lengths(u), self._aims[place])

        return _value(problem, self._q, through).max()

    def _iterating_value(self, problem: Problem) -> Tensor:
        """With one slice, the pass that finds the gradient can serve as the next iteration."""
        turn = self._turn = _Turn(list(self._aims))
        q = self._q.detach().requires_grad_()
        value = _value(
            problem, q, lambda u, place: _IteratedUnit.apply(u, *problem.ranges[place], turn, place)
        )[0]
        value.register_hook(lambda factor: setattr(turn, "sign", factor.detach().sign()))
        q.register_hook(lambda pull: setattr(turn, "pull", pull.detach()))
        return value
