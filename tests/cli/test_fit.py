import json
import math
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

QUICK = ("--steps", 300, "--time-limit", 0)


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(40, 6)), random.choice([-1, 1], 40)]
    np.savetxt(tmp_path / "noise.csv", rows, delimiter=",")
    return tmp_path / "noise.csv"


def test_the_saved_network_has_the_reported_error_and_bracket(kinkbound, table, tmp_path):
    out = tmp_path / "flat.onnx"
    report = kinkbound.report("fit", table, "--width", 16, "--mse", 0.3, "-o", out, *QUICK)
    rows = np.loadtxt(table, delimiter=",")
    session = onnxruntime.InferenceSession(out)
    (outputs,) = session.run(None, {session.get_inputs()[0].name: rows[:, :-1]})
    error = np.mean((outputs[:, 0] - rows[:, -1]) ** 2)
    assert report["target_met"] and error <= 0.3
    assert report["mse"] == pytest.approx(error)
    assert kinkbound.report("certify", out, "--quick")["upper"] == pytest.approx(report["upper"])


def test_a_constant_to_stay_under_is_proved(kinkbound, table, tmp_path):
    out = tmp_path / "flat.safetensors"
    text = kinkbound.run("fit", table, "--width", 8, "--lipschitz", 0.5, "-o", out, *QUICK).stdout
    assert "L <= 0.5 is met" in text
    kinkbound.run("certify", out, "--at-most", 0.5)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("tanh", np.tanh),
        ("sin", np.sin),
        ("gelu", np.vectorize(lambda z: z * (1 + math.erf(z / math.sqrt(2))) / 2)),
    ],
)
def test_smooth_networks_beat_the_constant_that_the_paper_samples(
    kinkbound, tmp_path, name, function
):
    data, out = Path(__file__).parents[2] / "examples/noise-192x24.csv", tmp_path / "f.safetensors"
    request = ("--width", 96, "--mse", 0.136, "--activation", name, "--domain", "sphere")
    report = kinkbound.report("fit", data, *request, "--steps", 600, "--time-limit", 0, "-o", out)
    assert report["upper"] < 4.88 and "form_limit" not in report
    content = out.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    assert header.pop("__metadata__")["activation"] == name
    w = {
        key: np.frombuffer(content[start:][slice(*at["data_offsets"])]).reshape(at["shape"])
        for key, at in header.items()
    }
    x, y = np.hsplit(np.loadtxt(data, delimiter=",", skiprows=1), [24])
    units = function(x @ w["hidden.weight"].T + w["hidden.bias"])
    outputs = units @ w["output.weight"].T + x @ w["skip.weight"].T + w["output.bias"]
    assert np.mean((outputs - y) ** 2) == pytest.approx(0.136)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gelu", "safetensors"),
        ("swirl", "unknown activation"),
        ("pwl:0:0,1e200:0", "its slope"),
        ("square", "its slope"),
        ("log", "its slope"),
        ("exp", "its slope"),
    ],
)
def test_an_activation_is_refused_before_training(kinkbound, table, tmp_path, name, message):
    request = ("--width", 4, "--mse", 0.3, "--steps", 10**9, "-o", tmp_path / "flat.onnx")
    assert message in kinkbound.refusal("fit", table, *request, "--activation", name)


def test_a_missed_target_says_so_and_keeps_the_network(kinkbound, table, tmp_path):
    out = tmp_path / "best.safetensors"
    done = kinkbound.run("fit", table, "--width", 1, "--mse", 0.01, "-o", out, *QUICK, code=3)
    assert "NOT met" in done.stdout
    assert kinkbound.report("certify", out)["network"]["width"] == 1


def catches_interrupt(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    caught = next(line for line in status.splitlines() if line.startswith("SigCgt"))
    return int(caught.split()[1], 16) >> (signal.SIGINT - 1) & 1


def test_ctrl_c_keeps_the_network(kinkbound, table, tmp_path):
    out = tmp_path / "so_far.safetensors"
    line = kinkbound.line("fit", table, "--width", 8, "--mse", 0.3, "--steps", 10**12, "-o", out)
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        while not catches_interrupt(process):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    assert kinkbound.report("certify", out)["network"]["width"] == 8


def test_bad_requests_are_refused_before_training(kinkbound, table, tmp_path):
    start = ("fit", table, "--width", 8, "--steps", 10**12, "-o")
    assert "--lipschitz" in kinkbound.refusal(*start, tmp_path / "a.onnx")
    assert ".onnx" in kinkbound.refusal(*start, tmp_path / "a.txt", "--mse", 0.1)
    assert "missing" in kinkbound.refusal(*start, tmp_path / "missing/a.onnx", "--mse", 0.1)


def test_the_form_limit_is_under_the_trained_scale(kinkbound, table, tmp_path):
    data, out = tmp_path / "signs.npy", tmp_path / "flat.safetensors"
    training = ("--width", 4, "--mse", 0.4, "-o", out, *QUICK)
    assert "form_limit" not in kinkbound.report("fit", table, *training)
    kinkbound.run("sample", "--samples", 300, "--dim", 200, "-o", data)
    report = kinkbound.report("fit", data, *training)
    # The first bracket on R^d is the relaxation, which is the least scale.
    assert report["upper"] / 3 < report["form_limit"] < report["upper"]
    assert "no floor on the constant" in " ".join(
        kinkbound.run("fit", data, *training).stdout.split()
    )
    by_path = kinkbound.report("fit", data, *training, "--penalty", "path-norm")
    stored = out.read_bytes()
    start = 8 + int.from_bytes(stored[:8], "little")
    weights = {
        name: np.frombuffer(stored[start:][slice(*entry["data_offsets"])]).reshape(entry["shape"])
        for name, entry in json.loads(stored[8:start]).items()
        if "shape" in entry
    }
    units = abs(weights["output.weight"][0]) @ np.linalg.norm(weights["hidden.weight"], axis=1)
    path_norm = units + np.linalg.norm(weights["skip.weight"])
    assert report["form_limit"] < by_path["form_limit"] < path_norm
    # Signs that follow a direction are no coin flips.
    rows = np.load(data)
    np.save(data, np.c_[rows[:, :-1], np.sign(rows[:, 0])])
    assert "form_limit" not in kinkbound.report("fit", data, *training)
