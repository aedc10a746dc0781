"""Fixtures for the package that this build leaves under build/python:

    cmake --preset release -DKINKBOUND_PYTHON=ON -DPython_EXECUTABLE=PYTHON_WITH_NANOBIND
    ninja -C build kinkbound_python kinkbound_cli

KINKBOUND_PACKAGE names another folder that holds the package, and KINKBOUND_BINARY another command.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = os.environ.get("KINKBOUND_PACKAGE", str(ROOT / "build/python"))
BINARY = os.environ.get("KINKBOUND_BINARY", str(ROOT / "build/bin/kinkbound"))

sys.path.insert(0, PACKAGE)
# For child processes.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [PACKAGE, os.environ.get("PYTHONPATH")]))


@pytest.fixture
def examples():
    return ROOT / "examples"


@pytest.fixture
def command():
    """Runs a command with keywords as its options. Returns its JSON, or with text=True its text."""

    def run(*arguments, text=False, **keywords):
        line = [BINARY, *map(str, arguments), *([] if text else ["--json"])]
        for name, value in keywords.items():
            line.append("--" + name.replace("_", "-"))
            if value is not True:
                line.append(",".join(map(str, value)) if isinstance(value, tuple) else str(value))
        done = subprocess.run(line, capture_output=True, text=True, timeout=120)
        assert done.returncode in (0, 1, 3), done.stderr
        return done.stdout if text else json.loads(done.stdout)

    return run


@pytest.fixture
def python():
    """Runs a program in a new interpreter, which must end well."""

    def run(program, **options):
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, timeout=300, **options
        )
        assert done.returncode == 0, done.stderr.decode()
        return done

    return run


@pytest.fixture
def weights():
    """A 3 -> 5 -> 2 network whose weights float16 holds exactly."""
    random = np.random.default_rng(1)
    return tuple(random.integers(-64, 65, shape) / 16 for shape in [(5, 3), 5, (2, 5), 2])


@pytest.fixture
def hard_weights():
    """A network whose gap stays open far longer than any test runs."""
    random = np.random.default_rng(0)
    names = {"hidden_weight": (150, 30), "hidden_bias": 150, "output_weight": (1, 150)}
    return {name: random.normal(size=shape) for name, shape in names.items()} | {
        "activation": "relu"
    }


@pytest.fixture(scope="module")
def client():
    import distributed

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Even without a dashboard, the scheduler would take its usual port.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
