"""`range` beside SCIP, `sensitivity` beside CROWN, and how `sensitivity` grows with the rows."""

import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import deep_mip
import deep_models
import mip
import numpy as np
import pyscipopt
from deep_models import Layers
from models import Array, stored
from process import BenchmarkError, Cost, measure
from radii import DATA, crown_least
from table import figure, header, percent, row, seconds, times

NOISY = (
    ("digits-64x64x64x10", 0.1),
    ("digits-64x48x48x48x48x48x48x10", 0.05),
    ("digits-64x64x64x10", 0.3),
    ("digits-64x48x48x48x48x48x48x10", 0.1),
)
POLICY, POLICY_NOISE = (24, 128, 128, 6), 0.1
ROWS = 20
RELU = "--activation", "relu"


def run(binary: str, *words: object) -> tuple[dict[str, Any], Cost]:
    output, cost = measure(binary, *words, "--threads", 1, "--json")
    return json.loads(output), cost


def scip_end(layers: Layers, sense: str, gap: float) -> tuple[float, bool, float]:
    """A value that the output attains, whether it is within `gap` of the end, and the CPU time."""
    model = pyscipopt.Model()
    values, (weight, bias) = deep_mip.add_units(model, layers)[1], layers[-1]
    terms = (w * v for w, v in zip(weight[0].tolist(), values, strict=True))
    model.setObjective(pyscipopt.quicksum(terms) + float(bias[0]), sense)
    model.hideOutput()
    model.setParams({"limits/absgap": gap, "limits/time": mip.TIME_LIMIT, "timing/clocktype": 1})
    start = time.process_time()
    model.optimize()
    closed = model.getStatus() in ("optimal", "gaplimit")
    return model.getPrimalbound(), closed, time.process_time() - start


def race_ranges(binary: str, paths: list[Path]) -> None:
    header("Network", "Range", "kinkbound", "SCIP", "Ratio")
    ratios = []
    for path in paths:
        runs = [run(binary, "range", path, *RELU, "--domain", "box:-1,1") for _ in range(5)]
        found, cost = sorted(runs, key=lambda one: one[1].cpu)[2]
        least, most = found["least"][0], found["most"][0]
        layers, gap = deep_models.load(path), mip.GAP * (most - least)
        values, closed, cpu = zip(
            *(scip_end(layers, s, gap) for s in ("minimize", "maximize")), strict=True
        )
        if found["status"] != "closed" or values[0] < least - 1e-5 or values[1] > most + 1e-5:
            raise BenchmarkError(f"{path.stem}: SCIP attains {values}, and kinkbound has {found}")
        ratios.append(sum(cpu) / cost.cpu)
        over = "" if all(closed) else "over "
        cells = seconds(cost.cpu), over + seconds(sum(cpu)), over + times(ratios[-1])
        row(path.stem, f"[{least:.4g}, {most:.4g}]", *cells)
    print(f"\nGeometric mean: {times(statistics.geometric_mean(ratios))}.\n")


def crown_changes(layers: Layers, states: Array, noise: float) -> Array:
    values = states
    for weight, bias in layers[:-1]:
        values = np.maximum(values @ weight.T + bias, 0)
    weight, bias = layers[-1]
    values = values @ weight.T + bias
    both = np.vstack([weight, -weight]), np.hstack([bias, -bias])
    least = crown_least(layers, states, (states - noise, states + noise), None, both)
    falls, rises = np.split(np.hstack([values, -values]) - least, 2, axis=1)
    changes: Array = np.maximum(falls, rises)
    return changes


def tanh_crown_changes(layers: Layers, states: Array, noise: float) -> Array:
    """Each unit lies between the best of its lines with the chord's slope or an end's tangent."""

    def largest(weight: Array, bias: Array, state: Array, lines: list[Array]) -> Array:
        slopes, constants = np.vstack([weight, -weight]), np.hstack([bias, -bias])
        for (own, shift), (lower, upper) in zip(
            layers[: len(lines)][::-1], lines[::-1], strict=True
        ):
            slope, offset = np.where(slopes > 0, upper[:, None], lower[:, None])
            constants = constants + (slopes * (offset + slope * shift)).sum(axis=1)
            slopes = (slopes * slope) @ own
        bounds: Array = constants + slopes @ state + noise * abs(slopes).sum(axis=1)
        return bounds

    def upper_line(low: Array, high: Array) -> Array:
        middle = (low + high) / 2
        chord = (np.tanh(high) - np.tanh(low)) / (high - low)
        slopes = np.stack([chord, np.cosh(middle) ** -2, np.cosh(high) ** -2])
        touching = np.clip(np.arctanh(np.sqrt(np.clip(1 - slopes, 0, 1 - 1e-16))), low, high)
        offsets = np.max(
            np.broadcast_arrays(*(np.tanh(z) - slopes * z for z in (low, high, touching))), axis=0
        )
        best = (slopes * middle + offsets).argmin(axis=0)
        return np.stack([np.choose(best, slopes), np.choose(best, offsets)])

    changes = []
    for state in states:
        lines: list[Array] = []
        values = state
        for weight, bias in layers[:-1]:
            high, negated = np.split(largest(weight, bias, state, lines), 2)
            lower = upper_line(-high, negated) * [[1], [-1]]
            lines.append(np.stack([lower, upper_line(-negated, high)]))
            values = np.tanh(weight @ values + bias)
        values = layers[-1][0] @ values + layers[-1][1]
        rises = largest(*layers[-1], state, lines) - np.hstack([values, -values])
        changes.append(np.maximum(*np.split(rises, 2)))
    return np.array(changes)


def race_changes(binary: str, digits: Array, table: Path) -> None:
    header("Network", "Noise", "CROWN", "`--quick`", "Default", "Tighter by", "Excess less by")
    policy = table.with_name(f"tanh-{'x'.join(map(str, POLICY))}.safetensors")
    deep_models.save(deep_models.trained_layers(POLICY, "tanh"), policy, "tanh")
    visited = np.random.default_rng(0).uniform(-1, 1, (ROWS, POLICY[0]))
    cases = [(stored(name), "relu", digits[:ROWS], noise) for name, noise in NOISY]
    for path, activation, states, noise in [*cases, (policy, "tanh", visited, POLICY_NOISE)]:
        np.save(table, states)
        start = time.process_time()
        peer = crown_changes if activation == "relu" else tanh_crown_changes
        results = [(peer(deep_models.load(path), states, noise), time.process_time() - start)]
        words = "sensitivity", path, table, "--activation", activation, "--noise", noise
        for flags in (("--quick",), ()):
            found, cost = run(binary, *words, *flags)
            results.append((np.array(found["upper"]), cost.cpu))
        if (results[0][0] < np.array(found["lower"]) * (1 - 1e-9)).any():
            raise BenchmarkError(f"{path.stem}: a change that is attained is over CROWN's bound")
        ratios = [float(np.median(upper / found["lower"])) for upper, _ in results]
        cells = (
            f"{figure(r)} in {seconds(cpu)}" for r, (_, cpu) in zip(ratios, results, strict=True)
        )
        gains = 1 - ratios[2] / ratios[0], 1 - (ratios[2] - 1) / (ratios[0] - 1)
        row(path.stem, noise, *cells, *map(percent, gains))
    print(
        "\nEach bound is the median over rows and outputs, in multiples of the change attained."
        " Its excess is what lies over 1.\n"
    )


def grow_rows(binary: str, digits: Array, table: Path) -> None:
    header("Rows", "Time with `--quick`", "Memory")
    name, noise = NOISY[0]
    costs = []
    for count in (170, 1700):
        np.save(table, digits[:count])
        words = "sensitivity", stored(name), table, *RELU, "--noise", noise, "--quick"
        costs.append(run(binary, *words)[1])
        row(count, seconds(costs[-1].cpu), f"{figure(costs[-1].megabytes)} MB")
    few, many = costs
    row("Growth", times(many.cpu / few.cpu), times(many.megabytes / few.megabytes))


def report(binary: str) -> None:
    digits = np.loadtxt(DATA, delimiter=",", skiprows=1)[:, :-1]
    with tempfile.TemporaryDirectory() as folder:
        race_ranges(binary, deep_mip.networks(folder))
        race_changes(binary, digits, Path(folder, "states.npy"))
        grow_rows(binary, digits, Path(folder, "states.npy"))
