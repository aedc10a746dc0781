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
    assert "for classifiers" in kinkbound.refusal("audit", model, numbers, "--norm", "inf")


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
    assert "distance 5.79, as long as they stay in the domain" in " ".join(text.split())
    assert "stay in the domain" not in kinkbound.run("audit", model, data).stdout
