"""`certify --quick` on large deep networks, beside NumPy on ECLipsE's recursion."""

import math
import tempfile
import time
from pathlib import Path

import deep_models
import models
import numpy as np
import onnx
import scipy.linalg
import table
from dual import lengths, unit
from models import Array
from onnx import numpy_helper
from process import certify


def eclipse_fast(weights: list[Array]) -> float:
    """The closed form of Xu and Sivaranjani (2024), which has one multiplier a layer."""
    gram = weights[0] @ weights[0].T
    for weight in weights[1:]:
        multiplier = 2 / np.linalg.eigvalsh(gram)[-1]
        metric = multiplier * np.eye(len(gram)) - multiplier**2 / 4 * gram
        half = scipy.linalg.solve_triangular(np.linalg.cholesky(metric), weight.T, lower=True)
        gram = half.T @ half
    return math.sqrt(np.linalg.eigvalsh(gram)[-1])


def iterate(weights: list[Array], q: Array, directions: list[Array]) -> tuple[Array, list[Array]]:
    """One pass each way through the relaxation's dual. The result's norm is under its optimum."""
    tangents = []
    for weight, direction in zip(weights, directions, strict=False):
        tangents.append(weight @ q)
        q = (tangents[-1] + lengths(tangents[-1]) * direction / lengths(direction)) / 2
    adjoint = weights[-1].T @ unit(weights[-1] @ q)
    found = []
    for weight, tangent in zip(weights[-2::-1], tangents[::-1], strict=True):
        found.append(adjoint / lengths(adjoint))
        adjoint = weight.T @ (adjoint + lengths(adjoint) * tangent / lengths(tangent)) / 2
    return adjoint, found[::-1]


def dual_value(weights: list[Array], rank: int = 48, steps: int = 200) -> float:
    """A value under the relaxation's optimum, found without kinkbound."""
    generator = np.random.default_rng(1)
    weights = [weight.astype(np.float32) for weight in weights]
    sizes = [weight.shape[1] for weight in weights]
    point: list[Array] = [generator.normal(size=(size, rank)).astype(np.float32) for size in sizes]
    last = point
    best, streak = 0.0, 0
    for _ in range(steps):
        momentum = streak / (streak + 3)
        q, *directions = (p + momentum * (p - b) for p, b in zip(point, last, strict=True))
        q, directions = iterate(weights, unit(q), directions)
        last, point = point, [unit(q), *directions]
        value = float(np.linalg.norm(q))
        streak = streak + 1 if value > best and best > 0 else 0
        best = max(best, value)
    return best


def dense_matrices(path: Path) -> list[Array]:
    """The linear steps between the ReLUs of a chain of Conv and Gemm nodes, written out."""
    import torch

    graph = onnx.load(path).graph
    stored = {t.name: torch.tensor(numpy_helper.to_array(t)).double() for t in graph.initializer}
    shape = [size.dim_value for size in graph.input[0].type.tensor_type.shape.dim[1:]]
    matrices = []
    for node in graph.node:
        given = {attribute.name: list(attribute.ints) for attribute in node.attribute}
        if node.op_type == "Gemm":
            matrices.append(stored[node.input[1]].numpy())
        elif node.op_type == "Conv":
            basis = torch.eye(math.prod(shape), dtype=torch.float64).reshape(-1, *shape)
            kernel = stored[node.input[1]]
            images = torch.conv2d(basis, kernel, None, given["strides"], given["pads"][:2])
            shape = list(images.shape[1:])
            matrices.append(np.ascontiguousarray(images.flatten(1).numpy().T))
    return matrices


def dense_recursion_seconds(weights: list[Array]) -> float:
    """The factorisations and products of one ellipsoid proof, with any multipliers that pass."""
    start = time.process_time()
    gram = weights[0] @ weights[0].T
    for weight in weights[1:]:
        multiplier = 2 / np.trace(gram)
        metric = multiplier * np.eye(len(gram)) - multiplier**2 / 4 * gram
        half = scipy.linalg.solve_triangular(np.linalg.cholesky(metric), weight.T, lower=True)
        gram = half.T @ half
    return time.process_time() - start


def report_random(binary: str, path: Path) -> None:
    layers = deep_models.random_layers(*[1000] * 21, 10)
    deep_models.save(layers, path)
    weights = [weight for weight, _ in layers]
    one = certify(binary, path, "--quick")
    two = certify(binary, path, "--quick", threads=2)
    start = time.process_time()
    closed_form = eclipse_fast(weights)
    theirs = time.process_time() - start
    table.header("20 layers of 1,000", "Measured")
    table.row("Bracket", f"[{one.lower:.4g}, {one.upper:.4g}]")
    table.row("Over the optimum, at most", table.percent(one.upper / dual_value(weights) - 1))
    table.row("ECLipsE-Fast's bound over ours", table.times(closed_form / one.upper))
    table.row("One thread", table.seconds(one.cost.cpu))
    table.row("ECLipsE-Fast in NumPy", table.seconds(theirs))
    table.row("Our time over NumPy's", table.times(one.cost.cpu / theirs))
    table.row("Peak memory", f"{max(one.cost.megabytes, two.cost.megabytes):.0f} MB")
    table.row("Speed-up on two threads", table.times(one.cost.wall / two.cost.wall))


def report_depth(binary: str, path: Path) -> None:
    table.header("Layers of 200", "Whole run", "Peak memory")
    for depth in (10, 100):
        deep_models.save(deep_models.random_layers(*[200] * (depth + 1), 10), path)
        cost = certify(binary, path, "--quick").cost
        table.row(depth, table.seconds(cost.cpu), f"{cost.megabytes:.0f} MB")


def report_convolution(binary: str) -> None:
    path = models.stored("fashion-conv").with_suffix(".onnx")
    weights = dense_matrices(path)
    ours = certify(binary, path, "--quick", repeats=3)
    theirs = dense_recursion_seconds(weights)
    table.header("fashion-conv", "Measured")
    table.row("Bracket", f"[{ours.lower:.5g}, {ours.upper:.5g}]")
    table.row("Over the optimum, at most", table.percent(ours.upper / dual_value(weights) - 1))
    table.row("One thread", table.seconds(ours.cost.cpu))
    table.row("One dense recursion in NumPy", table.seconds(theirs))
    table.row("Our time over NumPy's", table.times(ours.cost.cpu / theirs))


def report(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (report_random, report_depth):
            part(binary, Path(folder, "chain.safetensors"))
            print()
    report_convolution(binary)
