"""`range`, and `--within` for it and for `gains`."""

import json
from pathlib import Path

import numpy as np
import pytest
from value_oracles import ACTIVATIONS, extremes, forward, grid, random_layers, save_layers

BOX = ("--domain", "box:-1,1")
LONG = ("--time-limit", 100)


def assert_attained(report, layers, activation="relu"):
    for end in ("least", "most"):
        values = np.diag(forward(layers, report[f"{end}_points"], activation))
        assert report[f"{end}_attained"] == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize("widths", [(2, 8, 8, 2), (5, 9, 2), (9, 7, 6, 5, 1), (14, 8, 8, 2)])
def test_closes_on_the_optimum_of_a_mixed_integer_program(kinkbound, tmp_path, widths):
    layers = random_layers(len(widths), *widths)
    model, proof = save_layers(tmp_path / "m.safetensors", layers), tmp_path / "proof"
    report = kinkbound.report("range", model, *BOX, *LONG, "--gap", 1e-6, "--certificate", proof)
    least, most = extremes(layers, -np.ones(widths[0]), np.ones(widths[0]))
    assert report["status"] == "closed"
    assert (report["least"] <= least).all()
    assert (most <= report["most"]).all()
    assert report["least"] == pytest.approx(least, abs=1e-4)
    assert report["most"] == pytest.approx(most, abs=1e-4)
    assert_attained(report, layers)
    assert abs(np.array(report["most_points"])).max() <= 1
    checked = kinkbound.report("verify", model, proof, *BOX)
    assert [checked[key] for key in ("least", "most")] == [report["least"], report["most"]]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("domain", ["box:-1,1", "ball:1", "sphere"])
def test_agrees_with_a_fine_grid(kinkbound, tmp_path, activation, domain):
    layers = random_layers(3, 2, 10, 10, 2)
    model = save_layers(tmp_path / "m.safetensors", layers, activation)
    proof = tmp_path / "proof"
    report = kinkbound.report("range", model, "--domain", domain, *LONG, "--certificate", proof)
    points = grid(2, 400)
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    divisors = {"box:-1,1": 1, "ball:1": np.maximum(lengths, 1), "sphere": lengths}
    values = forward(layers, points / divisors[domain], activation)
    room = np.array([values.min(0) - report["least"], report["most"] - values.max(0)])
    assert report["status"] == "closed"
    assert room.min() >= -1e-12
    assert (room <= 0.01 * np.ptp(values, axis=0)).all()
    assert_attained(report, layers, activation)
    assert kinkbound.report("verify", model, proof)["most"] == report["most"]


def test_a_head_a_margin_and_fixed_inputs(kinkbound, tmp_path):
    layers = random_layers(5, 4, 8, 8, 3)
    model = save_layers(tmp_path / "m.safetensors", layers)
    low, high = np.array([-1, 0.5, -1, 0]), np.array([1, 0.5, 0, 2])
    box = (f"--lower={','.join(map(str, low))}", "--upper", ",".join(map(str, high)), *LONG)
    least, most = extremes(layers, low, high)
    report = kinkbound.report("range", model, *box, "--head", "tanh", "--output", 1, "--gap", 1e-6)
    assert report["least"] + report["most"] == pytest.approx(np.tanh([least[1], most[1]]), abs=1e-5)
    weight, bias = layers[-1]
    margin = [*layers[:-1], (weight[2:] - weight[:1], bias[2:] - bias[:1])]
    report = kinkbound.report("range", model, *box, "--margin", "2,0", "--gap", 1e-6)
    wanted = np.concatenate(extremes(margin, low, high))
    assert report["least"] + report["most"] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("hurry", [("--quick",), ("--time-limit", 0)])
def test_an_early_end_leaves_valid_ranges(kinkbound, tmp_path, hurry):
    layers = random_layers(1, 20, 60, 60, 2)
    model = save_layers(tmp_path / "m.safetensors", layers)
    report = kinkbound.report("range", model, *BOX, *hurry)
    assert report["status"] == hurry[0].strip("-").replace("-", "_")
    assert (np.array(report["most_attained"]) < report["most"]).all()
    assert_attained(report, layers)


def test_within_gates_the_command_and_its_certificate(kinkbound, model, tmp_path):
    # The first output is from 0 to 7, and the second from 0 to 1.
    proof = tmp_path / "proof"
    text = kinkbound.run("range", model, *BOX, "--within=-0.1,7.1", "--certificate", proof).stdout
    assert "every output within [-0.1, 7.1] is proved" in text
    refuted = kinkbound.report("range", model, *BOX, "--within=-0.1,6.9", code=1)
    assert refuted["within"] == {"least": -0.1, "most": 6.9, "verdict": "refuted"}
    kinkbound.run("range", model, *BOX, "--within=-0.1,1.1", "--output", 1)
    kinkbound.run("verify", model, proof, *BOX, "--within=-0.1,7.1")
    kinkbound.run("verify", model, proof, "--within=-0.1,6.9", code=1)
    assert (
        "`domain`"
        not in kinkbound.run("verify", model, proof, "--domain", "box:0,1", code=1).stderr
    )
    assert "--at-most" in kinkbound.run("verify", model, proof, "--at-most", 100, code=1).stderr


def test_within_gates_gains(kinkbound, model, tmp_path):
    # The gains are from 0 to 3, 4, 1 and 0.
    proof = tmp_path / "proof"
    report = kinkbound.report("gains", model, "--within=-0.1,4.1", "--certificate", proof)
    assert report["within"]["verdict"] == "proved"
    kinkbound.run("gains", model, "--within=-0.1,3.5", code=1)
    kinkbound.run("gains", model, "--within=-0.1,3.5", "--input", 0)
    kinkbound.run("verify", model, proof, "--within=-0.1,4.1")
    kinkbound.run("verify", model, proof, "--within=-0.1,3.5", code=3)
    kinkbound.run("verify", model, proof, "--within", "5,6", code=1)


def test_the_page_shows_names_as_text(kinkbound, model, tmp_path):
    page = tmp_path / "page.html"
    kinkbound.run("range", model, *BOX, "--output-names", "<b>up,down", "--html", page)
    assert "&#60;b&#62;up" in page.read_text()
    assert "<svg" in page.read_text()


def test_refusals_name_their_cause(kinkbound, model):
    assert "bounded domain" in kinkbound.refusal("range", model)
    assert "the lower first" in kinkbound.refusal("range", model, *BOX, "--within", "2,1")
    assert "same file" in kinkbound.refusal("range", model, *BOX, "--html", model)


STORED = Path(__file__).parents[1] / "data/certificates"


def test_stored_certificates_prove_what_they_did(kinkbound):
    for name, known in json.loads((STORED / "v3_values.json").read_text()).items():
        other = ("--other", STORED / known["other"]) if "other" in known else ()
        report = kinkbound.report("verify", STORED / known["model"], STORED / name, *other)
        for field, value in known["report"].items():
            found = report["largest"][field] if other else report[field]
            assert found == pytest.approx(np.array(value), rel=1e-9)
