"""Deep files that hold only weights, heads, guesses, and the verdicts that rest on them."""

import re
from pathlib import Path

import numpy as np
import pytest
from affine_graphs import Graph

DATA = Path(__file__).parents[1] / "data"


def relu(z):
    return np.maximum(z, 0)


def random_layers(*widths):
    random = np.random.default_rng(0)
    shapes = zip(widths[1:], widths, strict=False)
    return [(random.normal(size=shape), random.normal(size=shape[0])) for shape in shapes]


def forward(layers, x, activation=relu):
    for weight, bias in layers[:-1]:
        x = activation(x @ weight.T + bias)
    return x @ layers[-1][0].T + layers[-1][1]


@pytest.fixture
def weights(tmp_path):
    def save(names, layers, **others):
        for name, (weight, bias) in zip(names.split(), layers, strict=True):
            others.update({f"{name}.weight": weight, f"{name}.bias": bias})
        np.savez(tmp_path / "weights.npz", **others)
        return tmp_path / "weights.npz"

    return save


@pytest.fixture
def evaluated(kinkbound, tmp_path):
    def report(model, inputs, *options):
        np.save(tmp_path / "inputs.npy", inputs)
        return kinkbound.report("eval", model, "--inputs", tmp_path / "inputs.npy", *options)

    return report


X = np.random.default_rng(1).normal(size=(4, 3))


@pytest.mark.parametrize(
    "names", ["0 2 4 10", "fc1 fc2 fc3 out", "start middle.0 middle.1 end", "d c b a"]
)
def test_a_deep_chain_needs_its_activation(kinkbound, weights, evaluated, names):
    layers = random_layers(3, 5, 6, 7, 2)
    model = weights(names, layers)
    assert "--activation" in kinkbound.refusal("certify", model)
    report = evaluated(model, X, "--activation", "tanh")
    np.testing.assert_allclose(report["outputs"], forward(layers, X, np.tanh))
    assert any("plain chain" in line for line in report["assumptions"])


def test_an_open_order_is_settled_by_listing_the_layers(kinkbound, weights, evaluated):
    layers = random_layers(3, 5, 2, 5, 3)
    names = "encoder.0 encoder.2 decoder.0 decoder.2"
    model = weights(names, layers, activation="softsign")
    assert "several orders" in kinkbound.refusal("certify", model)
    report = evaluated(model, X, "--layers", names.replace(" ", ","), "--strict")
    np.testing.assert_allclose(report["outputs"], forward(layers, X, lambda z: z / (1 + abs(z))))


def test_one_layer_is_a_network_and_may_get_a_head(kinkbound, weights, evaluated):
    layers = random_layers(3, 2)
    model = weights("fc", layers)
    norm = np.linalg.norm(layers[0][0], 2)
    assert kinkbound.report("certify", model)["upper"] == pytest.approx(norm, rel=2e-3)
    report = evaluated(model, X, "--head", "tanh")
    np.testing.assert_allclose(report["outputs"], np.tanh(forward(layers, X)))


def test_commands_for_two_layers_say_so(kinkbound, weights):
    model = weights("0 2 4", random_layers(3, 5, 6, 2), activation="relu")
    assert "2 hidden layers, but this needs two layers" in kinkbound.refusal("canon", model)


def test_kernels_cannot_show_their_strides(kinkbound, weights):
    model = weights("fc", random_layers(3, 2), **{"conv.weight": np.ones((2, 1, 3, 3))})
    assert "module itself in Python" in kinkbound.refusal("certify", model)


@pytest.mark.parametrize("scaling", [[], ["--nnet-scaling"]])
def test_deep_nnet(kinkbound, evaluated, tmp_path, scaling):
    layers = random_layers(3, 4, 5, 2)
    means, ranges = np.array([1, -2, 3, 4]), np.array([2, 3, 5, 7])
    rows = [[3, 3, 2, 5], [3, 4, 5, 2], [0], [-9] * 3, [9] * 3, means, ranges]
    for weight, bias in layers:
        rows += [*weight, *bias[:, None]]
    model = tmp_path / "deep.nnet"
    model.write_text("".join(",".join(map(str, row)) + ",\n" for row in rows))
    scaled = forward(layers, (X - means[:3]) / ranges[:3]) * 7 + 4
    expected = scaled if scaling else forward(layers, X)
    report = evaluated(model, X, *scaling)
    np.testing.assert_allclose(report["outputs"], expected)
    assert report["measured_in"] == ("raw" if scaling else "normalised")
    first_line = kinkbound.run("certify", model, "--quick", *scaling).stdout.splitlines()[0]
    assert first_line.endswith(f"in {report['measured_in']} units")


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def claim(kinkbound, *arguments, code=0):
    lines = kinkbound.run("certify", *arguments, code=code).stdout.splitlines()
    return next(line for line in lines if line.startswith("Claim"))


def test_the_claim_names_its_guesses_and_strict_refuses_them(kinkbound, weights):
    layers = random_layers(3, 5, 3)
    model = weights("fc1 fc2", layers)
    assert "--activation" in kinkbound.refusal("certify", model)
    settled = ["--strict", "--activation", "gelu"]
    assert claim(kinkbound, model, *settled, "--at-most", 1e3).endswith("is proved")
    assert "residual" in kinkbound.run("certify", model, *settled, "--quick").stdout
    model = weights("fc1 fc2", layers, activation="relu")
    assert re.search("proved.*residual", claim(kinkbound, model, "--at-most", 1e3))
    assert "--layers 'fc1,fc2'" in kinkbound.refusal("certify", model, "--strict")
    settled += ["--layers", "fc1,fc2"]
    model = weights("fc1 fc2", layers, **{"norm.weight": np.ones(3)})
    assert "'norm.weight'" in claim(kinkbound, model, *settled[1:], "--at-most", 1e3)
    assert "'norm.weight'" in kinkbound.refusal("certify", model, *settled)


def test_constants_that_tools_disagree_on_are_guesses(kinkbound, weights):
    model = weights("0 2", random_layers(3, 5, 2), activation="leaky_relu")
    assert "leaky_relu:SLOPE" in kinkbound.refusal("certify", model)
    kinkbound.run("certify", model, "--quick", "--activation", "leaky_relu:0.2")
    normed = DATA / "weights/weight_norm.pt"
    assert "weight norm" in kinkbound.refusal("certify", normed, "--strict", "--activation", "relu")


def test_the_printed_bound_agrees_with_the_claim(kinkbound, save):
    model = save([[1]], [[18.64300001]])
    for limit, code in [(18.6430001, 0), (18.643, 1)]:
        text = kinkbound.run("certify", model, "--at-most", limit, "--gap", 1e-12, code=code).stdout
        lower, upper = map(float, re.search(r"(\S+) <= L <= (\S+)", text).groups())
        assert lower > limit if code else upper <= limit


@pytest.fixture
def headed(tmp_path):
    """head(gains * |x| + shifts)."""

    def save(head, gains=(2,), shifts=(0,)):
        g = Graph((1, 1))
        g.apply("Abs")
        g.apply("Gemm", g.constant([gains]), g.constant(shifts))
        g.apply(head)
        path = tmp_path / f"{head}{gains}{shifts}.onnx"
        path.write_bytes(g.serialized())
        return path

    return save


def test_a_head_counts_unless_it_is_dropped(kinkbound, headed):
    model = headed("Sigmoid")  # 2 before the head, and 0.5 after it
    assert kinkbound.report("certify", model)["upper"] == pytest.approx(0.5, rel=2e-3)
    assert claim(kinkbound, model, "--at-most", 1).endswith("is proved")
    assert "refuted" in claim(kinkbound, model, "--at-most", 1, "--head", "drop", code=1)


def test_both_columns_of_a_binary_classifier_count(evaluated):
    model = DATA / "forms/skl_classifier_binary.onnx"
    x = np.random.default_rng(0).normal(size=(4, 5))
    p = sigmoid(np.array(evaluated(model, x, "--head", "drop")["outputs"]))
    np.testing.assert_allclose(evaluated(model, x)["outputs"], np.c_[1 - p, p])


def test_a_flat_margin_can_be_steep_after_the_head(kinkbound, headed):
    question = ["--margin", "0,1", "--at-most", 0.1]
    assert "refuted" in claim(kinkbound, headed("Tanh", (2, 2), (0, -5)), *question, code=1)
    model = headed("Sigmoid", (2, 2), (0, -5))
    assert "--head" in kinkbound.refusal("certify", model, *question)
    assert "refuted" in claim(kinkbound, model, *question, "--head", "keep", code=1)
    assert "proved" in claim(kinkbound, model, *question, "--head", "drop")


def test_diff_compares_the_heads_unless_they_are_dropped(kinkbound, headed):
    models = headed("Tanh"), headed("Sigmoid")
    assert kinkbound.report("diff", *models, "--time-limit", 0.1, code=1)["verdict"] == "different"
    assert kinkbound.report("diff", *models, "--head", "drop")["verdict"] == "equal"


def test_audit_takes_a_classifiers_logits_and_a_regressions_head(kinkbound, headed, tmp_path):
    model, data = headed("Sigmoid", (2,), (-3,)), tmp_path / "data.npy"
    x = np.linspace(-4, 4, 40)
    np.save(data, np.c_[x, abs(x) > 1.5])
    report = kinkbound.report("audit", model, data)
    assert report["head"] == {"name": "sigmoid", "kept": False}
    assert report["classifier"]["accuracy"] == 1
    np.save(data, np.c_[x, sigmoid(2 * abs(x) - 3)])
    report = kinkbound.report("audit", model, data)
    assert report["head"]["kept"] and report["mse"] < 1e-20


def test_verify_names_a_reading_that_the_options_do_not_state(kinkbound, headed, weights, tmp_path):
    proof = tmp_path / "proof"
    bare = weights("0 2", random_layers(3, 5, 2))
    for model, stated in [(headed("Sigmoid"), "--head drop"), (bare, "--activation relu")]:
        upper = kinkbound.report("certify", model, *stated.split(), "--certificate", proof)["upper"]
        check = ["verify", model, proof]
        assert re.search(f"Reading .*{stated.split()[0]}", kinkbound.run(*check).stdout)
        for limit, code in [(2 * upper, 0), (upper / 2, 1)]:
            report = kinkbound.report(*check, "--at-most", limit, code=3)
            assert (report["upper"], len(report["unstated"])) == (upper, 1)
            report = kinkbound.report(*check, "--at-most", limit, *stated.split(), code=code)
            assert "unstated" not in report
    kinkbound.run("certify", headed("Tanh"), "--head", "drop", "--certificate", proof)
    kinkbound.run("verify", headed("Tanh"), proof, "--head", "keep", code=1)


def test_a_box_may_end_its_lines_with_carriage_returns(kinkbound, save, tmp_path):
    box = tmp_path / "box.vnnlib"
    box.write_bytes(b"; x\r(declare-const X_0 Real)\r(assert (<= X_0 -1))\r(assert (>= X_0 -2))\r")
    report = kinkbound.report("certify", save([[1], [-1]], [[5, 3]]), "--domain", box)
    assert report["upper"] == pytest.approx(3, rel=2e-3)
