"""How the time and memory of reading grow at ten times the usual size."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import models
import numpy as np
import onnx
import scipy.io
import table
import torch
from process import Cost, measure

INPUTS, OUTPUTS = 784, 10
USUAL_WIDTH, USUAL_ROWS = 1000, 6000


def save_onnx(network: models.Network, path: Path) -> None:
    graph = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        net (double[N, {INPUTS}] x) => (double[N, {OUTPUTS}] y) {{
            z = Gemm<transB = 1>(x, hidden, bias)
            h = Relu(z)
            y = Gemm<transB = 1>(h, output)
        }}""")
    for name, values in vars(network).items():
        graph.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(graph, path)


def named(network: models.Network) -> dict[str, models.Array]:
    return {"W1": network.hidden, "b1": network.bias, "W2": network.output}


def save_nnet(network: models.Network, path: Path) -> None:
    width = len(network.bias)
    header = [[2, INPUTS, OUTPUTS, width], [INPUTS, width, OUTPUTS], [0]]
    header += [[0] * INPUTS, [1] * INPUTS, [0] * (INPUTS + 1), [1] * (INPUTS + 1)]
    with path.open("w") as file:
        file.writelines(",".join(map(str, line)) + ",\n" for line in header)
        for values in (network.hidden, network.bias, network.output, np.zeros(OUTPUTS)):
            np.savetxt(file, values, "%.9g", ",", ",\n")


MODEL_WRITERS: dict[str, Callable[[models.Network, Path], None]] = {
    "safetensors": models.save,
    "onnx": save_onnx,
    "npz": lambda net, path: np.savez_compressed(path, allow_pickle=False, **named(net)),
    "pt": lambda net, path: torch.save({k: torch.tensor(v) for k, v in named(net).items()}, path),
    "mat": lambda net, path: scipy.io.savemat(path, named(net), do_compression=True),
    "nnet": save_nnet,
}
TABLE_WRITERS: dict[str, Callable[[models.Array, Path], None]] = {
    "npy": lambda rows, path: np.save(path, rows.astype(np.float32)),
    "csv": lambda rows, path: np.savetxt(path, rows, "%.6f", ","),
}


def model_cost(binary: str, path: Path, growth: int) -> Cost:
    network = models.random_network(INPUTS, growth * USUAL_WIDTH, OUTPUTS)
    MODEL_WRITERS[path.suffix[1:]](network, path)
    np.save(point := path.with_name("point.npy"), np.zeros((1, INPUTS)))
    flags = [] if path.suffix == ".onnx" else ["--activation", "relu"]
    return measure(binary, "eval", path, "--inputs", point, *flags)[1]


def table_cost(binary: str, path: Path, growth: int) -> Cost:
    rows = np.random.default_rng(0).random((growth * USUAL_ROWS, INPUTS + 1))
    TABLE_WRITERS[path.suffix[1:]](rows, path)
    # A constant meets this error, so the command does nothing but read.
    return measure(binary, "floor", "--data", path, "--mse", 1, "--threads", 1)[1]


def report(binary: str) -> None:
    table.header("Format", "Usual", "Ten times", "Growth", "Memory, usual", "Ten times", "Growth")
    for suffix in (*MODEL_WRITERS, *TABLE_WRITERS):
        cost = model_cost if suffix in MODEL_WRITERS else table_cost
        with tempfile.TemporaryDirectory() as folder:
            usual, large = (cost(binary, Path(folder, f"file.{suffix}"), n) for n in (1, 10))
        table.row(
            suffix,
            *(table.seconds(usual.cpu), table.seconds(large.cpu)),
            table.times(large.cpu / usual.cpu),
            *(f"{usual.megabytes:.0f} MB", f"{large.megabytes:.0f} MB"),
            table.times(large.megabytes / usual.megabytes),
        )
