"""A second network for `diff`, and the difference of the two as one network."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .case import Dice
from .network import Affine, Network, Node, Units
from .rationals import Array


def perturbed(dice: Dice, values: Array, way: str, size: float) -> Array:
    match way:
        case "rounded":
            mantissas, exponents = np.frexp(values)
            return np.asarray(np.ldexp(np.trunc(mantissas / size) * size, exponents))
        case "pruned":
            return values * (dice.random(values.shape) > 0.15)
        case "noisy":
            return values * (1 - size * dice.uniform(0, 2, values.shape))
    return values


def shuffle_units(dice: Dice, nodes: list[Node]) -> None:
    """In each layer that only sums read, which leaves the function as it is."""
    for made, units in enumerate(nodes[:-1], start=1):
        if not isinstance(units, Units) or not isinstance(sums := nodes[units.source - 1], Affine):
            continue
        if any(not isinstance(node, Affine) and node.source == made for node in nodes):
            continue
        order = dice.permutation(len(units))
        nodes[made - 1] = Units(units.source, [units.names[k] for k in order])
        nodes[units.source - 1] = Affine([(k, m[order]) for k, m in sums.terms], sums.bias[order])
        for place, node in enumerate(nodes):
            if isinstance(node, Affine):
                terms = [(k, m[:, order] if k == made else m) for k, m in node.terms]
                nodes[place] = Affine(terms, node.bias)


def near_copy(dice: Dice, network: Network) -> Network:
    way = dice.pick(["same", "rounded", "rounded", "pruned", "noisy", "noisy"])
    size = 2.0 ** -dice.pick([0 if way == "noisy" else 2, 4, 8, 20, 50])
    nodes = [
        Affine(
            [(k, perturbed(dice, sparse.csr_array(m).toarray(), way, size)) for k, m in node.terms],
            perturbed(dice, node.bias, way, size),
        )
        if isinstance(node, Affine)
        else node
        for node in network.nodes
    ]
    if dice.chance(0.4):
        shuffle_units(dice, nodes)
    return Network(network.inputs, nodes)


def difference(first: Network, second: Network) -> Network:
    def moved(source: int) -> int:
        return source + first.last if source else 0

    both = Network(first.inputs, list(first.nodes))
    for node in second.nodes:
        if isinstance(node, Affine):
            both.add(Affine([(moved(k), matrix) for k, matrix in node.terms], node.bias))
        else:
            both.add(replace(node, source=moved(node.source)))
    identity = np.eye(first.outputs)
    both.add_layer([(first.last, identity), (both.last, -identity)], np.zeros(first.outputs))
    return both
