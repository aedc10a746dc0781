import json
import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest


def test_version(kinkbound):
    assert re.fullmatch(r"kinkbound \d+\.\d+\.\d+\n", kinkbound.run("--version").stdout)


def test_every_command_has_help_whose_examples_use_its_options(kinkbound):
    commands = re.findall(r"^  kinkbound (\w+)", kinkbound.run("--help").stdout, re.MULTILINE)
    assert {"certify", "verify", "eval"} <= set(commands)
    for command in commands:
        options, examples = kinkbound.run(command, "--help").stdout.split("Examples:")
        assert f"kinkbound {command} " in examples
        assert set(re.findall(r"--[\w-]+", examples)) <= set(re.findall(r"--[\w-]+", options))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "no command"),
        (["certfy"], "certfy"),
        (["certify"], "MODEL"),
        (["verify", "model"], "CERTIFICATE"),
        (["eval", "model"], "--inputs"),
    ],
)
def test_incomplete_command_lines(kinkbound, args, cause):
    assert cause in kinkbound.refusal(*args)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("--unknown", "--unknown"),
        ("--gap nan", "--gap"),
        ("--gap -0.1", "negative"),
        ("--gap 1%", "--gap"),
        ("--gap 1 --gap 2", "--gap"),
        ("--time-limit inf", "--time-limit"),
        ("--at-most 1e999", "--at-most"),
        ("--memory-limit 0", "--memory-limit"),
        ("--threads -1", "--threads"),
        ("--threads 1.5", "--threads"),
        ("--seed -1", "--seed"),
        ("--quick=false", "quick"),
        ("--norm 3", "2, inf, 1"),
        ("--metric geodesic", "sphere"),
        ("--output 2", "counted from 0 to 1"),
        ("--margin 0", "comma"),
        ("--margin 0,1 --output 0", "not both"),
        ("--domain cube", "box:LO,HI"),
        ("--domain ball:0", "radius"),
        ("--domain box:1,-1", "empty"),
        ("--domain box:0,nan", "finite"),
        ("--domain missing.vnnlib", "missing.vnnlib"),
        ("--center 1,1", "ball"),
        ("--activation swirl", "swirl"),
        ("--layers one", "comma"),
    ],
)
def test_bad_options(kinkbound, model, args, cause):
    assert cause in kinkbound.refusal("certify", model, *args.split())


@pytest.mark.parametrize("keep", [0, 5, 40, -8])
def test_truncated_files(kinkbound, model, keep):
    model.write_bytes(model.read_bytes()[:keep])
    assert str(model) in kinkbound.refusal("certify", model, "--json")


def test_missing_and_foreign_files(kinkbound, tmp_path):
    (tmp_path / "letter.onnx").write_text("Dear reader, this is no network.\n")
    for path in (tmp_path / "missing.onnx", tmp_path / "letter.onnx", tmp_path):
        assert str(path) in kinkbound.refusal("certify", path)


def test_weights_that_are_not_numbers(kinkbound, save):
    assert "nan" in kinkbound.refusal("certify", save([[np.nan]], [[1]])).lower()


def test_names_never_reach_the_terminal_raw(kinkbound, save):
    path = save([[1]], [[1]], name="a\x1b[2J\udcff.safetensors")
    assert r"a\x1b[2J\xff" in kinkbound.run("certify", path).stdout
    assert kinkbound.report("certify", path)["file"].endswith("a\x1b[2J\ufffd.safetensors")
    path.unlink()
    assert r"a\x1b[2J\xff" in kinkbound.refusal("certify", path)


def test_a_full_disk_is_not_success(kinkbound):
    with open("/dev/full", "w") as full:
        done = subprocess.run(kinkbound.line("--version"), stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert b"standard output" in done.stderr


@pytest.mark.parametrize("command", ["certify", "gains", "audit"])
def test_an_answer_is_printed_although_its_file_cannot_be_saved(
    kinkbound, model, tmp_path, command
):
    (tmp_path / "data.csv").write_text("a,b,y\n1,2,0\n2,1,1\n")
    data = [tmp_path / "data.csv"] if command == "audit" else []
    saved = "--certificate" if command == "certify" else "--html"
    done = kinkbound.run(command, model, *data, saved, "/dev/full", "--json", code=2)
    report = json.loads(done.stdout)
    assert "No space left" in done.stderr
    if command == "gains":
        assert report["most"][0] == pytest.approx([3, 4])
    else:
        assert report["lower"] <= (13 + 153**0.5) ** 0.5 <= report["upper"]


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
@pytest.mark.parametrize("megabytes", [100, 150, 200, 250, 293, 400, 450, 2000])
def test_a_limit_on_memory_gives_an_answer_or_an_error(kinkbound, example, kind, megabytes):
    if b"__asan_init" in Path(kinkbound.binary).read_bytes():
        pytest.skip("AddressSanitizer cannot start under a limit on addresses")
    rows = example.with_name("digits.csv")
    for words in (("certify", example, "--quick"), ("audit", example, rows, "--time-limit", 0)):
        done = subprocess.run(
            kinkbound.line(*words, "--threads", 2),
            capture_output=True,
            timeout=120,
            preexec_fn=lambda: resource.setrlimit(kind, (megabytes << 20, megabytes << 20)),
        )
        if megabytes == 100 or (done.returncode != 0 and megabytes < 2000):
            assert done.returncode == 2 and b"out of memory" in done.stderr
        else:
            assert done.returncode == 0 and b"proved" in done.stdout


@pytest.mark.parametrize("closed", [(1,), (0, 1), (0, 1, 2)])
def test_a_closed_stream_is_given_to_no_file(kinkbound, tmp_path, closed):
    spec, results = tmp_path / "spec.json", tmp_path / "results.jsonl"
    spec.write_text(json.dumps({"samples": 8, "dim": 3, "width": 4, "mse": 0.5, "steps": 10}))
    done = subprocess.run(
        kinkbound.line("sweep", spec, "--out", results),
        timeout=120,
        preexec_fn=lambda: [os.close(number) for number in closed],
    )
    assert done.returncode == 2
    assert [json.loads(line) for line in results.read_text().splitlines()]


def test_a_limit_on_file_size_leaves_nothing_behind(kinkbound, example, tmp_path):
    done = subprocess.run(
        kinkbound.line("canon", example, "-o", tmp_path / "smallest.onnx"),
        capture_output=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
    )
    assert done.returncode == 2
    assert b"File too large" in done.stderr
    assert not list(tmp_path.iterdir())
