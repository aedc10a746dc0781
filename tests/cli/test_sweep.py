import csv
import json
import shutil
import signal
import subprocess
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).resolve().parents[1] / "data/sweeps"
SMALL = {"samples": [16, 32], "dim": 32, "width": [2, 4], "mse": 0.4, "seed": [1, 2], "steps": 40}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.jsonl"


@pytest.fixture
def command(tmp_path, out):
    """Saves SMALL with some keys changed, or other text, and returns the arguments to sweep it."""

    def arguments(text=None, **changes):
        spec = tmp_path / "spec.json"
        spec.write_text(text or json.dumps(SMALL | changes))
        return "sweep", spec, "-o", out

    return arguments


@pytest.fixture
def stored(command, out):
    shutil.copy(STORED / "version1.jsonl", out)
    return command((STORED / "version1.json").read_text())


def signed(record):
    start = json.dumps({k: v for k, v in record.items() if k != "crc32"}, separators=",:")[:-1]
    return f'{start},"crc32":"{zlib.crc32(start.encode()):08x}"}}\n'


def wait_for_lines(process, path, count):
    while not path.exists() or path.read_bytes().count(b"\n") < count:
        assert process.poll() is None
        time.sleep(0.001)


@pytest.mark.parametrize(("inputs", "domain"), [("sphere", "sphere"), ("gaussian", "ball:2")])
def test_a_cell_is_sample_fit_and_floor(kinkbound, command, tmp_path, inputs, domain):
    cell = {"samples": 200, "dim": 200, "width": 1, "mse": 0.1, "seed": 5, "inputs": inputs}
    (record,) = kinkbound.report(*command(**cell))["records"]
    data, size = tmp_path / "data.csv", ("--samples", 200, "--dim", 200, "--inputs", inputs)
    kinkbound.run("sample", *size, "--seed", 5, "-o", data)
    training = ("--width", 1, "--mse", 0.1, "--steps", 40, "--seed", 5, "--threads", 1)
    proof = ("--domain", domain, "--time-limit", 0, "-o", tmp_path / "f.onnx")
    fit = kinkbound.report("fit", data, *training, *proof)
    assert [record[key] for key in ("lower", "upper", "mse_reached")] == [
        fit[key] for key in ("lower", "upper", "mse")
    ]
    rows = kinkbound.report("floor", "--data", data, "--mse", fit["mse"])
    assert record["data_floor"] == pytest.approx(rows["data_floor"], rel=1e-2)
    # The sweep pays for reading the error and the kinks off the network.
    law = kinkbound.report("floor", *size, "--kinks", record["kinks"], "--mse", fit["mse"])
    assert law["floor"] / 2 < record["law_floor"] < law["floor"] < record["upper"]
    assert record["law_test"] == law["proof"]["test"]
    assert record.get("form_limit") == pytest.approx(fit.get("form_limit"))


def test_reports_agree_with_the_records(kinkbound, command, tmp_path):
    table, page = tmp_path / "cells.csv", tmp_path / "page.html"
    report = kinkbound.report(*command(), "--csv", table, "--html", page)
    records = report["records"]
    assert (report["cells"], len(records), report["missed"], report["under_floor"]) == (8, 8, 0, 0)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [float(row["upper"]) for row in rows] == [record["upper"] for record in records]
    assert all(set(record) <= set(rows[0]) for record in records)
    points = np.log([[r["samples"] / r["width"], r["upper"]] for r in records]).reshape(2, 4, 2)
    slopes = [np.polyfit(*seed.T, 1)[0] for seed in points]
    exponent = {"mean": np.mean(slopes), "spread": np.std(slopes, ddof=1), "seeds": 2}
    assert report["groups"][0]["exponent"] == pytest.approx(exponent)
    words = "{mean:.3f} +/- {spread:.3f} in n/m (an estimate".format(**exponent)
    assert words in kinkbound.run(*command()).stdout
    assert all(part in page.read_text() for part in (words, "<svg", "a rate", "data floor"))


def test_a_missed_target_is_marked_and_not_fitted(kinkbound, command):
    arguments = command(samples=[40, 80], dim=2, width=1, seed=0, inputs="gaussian")
    report = kinkbound.report(*arguments)
    assert (report["missed"], report["under_floor"]) == (2, 0)
    (group,) = report["groups"]
    assert group["usable"] == 0 and "exponent" not in group
    assert report["records"][1]["rows_outside"] > 0
    text = kinkbound.run(*arguments).stdout
    assert all(part in text for part in ("MISSED", "Cannot be fitted", "localisation"))


def test_a_killed_sweep_resumes(kinkbound, command, out, tmp_path):
    arguments = command(seed=list(range(10)), steps=200)
    line = kinkbound.line(*arguments, "--threads", 2)
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        wait_for_lines(process, out, 4)
        process.kill()
    kept = out.read_text().rpartition("\n")[0]
    assert 3 <= kept.count("\n") < 40
    kinkbound.run(*arguments, "--threads", 2)
    unbroken = tmp_path / "unbroken.jsonl"
    kinkbound.run(*arguments[:-1], unbroken, "--threads", 1)
    assert out.read_text().startswith(kept)
    assert sorted(out.read_text().splitlines()) == sorted(unbroken.read_text().splitlines())


def test_a_running_sweep_holds_its_file_until_ctrl_c(kinkbound, command, out):
    arguments = command(steps=10**9)
    line = kinkbound.line(*arguments, "--threads", 2)
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for_lines(process, out, 1)
            assert "another sweep is using it" in kinkbound.refusal(*arguments)
        finally:
            process.send_signal(signal.SIGINT)
        assert "0 of 8 cells" in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    assert out.read_text().count("\n") == 1


@pytest.mark.parametrize("name", ["version1", "version2", "version2-table", "version3"])
def test_a_finished_stored_file_is_only_reported(kinkbound, command, out, monkeypatch, name):
    monkeypatch.chdir(STORED)
    shutil.copy(f"{name}.jsonl", out)
    stored = command(Path(f"{name}.json").read_text())
    before = out.read_text(), out.stat().st_mtime_ns
    records = [json.loads(line) for line in before[0].splitlines()[1:]]
    assert [signed(record) for record in kinkbound.report(*stored)["records"]] == [
        signed(record | {"activation": record.get("activation", "relu")}) for record in records
    ]
    assert (out.read_text(), out.stat().st_mtime_ns) == before


def test_a_file_of_version_1_resumes_as_version_1(kinkbound, stored, out):
    *lines, last = out.read_text().splitlines(keepends=True)
    out.write_text("".join(lines) + last[:50])
    assert kinkbound.report(*stored)["finished"] == 4
    *kept, added = out.read_text().splitlines(keepends=True)
    assert kept == lines
    assert list(json.loads(added)) == list(json.loads(last))
    assert json.loads(added)["law_floor"] > json.loads(last)["law_floor"]
    out.write_text(lines[0][:60])
    assert kinkbound.report(*stored)["finished"] == 4


@pytest.mark.parametrize("name", ["version1", "version2"])
def test_a_grown_spec_keeps_the_finished_cells(kinkbound, command, out, name):
    shutil.copy(STORED / f"{name}.jsonl", out)
    spec = json.loads((STORED / f"{name}.json").read_text())
    _, *finished = out.read_text().splitlines()
    grown = spec | {"width": [*np.atleast_1d(spec["width"]).tolist(), 3]}
    report = kinkbound.report(*command(json.dumps(grown)), "--activation", "relu,tanh")
    header, *lines = out.read_text().splitlines()
    assert lines[: len(finished)] == finished and len(lines) == report["cells"] > len(finished)
    assert json.loads(header) == {"format": "kinkbound-sweep", "version": 3, "spec": report["spec"]}
    whole = out.read_text()
    assert "'activation' also has" in kinkbound.refusal(*command(json.dumps(grown)))
    assert (
        kinkbound.report(*command(json.dumps(grown | {"activation": ["tanh", "relu"]}))) == report
    )
    assert out.read_text() == whole


def test_each_activation_gets_the_floor_that_applies(kinkbound, command, tmp_path):
    table, page = tmp_path / "cells.csv", tmp_path / "page.html"
    names = "tanh,pwl:-1,0:0,1,-1:0,relu"
    arguments = *command(samples=200, dim=200, width=[1, 2], seed=1), "--activation", names
    report = kinkbound.report(*arguments, "--csv", table, "--html", page)
    zigzag, _, relu, _, tanh, _ = report["records"]
    rows = csv.DictReader(table.read_text().splitlines())
    assert [row["activation"] for row in rows][::2] == ["pwl:-1,0:0,1,-1:0", "relu", "tanh"]
    size = ("--samples", 200, "--dim", 200, "--width", 1, "--mse", tanh["mse_reached"])
    every = kinkbound.report("floor", *size, "--activation", "tanh")["any_function"]
    assert (tanh["law_test"], tanh["law_floor"]) == ("P", pytest.approx(every, rel=1e-4))
    assert every < zigzag["law_floor"] < relu["law_floor"]
    assert [record["kinks"] for record in (zigzag, relu, tanh)] == [2, 1, 0]
    assert "form_limit" in relu and "form_limit" not in tanh | zigzag
    assert all(part in page.read_text() for part in ("side by side", "Networks of tanh"))


def test_widths_are_labelled_and_those_above_the_dimension_are_flagged(kinkbound, command, out):
    page = out.with_name("page.html")
    arguments = command(samples=[8, 12], dim=8, width=[4, 8], seed=1, steps=150)
    assert not kinkbound.report(*arguments)["groups"][0]["widths_above_dim"]
    arguments = command(samples=[8, 12], dim=8, width=[4, 8, 32], seed=1, steps=150)
    assert "widths above d = 8" in kinkbound.run(*arguments, "--html", page).stdout
    assert all(f">m = {width}<" in page.read_text() for width in (4, 8, 32))


def test_saved_networks_are_those_of_the_records(kinkbound, command, out, tmp_path):
    folder, arguments = tmp_path / "new/networks", command(seed=1, activation="gelu")
    kinkbound.run(*arguments)
    *lines, last = out.read_text().splitlines(keepends=True)
    # As if another release had trained the last cell.
    out.write_text(finished := "".join(lines) + signed(json.loads(last) | {"mse_reached": 0.39}))
    records = kinkbound.report(*arguments, "--networks", folder)["records"]
    saved = [record for record in records if "network" in record]
    assert sorted(map(str, folder.iterdir())) == sorted(record["network"] for record in saved)
    assert len(saved) == 3 and out.read_text() == finished
    for record in saved:
        question = ("--domain", "sphere", "--quick", "--seed", 1)
        found = kinkbound.report("certify", record["network"], *question)
        assert found["upper"] == pytest.approx(record["upper"])
    assert "no network: 1" in kinkbound.run(*arguments, "--networks", folder).stdout
    assert "cannot make" in kinkbound.refusal(*arguments, "--networks", out)


def test_narrow_networks_lie_between_the_floor_and_the_matching_one(kinkbound, command, tmp_path):
    page = tmp_path / "page.html"
    arguments = command(samples=[64, 128], dim=400, width=[1, 4], seed=1, steps=150)
    for record in kinkbound.report(*arguments, "--html", page)["records"]:
        assert record["law_floor"] < record["lower"] < record["matching_upper"]
    assert all(part in page.read_text() for part in ("matching network", "form limit (U)"))


@pytest.fixture
def own(command, tmp_path):
    """Saves a table of 30 rows, and returns what `command` does for a sweep of it."""
    inputs = np.random.default_rng(0).normal(size=(30, 5))
    table = tmp_path / "<b>rows,1.csv"
    rows = np.c_[10 * np.sin(inputs[:, 0]), inputs]
    np.savetxt(table, rows, delimiter=",", header="<i>y,a,b,c,d,e", comments="")
    spec = {"data": str(table), "label": 0, "samples": 30, "width": 8, "mse": 0.5, "steps": 100}

    def arguments(**changes):
        return command(json.dumps({k: v for k, v in (spec | changes).items() if v is not None}))

    arguments.table = table
    return arguments


def test_own_rows_with_their_labels_get_their_data_floor(kinkbound, own, tmp_path):
    page = tmp_path / "page.html"
    (record,) = kinkbound.report(*own(targets="real", mse=2), "--html", page)["records"]
    assert (record["dim"], record["inputs"], record["target_met"]) == (5, "data", True)
    assert not {"law_floor", "form_limit"} & set(record)
    rows = kinkbound.report("floor", "--data", own.table, "--label", 0, "--mse", 2)
    assert record["data_floor"] == pytest.approx(rows["data_floor"], rel=1e-2)
    assert record["data_floor"] < record["upper"]
    assert "&lt;i&gt;y" in page.read_text() or "&#60;i&#62;y" in page.read_text()
    assert not any(tag in page.read_text() for tag in ("<b>rows", "<i>y"))


def test_own_rows_go_on_the_sphere(kinkbound, own, tmp_path):
    arguments = own(targets="real", mse=2, inputs="sphere")
    (record,) = kinkbound.report(*arguments, "--networks", tmp_path)["records"]
    y, x = np.hsplit(np.loadtxt(own.table, delimiter=",", skiprows=1), [1])
    x = x - x.mean(axis=0)
    np.save(moved := tmp_path / "moved.npy", np.c_[x / np.linalg.norm(x, axis=1, keepdims=True), y])
    audit = kinkbound.report("audit", record["network"], moved, "--time-limit", 0.1)
    assert audit["mse"] == pytest.approx(record["mse_reached"])
    rows = kinkbound.report("floor", "--data", moved, "--mse", record["mse_reached"])
    assert record["data_floor"] == pytest.approx(rows["data_floor"], rel=1e-2)
    assert record["inputs"] == "sphere" and "law_floor" not in record
    assert "another spec" in kinkbound.refusal(*own(targets="real", mse=2))
    own.table.write_text("0,1,1\n0,2,2\n0,3,3\n")
    assert "row 2 is the mean" in kinkbound.refusal(
        *own(targets="real", samples=3, inputs="sphere")
    )


def test_own_inputs_with_random_labels(kinkbound, own, out):
    spec = {"targets": "random", "samples": [10, 30], "seed": [1, 2]}
    records = kinkbound.report(*own(**spec))["records"]
    assert len({record["data_floor"] for record in records}) == 4
    assert all(0 < record["data_floor"] < record["upper"] for record in records)
    # The same inputs, in another file and with no labels, are the same sweep.
    inputs = own.table.with_name("inputs.npy")
    np.save(inputs, np.loadtxt(own.table, delimiter=",", skiprows=1)[:, 1:])
    finished = out.read_text()
    out.write_text("".join(finished.splitlines(keepends=True)[:-1]))
    assert kinkbound.report(*own(**spec, data=str(inputs), label=[]))["records"] == records
    np.save(inputs, np.load(inputs) * 2)
    assert "data_crc32" in kinkbound.refusal(*own(**spec, data=str(inputs), label=[]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"targets": None}, "needs 'targets'"),
        ({"targets": "true"}, "'targets'"),
        ({"samples": 31}, "only 30 rows"),
        ({"dim": 6}, "has 5 inputs"),
        ({"inputs": "gaussian"}, "either"),
        ({"data": "missing.csv"}, "missing.csv"),
        ({"data": 3}, "text"),
        ({"data": None}, "goes with 'data'"),
        ({"label": []}, "name a column"),
        ({"label": "z"}, "'z'"),
        ({"task": "classification"}, "whole numbers"),
    ],
)
def test_bad_tables_are_refused_by_name(kinkbound, own, out, changes, message):
    assert message in kinkbound.refusal(*own(**{"targets": "real"} | changes))
    assert not out.exists()


def test_an_export_cannot_replace_the_table(kinkbound, own):
    assert "same file" in kinkbound.refusal(*own(targets="real"), "--csv", own.table)


@pytest.mark.parametrize("floor", ["law_floor", "data_floor"])
def test_a_cell_under_a_floor_is_flagged(kinkbound, stored, out, tmp_path, floor):
    *lines, last = out.read_text().splitlines(keepends=True)
    out.write_text("".join(lines) + signed(json.loads(last) | {floor: 1000.0}))
    page = tmp_path / "page.html"
    assert "UNDER A FLOOR" in kinkbound.run(*stored, "--html", page, code=1).stdout
    assert "UNDER A FLOOR" in page.read_text()
    assert kinkbound.report(*stored, code=1)["under_floor"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version":1', '"version":4'), "version 4"),
        (
            lambda text: text.replace('"batch":0', '"batch":7', 1)[:-9],
            "another spec, where 'batch'",
        ),
        (lambda text: text.replace('"upper":', '"upper":1', 1)[:-9], "line 2 is damaged"),
        (lambda text: text + text.splitlines(keepends=True)[1], "repeats a cell"),
        (lambda text: text + "my notes", "not a record"),
        (lambda _: "a,b\n1,2\n", "not the results file"),
        (lambda _: "no line break", "not the results file"),
    ],
)
def test_other_files_are_refused_and_left_alone(kinkbound, stored, out, change, message):
    text = change(out.read_text())
    out.write_text(text)
    assert message in kinkbound.refusal(*stored)
    assert out.read_text() == text


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"widths": 3}, "'widths' is unknown"),
        ({"width": [2, 4, 2.0]}, "'width' has the value 2 twice"),
        ({"width": []}, "'width' has no value"),
        ({"samples": 8.5}, "whole number"),
        ({"mse": "0.5"}, "'mse'"),
        ({"seed": -1}, "'seed'"),
        ({"inputs": "cube"}, "'inputs'"),
        ({"activation": ["tanh", "Tanh"]}, "tanh twice"),
        ({"activation": 3}, "where a name must be"),
        ({"activation": []}, "'activation' has no value"),
        ({"activation": "pwl:0:0,1e200:0"}, "its slope"),
        ({"seed": list(range(30000))}, "120000 cells"),
        ({"samples": 10**6, "dim": 10**6}, "2^27"),
        ({"text": '{"dim": 3, "dim": 4}'}, "'dim' is there twice"),
        ({"text": '{"dim": 3,}'}, "not valid JSON"),
        ({"text": '{"mse": 1e999}'}, "range"),
        ({"text": "[" * 100000}, "nested"),
    ],
)
def test_bad_specs_are_refused_by_name(kinkbound, command, out, spec, message):
    assert message in kinkbound.refusal(*command(**spec))
    assert not out.exists()


def test_an_export_cannot_replace_the_results(kinkbound, command, out):
    assert "same file" in kinkbound.refusal(*command(), "--csv", out)
    assert "regular file" in kinkbound.refusal(*command()[:-1], out.parent)
    assert not out.exists()
