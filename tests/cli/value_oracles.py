"""Chains of dense layers, and what NumPy and HiGHS say of their values."""

import json
import struct
from itertools import pairwise

import numpy as np
from scipy import optimize, special

ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "abs": np.abs,
    "hardtanh": lambda z: np.clip(z, -1, 1),
    "tanh": np.tanh,
    "silu": lambda z: z * special.expit(z),
    "elu": lambda z: np.where(z > 0, z, np.expm1(np.minimum(z, 0))),
    "gelu": lambda z: z * special.ndtr(z),
}


def random_layers(seed, *widths):
    random = np.random.default_rng(seed)
    return [
        (1.5 * random.normal(size=(b, a)) / a**0.5, random.normal(size=b) / 3)
        for a, b in pairwise(widths)
    ]


def save_layers(path, layers, activation="relu"):
    header, data = {"__metadata__": {"activation": activation}}, b""
    for place, layer in enumerate(layers):
        for part, values in zip(("weight", "bias"), layer, strict=True):
            start, data = len(data), data + np.array(values, "<f8").tobytes()
            entry = {"dtype": "F64", "shape": values.shape, "data_offsets": [start, len(data)]}
            header[f"{2 * place}.{part}"] = entry
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def forward(layers, points, activation="relu"):
    values = np.asarray(points, float)
    for weight, bias in layers[:-1]:
        values = ACTIVATIONS[activation](values @ weight.T + bias)
    return values @ layers[-1][0].T + layers[-1][1]


def subtracted(first, second):
    """The layers of first - second, for chains of one depth."""
    layers = []
    for place, ((a, p), (b, q)) in enumerate(zip(first, second, strict=True)):
        corners = np.zeros((len(a), b.shape[1])), np.zeros((len(b), a.shape[1]))
        weight = np.vstack([a, b]) if place == 0 else np.block([[a, corners[0]], [corners[1], b]])
        layers.append((weight, np.concatenate([p, q])))
    weight, bias = layers[-1]
    half = len(bias) // 2
    return [*layers[:-1], (weight[:half] - weight[half:], bias[:half] - bias[half:])]


def greatest(layers, weights, low, high):
    """The largest <weights, output> of a ReLU chain on a box, by a mixed-integer program."""
    inputs, units = len(low), sum(len(bias) for _, bias in layers[:-1])
    size, rows, tops = inputs + 2 * units, [], []
    least, most = np.zeros(size), np.ones(size)
    least[:inputs], most[:inputs] = low, high
    read = np.arange(inputs)
    for weight, bias in layers[:-1]:
        center = weight @ (least[read] + most[read]) / 2 + bias
        radius = abs(weight) @ (most[read] - least[read]) / 2
        own = read[-1] + 1 + np.arange(len(bias))
        for j, value in enumerate(own):
            sums, unit, on = np.zeros((3, size))
            sums[read], unit[value], on[value + units] = weight[j], 1, 1
            bottom, top = center[j] - radius[j], center[j] + radius[j]
            rows += [sums - unit, unit - sums - bottom * on, unit - top * on]
            tops += [-bias[j], bias[j] - bottom, 0]
            most[value] = max(top, 0)
        read = own
    cost = np.zeros(size)
    cost[read] = -np.asarray(weights) @ layers[-1][0]
    found = optimize.milp(
        cost,
        constraints=optimize.LinearConstraint(np.array(rows), ub=tops),
        bounds=optimize.Bounds(least, most),
        integrality=np.arange(size) >= inputs + units,
        options={"mip_rel_gap": 1e-9},
    )
    assert found.success
    # The solver's own value has its tolerances in it.
    return float(forward(layers, np.clip(found.x[:inputs], low, high)) @ weights)


def extremes(layers, low, high):
    """The least and the greatest value of each output."""
    picks = np.eye(len(layers[-1][1]))
    least = [-greatest(layers, -pick, low, high) for pick in picks]
    return np.array(least), np.array([greatest(layers, pick, low, high) for pick in picks])


def grid(inputs, side):
    """Points of [-1, 1]^inputs."""
    return np.stack(np.meshgrid(*[np.linspace(-1, 1, side)] * inputs), -1).reshape(-1, inputs)
