"""The range of each unit's slope: on R^d, or by interval arithmetic on a box or a ball."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .._torch_network import PiecewiseLinear, activation_module
from .graph import Activation, Product, TangentGraph

#: The middle of the range and half its width: one number for all units of a node, or one for each.
SlopeRange = tuple[Tensor | float, Tensor | float]

#: Where a value or a slope turns, besides at 0.
_TURNS = {
    "silu": [-2.399357, -1.278465, 2.399357],
    "gelu": [-1.414214, -0.751792, 1.414214],
    "gelu_tanh": [-1.418504, -0.752461, 1.418504],
}
#: For the commonest activations, which spares a second pass of autograd.
_SLOPES_FROM_VALUES: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda values: values.detach().sign(),
    "tanh": lambda values: 1 - values * values,
    "sigmoid": lambda values: values - values * values,
}
#: A kink's slopes are read this far to each side of it.
_BESIDE = 1e-6


@dataclass
class Region:
    """The box center +- radius, or with `ball` the ball whose radius is each entry of `radius`."""

    center: Tensor
    radius: Tensor
    ball: bool


@functools.cache
def _shape_of(name: str) -> tuple[Callable[[Tensor], Tensor], list[float]]:
    """The activation, and the points at which it or its slope may be extreme."""
    module = activation_module(name)
    if name in ("tanh", "sigmoid", "softplus", *_TURNS):
        return module, [0.0, *_TURNS.get(name, [])]
    kinks = module.breakpoints if isinstance(module, PiecewiseLinear) else [0.0]
    return module, [kink + side * _BESIDE * (1 + abs(kink)) for kink in kinks for side in (-1, 1)]


def _leaks(activation: Activation, like: Tensor) -> Tensor:
    assert activation.unit.leaks is not None
    return activation.unit.leaks.to(like).expand(activation.shape).reshape(-1)


def _on_all(activation: Activation, like: Tensor) -> SlopeRange:
    unit = activation.unit
    least = unit.least_slope if unit.leaks is None else _leaks(activation, like)
    return (unit.greatest_slope + least) / 2, abs(unit.greatest_slope - least) / 2


def _middle_and_half(values: Tensor) -> tuple[Tensor, Tensor]:
    # With their places, extremes are quicker to differentiate.
    least = values.min(0, True).values
    half = (values.max(0, True).values - least) * 0.5
    return least + half, half


def _on_interval(activation: Activation, center: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """The activation's values and slopes at all the points where either may be extreme."""
    function, turns = _shape_of(activation.unit.name)
    low, high = center - radius, center + radius
    points = torch.cat([low, high, torch.clamp(low.new_tensor(turns)[:, None], low, high)])
    if activation.unit.leaks is not None:
        slopes = torch.where(points > 0, 1, _leaks(activation, points))
        return slopes * points, slopes
    if activation.unit.name in _SLOPES_FROM_VALUES:
        values = function(points)
        return values, _SLOPES_FROM_VALUES[activation.unit.name](values)
    differentiable = points.requires_grad
    with torch.enable_grad():
        values = function(points if differentiable else points.requires_grad_())
        (slopes,) = torch.autograd.grad(values.sum(), points, create_graph=differentiable)
    return values if differentiable else values.detach(), slopes


def slope_ranges(graph: TangentGraph, region: Region | None) -> list[SlopeRange]:
    """One for each activation of the graph, in order."""
    if region is None:
        actions = (node.action for node in graph.nodes)
        return [_on_all(action, graph.like) for action in actions if isinstance(action, Activation)]
    ranges: list[SlopeRange] = []
    intervals = [(region.center[None], region.radius[None])]
    last = max(
        (k for k, n in enumerate(graph.nodes) if isinstance(n.action, Activation)), default=-1
    )
    for node in graph.nodes[: last + 1]:
        centers, radii = zip(*(intervals[source] for source in node.sources), strict=True)
        action = node.action
        if isinstance(action, Activation):
            values, slopes = _on_interval(action, centers[0], radii[0])
            intervals.append(_middle_and_half(values))
            ranges.append(_middle_and_half(slopes))
        elif region.ball and node.sources == (0,) and isinstance(action, Product):
            squares = action.using(action.weight.square(), radii[0].square())
            tiny = torch.finfo(squares.dtype).tiny
            intervals.append((action.whole(*centers), squares.clamp_min(tiny).sqrt()))
        else:
            intervals.append((action.whole(*centers), action.absolute(*radii)))
    return ranges
