import re
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest


def sampled_slopes(kinkbound, *args):
    last = kinkbound.report("reproduce", *args)["experiments"][-1]
    return [row["sampled"] for row in last["tables"][0]["rows"]]


def test_json_has_the_three_figures_side_by_side(kinkbound):
    report = kinkbound.report("reproduce", "--only", "sphere-factor")
    assert (report["seed"], report["interrupted"], report["unfinished"]) == (20260707, False, [])
    (experiment,) = report["experiments"]
    assert experiment["agrees"]
    assert not experiment["evidence"]
    (table,) = experiment["tables"]
    assert [c["kind"] for c in table["columns"]] == ["setting", "paper", "estimate", "proved"]
    assert [row["threshold"] for row in table["rows"]] == [0, 0.5, 0.9, 0.99, 0.999]
    for row in table["rows"]:
        assert row["sampled"] == pytest.approx(1, abs=2e-3)
        assert row["constant"] == pytest.approx({"lower": 1, "upper": 1}, abs=2e-3)


def test_samples_depend_on_the_seed_alone(kinkbound):
    only = ("--only", "sphere-factor")
    first = sampled_slopes(kinkbound, *only, "--seed", 5, "--threads", 1)
    assert sampled_slopes(kinkbound, *only, "--seed", 5, "--threads", 2) == first
    assert sampled_slopes(kinkbound, *only, "--seed", 6) != first


def test_text_and_page_show_the_same_figures(kinkbound, tmp_path):
    page = tmp_path / "paper.html"
    text = kinkbound.run("reproduce", "--only", "circle", "--html", page).stdout
    assert "Rigidity fails on the circle (agrees)" in text
    table = re.findall(r"<table.*?</table>", page.read_text(), re.DOTALL)[-1]
    cells = [cell.text for cell in ElementTree.fromstring(table).iter("td")]
    assert "4.99" in cells
    assert all(cell in text for cell in cells)


def test_bad_requests_are_refused_before_any_work(kinkbound, tmp_path):
    known = kinkbound.refusal("reproduce", "--only", "law,cap").split("choose from ")[1]
    usage = kinkbound.run("reproduce", "--help").stdout
    assert all(name in usage for name in known.strip().split(", "))
    assert "missing" in kinkbound.refusal("reproduce", "--html", tmp_path / "missing/a.html")
    assert "--seed" in kinkbound.refusal("reproduce", "--seed", "x")
    assert kinkbound.refusal("reproduce", "--only", "")


def catches_interrupt(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (signal.SIGINT - 1) & 1


def test_ctrl_c_names_what_is_left(kinkbound, tmp_path):
    page = tmp_path / "so_far.html"
    line = kinkbound.line("reproduce", "--html", page)
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        while not catches_interrupt(process):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        text = process.communicate(timeout=60)[0]
    assert process.returncode == 130
    assert re.search(r"--only \S*projection,multiplier,both-sides\n", text)
    assert "Interrupted" in page.read_text()
