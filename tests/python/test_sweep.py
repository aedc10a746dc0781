"""sweep, on threads and on a Dask cluster of two worker processes."""

import csv
import dataclasses
import itertools
import json
import os
import pickle
import signal
import sys
import time

import distributed
import kinkbound
import numpy as np
import pytest

SPEC = {"samples": [8, 16, 32], "dim": 8, "width": [16, 32], "mse": 0.6, "seed": [*range(8)]}
SPEC["steps"] = 200
CELLS = 48
# Its cells run far longer than any test.
ENDLESS = {"samples": 512, "dim": 64, "width": 64, "mse": 0.5, "seed": range(200), "steps": 10**9}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return kinkbound.sweep(SPEC, tmp_path_factory.mktemp("local") / "local.jsonl")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def spec_file(tmp_path):
    path = tmp_path / "spec.json"
    path.write_text(json.dumps(SPEC))
    return path


def lines(path):
    with open(path) as file:
        return sorted(file)


def done(line):
    return int(line.split()[0])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def running(client):
    return sum(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())


def scheduled(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_answers_as_the_command_does(command, local, spec_file, out, tmp_path):
    report = command("sweep", spec_file, out=out, csv=tmp_path / "a.csv", html=tmp_path / "a.html")
    assert lines(out) == lines(local.file)
    result = kinkbound.sweep(spec_file, out, csv=tmp_path / "b.csv", html=tmp_path / "b.html")
    assert result.to_dict() == report
    assert str(result) + "\n" == command("sweep", spec_file, out=out, text=True)
    for ending in ("csv", "html"):
        assert (tmp_path / f"a.{ending}").read_text() == (tmp_path / f"b.{ending}").read_text()
    with open(tmp_path / "a.csv") as table:
        assert next(csv.reader(table)) == list(dataclasses.asdict(result.records[0]))


def test_the_result_is_typed_and_pickles(local):
    report = local.to_dict()
    assert local.cells == local.finished == CELLS
    assert repr(local) == f"<SweepResult 48 of 48 cells, {report['missed']} missed the target>"
    for record, fields in zip(local.records, report["records"], strict=True):
        assert {k: v for k, v in dataclasses.asdict(record).items() if v is not None} == fields
    assert local.groups[0].exponent.mean == report["groups"][0]["exponent"]["mean"]
    assert "<svg" in local._repr_html_()
    assert pickle.loads(pickle.dumps(local)) == local


def test_own_rows_run_on_a_cluster_as_they_do_here(client, examples, out, tmp_path):
    spec = {"data": examples / "digits.csv", "targets": "real", "task": "classification"}
    spec |= {"samples": [20, 40], "width": 4, "mse": 0.05, "steps": 50}
    here = kinkbound.sweep(spec, tmp_path / "here.jsonl")
    assert kinkbound.sweep(spec, out, client=client).records == here.records
    assert all(record.law_floor is None and record.data_floor > 0 for record in here.records)
    with pytest.raises(kinkbound.InputError, match="path"):
        kinkbound.sweep(spec | {"data": np.eye(3)}, out)


def test_a_spec_takes_numpy_values_and_ranges(local):
    spec = {
        "samples": 2 ** np.arange(3, 6),
        "dim": np.array(8),
        "width": {np.uint8(32), np.float16(16)},
        "mse": np.float64(0.6),
        "seed": range(8),
        "steps": np.int32(200),
        "inputs": np.str_("sphere"),
    }
    # A file of any other spec would be refused.
    assert kinkbound.sweep(spec, local.file) == local


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"widths": 4}, "'widths' is unknown"),
        ({3: 4}, "'3' is unknown"),
        ({"dim": 2.5}, "whole number"),
        ({"seed": 2**53 + 1}, "under 2\\^53"),
        ({"dim": True}, "True where a number"),
        ({"dim": None}, "None where a number"),
        ({"dim": np.ones((2, 2))}, "where a number"),
        ({"mse": np.nan}, "not a finite"),
        ({"dim": 10**5000}, "not a finite"),
        ({"seed": itertools.count()}, "over 100000 values"),
    ],
)
def test_a_bad_spec_is_refused(change, message, out):
    with pytest.raises(kinkbound.InputError, match=message):
        kinkbound.sweep(SPEC | change, out)
    assert not out.exists()


def test_bad_keywords_are_refused(spec_file, out, tmp_path):
    for keywords, message in [
        ({"spec": [SPEC]}, "`spec` must be a mapping"),
        ({"out": None}, "`out` must be"),
        ({"out": spec_file}, "not the results file"),
        ({"csv": 3}, "`csv` must be"),
        ({"csv": spec_file}, "`csv`.*also the file"),
        ({"csv": tmp_path / "x", "html": tmp_path / "x"}, "the same file"),
        ({"threads": -1}, "`threads`"),
        ({"client": "a cluster"}, "must be a dask.distributed.Client"),
        ({"client": object(), "threads": 2}, "leave `threads` out"),
        ({"html": out}, "also the file given as `out`"),
    ]:
        with pytest.raises(kinkbound.InputError, match=message):
            kinkbound.sweep(**{"spec": spec_file, "out": out} | keywords)
    assert json.loads(spec_file.read_text()) == SPEC


def test_a_local_run_does_not_import_dask(python, local):
    python(
        f"import kinkbound, sys; kinkbound.sweep({SPEC}, {local.file!r})\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )


def test_ctrl_c_ends_a_local_run(out):
    with pytest.raises(kinkbound.Interrupted) as caught:
        kinkbound.sweep(ENDLESS, out, progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert (caught.value.result.finished, caught.value.result.cells) == (0, 200)


def test_dask_resumes_what_the_command_began(client, command, local, spec_file, out):
    command("sweep", spec_file, out=out)
    written = out.read_text().splitlines(keepends=True)
    half = "".join(written[: 1 + CELLS // 2])
    out.write_text(half + written[-1][:40])  # as a kill leaves it
    seen = []
    result = kinkbound.sweep(SPEC, out, client=client, progress=seen.append)
    assert seen[-1].startswith("24 of 24 pending cells done")
    assert out.read_text().startswith(half)
    assert lines(out) == lines(local.file)
    assert result.to_dict() == command("sweep", spec_file, out=out)
    assert kinkbound.sweep(SPEC, out, client=client) == result


def test_an_exception_leaves_a_file_that_resumes(client, local, out):
    def fail(line):
        assert len(lines(out)) == 1 + done(line)
        if done(line) > 0:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        kinkbound.sweep(SPEC, out, client=client, progress=fail)
    assert 1 < len(lines(out)) <= CELLS
    wait_until(lambda: scheduled(client) == 0)
    assert kinkbound.sweep(SPEC, out).records == local.records


def test_ctrl_c_stops_the_workers_cells_and_the_window_is_bounded(client, out):
    def interrupt(_):
        # A worker answers while its cell runs only if the cell has released the GIL.
        wait_until(lambda: running(client) == 2)
        assert scheduled(client) == 16
        signal.raise_signal(signal.SIGINT)

    wait_until(lambda: running(client) == scheduled(client) == 0)
    with pytest.raises(kinkbound.Interrupted) as caught:
        kinkbound.sweep(ENDLESS, out, client=client, progress=interrupt)
    assert (caught.value.result.finished, caught.value.result.cells) == (0, 200)
    wait_until(lambda: running(client) == scheduled(client) == 0)


def test_a_worker_with_another_version_or_none_is_refused(client, out):
    def install(version):
        import kinkbound

        kinkbound.__version__ = version

    def hide():
        import kinkbound

        sys.modules["hidden"], sys.modules["kinkbound"] = kinkbound, None

    def restore():
        sys.modules["kinkbound"] = sys.modules.pop("hidden")

    address = min(client.nthreads())
    client.run(install, "0.0.0", workers=[address])
    try:
        with pytest.raises(kinkbound.InputError, match=f"{address} has kinkbound 0.0.0, but"):
            kinkbound.sweep(SPEC, out, client=client)
    finally:
        client.run(install, kinkbound.__version__)
    wait_until(lambda: running(client) == scheduled(client) == 0)
    client.run(hide)
    try:
        with pytest.raises(kinkbound.InputError, match="has no kinkbound"):
            kinkbound.sweep(SPEC, out, client=client)
    finally:
        wait_until(lambda: running(client) == scheduled(client) == 0)
        client.run(restore)


def test_a_closed_client_is_refused(client, out):
    with distributed.Client(client.cluster, set_as_default=False) as closed:
        pass
    with pytest.raises(kinkbound.InputError, match="not running"):
        kinkbound.sweep(SPEC, out, client=closed)
    assert not out.exists()


def test_a_killed_workers_cells_run_again(client, local, out):
    address, pid = min(client.run(os.getpid).items())
    killed_at = []

    def kill(line):
        if done(line) >= 4 and not killed_at:
            killed_at.append(done(line))
            os.kill(pid, signal.SIGKILL)

    result = kinkbound.sweep(SPEC, out, client=client, progress=kill)
    assert killed_at[0] < CELLS / 2
    assert address not in client.nthreads()
    assert result.records == local.records
    assert lines(out) == lines(local.file)


def test_a_record_does_not_depend_on_its_thread(tmp_path):
    # Small arrays can lie so close together that a vectorised loop falls back to its scalar form.
    spec = SPEC | {"width": [7, 8, 10], "steps": 100}
    first, *others = (
        kinkbound.sweep(spec, tmp_path / f"{threads}.jsonl", threads=threads).records
        for threads in (1, 4, 8)
    )
    assert others == [first, first]
