"""`fit` beside the same training in PyTorch, and beside the path-norm penalty."""

import json
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
import table
import torch_training
from process import measure

PAPER_DATA = Path(__file__).parents[1] / "examples/noise-192x24.csv"
STEPS = 4000


def random_signs(rows: int, inputs: int) -> npt.NDArray[np.float64]:
    random = np.random.default_rng(0)
    points = random.normal(size=(rows, inputs))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return np.column_stack([points, random.choice([-1.0, 1.0], rows)])


def compare(binary: str, rows: npt.NDArray[np.float64], width: int, mse: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder, "data.npy"), rows)
        line = [binary, "fit", data, "--width", width, "--mse", mse, "--steps", STEPS, "--json"]
        line += ["--time-limit", 0, "--threads", 1, "-o", Path(folder, "flat.safetensors")]
        output, cost = measure(*line)
        by_paths = json.loads(measure(*line, "--penalty", "path-norm")[0])
    found = json.loads(output)
    seconds, scale = torch_training.train(rows, width, mse, STEPS, found["training"]["batch"])
    table.row(
        f"{len(rows):,}, {rows.shape[1] - 1}, {width:,}",
        str(mse),
        f"{np.ceil(found['upper'] * 1000) / 1000:.3f}",
        f"{np.ceil(by_paths['upper'] * 1000) / 1000:.3f}",
        f"{scale:.3f}",
        table.seconds(cost.cpu),
        table.seconds(seconds),
        table.times(seconds / cost.cpu),
    )


def report(binary: str) -> None:
    bounds = ("Proved upper", "With path norm", "PyTorch's scale")
    table.header("n, d, m", "MSE", *bounds, "kinkbound", "PyTorch", "Ratio")
    noise = np.loadtxt(PAPER_DATA, delimiter=",", skiprows=1)
    for width, mse in ((24, 0.152), (96, 0.136), (384, 0.128)):
        compare(binary, noise, width, mse)
    compare(binary, random_signs(10_000, 100), 1000, 0.15)
