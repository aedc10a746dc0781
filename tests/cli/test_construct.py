import shlex

import numpy as np
import pytest


def test_caps_on_a_fresh_sample_are_those_on_its_file(kinkbound, tmp_path):
    data, points = tmp_path / "data.npy", tmp_path / "points.npy"
    fresh, given = tmp_path / "fresh.safetensors", tmp_path / "given.safetensors"
    options = ["--samples", 12, "--dim", 1500, "--seed", 4]
    kinkbound.run("sample", *options, "-o", data)
    report = kinkbound.report("construct", "caps", *options, "-o", fresh)
    kinkbound.run("construct", "caps", "--data", data, "-o", given)
    assert fresh.read_bytes() == given.read_bytes()
    assert report["separation"]["verdict"] == "holds"
    assert 7**0.5 <= report["upper"] < 7**0.5 + 1e-9
    rows = np.load(data)
    np.save(points, rows[:, :-1])
    outputs = kinkbound.report("eval", given, "--inputs", points)["outputs"]
    np.testing.assert_allclose(outputs, rows[:, -1:], atol=1e-13)


def test_caps_overlap_at_the_papers_first_size(kinkbound, tmp_path):
    line = ["construct", "caps", "--samples", 100, "--dim", 200, "-o", tmp_path / "caps.onnx"]
    report = kinkbound.report(*line)
    assert report["separation"]["verdict"] == "fails"
    assert "upper" not in report
    assert report["slope_estimate"] == pytest.approx(2 * 7**0.5, abs=0.01)
    assert "Proved" not in kinkbound.run(*line).stdout


@pytest.mark.parametrize(
    "options",
    ["caps --samples 3 --dim 500", "circle", "planted", "finite-difference --step 0.1"],
)
def test_the_printed_command_certifies_the_saved_network(kinkbound, tmp_path, options):
    line = ["construct", *options.split(), "-o", tmp_path / "it's a $model.onnx"]
    report = kinkbound.report(*line)
    words = shlex.split(kinkbound.run(*line).stdout.split("Certify   kinkbound ")[1])
    bracket = kinkbound.report(*words, "--time-limit", 0.2)
    assert bracket["domain"] == report["domain"]
    assert bracket["lower"] <= report.get("upper", np.inf)
    assert 0.99 * report["slope_estimate"] <= bracket["lower"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("cups", "use caps, circle"),
        ("caps --dim 4", "--samples N"),
        ("caps --samples 4 --dim 4 --label y", "--label does not belong"),
        ("caps --data a.csv --seed 1", "--seed does not belong"),
        ("circle --dim 3", "--dim does not belong"),
        ("circle --ratio 0.5", "--ratio"),
        ("planted --step 0.1", "--step does not belong"),
        ("planted --near-parallel 0 --spacing 0.1", "drop one"),
        ("planted --width 1000000000000", "over the limit"),
        ("finite-difference --activation relu", "smooth"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(kinkbound, tmp_path, options, cause):
    assert cause in kinkbound.refusal("construct", *options.split(), "-o", tmp_path / "a.onnx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b,y\n1,0,1\n3,4,-1\n", "has length 5"), ("a,b,y\n1,0,cat\n0,1,dog\n", "words")],
)
def test_caps_refuse_data_outside_the_proposition(kinkbound, tmp_path, text, cause):
    data = tmp_path / "data.csv"
    data.write_text(text)
    assert cause in kinkbound.refusal(
        "construct", "caps", "--data", data, "-o", tmp_path / "a.onnx"
    )


def test_the_matching_network_fits_and_has_its_constant(kinkbound, tmp_path):
    data, model = tmp_path / "data.npy", tmp_path / "matching.safetensors"
    size, shape = ["--samples", 40, "--dim", 300], ["--width", 5, "--mse", 0.25, "--seed", 2]
    kinkbound.run("sample", *size, "--seed", 2, "-o", data)
    report = kinkbound.report("construct", "matching", *size, *shape, "-o", model)
    assert report == kinkbound.report("construct", "matching", "--data", data, *shape, "-o", model)
    rows, points = np.load(data), tmp_path / "points.npy"

    def values(inputs):
        np.save(points, inputs)
        return np.array(kinkbound.report("eval", model, "--inputs", points)["outputs"])[:, 0]

    np.testing.assert_allclose(values(rows[:, :-1]), rows[:, -1] / 2, atol=1e-8)
    # Random points meet all 32 cells, and in each the gradient lies in the span of the rows.
    basis = np.linalg.qr(rows[:, :-1].T)[0].T
    starts = np.random.default_rng(0).normal(size=(150, 1, 40)) @ basis
    steps = values((starts + np.r_[np.zeros((1, 300)), 1e-6 * basis]).reshape(-1, 300))
    steps = steps.reshape(150, 41)
    steepest = np.linalg.norm(steps[:, 1:] - steps[:, :1], axis=1).max() / 1e-6
    assert steepest * (1 - 1e-6) <= report["upper"] < 1.1 * steepest


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([[1, 0, 1], [0, 1, 0.5]], ["--width", 2], "-1 or 1"),
        ([[1, 0, 1], [0, 1, 1], [1, 1, -1]], ["--width", 2], "no more rows than inputs"),
        ([[1, 2, 1], [2, 4, -1]], ["--width", 2], "dependent"),
        ([[1, 0, 1], [0, 1, -1]], [], "--width"),
        ([[1, 0, 1], [0, 1, -1]], ["--width", 2, "--mse", 1], "below 1"),
        ([[1, 0, 1], [0, 1, -1]], ["--width", 2, "--step", 1], "does not belong"),
    ],
)
def test_matching_refusals(kinkbound, tmp_path, rows, options, cause):
    data, model = tmp_path / "data.npy", tmp_path / "matching.onnx"
    np.save(data, np.array(rows, float))
    assert cause in kinkbound.refusal(
        "construct", "matching", "--data", data, *options, "-o", model
    )
    assert not model.exists()
