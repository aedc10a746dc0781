"""Forgeries that change the bytes of a true certificate, and so reach any kind of claim."""

import math
import struct
from dataclasses import replace

import kinkbound

from .case import Case, Dice, expect
from .certificate import CELLS, Certificate, accepted, real
from .questions import Question
from .witnesses import check_witness

#: A claim is one of these tags, and then its bound.
CLAIM_TAGS = range(17, 64)


def with_one_byte_changed(dice: Dice, data: bytes) -> bytes:
    place = dice.below(len(data))
    byte = dice.pick([0, 1, 9, 16, dice.between(17, 31), 0x7F, 0xFF, dice.below(256)])
    return data[:place] + bytes([byte]) + data[place + 1 :]


def damaged_bytes(dice: Dice, data: bytes) -> dict[str, bytes]:
    place = dice.below(len(data))
    flipped = data[place] ^ 1 << dice.below(8)
    return {
        "a flipped bit": data[:place] + bytes([flipped]) + data[place + 1 :],
        "its end cut off": data[:place],
        "a byte after its end": data + b"\0",
    }


def check_damage(case: Case, question: Question, data: bytes) -> None:
    true = Certificate.decode(data)
    damaged: dict[str, Certificate | bytes] = {
        **damaged_bytes(case.dice, data),
        "a short tree": replace(true, tree=true.tree[:-1]),
        "a leaf too many": replace(true, tree=true.tree + b"\x10\0"),
        "a raised lower end": replace(true, lower=true.lower * 1.001 + 1e-300),
        "a lowered upper end": replace(true, upper=math.nextafter(true.upper, -1)),
    }
    for name, forged in damaged.items():
        expect(
            not accepted(case, question.specimen, forged), f"a certificate with {name} was accepted"
        )
    case.count("damaged certificates rejected", len(damaged))


def check_changed_witnesses(case: Case, question: Question, true: Certificate) -> None:
    """A change may be harmless, but whatever is accepted must be true."""
    for _ in range(2):
        forged = replace(true, witness=with_one_byte_changed(case.dice, true.witness))
        result = accepted(case, question.specimen, forged)
        if isinstance(result, kinkbound.VerifyResult):
            check_witness(question, result)
        case.count("changed witnesses judged")


def understated(true: Certificate, bound: float) -> Certificate:
    """Lowers whatever looks like a claim's bound. A stray match only makes another forgery."""
    if true.method == CELLS:
        return replace(true, lower=0, upper=bound, tree=real(bound) + true.tree[8:])
    tree = bytearray(true.tree)
    for place in range(len(tree) - 8):
        if (
            tree[place] in CLAIM_TAGS
            and bound < struct.unpack_from("<d", tree, place + 1)[0] <= true.upper
        ):
            tree[place + 1 : place + 9] = real(bound)
    return replace(true, lower=0, upper=bound, tree=bytes(tree))


def check_understatements(
    case: Case, question: Question, true: Certificate, slope: float, changes: int = 3
) -> None:
    """No tree at all can prove a bound under a slope that the network has."""
    bound = slope * case.dice.pick([1 - 1e-12, 1 - 1e-12, 0.5, 1e-10])
    if bound >= slope:
        return
    false = understated(true, bound)
    changed = [
        replace(false, tree=with_one_byte_changed(case.dice, false.tree)) for _ in range(changes)
    ]
    for forged in false, *changed:
        expect(
            not accepted(case, question.specimen, forged),
            f"the bound {bound!r} was accepted for a slope of {slope!r}",
        )
        case.count("understated certificates rejected")
