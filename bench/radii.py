"""Certified accuracy on the digits, beside batched CROWN in NumPy."""

import json
import time
from pathlib import Path

import numpy as np
from deep_models import Layers, load
from models import Array, stored
from process import BenchmarkError, measure
from table import header, percent, row, seconds, times

DATA = Path(__file__).parents[1] / "examples" / "digits.csv"
CASES = [
    ("digits-64x128x10", "inf", 0.06),
    ("digits-64x64x64x10", "inf", 0.05),
    ("digits-64x48x48x48x48x48x48x10", "inf", 0.02),
    ("digits-64x128x10", "2", 0.3),
    ("digits-64x64x64x10", "2", 0.25),
]
#: NumPy is given the best of these batch sizes.
BATCHES = (8, 32, 128)
#: Both sides are timed by the best of this many runs.
REPEATS = 3


def crown_least(
    layers: Layers,
    rows: Array,
    box: tuple[Array, Array],
    radius: float | None,
    last: tuple[Array, Array],
) -> Array:
    """Lower bounds on the outputs with `last` as the last layer, with no care for rounding.

    They hold in each row's box, or in the ball of `radius` if there is one.
    """
    low, high = box
    lines: list[tuple[Array, Array, Array]] = []

    def least(slopes: Array, constants: Array) -> Array:
        for (weight, bias), (lower, upper, offset) in zip(
            layers[: len(lines)][::-1], lines[::-1], strict=True
        ):
            negative = np.minimum(slopes, 0)
            constants = constants + (negative @ offset[..., None])[..., 0]
            slopes = slopes * lower[:, None] + negative * (upper - lower)[:, None]
            constants = constants + slopes @ bias
            slopes = (slopes.reshape(-1, len(weight)) @ weight).reshape(*slopes.shape[:2], -1)
        center, half = ((high + low) / 2, (high - low) / 2) if radius is None else (rows, None)
        if slopes.ndim == 2:
            middle = center @ slopes.T
            spread = None if half is None else half @ np.abs(slopes).T
        else:
            middle = (slopes @ center[..., None])[..., 0]
            spread = None if half is None else (np.abs(slopes) @ half[..., None])[..., 0]
        if spread is None:
            spread = np.sqrt(np.einsum("...k,...k", slopes, slopes)) * radius
        bounds: Array = middle - spread + constants
        return bounds

    for weight, bias in layers[:-1]:
        below, above = np.split(least(np.vstack([weight, -weight]), np.hstack([bias, -bias])), 2, 1)
        below, above = np.minimum(below, 0), np.maximum(-above, 0)
        chord = above / np.maximum(above - below, 1e-300)
        lines.append(((above > -below).astype(np.float64), chord, -chord * below))
    return least(*last)


def crown(layers: Layers, rows: Array, labels: Array, norm: str, radius: float) -> int:
    """How many rows it certifies on the unit box."""
    box = np.maximum(rows - radius, 0), np.minimum(rows + radius, 1)
    weight, bias = layers[-1]
    own = labels.astype(int)[:, None]
    others = (own + np.arange(1, len(bias))) % len(bias)
    margins = weight[own] - weight[others], bias[own] - bias[others]
    least = crown_least(layers, rows, box, None if norm == "inf" else radius, margins)
    return int((least > 0).all(1).sum())


def timed_crown(layers: Layers, table: Array, norm: str, radius: float) -> tuple[float, float]:
    """Its certified accuracy and its seconds."""
    runs = []
    for batch in BATCHES * REPEATS:
        start = time.perf_counter()
        parts = (table[first : first + batch] for first in range(0, len(table), batch))
        count = sum(crown(layers, part[:, :-1], part[:, -1], norm, radius) for part in parts)
        runs.append((count / len(table), time.perf_counter() - start))
    return min(runs, key=lambda run: run[1])


def report(binary: str) -> None:
    table = np.loadtxt(DATA, delimiter=",", skiprows=1)
    print("The first pass is audit's plain linear bounds at the listed radius.\n")
    header(
        *("Network", "Norm", "Radius", "NumPy CROWN", "Its time", "First pass", "Speed-up"),
        *("Whole audit", "Survive an attack", "Its time"),
    )
    for name, norm, radius in CASES:
        accuracy, peer_seconds = timed_crown(load(stored(name)), table, norm, radius)
        question = ("--norm", norm, "--domain", "box:0,1", "--radii", radius, "--threads", 1)
        command = (binary, "audit", stored(name), DATA, *question, "--activation", "relu", "--json")
        output, cost = measure(*command)
        found = json.loads(output)["classifier"]
        # The first pass may take a fifth of the time limit or more, so these runs can be short.
        limit = ("--time-limit", 8 * found["first_pass"]["seconds"] + 0.1)
        others = (json.loads(measure(*command, *limit)[0]) for _ in range(REPEATS - 1))
        passes = [found["first_pass"], *(other["classifier"]["first_pass"] for other in others)]
        first = min(passes, key=lambda one: (-one["accuracy"][0], one["seconds"]))
        (whole,) = found["certified_accuracy"]
        if first["accuracy"][0] < accuracy or whole["under_attack"] < accuracy:
            raise BenchmarkError(f"{name}: CROWN certifies {accuracy}, and the audit has {whole}")
        row(
            *(name, norm, radius, percent(accuracy), seconds(peer_seconds)),
            f"{percent(first['accuracy'][0])} in {seconds(first['seconds'])}",
            times(peer_seconds / first["seconds"]),
            *(percent(whole["accuracy"]), percent(whole["under_attack"]), seconds(cost.wall)),
        )
