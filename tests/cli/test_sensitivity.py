"""`sensitivity`, and `diff` at any depth."""

import numpy as np
import pytest
from value_oracles import extremes, forward, grid, random_layers, save_layers, subtracted

LONG = ("--time-limit", 100)
BOX = ("--domain", "box:-1,1")


def saved_states(folder, rows, inputs):
    states = np.random.default_rng(rows).normal(size=(rows, inputs))
    np.save(folder / "states.npy", states)
    return states, folder / "states.npy"


def listed(values):
    return ",".join(map(str, values))


def test_closes_on_the_optimum_of_a_mixed_integer_program(kinkbound, tmp_path):
    layers, noise = random_layers(0, 8, 10, 10, 2), np.array([0.5, 0, 0.2, 0.3, 1, 0, 0.1, 0.4])
    model, proof = save_layers(tmp_path / "m.safetensors", layers), tmp_path / "proof"
    states, table = saved_states(tmp_path, 4, 8)
    question = ("--noise", listed(noise))
    report = kinkbound.report(
        "sensitivity", model, table, *question, *LONG, "--gap", 1e-5, "--certificate", proof
    )
    ends = np.array([extremes(layers, x - noise, x + noise) for x in states])
    truth = abs(ends - forward(layers, states)[:, None]).max(axis=1)
    assert report["status"] == "closed"
    assert (truth <= report["upper"]).all()
    assert report["upper"] == pytest.approx(truth, rel=1e-4)
    assert report["lower"] == pytest.approx(truth, rel=1e-4)
    for output, (row, point) in enumerate(
        zip(report["worst_rows"], report["worst_points"], strict=True)
    ):
        assert (abs(point - states[row]) <= noise).all()
        change = (forward(layers, point) - forward(layers, states[row]))[output]
        assert abs(change) == pytest.approx(truth[:, output].max(), rel=1e-4)
    checked = kinkbound.report("verify", model, proof, "--states", table, *question)
    assert checked["upper"] == report["upper"]
    assert checked["lower"] == pytest.approx(np.array(report["lower"]), rel=1e-12)
    assert (
        "noise"
        in kinkbound.run("verify", model, proof, "--states", table, "--noise", 1, code=1).stderr
    )


@pytest.mark.parametrize(("norm", "dual"), [("inf", 1), ("2", 2), ("1", np.inf)])
def test_a_linear_network_changes_by_the_dual_norm(kinkbound, tmp_path, norm, dual):
    layers, noise = random_layers(1, 5, 6, 6, 3), np.array([0.5, 0, 2, 0.01, 1])
    model = save_layers(tmp_path / "m.safetensors", layers, "identity")
    table = saved_states(tmp_path, 2, 5)[1]
    report = kinkbound.report("sensitivity", model, table, "--noise", listed(noise), "--norm", norm)
    truth = np.linalg.norm(layers[2][0] @ layers[1][0] @ layers[0][0] * noise, dual, axis=1)
    assert report["upper"][1] == pytest.approx(truth, rel=1e-9)
    assert report["lower"][1] == pytest.approx(truth, rel=1e-2)


@pytest.mark.parametrize("activation", ["relu", "tanh", "silu", "elu", "gelu", "hardtanh"])
@pytest.mark.parametrize("norm", ["inf", "2"])
def test_secant_slopes_hold_and_beat_the_first_bounds(kinkbound, tmp_path, activation, norm):
    layers, size = random_layers(2, 16, 64, 64, 64, 2), 0.1 if norm == "inf" else 0.4
    model = save_layers(tmp_path / "m.safetensors", layers, activation)
    (states, table), proof = saved_states(tmp_path, 3, 16), tmp_path / "proof"
    line = ("sensitivity", model, table, "--noise", size, "--norm", norm)
    first = kinkbound.report(*line, "--time-limit", 0)
    report = kinkbound.report(*line, "--quick", "--certificate", proof)
    moves = np.sign(np.random.default_rng(0).normal(size=(2000, 1, 16))) * 0.1
    changes = forward(layers, states + moves, activation) - forward(layers, states, activation)
    assert (abs(changes).max(axis=0) <= report["upper"]).all()
    assert abs(changes).max(axis=0).sum() <= np.sum(report["lower"])
    assert (np.array(report["lower"]) <= report["upper"]).all()
    assert np.sum(report["upper"]) < 0.98 * np.sum(first["upper"])
    assert kinkbound.report("verify", model, proof)["upper"] == report["upper"]


def test_at_most_gates_the_command_and_its_certificate(kinkbound, model, tmp_path):
    # Only at the last row do both units answer, and the first output changes by 0.7.
    table, proof = tmp_path / "run.csv", tmp_path / "proof"
    table.write_text("time,y,x\n0,-1,-1\n1,-1,1\n2,1,1\n")
    line = ("sensitivity", model, table, "--input-names", "x,y", "--noise", 0.1)
    upper = kinkbound.report(*line)["upper"]
    assert upper == pytest.approx(np.array([[0, 0], [0.3, 0.1], [0.7, 0.1]]), abs=1e-9)
    text = kinkbound.run(*line, "--at-most", 0.71, "--certificate", proof).stdout
    assert "every change <= 0.71 is proved" in text
    assert text.split("Worst rows\n")[1].splitlines()[1].split()[0] == "2"
    assert kinkbound.report(*line, "--at-most", 0.69, code=1)["at_most"]["verdict"] == "refuted"
    kinkbound.run("verify", model, proof, "--at-most", 0.71)
    kinkbound.run("verify", model, proof, "--at-most", 0.69, code=1)
    kinkbound.run("verify", model, proof, "--within", "0,1", code=1)
    kinkbound.run(*line, "--html", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("<svg") >= 2


def test_refusals_name_both_widths(kinkbound, model, tmp_path):
    table = saved_states(tmp_path, 2, 3)[1]
    message = kinkbound.refusal("sensitivity", model, table, "--noise", 1)
    assert "3 values, but the network has 2 inputs" in message
    table = saved_states(tmp_path, 2, 2)[1]
    message = kinkbound.refusal("sensitivity", model, table, "--noise", "1,2,3")
    assert "3 values, but the network has 2 inputs" in message
    assert "-1" in kinkbound.refusal("sensitivity", model, table, "--noise=-1,1")
    assert "0 for every input" in kinkbound.refusal("sensitivity", model, table, "--noise", 0)
    for option in ("--html", "--certificate"):
        assert "same file" in kinkbound.refusal(
            "sensitivity", model, table, "--noise", 1, option, table
        )


def rounded(layers, step):
    return [(np.round(weight / step) * step, bias) for weight, bias in layers]


def pruned_and_shuffled(layers):
    """The first layer loses a unit, and the rest change places."""
    kept = np.arange(len(layers[0][1]))[:0:-1]
    return [
        (layers[0][0][kept], layers[0][1][kept]),
        (layers[1][0][:, kept], layers[1][1]),
        *layers[2:],
    ]


@pytest.mark.parametrize("change", ["rounded", "pruned", "unrelated"])
@pytest.mark.parametrize("inputs", [3, 8])
def test_a_deep_difference_closes_on_the_optimum(kinkbound, tmp_path, change, inputs):
    first = random_layers(4, inputs, 5, 4, 2)
    copies = {"rounded": rounded(first, 1 / 32), "pruned": pruned_and_shuffled(first)}
    second = copies.get(change, random_layers(5, inputs, 4, 3, 2))
    a, b = (
        save_layers(tmp_path / "a.safetensors", first),
        save_layers(tmp_path / "b.safetensors", second),
    )
    truth = abs(
        np.array(extremes(subtracted(first, second), -np.ones(inputs), np.ones(inputs)))
    ).max()
    proof, question = tmp_path / "proof", (*BOX, "--norm", "inf")
    line = ("diff", a, b, *question, *LONG)
    report = kinkbound.report(*line, "--at-most", 1.001 * truth, "--certificate", proof)
    assert truth <= report["largest"]["upper"] <= 1.001 * truth
    kinkbound.run(*line, "--at-most", 0.999 * truth, code=1)
    checked = kinkbound.report(
        "verify", a, proof, "--other", b, *question, "--at-most", 1.001 * truth
    )
    assert checked["largest"]["upper"] == report["largest"]["upper"]
    assert "second network" in kinkbound.run("verify", a, proof, "--other", a, code=1).stderr
    assert "--other" in kinkbound.refusal("verify", a, proof)


@pytest.mark.parametrize("activation", ["relu", "tanh", "silu"])
@pytest.mark.parametrize("norm", [1, 2])
def test_norms_of_a_difference_agree_with_a_fine_grid(kinkbound, tmp_path, activation, norm):
    first = random_layers(6, 2, 12, 12, 3)
    second = rounded(first, 1 / 64)
    a = save_layers(tmp_path / "a.safetensors", first, activation)
    b = save_layers(tmp_path / "b.safetensors", second, activation)
    gaps = forward(first, grid(2, 400), activation) - forward(second, grid(2, 400), activation)
    seen = np.linalg.norm(gaps, norm, axis=1).max()
    line = ("diff", a, b, *BOX, "--norm", norm, *LONG)
    assert kinkbound.report(*line, "--at-most", 1.03 * seen)["largest"]["upper"] >= seen
    report = kinkbound.report(*line, "--at-most", 0.999 * seen, code=1)
    x = report["point"]["x"]
    there = forward(first, x, activation) - forward(second, x, activation)
    assert report["point"]["difference"] == pytest.approx(there, abs=1e-12)
    assert report["largest"]["lower"] == pytest.approx(np.linalg.norm(there, norm), abs=1e-10)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("domain", ["box:-1,1", "ball:3"])
def test_a_rounded_copy_with_many_inputs_gets_a_near_bound(kinkbound, tmp_path, activation, domain):
    first = random_layers(9, 40, 64, 4)
    a = save_layers(tmp_path / "a.safetensors", first, activation)
    b = save_layers(tmp_path / "b.safetensors", rounded(first, 1 / 128), activation)
    question, proof = ("--domain", domain), tmp_path / "proof"
    lower = kinkbound.report("diff", a, b, *question, "--at-most", 0, code=1)["largest"]["lower"]
    kinkbound.run("diff", a, b, *question, *LONG, "--at-most", 4.5 * lower, "--certificate", proof)
    assert kinkbound.report("verify", a, proof, "--other", b)["largest"]["upper"] >= lower


@pytest.mark.parametrize("change", ["rounded", "pruned"])
def test_squares_bound_a_deep_copy_with_a_dozen_inputs(kinkbound, tmp_path, change):
    first = random_layers(12, 12, 20, 20, 1)
    pruned = [(weight * (abs(weight) > 0.02), bias) for weight, bias in first]
    second = rounded(first, 1 / 128) if change == "rounded" else pruned
    a = save_layers(tmp_path / "a.safetensors", first)
    b = save_layers(tmp_path / "b.safetensors", second)
    seen = abs(forward(first, grid(12, 2)) - forward(second, grid(12, 2))).max()
    limit, proof = ("--at-most", 1.8 * seen), tmp_path / "proof"
    report = kinkbound.report("diff", a, b, *BOX, *LONG, *limit, "--certificate", proof)
    checked = kinkbound.report("verify", a, proof, "--other", b, *BOX, *limit)
    assert seen <= checked["largest"]["upper"] == report["largest"]["upper"]


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_quick_bounds_of_a_wide_network_hold(kinkbound, tmp_path, activation):
    layers = random_layers(13, 200, 1500, 4)
    model = save_layers(tmp_path / "m.safetensors", layers, activation)
    (states, table), proof = saved_states(tmp_path, 1, 200), tmp_path / "proof"
    line = ("sensitivity", model, table, "--noise", 0.3)
    report = kinkbound.report(*line, "--quick", "--certificate", proof)
    moved = forward(layers, np.array(report["worst_points"]), activation).diagonal()
    changes = abs(moved - forward(layers, states, activation)[0])
    assert changes == pytest.approx(report["lower"][0])
    assert (changes <= report["upper"][0]).all()
    assert (np.array(report["upper"]) < kinkbound.report(*line, "--time-limit", 0)["upper"]).all()
    assert kinkbound.report("verify", model, proof)["upper"] == report["upper"]


def test_a_two_norm_closes_by_splitting_units(kinkbound, tmp_path):
    first = random_layers(11, 8, 14, 14, 2)
    a = save_layers(tmp_path / "a.safetensors", first)
    b = save_layers(tmp_path / "b.safetensors", rounded(first, 1 / 32))
    corners = 0.05 * grid(8, 2)
    gaps = forward(first, corners) - forward(rounded(first, 1 / 32), corners)
    seen = np.linalg.norm(gaps, axis=1).max()
    line = ("diff", a, b, "--domain", "box:-0.05,0.05", *LONG)
    assert kinkbound.report(*line, "--at-most", 1.3 * seen)["largest"]["upper"] >= seen


def test_a_difference_around_states(kinkbound, tmp_path):
    first = random_layers(7, 8, 6, 6, 1)
    second = rounded(first, 1 / 16)
    a, b = (
        save_layers(tmp_path / "a.safetensors", first),
        save_layers(tmp_path / "b.safetensors", second),
    )
    states, table = saved_states(tmp_path, 5, 8)
    page = tmp_path / "page.html"
    report = kinkbound.report(
        "diff", a, b, "--states", table, "--noise", 0.3, *LONG, "--html", page, code=1
    )
    ends = [extremes(subtracted(first, second), x - 0.3, x + 0.3) for x in states]
    truth = abs(np.array(ends)).max(axis=(1, 2))
    assert (np.array(report["rows_lower"]) <= truth + 1e-6).all()
    assert (truth <= report["rows_upper"]).all()
    assert report["largest"]["upper"] == pytest.approx(truth.max(), rel=2e-3)
    assert report["point"]["row"] == truth.argmax()
    assert "Worst rows" in page.read_text()
    assert "not both" in kinkbound.refusal("diff", a, b, "--states", table, "--noise", 1, *BOX)


def test_deep_networks_on_all_inputs(kinkbound, tmp_path):
    layers = random_layers(8, 3, 4, 4, 2)
    a = save_layers(tmp_path / "a.safetensors", layers)
    assert kinkbound.report("diff", a, a)["verdict"] == "equal"
    b = save_layers(tmp_path / "b.safetensors", [*layers[:-1], (layers[-1][0], layers[-1][1] + 1)])
    report = kinkbound.report("diff", a, b, "--time-limit", 0.2, code=1)
    assert report["point"]["difference"] == pytest.approx([-1, -1])
    assert "largest" not in report
    assert "bounded" in kinkbound.refusal("diff", a, b, "--at-most", 1)
