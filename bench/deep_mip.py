"""Deep one-output networks on [-1, 1]^d, beside SCIP on a mixed-integer model, in the 2-norm."""

import tempfile
from pathlib import Path

import deep_models
import mip
import models
import numpy as np
import pyscipopt
from deep_models import Layers
from pyscipopt import quicksum

STORED = "diabetes-10x12x12x1"
TRAINED = ((4, 12, 12, 1), (6, 10, 10, 10, 1), (8, 14, 14, 1), (3, 20, 20, 1))

Variables = list[pyscipopt.Variable]


def add_units(model: pyscipopt.Model, layers: Layers) -> tuple[list[Variables], Variables]:
    """A binary for each unit that says whether it is on, and the last hidden layer's values.

    Each big-M is from interval arithmetic.
    """
    low, high = -np.ones(layers[0][0].shape[1]), np.ones(layers[0][0].shape[1])
    values = [model.addVar(lb=-1, ub=1) for _ in low]
    switches = []
    for weight, bias in layers[:-1]:
        center, radius = weight @ (low + high) / 2 + bias, abs(weight) @ (high - low) / 2
        low, high = center - radius, center + radius
        sums = [quicksum(w * v for w, v in zip(r, values, strict=True)) for r in weight.tolist()]
        values = [model.addVar(lb=0, ub=max(top, 0)) for top in high.tolist()]
        switches.append([model.addVar(vtype="B") for _ in values])
        for j, (value, on) in enumerate(zip(values, switches[-1], strict=True)):
            before = sums[j] + float(bias[j])
            model.addCons(value >= before)
            model.addCons(value <= before - float(low[j]) * (1 - on))
            model.addCons(value <= float(high[j]) * on)
        low, high = np.maximum(low, 0), np.maximum(high, 0)
    return switches, values


def gradient_model(layers: Layers) -> pyscipopt.Model:
    """Maximises the squared gradient, which is passed back through the binaries as in LipMIP."""
    model = pyscipopt.Model()
    adjoints = layers[-1][0][0].tolist()
    low = high = layers[-1][0][0]
    all_switches = add_units(model, layers)[0]
    for (weight, _), switches in zip(layers[-2::-1], all_switches[::-1], strict=True):
        passed = []
        for given, on, bottom, top in zip(
            adjoints, switches, low.tolist(), high.tolist(), strict=True
        ):
            passed.append(model.addVar(lb=min(bottom, 0), ub=max(top, 0)))
            model.addCons(passed[-1] <= top * on)
            model.addCons(passed[-1] >= bottom * on)
            model.addCons(passed[-1] <= given - bottom * (1 - on))
            model.addCons(passed[-1] >= given - top * (1 - on))
        low, high = np.minimum(low, 0), np.maximum(high, 0)
        center, radius = weight.T @ (low + high) / 2, abs(weight.T) @ (high - low) / 2
        low, high = center - radius, center + radius
        adjoints = [model.addVar(lb=a, ub=b) for a, b in zip(low, high, strict=True)]
        for adjoint, column in zip(adjoints, weight.T.tolist(), strict=True):
            model.addCons(adjoint == quicksum(w * v for w, v in zip(column, passed, strict=True)))
    square = model.addVar()
    model.addCons(square <= quicksum(adjoint * adjoint for adjoint in adjoints))
    model.setObjective(square, "maximize")
    return model


def networks(folder: str) -> list[Path]:
    paths = [models.stored(STORED)]
    for widths in TRAINED:
        paths.append(Path(folder, f"waves-{'x'.join(map(str, widths))}.safetensors"))
        deep_models.save(deep_models.trained_layers(widths), paths[-1])
    return paths


def report(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = networks(folder)
        mip.race(binary, paths, lambda path: gradient_model(deep_models.load(path)))
