"""Keras, stable-baselines3, TorchScript and MAT 7.3 files, against their frameworks' outputs."""

import json
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[1] / "data"
CASES = {
    f"{folder}/{name}": case
    for folder in ("keras", "policies", "torchscript")
    for name, case in json.loads((DATA / folder / "expected.json").read_text()).items()
}


@pytest.fixture
def outputs(kinkbound, tmp_path):
    def evaluate(model, inputs, *options):
        np.save(tmp_path / "inputs.npy", np.array(inputs, float))
        report = kinkbound.report("eval", model, "--inputs", tmp_path / "inputs.npy", *options)
        return np.array(report["outputs"])

    return evaluate


@pytest.fixture
def edited(tmp_path):
    """Copies an archive, and changes the members whose names have the given end."""

    def edit(name, end, change):
        path = tmp_path / "edited"
        with zipfile.ZipFile(DATA / name) as old, zipfile.ZipFile(path, "w") as new:
            for member in old.namelist():
                content = old.read(member)
                changed = change(content) if member.endswith(end) else content
                assert changed != content or not member.endswith(end)
                new.writestr(member, changed)
        return path

    return edit


@pytest.mark.parametrize("name", CASES)
def test_outputs_are_the_frameworks(outputs, name):
    softmax = name.startswith("keras/chain")
    options = ["--head", "drop"] if softmax else CASES[name].get("options", ())
    found = outputs(DATA / name, CASES[name]["inputs"], *options)
    if softmax:
        found = np.exp(found) / np.exp(found).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found, CASES[name]["outputs"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "activation"),
    [("plain", lambda z: np.maximum(z, 0)), ("nnv_struct", np.tanh), ("struct_array", np.abs)],
)
def test_matlab_version_73(outputs, name, activation):
    x = np.random.default_rng(0).normal(size=(3, 3)) / 100
    hidden = x @ np.array([[1, -2, 0], [4, 0, -6], [0, 8, 9], [300, 0, -1]]).T + [1, -2, 3, 0]
    expected = activation(hidden) @ np.array([[0.5, 0, -1.25, 2], [3, 4, 0, -0.125]]).T + [7, -8]
    given = {"plain": "--activation=relu", "struct_array": "--activation=abs"}
    options = [given.get(name, "--head=drop")]
    np.testing.assert_allclose(outputs(DATA / f"mat/version73_{name}.mat", x, *options), expected)


def test_a_policy_is_its_whole_action_and_mentions_the_normaliser(kinkbound):
    report = kinkbound.report("certify", DATA / "policies/sac_2.zip", "--quick", "--strict")
    assert "head" not in report and report["network"]["widths"] == [4, 4, 2]
    assert any("--normalize" in line for line in report["assumptions"])
    case = CASES["policies/sac_2.zip"]
    rise, run = (
        np.linalg.norm(np.diff(case[key], axis=0), axis=1) for key in ("outputs", "inputs")
    )
    assert (rise / run).max() <= report["upper"]


def replacing(old, new):
    return lambda content: content.replace(old.encode(), new.encode(), 1)


KERAS, POLICY, SCRIPT = "keras/branches_3.keras", "policies/ppo_2.zip", "torchscript/scripted.jit"
NESTED = "(" * 500 + "x" + ")" * 500
ENDLESS = "for i in range(9223372036854775807):\n      pass\n    actor = self.actor"
REFUSALS = [
    (
        KERAS,
        "config.json",
        replacing('"gelu"', '"sparsemax"'),
        "'dense_4' ('Dense'): its activation 'sparsemax'",
    ),
    (KERAS, "config.json", replacing('"Subtract"', '"Floor"'), "'Floor' is not read"),
    (KERAS, "config.json", replacing('"Maximum"', '"Lambda"'), "never run"),
    (
        KERAS,
        "config.json",
        replacing('"keras.layers", "class_name": "ELU"', 'null, "class_name": "ELU"'),
        "user's own",
    ),
    (KERAS, "config.json", replacing('"kwargs": {}', '"kwargs": {"training": true}'), "'training'"),
    (
        KERAS,
        "config.json",
        replacing('["input_layer_1", 0, 0]', '["elu", 0, 0]'),
        "depends on itself",
    ),
    (KERAS, "config.json", replacing("[null, 3]", "[null, null]"), "--input-shape"),
    (
        KERAS,
        "config.json",
        replacing('"units"', '"dtype": "int32", "units"'),
        "('Dense'): its dtype is 'int32'",
    ),
    (KERAS, "config.json", replacing('"dtype": "float32"', '"dtype": "uint8"'), "dtype is 'uint8'"),
    (KERAS, "config.json", lambda _: b'{"a":' + b"[" * 10**5, "limit of 100 levels"),
    (KERAS, ".h5", lambda content: content[:3000], "truncated or damaged"),
    (POLICY, "data", replacing('"net_arch"', '"layer_norm"'), "'layer_norm'"),
    (POLICY, "data", replacing('"net_arch"', '"activation_fn"'), "user's own code"),
    (POLICY, "policy.pth", lambda _: (DATA / "weights/rows.npz").read_bytes(), "data.pkl"),
    (SCRIPT, "__torch__.py", replacing("torch.clamp", "torch.layer_norm"), "'layer_norm'"),
    (SCRIPT, "__torch__.py", replacing("torch.clamp", "os.system"), "'system'"),
    (SCRIPT, "__torch__.py", replacing("torch.sub(x, mean)", "torch.sub_(mean, 1)"), "own weights"),
    (SCRIPT, "__torch__.py", replacing("sub(x, mean)", "sub(x, float(x))"), "into a number"),
    (SCRIPT, "__torch__.py", replacing("sub(x, mean)", f"sub({NESTED}, mean)"), "limits"),
    (SCRIPT, "__torch__.py", replacing("actor = self.actor", ENDLESS), "limits"),
]


@pytest.mark.parametrize(("name", "end", "change", "cause"), REFUSALS, ids=[r[3] for r in REFUSALS])
def test_refusals_name_the_cause(kinkbound, edited, name, end, change, cause):
    assert cause in kinkbound.refusal("certify", edited(name, end, change))


def test_an_activation_that_keras_did_not_have_yet_is_a_guess(kinkbound, edited):
    path = edited("keras/branches_2.keras", "metadata.json", replacing("2.15.0", "2.2.4"))
    assert "'gelu'" in kinkbound.refusal("certify", path, "--strict")


def test_files_that_hold_another_function_than_the_model_are_refused(kinkbound):
    assert "one 'Dense' layer twice" in kinkbound.refusal("certify", DATA / "keras/repeated.keras")
    message = kinkbound.refusal("certify", DATA / "keras/integers.keras")
    assert "'whole' ('InputLayer'): its dtype is 'int32'" in message


def test_joined_keras_tensors_name_their_entries(kinkbound):
    report = kinkbound.report("gains", DATA / KERAS, "--quick")
    assert report["input_names"] == [*(f"input_layer_1[{k}]" for k in range(3)), "input_layer_2"]
    path = DATA / "keras/heads_3.keras"
    report = kinkbound.report("gains", path, "--quick", "--graph-output", "value,action")
    assert report["output_names"] == ["value", "action[0]", "action[1]"]


def test_weights_alone_are_read_only_as_a_declared_chain(kinkbound):
    assert "--activation" in kinkbound.refusal("certify", DATA / "keras/dense_3.weights.h5")
    path = DATA / "keras/branches.weights.h5"
    assert "show the layer 'average'" in kinkbound.refusal("certify", path, "--activation", "relu")


def test_versions_of_keras_that_ignore_the_keys_of_a_dictionary(kinkbound, edited):
    path = edited("keras/dictionaries_3.keras", "metadata.json", replacing("3.16.0", "3.6.0"))
    assert "takes its dictionary in order" in kinkbound.refusal("certify", path)


def test_what_is_not_read_is_named(kinkbound):
    assert "names its own" in kinkbound.refusal("certify", DATA / POLICY, "--activation", "relu")


def test_the_linear_layer_of_old_pytorch_versions(outputs, edited):
    """Before 1.8, a linear layer was compiled into a branch between these operators."""
    code = """if torch.eq(torch.dim(input), 3):
      _0 = torch.__isnot__(bias, None)
    else:
      _0 = False
    if _0:
      ret = torch.addmm(unchecked_cast(Tensor, bias), input, torch.t(weight), beta=1, alpha=1)
    else:
      output = torch.matmul(input, torch.t(weight))
      ret = torch.add_(output, unchecked_cast(Tensor, bias), alpha=1)
    return ret"""
    for text in (code, code.replace("3", "2")):
        path = edited(
            SCRIPT, "linear.py", replacing("return torch.linear(input, weight, bias)", text)
        )
        case = CASES[SCRIPT]
        np.testing.assert_allclose(outputs(path, case["inputs"]), case["outputs"], atol=1e-5)


def test_damaged_hdf5_files_are_read_or_refused(kinkbound, tmp_path):
    whole = np.frombuffer((DATA / "keras/chain_2.h5").read_bytes(), np.uint8)
    random = np.random.default_rng(0)
    np.save(tmp_path / "x.npy", np.zeros((1, 3)))
    codes = []
    for _ in range(40):
        damaged = whole.copy()
        damaged[random.integers(8, len(whole), 12)] = random.integers(0, 256, 12)
        damaged.tofile(tmp_path / "damaged.h5")
        line = kinkbound.line("eval", tmp_path / "damaged.h5", "--inputs", tmp_path / "x.npy")
        codes.append(subprocess.run(line, capture_output=True, timeout=120).returncode)
    assert set(codes) <= {0, 2} and codes.count(2) > 10
