"""Small networks of dense layers, made to be awkward."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .activations import HOMOGENEOUS, SHIFTED, SMOOTH
from .building import Specimen, from_nodes, from_weights
from .case import Dice
from .network import Maxima, Network
from .rationals import Array

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Style:
    """How the layers of one network are drawn."""

    dice: Dice
    #: Small whole weights make kinks coincide and values tie.
    whole: bool
    biased: bool
    #: Units that repeat, cancel, nearly do so, or are never or always on.
    degenerate: bool

    @classmethod
    def draw(cls, dice: Dice) -> "Style":
        return cls(dice, dice.chance(0.45), dice.chance(0.7), dice.chance(0.75))

    def layer(self, rows: int, columns: int) -> tuple[Array, Array]:
        dice = self.dice
        if self.whole:
            weight = dice.integers(-2, 3, (rows, columns)).astype(float)
            bias = dice.integers(-2, 3, rows) / 2 * self.biased
        else:
            weight = dice.normal(0, 1.5 / columns**0.5, (rows, columns))
            bias = dice.normal(0, 0.6, rows) * self.biased
        if not self.degenerate:
            return weight, bias
        for _ in range(dice.below(3) if rows > 1 else 0):
            copy, original = dice.choice(rows, 2, replace=False)
            factor = dice.pick([1, 1, -1, -1, 2, 0, 1 + 2.0**-40, -1 + 2.0**-52])
            weight[copy] = factor * weight[original]
            bias[copy] = factor * bias[original] + dice.pick([0, 0, 0, 1e-9, 1]) * self.biased
        if columns > 1 and dice.chance(0.25):
            weight[:, 0] = -weight[:, 1]
        if dice.chance(0.06):
            off, on = (weight, bias - 100), (weight, bias + 100)
            return dice.pick([off, on, (-abs(weight), -abs(bias)), (0 * weight, 0 * bias)])
        return weight, bias

    def chain(self, sizes: list[int]) -> Layers:
        return [self.layer(rows, columns) for columns, rows in pairwise(sizes)]


def small_layers(dice: Dice, inputs: list[int], widest: int = 5) -> Layers:
    hidden = [dice.between(1, widest) for _ in range(dice.between(1, 5))]
    return Style.draw(dice).chain([dice.pick(inputs), *hidden, dice.between(1, 4)])


def kinked_chain(dice: Dice) -> Specimen:
    layers = small_layers(dice, [1, 2, 2, 3, 3, 4, 6, 9, 12])
    return from_weights(layers, dice.pick(HOMOGENEOUS + SHIFTED))


def smooth_chain(dice: Dice) -> Specimen:
    gain = dice.pick([1, 1, 1, 3, 20])
    layers = small_layers(dice, [1, 1, 2, 2, 3, 4, 7, 11])
    return from_weights([(gain * w, gain * b) for w, b in layers], dice.pick(SMOOTH))


def broad_chain(dice: Dice) -> Specimen:
    """So many units switch that `gains` looks for no witness, and reuses its first ranges."""
    hidden = [dice.between(30, 40) for _ in range(dice.between(2, 3))]
    layers = Style.draw(dice).chain([dice.between(1, 4), *hidden, dice.between(1, 2)])
    return from_weights(layers, dice.pick(HOMOGENEOUS + SHIFTED + SMOOTH))


def mostly_stable_chain(dice: Dice) -> Specimen:
    """Wide, and on so small a domain that the checker folds the stable units away."""
    style = replace(Style.draw(dice), whole=False)
    layers = style.chain([dice.pick([3, 30]), 110, 110, 110, dice.between(1, 3)])
    return replace(from_weights(layers, dice.pick(HOMOGENEOUS)), radius=0.002)


def rescaled_chain(dice: Dice) -> Specimen:
    """Each layer or unit is scaled by a huge power of two, which the next layer undoes."""
    layers = small_layers(dice, [1, 2, 2, 3], widest=4)
    most, by_unit = dice.pick([30, 100, 300, 500]), dice.chance(0.5)
    of_inputs = dice.pick([0, 0, -100, 100])
    exponents = [np.full(layers[0][0].shape[1], of_inputs)]
    for _, bias in layers:
        exponents.append(
            np.resize(dice.integers(-most, most + 1, len(bias) if by_unit else 1), len(bias))
        )
    exponents[-1][:] = dice.pick([0, 0, int(exponents[-1][0]), -1000, 900])
    scaled = [
        (np.ldexp(weight, np.clip(own[:, None] - before, -1074, 1015)), np.ldexp(bias, own))
        for (weight, bias), (before, own) in zip(layers, pairwise(exponents), strict=True)
    ]
    specimen = from_weights(scaled, dice.pick(2 * HOMOGENEOUS + SHIFTED + SMOOTH))
    return replace(specimen, scale=2.0**of_inputs, extreme=True)


def overflowing_chain(dice: Dice) -> Specimen:
    """Values near the largest float64, or an activation so steep that the weights underflow."""
    layers = small_layers(dice, [1, 2], widest=2)
    if dice.chance(0.3):
        steep = 2.0 ** dice.pick([200, 600, 1000])
        layers[1:-1] = [(weight / steep, bias) for weight, bias in layers[1:-1]]
        layers[-1] = layers[-1][0] * 2.0 ** dice.pick([0, -100, -500]), layers[-1][1]
        names = [f"leaky_relu:{steep!r}", f"pwl:1:0,{steep!r}:0"]
    else:
        (weight, bias), (next_weight, next_bias) = layers[:2]
        factor = dice.uniform(0.02, 0.9) * 1e308 / max(abs(weight).sum(axis=1).max(), 1)
        layers[:2] = (weight * factor, bias), (next_weight / factor, next_bias)
        names = dice.pick([HOMOGENEOUS + SHIFTED + SMOOTH, ["pwl:1:0,64:0", "pwl:1:-9,1:0"]])
    return replace(from_weights(layers, dice.pick(names)), extreme=True)


def needle(dice: Dice) -> Specimen:
    """A steep, thin ridge behind the first layer, which a search is unlikely to meet."""
    network, style = Network(dice.pick([1, 2, 2, 3, 5, 10])), Style.draw(dice)
    smooth = dice.chance(0.4)
    name = dice.pick(SMOOTH if smooth else HOMOGENEOUS)
    weight, bias = replace(style, whole=False, degenerate=False).layer(4, network.inputs)
    first = network.add_layer([(0, weight)], bias, name)

    spot, normal = dice.uniform(-0.5, 0.5, network.inputs), dice.normal(size=4)
    width = 2.0 ** -dice.pick([8, 14, 25, 40])
    level = float(normal @ network.roughly(spot[None]).values[:, 0])
    if smooth:
        step = dice.pick(["tanh", "softsign"])
        ridge = network.add_layer([(first, normal[None] / width)], np.array([-level / width]), step)
        profile = np.array([[width]])
    else:
        edges = np.array([width, 0, -width]) - level
        ridge = network.add_layer([(first, np.tile(normal, (3, 1)))], edges, "relu")
        profile = np.array([[1.0, -2, 1]])

    weight, bias = style.layer(2, 4)
    heights = 8 * dice.normal(size=(2, 1)).round(1)
    joined = network.add_layer([(first, weight), (ridge, heights * profile)], bias, name)
    weight, bias = style.layer(dice.between(1, 2), 2)
    network.add_layer([(joined, weight)], bias)
    near = [spot + dice.normal(0, width / 4, network.inputs) for _ in range(6)]
    return replace(from_nodes(dice, network), steep_points=near)


def branches(dice: Dice, maxima: float = 0) -> Specimen:
    """Residuals, long skips, layers with no activation, and layers with several."""
    network, style = Network(dice.pick([1, 2, 2, 3, 3, 5, 9])), Style.draw(dice)
    names = dice.pick(
        [["relu"], HOMOGENEOUS, HOMOGENEOUS + SHIFTED, HOMOGENEOUS + SHIFTED + SMOOTH]
    )
    layers = [0]
    for _ in range(dice.between(3, 6)):
        width = network.outputs
        if width > 1 and dice.chance(maxima):
            sizes = [dice.between(1, min(width, 4)) for _ in range(3)]
            groups = [dice.choice(width, size, replace=False).tolist() for size in sizes]
            layers.append(network.add(Maxima(network.last, groups)))
            continue
        rows = dice.pick([width if width < 6 else 3, 2, 3, 4])
        weight, bias = style.layer(rows, width)
        terms = [(network.last, weight)]
        for source in dice.permutation(layers)[: dice.below(3)].tolist():
            residual = network.size(source) == rows and dice.chance(0.7)
            terms.append(
                (source, np.eye(rows) if residual else style.layer(rows, network.size(source))[0])
            )
        mixed = [dice.pick(names) for _ in range(rows)]
        options: list[str | list[str] | None] = [None, mixed[0], mixed[0], mixed]
        layers.append(network.add_layer(terms, bias, dice.pick(options)))
    weight, bias = style.layer(dice.between(1, 4), network.outputs)
    network.add_layer([(network.last, weight)], bias)
    return from_nodes(dice, network)


def branches_with_maxima(dice: Dice) -> Specimen:
    return branches(dice, maxima=0.5)
