import numpy as np


def test_outputs_match_numpy(kinkbound, save, tmp_path):
    random = np.random.default_rng(1)
    hidden, output, bias, inputs = (random.normal(size=s) for s in ((5, 3), (2, 5), 5, (4, 3)))
    np.save(tmp_path / "inputs.npy", inputs)
    path = save(hidden, output, bias)
    report = kinkbound.report(
        "eval", path, "--activation=tanh", "--inputs", tmp_path / "inputs.npy"
    )
    expected = np.tanh(inputs @ hidden.T + bias) @ output.T
    np.testing.assert_allclose(report["outputs"], expected, atol=1e-13)


def test_text_has_one_line_for_each_row(kinkbound, model, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n-1,0.5\n")
    text = kinkbound.run("eval", model, "--inputs", tmp_path / "rows.csv").stdout
    assert text.endswith("\n\n11, 1\n2, 0\n")


def test_inputs_that_do_not_fit(kinkbound, model, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text("1,2,3\n")
    assert "has 2 inputs" in kinkbound.refusal("eval", model, "--inputs", rows)
    rows.write_text("1e308,1e308\n")
    assert "float64" in kinkbound.refusal("eval", model, "--inputs", rows, "--json")
