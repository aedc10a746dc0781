"""Flax's MessagePack files, against Flax's outputs."""

import json
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[1] / "data/flax"
CASES = json.loads((DATA / "expected.json").read_text())
WHOLE = (DATA / "bfloat16.msgpack").read_bytes()


@pytest.mark.parametrize("name", CASES)
def test_outputs_are_those_of_flax(kinkbound, tmp_path, name):
    np.save(tmp_path / "inputs.npy", CASES[name]["inputs"])
    line = ["eval", DATA / name, "--inputs", tmp_path / "inputs.npy"]
    assert "--activation" in kinkbound.refusal(*line)
    line += ["--activation", "tanh"]
    if name == "nested.msgpack":
        assert "or the reverse" in kinkbound.refusal(*line)
        line += ["--layers", "Dense_1,Dense_0"]
    np.testing.assert_allclose(
        kinkbound.report(*line)["outputs"], CASES[name]["outputs"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (WHOLE[:-5], "truncated or damaged"),
        (WHOLE + b"\0", "truncated or damaged"),
        (b"\x81\xa1a" * 100_000, "64 levels"),
        (b"\x81\xa1a\xc8\x10\x00\x01" + b"\x91" * 4096, "64 levels"),
        (b"\x81\xa1a\xc9\xff\xff\xff\xff\x01", "truncated or damaged"),
        (WHOLE.replace(b"\x92\x03\x05", b"\x92\x03\x06"), "do not fit its shape [3, 6]"),
        (WHOLE.replace(b"bfloat16", b"float8_x"), "'float8_x'"),
    ],
    ids=range(7),
)
def test_damage_and_limits_are_named(kinkbound, tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert cause in kinkbound.refusal("certify", tmp_path / "file", "--activation", "relu")
