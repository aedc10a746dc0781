import shlex

import numpy as np
import pytest


def table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def test_a_seed_keeps_its_rows_across_releases(kinkbound, tmp_path):
    out = tmp_path / "data.csv"
    kinkbound.run("sample", "--samples", 2, "--dim", 3, "--noise", 0.25, "--seed", 1, "-o", out)
    stored = [
        [0.21102530030005504, 0.012727333791303143, -0.9773977376727636, 0.5462070482551904],
        [-0.3033506120699422, 0.8117117596504271, -0.49910161831234195, -0.623803453119933],
    ]
    np.testing.assert_allclose(table(out), stored, rtol=0, atol=1e-14)
    kinkbound.run("sample", "--samples", 16, "--dim", 3, "--seed", 1, "-o", out)
    assert "".join("+" if y > 0 else "-" for y in table(out)[:, 3]) == "+-+--+---+--++++"


@pytest.mark.parametrize("dim", [1, 7])
def test_csv_and_npy_hold_the_same_numbers_and_read_back(kinkbound, tmp_path, dim):
    paths = [tmp_path / "data.csv", tmp_path / "data.NPY"]
    floors = []
    for path in paths:
        options = ["--samples", 40, "--dim", dim, "--inputs", "gaussian", "--noise", 0.1]
        report = kinkbound.report("sample", *options, "-o", path)
        assert (report["labels"], report["noise"], report["dim"]) == ("teacher", 0.1, dim)
        floors.append(kinkbound.report("floor", "--data", path, "--mse", 0)["data_floor"])
    assert np.array_equal(table(paths[0]), np.load(paths[1]))
    assert floors[0] == floors[1] > 0


def test_a_teachers_file_sets_the_dimension_and_the_labels(kinkbound, model, tmp_path):
    out = tmp_path / "data.csv"
    report = kinkbound.report("sample", "--samples", 50, "--teacher", model, "-o", out)
    assert out.read_text().startswith("x0,x1,y0,y1\n")
    rows = table(out)
    values = np.maximum(rows[:, :2], 0) @ np.array([[3, 1], [4, 0]])
    np.testing.assert_allclose(rows[:, 2:], np.clip(values, -1, 1), atol=1e-15)
    assert f"{np.sum(values > 1)} of the teacher's 100 values" in report["assumptions"][-1]
    assert "has 2 inputs" in kinkbound.refusal(
        "sample", "--samples", 5, "--dim", 3, "--teacher", model, "-o", out
    )


def test_the_printed_floor_command_runs(kinkbound, tmp_path):
    options = ["--samples", 3000, "--dim", 40, "--inputs", "gaussian", "--noise", 0.81]
    text = kinkbound.run("sample", *options, "-o", tmp_path / "data.npy").stdout
    words = shlex.split(text.split("kinkbound ")[-1])
    assert words[1:9] == list(map(str, options))
    assert kinkbound.report(*[{"M": 4, "E": 0}.get(word, word) for word in words])["floor"] > 0


@pytest.mark.parametrize(
    ("options", "name", "cause"),
    [
        ("--samples 5", "a.csv", "--dim"),
        ("--samples 5 --dim 2", "a.txt", ".csv or .npy"),
        ("--samples 5 --dim 2 --noise 2", "a.csv", "from 0 to 1"),
        ("--samples 5 --dim 2 --inputs cube", "a.csv", "sphere or gaussian"),
        ("--samples 5 --dim 2 --activation tanh", "a.csv", "--teacher MODEL"),
        ("--samples 1000000000000 --dim 1000", "a.csv", "over the limit"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(kinkbound, tmp_path, options, name, cause):
    assert cause in kinkbound.refusal("sample", *options.split(), "-o", tmp_path / name)
    assert list(tmp_path.iterdir()) == []
