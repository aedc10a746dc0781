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
from table import figure, header, row, seconds, times

NOISY = (("digits-64x64x64x10", 0.1), ("digits-64x48x48x48x48x48x48x10", 0.05))
ROWS = 100


def run(binary: str, *words: object) -> tuple[dict[str, Any], Cost]:
    output, cost = measure(binary, *words, "--activation", "relu", "--threads", 1, "--json")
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
        runs = [run(binary, "range", path, "--domain", "box:-1,1") for _ in range(5)]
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


def race_changes(binary: str, digits: Array, table: Path) -> None:
    header("Network", "Noise", "CROWN", "Its time", "`--quick`", "Its time", "Default", "Its time")
    np.save(table, digits[:ROWS])
    for name, noise in NOISY:
        start = time.process_time()
        peer = crown_changes(deep_models.load(stored(name)), digits[:ROWS], noise)
        results = [(peer, time.process_time() - start)]
        for flags in (("--quick",), ()):
            found, cost = run(binary, "sensitivity", stored(name), table, "--noise", noise, *flags)
            results.append((np.array(found["upper"]), cost.cpu))
        cells = [
            (figure(np.median(upper / found["lower"])), seconds(cpu)) for upper, cpu in results
        ]
        row(name, noise, *(cell for pair in cells for cell in pair))
    print(
        "\nEach bound is the median over rows and outputs, in multiples of the change attained.\n"
    )


def grow_rows(binary: str, digits: Array, table: Path) -> None:
    header("Rows", "Time with `--quick`", "Memory")
    name, noise = NOISY[0]
    for count in (170, 1700):
        np.save(table, digits[:count])
        cost = run(binary, "sensitivity", stored(name), table, "--noise", noise, "--quick")[1]
        row(count, seconds(cost.cpu), f"{figure(cost.megabytes)} MB")


def report(binary: str) -> None:
    digits = np.loadtxt(DATA, delimiter=",", skiprows=1)[:, :-1]
    with tempfile.TemporaryDirectory() as folder:
        race_ranges(binary, deep_mip.networks(folder))
        race_changes(binary, digits, Path(folder, "states.npy"))
        grow_rows(binary, digits, Path(folder, "states.npy"))
