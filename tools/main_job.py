"""Checks an installed kinkbound's numbers, through the package and the command beside this Python.

The argument is a copy of examples/digits-64x128x10.safetensors.
"""

import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import kinkbound
import numpy as np


def command(*arguments: str) -> str:
    return subprocess.check_output([Path(sys.prefix, "bin/kinkbound"), *arguments], text=True)


def main(digits: str) -> None:
    assert Path(kinkbound.__file__).is_relative_to(sys.prefix), kinkbound.__file__
    assert kinkbound.__version__ == metadata.version("kinkbound")
    assert kinkbound.__version__ in command("--version")

    # 3 relu(x) + 4 relu(y) has the constant 5.
    kinkbound.canon(kinkbound.Network(np.eye(2), None, [3.0, 4.0]), out="five.onnx")
    five = kinkbound.certify("five.onnx")
    assert 4.99 < five.lower <= 5 <= five.upper < 5.01, five
    report = json.loads(command("certify", "five.onnx", "--json"))
    assert 4.99 < report["lower"] <= 5 <= report["upper"] < 5.01, report

    result = kinkbound.certify(digits, certificate="digits.cert", time_limit=300)
    assert 44.5 < result.lower <= result.upper <= 1.001 * result.lower < 44.7, result
    network, x, y = kinkbound.load(digits), result.witness.x, result.witness.y
    hidden = np.maximum(np.stack([x, y]) @ network.hidden_weight.T + network.hidden_bias, 0)
    slope = np.linalg.norm(network.output_weight @ (hidden[0] - hidden[1])) / np.linalg.norm(x - y)
    assert abs(slope / result.lower - 1) < 1e-6, slope
    report = json.loads(command("verify", digits, "digits.cert", "--json"))
    assert (report["lower"], report["upper"]) == (result.lower, result.upper), report
    print(f"{result.lower} <= L <= {result.upper}")


if __name__ == "__main__":
    main(sys.argv[1])
