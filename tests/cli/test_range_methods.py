"""A certificate names the way of finding ranges that its claims rely on."""

import struct
import zlib
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "data/certificates"
MODEL = STORED / "deep_tanh.safetensors", "--activation", "tanh"
CERTIFICATE = STORED / "v3_tangents.cert"
GRAPH_WITH_A_WAY, TANGENTS = 64 + 1, 1


def test_a_stored_proof_by_tangents_verifies(kinkbound):
    report = kinkbound.report("verify", MODEL[0], CERTIFICATE, *MODEL[1:])
    assert (report["lower"], report["upper"]) == (0.5483090553937834, 0.6615575530920247)


@pytest.mark.parametrize(("way", "reason"), [(0, "leaf"), (200, "way of finding ranges")])
def test_it_does_not_hold_by_another_way(kinkbound, tmp_path, way, reason):
    witness = kinkbound.report("verify", MODEL[0], CERTIFICATE, *MODEL[1:])["witness"]
    before = struct.pack("<d", witness["y"][-1]) + bytes([GRAPH_WITH_A_WAY])
    body = CERTIFICATE.read_bytes()[:-4].replace(before + bytes([TANGENTS]), before + bytes([way]))
    (tmp_path / "changed.cert").write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    report = kinkbound.report("verify", MODEL[0], tmp_path / "changed.cert", *MODEL[1:], code=1)
    assert reason in report["reason"]
