import json
import struct

import numpy as np
import pytest


def example_weights(path):
    data = path.read_bytes()
    (size,) = struct.unpack("<Q", data[:8])
    tensors = {}
    for name, entry in json.loads(data[8 : 8 + size]).items():
        if name != "__metadata__":
            begin, end = (8 + size + offset for offset in entry["data_offsets"])
            dtype = {"F32": "<f4", "F64": "<f8"}[entry["dtype"]]
            tensors[tuple(entry["shape"])] = np.frombuffer(data[begin:end], dtype).astype(float)
    return tensors[128, 64].reshape(128, 64), tensors[10, 128].reshape(10, 128), tensors[(128,)]


def quantised(weights):
    step = np.abs(weights).max() / 127
    return np.round(weights / step) * step


def pruned(weights):
    return np.where(np.abs(weights) < np.quantile(np.abs(weights), 0.1), 0, weights)


def test_equal_networks(kinkbound, model, save):
    other = save([[0, 2], [4, 0]], [[2, 0.75], [0, 0.25]], name="other.safetensors")
    report = kinkbound.report("diff", model, other, "--domain", "ball:1")
    assert report["verdict"] == "equal"
    assert report["largest"]["upper"] == report["lipschitz"]["upper"] == 0
    assert "point" not in report
    assert "equal" in kinkbound.run("diff", model, other).stdout


def test_a_known_difference(kinkbound, model, save):
    other = save([[1, 0], [0, 1]], [[3, 1], [1, 0]], name="other.safetensors")
    report = kinkbound.report("diff", model, other, "--domain", "box:-1,2", code=1)
    assert report["largest"]["lower"] == 6 <= report["largest"]["upper"] <= 6.006
    assert 2.997 <= report["lipschitz"]["lower"] <= 3 <= report["lipschitz"]["upper"] <= 3.003
    x, y = np.maximum(report["point"]["x"], 0)
    assert report["point"]["first"] == pytest.approx([3 * x + 4 * y, x])
    assert report["point"]["second"] == pytest.approx([3 * x + y, x])
    assert report["point"]["difference"] == [6, 0]
    assert "largest" not in kinkbound.report("diff", model, other, code=1)
    assert "<= D <=" in kinkbound.run("diff", model, other, "--domain", "sphere", code=1).stdout
    kinkbound.run("diff", model, other, "--output", 1)
    kinkbound.run("diff", model, other, "--domain", "box:-1,0")


def test_a_margin_ignores_what_both_outputs_share(kinkbound, model, save):
    other = save([[1, 0], [0, 1]], [[4, 4], [2, 0]], name="other.safetensors")
    kinkbound.run("diff", model, other, "--margin", "0,1")
    other = save([[1, 0], [0, 1]], [[4, 4], [5, 0]], name="other.safetensors")
    report = kinkbound.report(
        "diff", model, other, "--margin", "0,1", "--domain", "box:0,1", code=1
    )
    assert report["largest"]["lower"] == 3 <= report["largest"]["upper"] <= 3.003


def test_undecided(kinkbound, save):
    # ELU is the identity on positive inputs, which its terms do not show.
    first, second = save([[1]], [[2]]), save([[2]], [[1]], name="other.safetensors")
    options = ("--activation", "elu", "--domain", "box:1,2")
    report = kinkbound.report("diff", first, second, *options, code=3)
    assert report["verdict"] == "undecided"
    assert report["largest"]["upper"] < 1e-9


@pytest.mark.parametrize("compress", [quantised, pruned])
def test_the_bound_has_the_size_of_the_perturbation(kinkbound, example, save, compress):
    hidden, output, bias = example_weights(example)
    first = save(hidden, output, bias)
    second = save(compress(hidden), compress(output), bias, "small.safetensors")
    options = ("--domain", "box:0,1", "--time-limit", 0)
    report = kinkbound.report("diff", first, second, *options, code=1)
    corners = np.random.default_rng(0).integers(0, 2, (2000, 64))
    full = np.maximum(corners @ hidden.T + bias, 0) @ output.T
    small = np.maximum(corners @ compress(hidden).T + bias, 0) @ compress(output).T
    assert np.linalg.norm(full - small, axis=1).max() <= report["largest"]["upper"]
    assert report["largest"]["upper"] < 0.1 * np.linalg.norm(full, axis=1).max()


def test_other_shapes_are_refused(kinkbound, model, example):
    assert "R^2 to R^2, and the second R^64 to R^10" in kinkbound.refusal("diff", model, example)
