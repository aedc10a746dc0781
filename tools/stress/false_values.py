"""Forges certificates of `range`, `sensitivity` and `diff`.

It knows where their parts and points are, but not how a proof is laid out.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .building import Specimen
from .case import Case, expect
from .certificate import Certificate, Fields, accepted, real, reals
from .mutations import damaged_bytes, with_one_byte_changed


class Understatement(NamedTuple):
    """A number that a proof may state as a bound, and one that is false in its place."""

    stated: float
    false: float


def without_points(true: Certificate) -> tuple[bytes, list[range]]:
    """So that no attained value gives a false bound away. Also returns where the proofs are."""
    fields = Fields(true.tree)
    fields.count(), fields.count(), fields.read(8)  # the version, the kind and a fingerprint
    if states := fields.count():
        fields.count()
        fields.skip_reals(1 + states)
    for _ in range(fields.count()):  # the pairs
        fields.count(), fields.count()
        fields.skip_counts()
    tree, proofs = bytearray(true.tree), []
    while length := fields.read(8):
        start = fields.tell()
        points = reals([1e300] * fields.count())
        tree[start : start + len(points)] = points
        end = start + int(struct.unpack("<d", length)[0])
        proofs.append(range(start + len(points), end))
        fields.seek(end)
    return bytes(tree), proofs


def understated(tree: bytes, proofs: list[range], lies: Sequence[Understatement]) -> bytes:
    """A stray match only makes another forgery."""
    forged = bytearray(tree)
    for place in (place for proof in proofs for place in proof[:-7]):
        (number,) = struct.unpack_from("<d", tree, place)
        for stated, false in lies:
            if false < number and abs(number - stated) <= 1e-9 * abs(stated):
                forged[place : place + 8] = real(false)
    return bytes(forged)


def just_under(case: Case, value: float) -> float:
    return float(np.nextafter(value - abs(value) * case.dice.pick([1e-12, 1e-6, 0.1]), -np.inf))


def check_value_forgeries(
    case: Case,
    specimen: Specimen,
    data: bytes,
    lies: Sequence[Understatement],
    check: Callable[[Any], None],
    other: Specimen | None = None,
) -> None:
    """`check` judges what `verify` makes of a forgery, since a change may be harmless."""
    if len(data) > 20_000:
        return
    for name, damaged in damaged_bytes(case.dice, data).items():
        expect(not accepted(case, specimen, damaged, other), f"values with {name} were accepted")
        case.count("damaged certificates rejected")
    true = Certificate.decode(data)
    tree, proofs = without_points(true)
    false = understated(tree, proofs, lies)
    forgeries = [false]
    for _ in range(3):
        proof = case.dice.pick(proofs)
        if proof:
            changed = with_one_byte_changed(case.dice, false[proof.start : proof.stop])
            forgeries.append(false[: proof.start] + changed + false[proof.stop :])
    for forged in forgeries:
        if result := accepted(case, specimen, replace(true, tree=forged), other):
            check(result)
        elif false != tree:
            case.count("understated values rejected")
