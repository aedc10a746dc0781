"""Fixtures for tests that drive the built command, which KINKBOUND_BINARY names."""

import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} in JSON")

    def without_null(pairs):
        assert all(value is not None for _, value in pairs)
        return dict(pairs)

    report = json.loads(text, parse_constant=refuse, object_pairs_hook=without_null)
    assert report["schema"] == 1
    return report


class Command:
    binary = os.environ.get("KINKBOUND_BINARY", ROOT / "build/bin/kinkbound")

    def line(self, *args):
        return [self.binary, *map(str, args)]

    def run(self, *args, code=0):
        done = subprocess.run(self.line(*args), capture_output=True, text=True, timeout=120)
        assert done.returncode == code, done.stderr
        return done

    def report(self, *args, code=0):
        return strict_json(self.run(*args, "--json", code=code).stdout)

    def refusal(self, *args):
        done = self.run(*args, code=2)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def kinkbound():
    return Command()


@pytest.fixture
def save(tmp_path):
    """Saves a network's weights as safetensors, and returns the path."""

    def save_network(hidden, output, bias=None, name="model.safetensors"):
        tensors = {
            "hidden.weight": hidden,
            "hidden.bias": np.zeros(len(hidden)) if bias is None else bias,
            "output.weight": output,
            "output.bias": np.zeros(len(output)),
        }
        header, data = {"__metadata__": {"activation": "relu"}}, b""
        for key, values in tensors.items():
            array = np.array(values, "<f8")
            offsets = [len(data), len(data) + array.nbytes]
            header[key] = {"dtype": "F64", "shape": array.shape, "data_offsets": offsets}
            data += array.tobytes()
        text = json.dumps(header).encode()
        path = tmp_path / name
        path.write_bytes(struct.pack("<Q", len(text)) + text + data)
        return path

    return save_network


@pytest.fixture
def model(save):
    """f(x, y) = (3 relu(x) + 4 relu(y), relu(x))."""
    return save([[1, 0], [0, 1]], [[3, 4], [1, 0]])


@pytest.fixture
def hard_model(save):
    """A network whose gap stays open far longer than any test runs."""
    random = np.random.default_rng(0)
    hidden, output = random.normal(size=(150, 30)), random.normal(size=(1, 150))
    return save(hidden, output, random.normal(size=150), "hard.safetensors")


@pytest.fixture
def example():
    return ROOT / "examples/digits-64x128x10.safetensors"
