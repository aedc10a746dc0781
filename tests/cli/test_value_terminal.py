"""The progress line and Ctrl-C of `range`, `sensitivity` and `diff`."""

import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
from test_terminal import WIPE, read_until
from value_oracles import forward, random_layers, save_layers

FIRST, SECOND = random_layers(1, 20, 64, 64, 1), random_layers(2, 20, 64, 64, 1)
CORNERS = np.sign(np.random.default_rng(0).normal(size=(500, 20)))


def interrupted(line, marker):
    """The JSON report of a run that gets Ctrl-C once its progress line has shown `marker`."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process:
        os.close(theirs)
        try:
            assert b"\n" not in read_until(ours, marker)
            process.send_signal(signal.SIGINT)
            read_until(ours, WIPE)
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    os.close(ours)
    assert process.returncode == 130
    return json.loads(output)


@pytest.mark.parametrize("command", ["range", "sensitivity", "diff"])
def test_ctrl_c_gives_the_brackets_so_far_and_their_proof(kinkbound, tmp_path, command):
    model, proof = save_layers(tmp_path / "a.safetensors", FIRST), tmp_path / "proof"
    other = save_layers(tmp_path / "b.safetensors", SECOND)
    np.save(tmp_path / "states.npy", np.zeros((1, 20)))
    box, values = ("--domain", "box:-1,1"), forward(FIRST, CORNERS)
    words, marker, field, seen = {
        "range": (box, b"ends open", "most", values),
        "sensitivity": (
            (tmp_path / "states.npy", "--noise", 1),
            b"round",
            "upper",
            abs(values - forward(FIRST, np.zeros(20))),
        ),
        "diff": ((other, *box), b"ends open", "upper", abs(values - forward(SECOND, CORNERS))),
    }[command]
    line = (command, model, *words, "--time-limit", 1000, "--json", "--certificate", proof)
    report = interrupted(kinkbound.line(*line), marker)
    checked = kinkbound.report("verify", model, proof, *(("--other", other) * (command == "diff")))
    report, checked = (each.get("largest", each) for each in (report, checked))
    assert report["status"] == "interrupted"
    assert seen.max() <= np.min(report[field])
    assert checked[field] == report[field]
