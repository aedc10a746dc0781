import numpy as np
import onnx
import onnxruntime
import pytest


def run_onnx(path, inputs):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, {"input": inputs})[0]


def evaluate(kinkbound, tmp_path, model, inputs, *options):
    np.save(tmp_path / "inputs.npy", inputs)
    report = kinkbound.report("eval", model, "--inputs", tmp_path / "inputs.npy", *options)
    return np.array(report["outputs"])


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("relu", lambda z: np.maximum(z, 0)),
        ("leaky_relu:0.1", lambda z: np.where(z > 0, z, 0.1 * z)),
        ("hardsigmoid", lambda z: np.clip(z / 6 + 0.5, 0, 1)),
        ("identity", lambda z: z),
    ],
)
@pytest.mark.parametrize("domain", ["all", "box:-0.5,0.5", "sphere"])
def test_saved_network_agrees_in_onnxruntime(
    kinkbound, save, tmp_path, activation, function, domain
):
    random = np.random.default_rng(0)
    hidden, output = random.normal(size=(12, 4)), random.normal(size=(3, 12))
    bias = 2 * random.normal(size=12)
    hidden[6:9], bias[6:9] = -2 * hidden[:3], -2 * bias[:3]
    inputs = random.uniform(-0.5, 0.5, size=(50, 4))
    if domain != "box:-0.5,0.5":
        inputs /= np.linalg.norm(inputs, axis=1, keepdims=True) if domain == "sphere" else 0.1
    model, out = save(hidden, output, bias), tmp_path / "out.onnx"
    kinkbound.run("canon", model, "--activation", activation, "--domain", domain, "-o", out)
    expected = function(inputs @ hidden.T + bias) @ output.T
    np.testing.assert_allclose(run_onnx(out, inputs), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["out.onnx", "out.safetensors"])
def test_a_network_with_no_kinks_saves_and_loads(kinkbound, save, tmp_path, name):
    out = tmp_path / name
    report = kinkbound.report("canon", save([[1, 2], [2, 4]], [[2, -1]]), "-o", out)
    assert (report["width"], report["skip"], report["exact"]) == (0, False, True)
    assert report["fates"] == ["cancelled", "cancelled"]
    again = kinkbound.report("canon", out)
    assert (again["network"]["width"], again["assumptions"]) == (0, [])
    assert kinkbound.report("certify", out)["upper"] == pytest.approx(0, abs=1e-100)
    if name.endswith(".onnx"):
        assert run_onnx(out, np.ones((3, 2))).tolist() == [[0]] * 3


def test_report(kinkbound, save):
    model = save([[3, 4], [6, 8], [1, 0]], [[1, 1, 1]], [-1, -2, -9])
    report = kinkbound.report("canon", model, "--domain", "ball:1")
    assert report["kinks"] == [{"threshold": 0.2, "strength": 15, "units": [0, 1]}]
    assert report["fates"] == ["merged", "merged", "dead"]
    text = kinkbound.run("canon", model, "--domain", "ball:1").stdout
    for words in ["1 kink on the ball of radius 1", "2 merged: 0, 1", "1 dead: 2", "exactly equal"]:
        assert words in text


def test_tolerance(kinkbound, save, tmp_path):
    model, out = save([[1], [1]], [[5, 2]], [0, -1e-3]), tmp_path / "out.safetensors"
    report = kinkbound.report("canon", model, "--tolerance", 0.01, "-o", out)
    assert (report["network"]["kinks"], report["width"], report["exact"]) == (2, 1, False)
    inputs = np.linspace(-2, 2, 41)[:, None]
    before, after = (evaluate(kinkbound, tmp_path, path, inputs) for path in (model, out))
    assert 0.999 * report["change"] < np.abs(before - after).max() <= report["change"] + 1e-14


def test_the_text_stays_short(kinkbound, example):
    assert len(kinkbound.run("canon", example, "--domain", "box:0,0.1").stdout.splitlines()) < 20


def test_refusals(kinkbound, model, tmp_path):
    assert "smooth" in kinkbound.refusal("canon", model, "--activation", "gelu")
    assert ".safetensors" in kinkbound.refusal("canon", "missing", "-o", tmp_path / "out.pt")
    assert "MODEL" in kinkbound.refusal("canon", model, "-o", model)
    assert "--tolerance" in kinkbound.refusal("canon", model, "--tolerance", "-1")


def test_a_stored_network_of_every_onnx_activation_runs(kinkbound, tmp_path, example):
    path = example.parents[1] / "tests/data/saved/activations.onnx"
    z = np.linspace(-8, 8, 33)[:, None]
    columns = [
        np.maximum(z, 0),
        np.where(z > 0, z, 0.1 * z),
        np.abs(z),
        np.clip(z, 0, 6),
        np.clip(z / 6 + 0.5, 0, 1),
        z,
        np.tanh(z),
        1 / (1 + np.exp(-z)),
        np.logaddexp(0, z),
        np.where(z > 0, z, 0.5 * np.expm1(z)),
    ]
    for outputs in (run_onnx(path, z), evaluate(kinkbound, tmp_path, path, z)):
        np.testing.assert_allclose(outputs, 0.7 * np.hstack(columns), rtol=0, atol=1e-12)
