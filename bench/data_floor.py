"""The data floor beside NumPy's blocked float32 products, and with an error allowed."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import table
from process import BenchmarkError, Cost, measure

EXACT_SIZES = ((10_000, 784), (60_000, 784))
# Rows, inputs, classes, and the error as a fraction of the labels' variance.
INEXACT_CASES = (
    (5_000, 2, 1, 0.3),
    (5_000, 24, 1, 0.3),
    (5_000, 784, 1, 0.3),
    (5_000, 64, 10, 0.3),
)
BLOCK = 1024


def random_data(rows: int, inputs: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform inputs, and labels that are random signs or one-hot classes."""
    random = np.random.default_rng(0)
    points = random.random((rows, inputs), np.float32)
    if classes == 1:
        return points, random.choice([-1.0, 1.0], (rows, 1))
    return points, np.eye(classes)[random.integers(classes, size=rows)]


def floor(
    binary: str, points: np.ndarray, labels: np.ndarray, mse: float
) -> tuple[dict[str, Any], Cost]:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.npy"), Path(folder, "labels.npy")
        np.save(inputs, points)
        np.save(outputs, labels)
        columns = ",".join(map(str, range(labels.shape[1])))
        files = ("--data", inputs, "--labels", outputs, "--label", columns)
        flags = ("--mse", mse, "--threads", 1, "--time-limit", 600, "--json")
        output, cost = measure(binary, "floor", *files, *flags)
    found = json.loads(output)
    if found["cut_short"]:
        raise BenchmarkError(f"the floor of {len(points)} rows reached the time limit")
    return found, cost


def product_seconds(points: np.ndarray) -> float:
    """CPU time of the products of all blocks on and above the diagonal, and nothing else."""
    out = np.empty((BLOCK, BLOCK), np.float32)
    start = time.process_time()
    for top in range(0, len(points), BLOCK):
        for left in range(top, len(points), BLOCK):
            rows, columns = points[top : top + BLOCK], points[left : left + BLOCK]
            np.matmul(rows, columns.T, out=out[: len(rows), : len(columns)])
    return time.process_time() - start


def report_exact(binary: str) -> None:
    table.header("Exact fit", "`floor`", "NumPy's products", "Ratio", "Memory")
    for rows, inputs in EXACT_SIZES:
        points, labels = random_data(rows, inputs, 1)
        _, cost = floor(binary, points, labels, 0)
        products = product_seconds(points)
        table.row(
            f"{rows:,} x {inputs}",
            table.seconds(cost.cpu),
            table.seconds(products),
            table.times(cost.cpu / products),
            f"{table.figure(cost.megabytes)} MB",
        )


def report_inexact(binary: str) -> None:
    table.header("Points", "Label columns", "MSE / variance", "`floor`", "Gap")
    for rows, inputs, classes, fraction in INEXACT_CASES:
        points, labels = random_data(rows, inputs, classes)
        found, cost = floor(binary, points, labels, fraction * labels.var(axis=0).mean())
        gap = table.percent(found["fit_constant"] / found["data_floor"] - 1)
        table.row(f"{rows:,} x {inputs}", classes, fraction, table.seconds(cost.cpu), gap)


def report(binary: str) -> None:
    report_exact(binary)
    print()
    report_inexact(binary)
