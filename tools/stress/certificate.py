"""Takes a certificate apart and puts it together. The tree stays a string of bytes."""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import kinkbound

from .building import Specimen
from .case import Case

BALL, BOX = 1, 2
RIDGES, GRAPH, CELLS = 0, 1, 2
#: Added to the method if a way of finding ranges follows it, and if a preparation does.
NAMES_RANGES, PREPARED = 64, 128
UNIT_SPLIT, COORDINATE_SPLIT, CHART_SPLIT, LINE_SPLIT, SKIPS_RANGES = 1, 2, 3, 4, 8
EMPTY, TRIANGLE, ELLIPSOID, TAYLOR, NORMS, FOLDED_ELLIPSOID = 16, 17, 20, 21, 22, 23
HALVING, TANGENTS, RANDOMISED = 25, 26, 27
CLAIMS = {
    EMPTY: "empty",
    TRIANGLE: "triangle",
    ELLIPSOID: "ellipsoid",
    TAYLOR: "Taylor",
    NORMS: "norms",
    FOLDED_ELLIPSOID: "folded ellipsoid",
    HALVING: "halving",
    TANGENTS: "tangents",
    RANDOMISED: "randomised",
}
CURVED_FORMS = 3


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


def features(certificate: Certificate) -> Iterator[str]:
    """What a graph's certificate rests on, as far as its header and its first leaf show."""
    if certificate.method != GRAPH:
        return
    if certificate.flags & PREPARED:
        ways = Fields(certificate.ways[bool(certificate.flags & NAMES_RANGES) + 1 :])
        if any(depth >= 0 for (depth,) in struct.iter_unpack("<h", ways.read(2 * ways.count()))):
            yield "ranges on patches"
    tree = Fields(certificate.tree)
    while (tag := tree.read(1)[0]) < EMPTY:
        tree.count()
        tree.read(0 if tag % SKIPS_RANGES == LINE_SPLIT else 8)
    yield f"a first leaf with a claim of the kind {CLAIMS.get(tag, tag)}"
    if tag == TANGENTS:
        tree.read(8)
        numbers = [number for (number,) in struct.iter_unpack("<d", tree.read(8 * tree.count()))]
        while numbers:
            _, entry, size, *numbers = numbers
            if entry == -1 and size and numbers[0] == CURVED_FORMS:
                yield "the curved form"
            numbers = numbers[int(size) :]


def accepted(
    case: Case, specimen: Specimen, data: Certificate | bytes, other: Specimen | None = None
) -> object | None:
    second = other.graph if other else None
    try:
        return kinkbound.verify(
            specimen.graph, bytes(data), other=second, threads=case.settings.threads
        )
    except (kinkbound.CertificateRejected, kinkbound.InputError):
        return None
