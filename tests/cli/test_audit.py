import csv
import os
import pty
import signal
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
NOISE = (EXAMPLES / "noise-24x24x1.safetensors", EXAMPLES / "noise-192x24.csv")


@pytest.fixture
def table(tmp_path):
    def write(inputs, labels, label="y", name="data.csv"):
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*(f"x{k}" for k in range(len(inputs[0]))), label])
            writer.writerows([*row, y] for row, y in zip(inputs, labels, strict=True))
        return tmp_path / name

    return write


@pytest.fixture
def three(save):
    """The largest of three positive inputs wins."""
    return save(np.eye(3), np.eye(3))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def chain(tmp_path):
    def write(*layers, name="chain.npz"):
        parts = [
            dict(zip((f"{k}.weight", f"{k}.bias"), pair, strict=True))
            for k, pair in enumerate(layers)
        ]
        np.savez(tmp_path / name, **{key: value for part in parts for key, value in part.items()})
        return tmp_path / name

    return write


def crown_margins(layers, row, radius, own):
    """The textbook method, one row at a time, in the inf-norm."""
    lines = []

    def least(slopes, constants):
        for (weight, bias), (lower, upper, offset) in reversed([*zip(layers, lines, strict=False)]):
            constants = constants + np.minimum(slopes, 0) @ offset
            slopes = slopes * np.where(slopes > 0, lower, upper)
            slopes, constants = slopes @ weight, constants + slopes @ bias
        return slopes @ row - radius * np.abs(slopes).sum(1) + constants

    for weight, bias in layers[:-1]:
        low, high = np.minimum(least(weight, bias), 0), np.maximum(-least(-weight, -bias), 0)
        lines.append((high > -low, high / (high - low), -low * high / (high - low)))
    weight, bias = layers[-1]
    return np.delete(least(weight[own] - weight, bias[own] - bias), own)


def test_radii_of_a_deep_network_lie_between_crown_and_an_attack(kinkbound, chain, table):
    random = np.random.default_rng(0)
    shapes = (12, 6), (12, 12), (12, 12), (4, 12)
    layers = [(random.normal(size=shape), random.normal(size=shape[0])) for shape in shapes]
    values = rows = random.normal(size=(60, 6))
    for place, (weight, bias) in enumerate(layers):
        values = (np.maximum(values, 0) if place else values) @ weight.T + bias
    labels = values.argmax(1)
    labels[0] = (labels[0] + 1) % 4
    options = ["--activation", "relu", "--classes", "0,1,2,3", "--norm", "inf", "--time-limit", 2]
    found = kinkbound.report(
        "audit", chain(*layers), table(rows, labels), *options, "--radii", "0.2,0.05"
    )
    radii, attacks = (
        np.array(found["classifier"][name], float) for name in ("radii", "attack_distances")
    )
    assert radii[0] == attacks[0] == 0 and not (attacks <= radii)[1:].any()
    for entry, radius in zip(found["classifier"]["certified_accuracy"], (0.05, 0.2), strict=True):
        margins = [
            crown_margins(layers, row, radius, own) for row, own in zip(rows, labels, strict=True)
        ]
        plain = (np.array(margins) > 0).all(1).mean()
        assert entry["radius"] == radius and entry["accuracy"] == (radii >= radius).mean()
        assert 0.1 < plain <= entry["accuracy"] <= entry["under_attack"] < 1


def test_a_row_that_was_not_attacked_is_no_survivor(kinkbound, three, table):
    """The rows lose their class at the distances 1, 1 and 4 in the inf-norm."""
    data = table([[3, 1, 1], [1, 3, 1], [1, 1, 9]], [0, 1, 2])
    asked = "audit", three, data, "--norm", "inf", "--radii", "0.5,2,5"

    def survivors(*options):
        found = kinkbound.report(*asked, *options)["classifier"]
        return found["not_attacked"], [3 * at["under_attack"] for at in found["certified_accuracy"]]

    assert survivors("--time-limit", 60) == ([], [3, 1, 0])
    left, counts = survivors("--time-limit", 0)
    assert left == [0, 1, 2] and counts[1] <= 1 and counts[2] == 0
    assert "did not reach 3 rows" in kinkbound.run(*asked, "--time-limit", 0).stdout
    assert survivors("--time-limit", 60, "--domain", "box:0,5") == ([2], [2, 0, 0])


def test_radii_are_in_the_given_units(kinkbound, three, table):
    data = table(np.diag([1, 2, 3]) + 10, [0, 1, 2])
    found = kinkbound.report("audit", three, data, "--norm", "inf", "--input-scale", "1,2,4")
    assert found["classifier"]["radii"] == pytest.approx([1 / 5, 2 / 6, 3 / 6], rel=1e-3)
    assert found["classifier"]["input_scale"] == [1, 2, 4]
    found = kinkbound.report("audit", three, data, "--input", "0")
    assert found["classifier"]["radii"] == pytest.approx([1, 2, 3], rel=1e-3)


def test_a_deep_fit_of_noise_gets_test_d_from_its_norms(kinkbound, chain, tmp_path):
    kinkbound.run("sample", "--samples", 400, "--dim", 400, "-o", tmp_path / "rows.npy")
    rows = np.load(tmp_path / "rows.npy")
    linear = 0.5 * rows[:, -1] @ rows[:, :-1]
    layers = [(np.array([linear, -linear]), [0, 0]), (np.eye(2), [0, 0]), ([[1.0, -1]], [0])]
    arguments = ["audit", chain(*layers), tmp_path / "rows.npy", "--time-limit", 1, "--activation"]
    report = kinkbound.report(*arguments, "relu")
    law = report["law"]
    assert law["proof"]["test"] == "D" and 0.5 < law["floor"] < np.linalg.norm(linear)
    assert law["norms"] == pytest.approx([2**0.5 * np.linalg.norm(linear), 1, 2**0.5], rel=1e-4)
    size = ["--samples", 400, "--dim", 400, "--hidden", "2,2", "--mse", law["setting"]["mse"]]
    size += ["--norms", ",".join(map(str, law["norms"]))]
    assert kinkbound.report("floor", *size, "--measured")["floor"] == law["floor"]
    assert kinkbound.report("floor", *size)["floor"] > law["floor"]
    uncovered = kinkbound.report(*arguments, "gelu")
    assert "law" not in uncovered and uncovered["hypotheses"]["layers"]["state"] == "violated"


def test_the_report_leads_with_the_answers_and_stays_calm(kinkbound, three, table, tmp_path):
    data = table(np.diag([1, 2, 3]), [0, 1, 2])
    text = kinkbound.run("audit", three, data, "--html", tmp_path / "page.html").stdout
    titles = ["Fit", "Lipschitz constant", "Certified accuracy", "does not apply", "Hypotheses"]
    assert sorted(titles, key=text.index) == titles
    assert max(map(len, text.splitlines()[2:])) <= 100
    assert "violated" not in text and 'kb-badge kb-bad"' not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("count", [2, 7])
def test_several_models_go_into_one_table_and_one_plot(kinkbound, save, table, tmp_path, count):
    models = [save(np.eye(2), np.diag([1, k + 1]), name=f"<{k}>.safetensors") for k in range(count)]
    data, page = table([[3, 1], [1, 3]], [0, 1]), tmp_path / "page.html"
    audits = kinkbound.report("audit", *models, data, "--html", page)["audits"]
    assert [one["file"] for one in audits] == list(map(str, models))
    assert [one["upper"] for one in audits] == pytest.approx(range(1, count + 1), rel=2e-3)
    assert audits[1]["classifier"]["radii"] == pytest.approx(np.array([1, 5]) / 5**0.5, rel=0.02)
    grids = [
        [entry["radius"] for entry in one["classifier"]["certified_accuracy"]] for one in audits
    ]
    assert grids == [grids[0]] * count
    assert (Page(page).tags.count("table"), Page(page).tags.count("svg")) == (1, 1)
    lines = kinkbound.run("audit", *models, data, "--radii", 1).stdout.splitlines()
    assert [line.split()[-1] for line in lines[2:5]] == ["1", "100%", "50%"]
    assert "same file" in kinkbound.refusal("audit", *models, data, "--html", models[1])
    odd = save(np.eye(3), np.eye(3), name="odd.safetensors")
    assert "odd.safetensors: " in kinkbound.refusal("audit", *models, odd, data)


def test_the_law_applies_to_the_noise_example(kinkbound):
    report = kinkbound.report("audit", *NOISE)
    assert report["domain"]["kind"] == "sphere"
    assert "violated" not in {check["state"] for check in report["hypotheses"].values()}
    assert report["rate"] == pytest.approx(np.sqrt(192 / report["network"]["kinks"]))
    assert 0 < report["law"]["floor"] < report["data_floor"]["floor"] < report["lower"]
    assert 0 < max(report["rigidity_shares"]) <= 1
    assert report["classifier"]["domain"]["kind"] == "all"


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([0, 1, 2], []),
        ([1, 2, 3], []),
        (["ant", "bee", "cat"], []),
        (["cat", "ant", "bee"], ["--classes", "cat,ant,bee"]),
        ([7, -1, 0.5], ["--classes", "7,-1,0.50"]),
    ],
)
def test_maps_classes_to_outputs(kinkbound, three, table, labels, options):
    found = kinkbound.report("audit", three, table(np.diag([1, 2, 3]), labels), *options)
    assert found["classifier"]["accuracy"] == 1
    assert found["classifier"]["radii"] == pytest.approx(np.array([1, 2, 3]) / 2**0.5, rel=1e-3)
    # The best two rows have margin 2, and are sqrt(13) apart.
    assert found["data_floor"]["floor"] == pytest.approx(2 * (2 / 13) ** 0.5, rel=1e-6)
    assert sorted(found["data_floor"]["pairs"][0]) == [1, 2]
    assert "law" not in found


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([1, 2, 2], [], "from 0 or from 1"),
        ([0, 1, 3], [], "run from 0 to 3"),
        ([0, 1, 1.5], [], "not whole numbers"),
        (["a", "b", "b"], [], "name 2 classes"),
        (["a", "b", "c"], ["--classes", "a,b,d"], "does not name"),
        (["a", "b", "b"], ["--classes", "a,b,b"], "twice"),
        ([0, 1, 2], ["--classes", "a,b,c"], "labels are numbers"),
        ([0, 1, 2], ["--classes", "0,1"], "names 2 classes"),
        ([0, 1, 2], ["--task", "regression"], "1 label columns"),
        ([0, 1, 2], ["--task", "other"], "--task"),
        ([0, 1, 2], ["--noise", "2"], "noise is 2"),
        ([0, 1, 2], ["--radii", "0.1,0"], "--radii has 0"),
        ([0, 1, 2], ["--radii", "a"], "--radii"),
        ([0, 1, 2], ["--input-scale", "1,2"], "--input-scale"),
        ([0, 1, 2], ["--output-scale", "1,2,3"], "--output-scale"),
        ([0, 1, 2], ["--output-norm", "1"], "--output-norm"),
        ([0, 1, 2], ["--label", "x0,y"], "takes 3 inputs"),
    ],
)
def test_refuses_what_is_ambiguous(kinkbound, three, table, labels, options, message):
    assert message in kinkbound.refusal("audit", three, table(np.eye(3), labels), *options)


def test_tells_regression_from_a_logit(kinkbound, save, table):
    model = save([[1], [-1]], [[1, -1]])
    logits = table([[-3], [4]], [0, 1], name="logits.csv")
    assert kinkbound.report("audit", model, logits)["task"] == "classification"
    assert kinkbound.report("audit", model, logits, "--task", "regression")["mse"] == 9
    numbers = table([[0.1], [0.9]], [0, 1])
    assert kinkbound.report("audit", model, numbers)["task"] == "regression"
    for option in (["--norm", "inf"], ["--radii", "1"], ["--input-scale", "2"], ["--input", "0"]):
        refusal = kinkbound.refusal("audit", model, numbers, *option)
        assert f"{option[0]} is for classifiers" in refusal


def test_smooth_regression_with_several_outputs(kinkbound, save, tmp_path):
    inputs = np.random.default_rng(0).normal(size=(30, 2))
    np.save(tmp_path / "x.npy", inputs)
    np.save(tmp_path / "y.npy", np.tanh(inputs) + 0.01)
    data = [tmp_path / "x.npy", "--labels", tmp_path / "y.npy", "--label", "0,1"]
    found = kinkbound.report("audit", save(np.eye(2), np.eye(2)), *data, "--activation", "tanh")
    assert found["mse"] == pytest.approx(1e-4)
    assert found["hypotheses"]["activation"]["state"] == "violated"
    assert 0.5 < found["data_floor"]["floor"] <= 1 <= found["upper"]


def test_hostile_names_stay_text(kinkbound, save, table, tmp_path):
    def page_with(name):
        model = save(np.eye(2), np.eye(2), name=f"{name}.safetensors")
        data = table(np.eye(2), [f"a{name}", f"b{name}"], label=name, name=f"{name}.csv")
        done = kinkbound.run("audit", model, data, "--html", tmp_path / "page.html")
        assert "\x1b" not in done.stdout
        assert "\u202e" not in done.stdout
        return Page(tmp_path / "page.html")

    markup = "\"'><script><img src=x onerror=alert(1)>&amp;{}"
    plain, hostile = page_with("plain"), page_with(markup + "\x1b[2J\u202e")
    assert hostile.tags == plain.tags
    assert hostile.text.count(markup) >= 7
    assert plain.tags.count("svg") == 3
    assert not {"src", "href", "onerror"} & hostile.attributes


def test_never_overwrites_its_inputs(kinkbound, three, table):
    data = table(np.eye(3), [0, 1, 2])
    assert "also the file given as DATA" in kinkbound.refusal("audit", three, data, "--html", data)


def test_shows_progress_and_reports_after_an_interrupt(kinkbound, hard_model, table):
    random = np.random.default_rng(0)
    data = table(random.normal(size=(20, 30)), random.normal(size=20))
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        kinkbound.line("audit", hard_model, data, "--time-limit", 100),
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
        env={**os.environ, "TERM": "xterm"},
    ) as process:
        os.close(terminal)
        shown = b""
        while b"bracket:" not in shown:
            shown += os.read(screen, 1024)
        process.send_signal(signal.SIGINT)
        assert "interrupted: its bounds hold" in process.communicate(timeout=60)[0]
    os.close(screen)
    assert process.returncode == 130


def test_the_verdict_keeps_radii_to_their_domain(kinkbound, save, table):
    # The class flips at x = 1.51, outside the box and well inside the radius.
    model = save([[1], [1]], [[0.1, -100]], [5, -1.5])
    data = table([[0.9], [0.8], [0.7], [0.1]], [1, 1, 1, -1])
    text = kinkbound.run("audit", model, data, "--domain", "box:0,1").stdout
    assert ", as long as they stay in the domain" in " ".join(text.split())
    assert "stay in the domain" not in kinkbound.run("audit", model, data).stdout
