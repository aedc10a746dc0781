"""Boxes, unions, scales, mixed norms and gates, against closed forms."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).parents[1] / "data"


def holds(report, constant):
    return report["lower"] <= constant <= report["upper"] <= report["lower"] * 1.002


def bounds(report):
    return report["domain"]["lower"], report["domain"]["upper"]


# The model's Jacobian is [[3, 4], [1, 0]] where both inputs are positive.
@pytest.mark.parametrize(
    ("options", "constant"),
    [
        ("--lower=-2,-2 --upper=-1,3", 4),
        ("--domain box --lower -2,-2 --upper 3,-1", np.sqrt(10)),
        ("--domain box:-1,1 --center=-5,0", 4),
        ("--domain box:-1,1 --center=-0.5,0.5 --clip=-9,0 --output 0", 0),
        ("--norm inf --output-norm 2", np.sqrt(50)),
        ("--norm 1 --output-norm inf", 4),
        ("--output-norm 1", np.sqrt(32)),
        ("--input 0", np.sqrt(10)),
        ("--input 1 --output 0", 4),
        ("--input-scale 2,0.5 --output-scale 4,0.25 --norm inf", 8),
        ("--input-scale 4,3 --output-scale 2,1 --output 0", np.sqrt(72)),
    ],
)
def test_the_constant_and_its_certificate(kinkbound, model, tmp_path, options, constant):
    proof, options = tmp_path / "proof", options.split()
    report = kinkbound.report("certify", model, *options, "--certificate", proof)
    assert report["lower"] <= constant * (1 + 1e-15)
    assert constant * (1 - 1e-15) <= report["upper"] <= constant * 1.002 + 1e-100
    checked = kinkbound.report("verify", model, proof, *options)
    for field in ("upper", "domain", "input", "output_norm", "input_scale", "output_scale"):
        assert checked.get(field) == report.get(field)
    assert "another question" in kinkbound.run("verify", model, proof, "--norm", 2, code=1).stderr


def test_a_box_comes_from_files_or_a_point_and_is_shown(kinkbound, model, tmp_path):
    np.save(tmp_path / "low.npy", [-1, 0.5])
    (tmp_path / "high.csv").write_text("2\n3\n")
    files = "--lower", tmp_path / "low.npy", "--upper", tmp_path / "high.csv"
    assert bounds(kinkbound.report("certify", model, *files)) == ([-1, 0.5], [2, 3])
    assert "the box [-1, 2] x [0.5, 3]" in kinkbound.run("certify", model, *files).stdout
    around = "--domain", "box:-1,1", "--center", tmp_path / "low.npy", "--clip", "-1.5,1"
    assert bounds(kinkbound.report("certify", model, *around)) == ([-1.5, -0.5], [0, 1])
    assert "same file" in kinkbound.refusal("certify", model, *files, "--certificate", files[1])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--lower 0,0,0 --upper 1,1", "--lower has 3 values"),
        ("--lower 0,0 --upper 1,1,1", "--upper has 3 values"),
        ("--lower 0,2 --upper 1,1", "--lower and --upper: the box is empty"),
        ("--lower 0,x --upper 1,1", "--lower needs a finite number"),
        ("--lower missing.npy --upper 1,1", "--lower: missing.npy"),
        ("--domain box --lower 0,0", "--upper is missing"),
        ("--domain ball:1 --lower 0 --upper 1", "--domain box"),
        ("--domain box:0,1 --clip 2,3", "--clip: the box is empty"),
        ("--domain box:0,1 --clip 2", "--clip needs two"),
        ("--domain box:0,1 --center 1,2,3", "--center has 3 values"),
        ("--clip 0,1", "--clip"),
        ("--domain model", "--domain model"),
        ("--input-scale 1,2,3", "--input-scale has 3 values,"),
        ("--input-scale 1,0", "--input-scale holds 0"),
        ("--output-scale=-1,1", "--output-scale holds -1"),
        ("--input 2", "--input names 2"),
    ],
)
@pytest.mark.parametrize("command", ["certify", "gains"])
def test_a_bad_question_names_its_option(kinkbound, model, command, options, named):
    assert named in kinkbound.refusal(command, model, *options.split())


def test_the_box_of_an_nnet_header_is_in_the_networks_units(kinkbound, tmp_path):
    path = tmp_path / "model.nnet"
    path.write_text("2,1,1,1,\n1,1,1,\n0,\n-3,\n9,\n1,0,\n4,2,\n5,\n0,\n1,\n0,\n")
    stored = kinkbound.report("certify", path, "--domain", "model")
    scaled = kinkbound.report("certify", path, "--domain", "model", "--nnet-scaling")
    assert bounds(stored) == ([-1], [2]) and holds(stored, 5)
    assert bounds(scaled) == ([-3], [9]) and holds(scaled, 2.5)


def test_the_box_of_a_policy_is_its_observation_space(kinkbound):
    options = "certify", DATA / "policies/dqn_2.zip", "--domain", "model"
    assert "input 0 unbounded" in kinkbound.refusal(*options)
    assert bounds(kinkbound.report(*options, "--clip", "0,2", "--quick")) == ([0] * 3, [2] * 3)


def vnnlib(folder, assertions, header="(declare-const X_0 Real) (declare-const X_1 Real)"):
    (folder / "boxes.vnnlib").write_text(header + assertions)
    return folder / "boxes.vnnlib"


def test_vnnlib_2(kinkbound, model, tmp_path):
    header = """(vnnlib-version <2.0>)
        (declare-network f (declare-input in float32 [1, 2]) (declare-output Y float32 [2]))"""
    path = vnnlib(
        tmp_path,
        """(assert (and (>= in[0,0] -1.0) (<= (* -2.0 in [0, 0]) 1.0) (< in[0,0] 3.0)))
        (assert (== in[0,1] 0.25)) (assert (or (<= Y[0] 1.0) (!= Y[1] Y[0])))""",
        header,
    )
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert bounds(kinkbound.report("certify", model, "--domain", path)) == ([-0.5, 0.25], [3, 0.25])
    outside = vnnlib(tmp_path, "(assert (<= in[1,0] 1.0))", header)
    assert "outside" in kinkbound.refusal("certify", model, "--domain", outside)


def test_a_box_for_another_network_is_refused(kinkbound, model, tmp_path):
    path = vnnlib(tmp_path, "(assert (<= 0 X_0 1))", "(declare-const X_0 Real)")
    assert "--domain: the box bounds 1" in kinkbound.refusal("certify", model, "--domain", path)


def test_a_union_has_a_constant_on_each_box(kinkbound, model, tmp_path):
    boxes = vnnlib(
        tmp_path,
        """(assert (<= -9 X_1 9))
        (assert (or (and (<= 1 X_0 2) (<= X_1 -1)) (<= -2 X_0 -1)
                    (and (<= 1 X_0 2) (>= X_1 10))))""",
    )
    proof, where = tmp_path / "proof", ("--domain", boxes)
    report = kinkbound.report("certify", model, *where, "--certificate", proof)
    assert [bounds(part) for part in report["parts"]] == [([1, -9], [2, -1]), ([-2, -9], [-1, 9])]
    assert holds(report["parts"][0], np.sqrt(10)) and holds(report, 4)
    assert "any one of 2 boxes" in kinkbound.run("certify", model, *where).stdout
    for limit, code in ((4.1, 0), (3.5, 1)):
        kinkbound.run("certify", model, *where, "--at-most", limit, code=code)
        kinkbound.run("verify", model, proof, *where, "--at-most", limit, code=code)
    kinkbound.run("verify", model, proof, "--lower", "1,-9", "--upper", "2,-1", code=1)
    assert "union" in kinkbound.refusal("canon", model, *where)
    whole = proof.read_bytes()
    for damaged in (whole[:-1], whole[:12], whole[:60] + b"?" + whole[61:]):
        proof.write_bytes(damaged)
        kinkbound.run("verify", model, proof, code=1)


def test_verify_is_a_gate(kinkbound, hard_model, tmp_path):
    proof = tmp_path / "proof"
    found = kinkbound.report("certify", hard_model, "--quick", "--certificate", proof)
    lower, upper = found["lower"], found["upper"]
    for limit, code, verdict in (
        (upper, 0, "proved"),
        (lower, 3, "undecided"),
        (lower * 0.999, 1, "refuted"),
    ):
        report = kinkbound.report("verify", hard_model, proof, "--at-most", limit, code=code)
        assert report["at_most"]["verdict"] == verdict
    kinkbound.run("verify", hard_model, proof, "--domain", "all", "--output", 0, "--norm", 2)
    for other in ("--norm=1", "--domain=box:0,1", "--input=3", "--output-scale=2"):
        report = kinkbound.report("verify", hard_model, proof, other, "--at-most", upper, code=1)
        assert report["status"] == "rejected"


def test_a_users_backticks_stay_text(kinkbound, model, tmp_path):
    path = shutil.copy(model, tmp_path / "`gap`.safetensors")
    assert kinkbound.report("certify", path)["file"] == str(path)
    report = kinkbound.report("certify", DATA / "nnet/scaled.nnet")
    assert "--nnet-scaling" in " ".join(report["assumptions"])


@pytest.mark.parametrize("name", ["v1_union", "v1_gains"])
def test_stored_bundles_open(kinkbound, name):
    model = DATA / "certificates/three_inputs.safetensors"
    report = kinkbound.report("verify", model, DATA / f"certificates/{name}.certs")
    assert len(report["parts" if name == "v1_union" else "least"]) == 2


def test_stored_bundles_of_version_2_open(kinkbound):
    model = DATA / "certificates/deep_relu.safetensors"
    parts = kinkbound.report("verify", model, DATA / "certificates/v2_union.certs")["parts"]
    assert [part["lower"] for part in parts[1:]] == [0] * 3
    assert len({part["upper"] for part in parts[1:]}) == 1
    proof = DATA / "certificates/v2_gains.certs"
    assert kinkbound.report("verify", model, proof, "--head", "hardtanh")["least"][0][0] < -0.59


def test_a_stored_halving_claim_verifies(kinkbound):
    model, proof = (
        DATA / "certificates/deep_tanh.safetensors",
        DATA / "certificates/v3_halving.cert",
    )
    assert kinkbound.report("verify", model, proof)["upper"] == 1.2075334707742524
