"""Small networks with products, normalisation, softmax and elementary functions."""

from dataclasses import replace

import numpy as np

from .activations import HOMOGENEOUS, SMOOTH
from .building import Specimen, from_nodes
from .case import Dice
from .couplings import Elementary, InRuns, LstmOutput, Products, Rule
from .dense_networks import Style
from .network import Coupled, Network

PARTIAL = ["sqrt", "rsqrt", "reciprocal", "log"]


def draw_rule(dice: Dice) -> tuple[Rule, int, int]:
    """With the sizes of what it takes and gives."""
    group, runs = dice.between(1, 4), dice.between(1, 2)
    size = group * runs
    kind = dice.pick(["elementary", "products", "normalisation"] * 2 + ["shares"] * 2 + ["lstm"])
    if kind == "elementary":
        return Elementary(dice.pick([*PARTIAL, "square", "exp", "sin", "cos"])), size, size
    if kind == "products":
        outputs = dice.between(1, 6)
        terms = dice.integers(0, [outputs, size, size], (dice.between(1, 12), 3)).tolist()
        return Products(outputs, terms), size, outputs
    if kind == "lstm":
        return LstmOutput(runs), 5 * runs, runs
    if kind == "shares":
        name = dice.pick(["softmax", "softmax", "log_softmax", "log_sum_exp"])
        return InRuns(name, group), size, runs if name == "log_sum_exp" else size
    name = dice.pick(["normalise", "normalise", "direction", "length"])
    if name == "length":
        return InRuns(name, group), size, runs
    return InRuns(name, group, dice.pick([0, 1e-12, 1e-5, 1e-5, 0.5])), size, size


def with_general_layers(dice: Dice, network: Network) -> Specimen:
    style = Style.draw(dice)

    def layer(size: int, gain: float = 1, names: str | None = None) -> int:
        sources = {network.last, dice.pick([network.last] * 3 + [dice.below(network.last + 1)])}
        drawn = [(k, *style.layer(size, network.size(k))) for k in sorted(sources)]
        return network.add_layer([(k, gain * weight) for k, weight, _ in drawn], drawn[0][2], names)

    for _ in range(dice.between(1, 3)):
        if dice.chance(0.4):
            layer(dice.between(1, 5), names=dice.pick([*HOMOGENEOUS, *SMOOTH]))
        rule, taken, given = draw_rule(dice)
        if isinstance(rule, Elementary) and rule.name in PARTIAL and dice.chance(0.8):
            layer(taken, names="sigmoid")
            network.add_layer([(network.last, np.eye(taken))], np.full(taken, dice.pick([0.01, 1])))
        else:
            layer(taken, dice.pick([1, 1, 1, 0.1, 10]))
        network.add(Coupled(network.last, rule, given))
    layer(dice.between(1, 4))
    specimen = from_nodes(dice, network)
    specimen.extreme = True  # No search closes many of these gaps, and a stall says nothing.
    return specimen


def general_chain(dice: Dice) -> Specimen:
    return with_general_layers(dice, Network(dice.pick([1, 2, 2, 3, 4, 6, 11, 13])))


def curved_chain(dice: Dice) -> Specimen:
    """A first smooth layer with enough inputs for the curved form, on a small domain."""
    network, style = Network(dice.between(16, 24)), Style.draw(dice)
    weight, bias = style.layer(dice.between(8, 30), network.inputs)
    network.add_layer([(0, weight)], bias, dice.pick(SMOOTH))
    if dice.chance(0.4):
        specimen = with_general_layers(dice, network)
    else:
        # Behind a sine that is all but straight, any slip in the first layer's bound shows.
        weight, bias = style.layer(dice.between(1, 3), network.outputs)
        network.add_layer([(network.last, weight / 1024)], bias / 1024)
        network.add(Coupled(network.last, Elementary("sin"), len(bias)))
        network.add_layer([(network.last, 1024 * np.eye(len(bias)))], bias)
        specimen = from_nodes(dice, network)
    return replace(specimen, radius=dice.pick([0.3, 0.1, 0.02]), extreme=True)
