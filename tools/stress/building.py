"""Gives kinkbound a network of the oracle's. Only this module and `couplings` use the private
builder."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import kinkbound
import numpy as np
from kinkbound import _core

from .case import Dice
from .network import Affine, Coupled, Maxima, Network, Units
from .rationals import Array


@dataclass
class Specimen:
    """One function, as the oracle and as kinkbound hold it."""

    network: Network
    graph: kinkbound.Graph
    #: Whether both number their units alike, which forged trees rely on.
    same_units: bool
    #: The size of the inputs at which the function does something.
    scale: float = 1
    #: The usual radius of a domain, in units of `scale`. Under 1, R^d is never asked about.
    radius: float = 1
    #: Points that the generator knows to be steep, and that every domain must hold.
    steep_points: list[Array] = field(default_factory=list)
    #: Whether its numbers are so extreme that a search may well stall on rounding.
    extreme: bool = False
    #: Of its input, where that is an image.
    channels: int = 1


class Window(NamedTuple):
    """How a kernel slides along one axis."""

    input: int
    output: int
    kernel: int
    stride: int
    dilation: int
    padding: int


def from_weights(layers: list[tuple[Array, Array]], name: str) -> Specimen:
    """A chain, which kinkbound reads as named tensors."""
    network = Network(layers[0][0].shape[1])
    tensors: dict[str, Array] = {}
    for k, (weight, bias) in enumerate(layers):
        network.add_layer([(network.last, weight)], bias, name if k + 1 < len(layers) else None)
        tensors |= {f"{k}.weight": weight, f"{k}.bias": bias}
    return Specimen(network, kinkbound.load_graph(tensors, activation=name), same_units=True)


def build_term(dice: Dice, builder: _core.Builder, source: int, matrix: Array, bias: Array) -> int:
    """As any of the kinds of step that can hold the matrix."""
    if np.array_equal(matrix, np.eye(len(matrix))):
        return builder.shift(source, bias)
    if dice.chance(0.25):
        rows, columns = map(np.ascontiguousarray, np.nonzero(matrix))
        return builder.sparse(source, rows, columns, matrix[rows, columns], bias)
    return builder.dense(source, np.ascontiguousarray(matrix), bias)


def from_nodes(dice: Dice, network: Network) -> Specimen:
    builder = _core.Builder(network.inputs)
    made = [0]
    for node in network.nodes:
        match node:
            case Affine(terms, bias):
                parts = [
                    build_term(
                        dice, builder, made[source], matrix, bias if k == 0 else np.zeros_like(bias)
                    )
                    for k, (source, matrix) in enumerate(terms)
                ]
                made.append(functools.reduce(builder.add, parts))
            case Units(source, names):
                made.append(builder.activate(made[source], names))
            case Maxima(source):
                made.append(builder.maxima(made[source], node.table(filler=-1)))
            case Coupled(source, rule):
                made.append(rule.build(builder, made[source]))
    same_units = not any(isinstance(node, Maxima | Coupled) for node in network.nodes)
    return Specimen(network, kinkbound.Graph(builder.finish(made[-1])), same_units)


def from_convolution(
    network: Network, kernel: Array, groups: int, windows: list[Window], transposed: bool
) -> Specimen:
    """`network` is the absolute value of this convolution."""
    sizes = [kernel.shape[1] * groups, len(kernel), groups, *windows[0], *windows[1]]
    builder = _core.Builder(network.inputs)
    flat, bias = kernel.reshape(len(kernel), -1), np.zeros(network.outputs)
    product = builder.convolution(0, np.array(sizes, np.int64), transposed, flat, bias)
    graph = kinkbound.Graph(builder.finish(builder.activate(product, ["abs"])))
    return Specimen(network, graph, same_units=True, channels=sizes[transposed])
