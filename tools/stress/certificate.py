"""Takes a certificate apart and puts it together. The tree stays a string of bytes, so this knows
no kind of claim."""

import io
import struct
import zlib
from dataclasses import dataclass

import kinkbound

from .building import Specimen
from .case import Case

BALL, BOX = 1, 2
RIDGES, GRAPH, CELLS = 0, 1, 2
#: Added to the method if a way of finding ranges follows it, and if a preparation does.
NAMES_RANGES, PREPARED = 64, 128


def count(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + count(number >> 7)


def real(number: float) -> bytes:
    return struct.pack("<d", number)


def reals(numbers: list[float]) -> bytes:
    return count(len(numbers)) + b"".join(map(real, numbers))


def sealed(body: bytes) -> bytes:
    return body + struct.pack("<I", zlib.crc32(body))


class Fields(io.BytesIO):
    def count(self) -> int:
        (byte,) = self.read(1)
        return byte if byte < 128 else (byte & 127) | self.count() << 7

    def skip_reals(self, lists: int) -> None:
        for _ in range(lists):
            self.read(8 * self.count())

    def skip_counts(self) -> None:
        for _ in range(self.count()):
            self.count()

    def skip_question(self) -> None:
        (domain,) = self.read(1)
        self.read(8 if domain == BALL else 0)
        self.skip_reals({BALL: 1, BOX: 2}.get(domain, 0))
        self.read(2)  # the norm and the metric
        self.skip_counts()  # the outputs
        self.read(1)  # the outputs' norm
        self.skip_reals(2)  # the scales
        self.skip_counts()  # the inputs


@dataclass(frozen=True)
class Certificate:
    version: int
    fingerprint: int
    lower: float
    upper: float
    question: bytes
    witness: bytes
    method: int
    #: What is added to the method's byte, and the fields that this announces.
    flags: int
    ways: bytes
    #: With what its method adds to the header.
    tree: bytes

    HEADER = struct.Struct("<8sIIdd")

    @classmethod
    def decode(cls, data: bytes) -> "Certificate":
        _, version, fingerprint, lower, upper = cls.HEADER.unpack_from(data)
        body = data[cls.HEADER.size : -4]
        fields = Fields(body)
        fields.skip_question()
        witness = fields.tell()
        fields.skip_reals(2)
        method = fields.tell()
        (byte,) = fields.read(1)
        fields.read(1 if byte & NAMES_RANGES else 0)
        if byte & PREPARED:
            fields.read(1)
            fields.read(2 * fields.count())
        tree, kind = fields.tell(), byte % NAMES_RANGES
        parts = body[:witness], body[witness:method], kind, byte - kind, body[method + 1 : tree]
        return cls(version, fingerprint, lower, upper, *parts, body[tree:])

    def __bytes__(self) -> bytes:
        header = self.HEADER.pack(
            b"KINKCERT", self.version, self.fingerprint, self.lower, self.upper
        )
        method = bytes([self.method + self.flags]) + self.ways
        return sealed(header + self.question + self.witness + method + self.tree)


def accepted(case: Case, specimen: Specimen, data: Certificate | bytes) -> object | None:
    try:
        return kinkbound.verify(specimen.graph, bytes(data), threads=case.settings.threads)
    except (kinkbound.CertificateRejected, kinkbound.InputError):
        return None
