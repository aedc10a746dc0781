"""A policy's normaliser: stable-baselines3's own outputs, and the formulas of rsl_rl and skrl."""

import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

POLICIES = Path(__file__).resolve().parents[1] / "data/policies"
NORMALISED = POLICIES / "normalised"
CASES = json.loads((NORMALISED / "expected.json").read_text())


@pytest.fixture
def outputs(kinkbound, tmp_path):
    def evaluate(model, inputs, *options):
        np.save(tmp_path / "inputs.npy", np.array(inputs, float))
        report = kinkbound.report("eval", model, "--inputs", tmp_path / "inputs.npy", *options)
        return np.array(report["outputs"])

    return evaluate


@pytest.mark.parametrize("name", CASES)
def test_actions_on_raw_observations(kinkbound, outputs, tmp_path, name):
    model = shutil.copy(NORMALISED / f"{name}.zip", tmp_path)
    assert "trained behind a VecNormalize" in kinkbound.refusal("certify", model)
    found = outputs(model, CASES[name]["inputs"], "--normalize", NORMALISED / f"{name}.pkl")
    np.testing.assert_allclose(found, CASES[name]["outputs"], rtol=1e-4, atol=1e-5)


def test_the_models_box_is_for_raw_observations(kinkbound, tmp_path):
    model, wrapper, proof = NORMALISED / "ppo.zip", NORMALISED / "ppo.pkl", tmp_path / "proof"
    question = ["--domain", "model", "--quick"]
    for options in ([], ["--normalize", "none"]):
        assert "--normalize" in kinkbound.refusal("certify", model, *question, *options)
    report = kinkbound.report("certify", model, *question, "--normalize", wrapper)
    x, y = (np.diff(CASES["ppo"][key][:4], axis=0) for key in ("inputs", "outputs"))
    assert (np.linalg.norm(y, axis=1) <= report["upper"] * np.linalg.norm(x, axis=1)).all()
    assert report["measured_in"] == "raw"
    kinkbound.run("certify", model, "--quick", "--normalize", "none", "--certificate", proof)
    assert kinkbound.report("verify", model, proof, "--at-most", 1e9, code=3)["unstated"]
    kinkbound.run("verify", model, proof, "--at-most", 1e9, "--normalize", "none")
    kinkbound.run("verify", model, proof, "--normalize", wrapper, code=1)


@pytest.mark.parametrize(
    ("place", "found"),
    [
        ("vec_normalize.pkl", True),
        ("run_vecnormalize_500_steps.pkl", True),
        ("run_500_steps/vecnormalize.pkl", True),
        ("run_vecnormalize_900_steps.pkl", False),
        ("other.pkl", False),
    ],
)
def test_a_normaliser_beside_the_policy(kinkbound, tmp_path, place, found):
    model = shutil.copy(POLICIES / "sac_2.zip", tmp_path / "run_500_steps.zip")
    shutil.copy(model, tmp_path / "other.zip")
    (tmp_path / place).parent.mkdir(exist_ok=True)
    shutil.copy(NORMALISED / "sac.pkl", tmp_path / place)
    done = kinkbound.run("certify", model, "--quick", code=2 * found)
    assert (f"{place} lies beside it" in done.stderr) == found


def test_an_npz_normalises_any_model(kinkbound, model, outputs, tmp_path):
    x, file = np.array([[3.0, 1], [90, -4], [0, 70]]), tmp_path / "statistics.npz"
    for clip in ({}, {"clip": 5}):
        np.savez(file, mean=[1, -2], std=[0.5, 4], **clip)
        z = np.clip((x - [1, -2]) / [0.5, 4], 0, clip.get("clip", np.inf))
        np.testing.assert_allclose(outputs(model, x, "--normalize", file), z @ [[3, 1], [4, 0]])
        report = kinkbound.report("certify", model, "--normalize", file, "--output", 0)
        assert report["lower"] <= np.hypot(6, 1) <= report["upper"] <= 1.001 * report["lower"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"mean": [0, 0], "var": [1, 1]}, "'std'"),
        ({"mean": [0, 0], "std": [1, 0]}, "for input 1"),
        ({"mean": [0, np.nan], "std": [1, 1]}, "for input 1"),
        ({"mean": [0, 0, 0], "std": [1, 1, 1]}, "is for 3 inputs"),
        ({"mean": [0, 0], "std": [1, 1], "epsilon": 1}, "'epsilon'"),
    ],
)
def test_a_bad_normaliser_is_refused(kinkbound, model, tmp_path, arrays, cause):
    np.savez(tmp_path / "bad.npz", **arrays)
    assert cause in kinkbound.refusal("certify", model, "--normalize", tmp_path / "bad.npz")


def test_other_pickles_and_other_observations_are_refused(kinkbound, model, tmp_path):
    (tmp_path / "other.pkl").write_bytes(pickle.dumps(Path()))
    assert "pathlib" in kinkbound.refusal("certify", model, "--normalize", tmp_path / "other.pkl")
    mixed = [NORMALISED / "parts.zip", "--normalize", NORMALISED / "ppo.pkl"]
    assert "other observations" in kinkbound.refusal("certify", *mixed)


def test_a_policy_without_its_keywords_needs_its_activation(kinkbound, outputs, tmp_path):
    model = tmp_path / "bare.zip"
    with zipfile.ZipFile(POLICIES / "td3_2.zip") as old, zipfile.ZipFile(model, "w") as new:
        data = json.loads(old.read("data"))
        del data["policy_kwargs"]
        new.writestr("data", json.dumps(data))
        new.writestr("policy.pth", old.read("policy.pth"))
    assert "--activation" in kinkbound.refusal("certify", model)
    case = json.loads((POLICIES / "expected.json").read_text())["td3_2.zip"]
    found = outputs(model, case["inputs"], "--activation", "elu")
    np.testing.assert_allclose(found, case["outputs"], rtol=1e-4, atol=1e-5)
    assert "its own" in kinkbound.refusal("certify", POLICIES / "td3_2.zip", "--activation", "elu")


def test_a_clipped_policy_behind_a_normaliser_is_monotone(kinkbound, tmp_path):
    """Its slope is 0 where the action is clipped, and tanh(x) - tanh(x / 2) rises elsewhere."""
    model, statistics, proof = tmp_path / "model.npz", tmp_path / "statistics.npz", tmp_path / "p"
    np.savez(model, W1=[[1], [0.5]], b1=[0, 0], W2=[[9, -9]], b2=[0], activation="tanh")
    np.savez(statistics, mean=[1], std=[2], clip=10)
    reading = ["--layers", "W1,W2", "--head", "hardtanh", "--normalize", statistics]
    report = kinkbound.report(
        "gains", model, *reading, "--domain=box:1,1.6", "--certificate", proof
    )
    assert report["monotone"] == [[1]] and report["least"] == [[0]]
    assert kinkbound.report("verify", model, proof, *reading)["monotone"] == [[1]]
