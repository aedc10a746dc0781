"""Sequentials that torch.save has pickled whole, read by the command and compared with PyTorch."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

BINARY = os.environ.get("KINKBOUND_BINARY", Path(__file__).parents[2] / "build/bin/kinkbound")

MODELS = {
    "deep": lambda: (
        (3,),
        [nn.Hardtanh(), nn.Linear(3, 5), nn.BatchNorm1d(5), nn.SELU(), nn.Linear(5, 4)],
        [nn.PReLU(4), nn.Dropout(), nn.Linear(4, 4), nn.Softplus(3), nn.CELU(2), nn.Softsign()],
    ),
    "classifier": lambda: (
        (2, 10, 10),
        [nn.Conv2d(2, 4, 3, padding=1, groups=2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)],
        [
            nn.Conv2d(4, 3, 2, padding="same"),
            nn.PReLU(3),
            nn.Flatten(),
            nn.Linear(75, 2),
            nn.Tanh(),
        ],
    ),
    "windows": lambda: (
        (1, 9, 12),
        [nn.ZeroPad2d((1, 2, 0, 3)), nn.Conv2d(1, 2, (2, 3), (1, 2), (0, 2), 2, bias=False)],
        [nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(3, 2, 1, ceil_mode=True)],
        [nn.Upsample(scale_factor=(2, 3)), nn.AdaptiveAvgPool2d((3, 2))],
    ),
    "signal": lambda: (
        (2, 11),
        [nn.Conv1d(2, 3, 3, 2), nn.ELU(), nn.AvgPool1d(2, 1, 1, count_include_pad=False)],
        [nn.ConvTranspose1d(3, 2, 3, 2, 1, 1), nn.MaxPool1d(2, dilation=2)],
    ),
    "generator": lambda: (
        (3,),
        [nn.Linear(3, 16), nn.Unflatten(1, (4, 2, 2)), nn.ReLU()],
        [nn.ConvTranspose2d(4, 2, 4, 2, 1, groups=2), nn.Sigmoid()],
    ),
}


def evaluate(name, folder, *options):
    torch.manual_seed(0)
    shape, *parts = MODELS[name]()
    module = nn.Sequential(*(nn.Sequential(*part) for part in parts)).double()
    x = torch.randn(4, *shape, dtype=torch.float64)
    module(x)  # moves the running statistics
    torch.save(module.eval(), folder / "model.pt")
    np.save(folder / "x.npy", x.numpy())
    line = [BINARY, "eval", folder / "model.pt", "--inputs", folder / "x.npy", "--json", *options]
    done = subprocess.run([*line, "--head", "keep"], capture_output=True, text=True)
    return done, module(x).detach().flatten(1).numpy()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", MODELS)
def test_outputs_are_the_modules_own(name, tmp_path):
    shape = ",".join(map(str, MODELS[name]()[0]))
    done, expected = evaluate(name, tmp_path, "--input-shape", shape, "--strict")
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout)["outputs"], expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_the_size_of_the_input_is_found_or_asked_for(tmp_path):
    for name in ("deep", "generator"):
        done, expected = evaluate(name, tmp_path)
        np.testing.assert_allclose(json.loads(done.stdout)["outputs"], expected, atol=1e-12)
    for name in ("classifier", "windows"):
        assert "--input-shape" in evaluate(name, tmp_path)[0].stderr
