import json
import os
import pty
import select
import signal
import subprocess

import pytest

WIPE = b"\r\x1b[K"


def read_until(terminal, marker):
    seen = b""
    while marker not in seen:
        assert select.select([terminal], [], [], 120)[0], seen
        seen += os.read(terminal, 4096)
    return seen


@pytest.fixture
def search(kinkbound, hard_model, tmp_path):
    """A long search with a terminal as its standard error, and the other end of that terminal."""
    ours, theirs = pty.openpty()
    args = ("--time-limit", 1000, "--json", "--certificate", tmp_path / "model.cert")
    line = kinkbound.line("certify", hard_model, *args)
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process:
        os.close(theirs)
        yield process, ours
        process.kill()
    os.close(ours)


def test_live_line_then_ctrl_c_gives_the_bracket_so_far(kinkbound, search, hard_model, tmp_path):
    process, terminal = search
    shown = read_until(terminal, b"nodes")
    assert shown.startswith(b"\r")
    assert b"\n" not in shown
    process.send_signal(signal.SIGINT)
    read_until(terminal, WIPE)
    report = json.loads(process.communicate(timeout=120)[0])
    assert (process.returncode, report["status"]) == (130, "interrupted")
    assert 0 < report["lower"] <= report["upper"]
    checked = kinkbound.report("verify", hard_model, tmp_path / "model.cert")
    assert checked["upper"] == report["upper"]


def test_a_second_ctrl_c_kills(kinkbound, save):
    """The report of a wide network fills a pipe that nobody reads, so only a kill ends the run."""
    line = kinkbound.line("certify", save([[1] * 30000], [[1]]), "--quick", "--json")
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"{"
        process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(timeout=0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == -signal.SIGINT


def test_no_live_line_without_a_terminal(kinkbound, hard_model):
    assert kinkbound.run("certify", hard_model, "--time-limit", 0.5).stderr == ""
