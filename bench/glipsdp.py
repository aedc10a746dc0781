"""`certify --quick` on the kernels of GLipSDP (Pauli et al.), beside the results that it publishes.

GLIPSDP must name a clone of https://github.com/ppauli/GLipSDP.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
import table
import torch
from process import BenchmarkError, certify
from torch import nn
from wide import export

CHANNELS, DEPTHS, SIDE = (8, 16, 32), (2, 4, 8, 16), 14


def relu_stack(path: Path, channels: int, depth: int) -> nn.Module:
    """The kernels that its script takes: all but the first."""
    stored = scipy.io.loadmat(path, simplify_cells=True)["params"]
    layers: list[nn.Module] = []
    for number in range(1, depth + 1):
        layers += nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.ReLU()
        layers[-2].weight.data = torch.tensor(np.ascontiguousarray(stored[f"conv_{number}_weight"]))
    return nn.Sequential(*layers[:-1]).float()


def report(binary: str) -> None:
    if "GLIPSDP" not in os.environ:
        raise BenchmarkError("set GLIPSDP to a clone of https://github.com/ppauli/GLipSDP")
    root = Path(os.environ["GLIPSDP"], "Scalability")
    theirs = scipy.io.loadmat(root / "results" / "results_all_CNN_trained.mat")
    table.header("Channels", "Layers", "Our bound", "CPU", "GLipSDP's", "Its published time")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stack.onnx")
        for row, column in np.ndindex(len(CHANNELS), len(DEPTHS)):
            channels, depth = CHANNELS[row], DEPTHS[column]
            source = root / "exported_mnist_models" / f"cnn_C{depth + 1}_CH{channels}.mat"
            export(relu_stack(source, channels, depth), (channels, SIDE, SIDE), path)
            found = certify(binary, path, "--quick")
            table.row(
                channels,
                depth,
                f"{found.upper:.5g}",
                table.seconds(found.cost.cpu),
                f"{theirs['L_SDP_mat'][row, column]:.5g}",
                table.seconds(theirs["time_SDP_mat"][row, column]),
            )
