"""The fields of a certificate."""

import struct
import zlib
from fractions import Fraction

from .arithmetic import Vector
from .rejection import Rejected, require

RIDGES, GRAPH, CELLS, VALUES = range(4)


class Reader:
    def __init__(self, data: bytes) -> None:
        self.version = int.from_bytes(data[8:12], "little")
        known = data[:8] == b"KINKCERT" and self.version in (2, 3)
        require(known, "this is no certificate of format 2 or 3")
        require(zlib.crc32(data[:-4]).to_bytes(4, "little") == data[-4:], "the checksum is wrong")
        self.data, self.at = data[:-4], 12

    def take(self, size: int) -> bytes:
        self.at += size
        require(self.at <= len(self.data), "the file ends too soon")
        return self.data[self.at - size : self.at]

    def byte(self) -> int:
        return self.take(1)[0]

    def count(self) -> int:
        value = 0
        for shift in range(0, 28, 7):
            value |= ((byte := self.byte()) & 127) << shift
            if byte < 128:
                return value
        raise Rejected("a count is too long")

    def number(self) -> Fraction:
        return Fraction(struct.unpack("<d", self.take(8))[0])

    def numbers(self) -> Vector:
        return [self.number() for _ in range(self.count())]

    def counts(self) -> list[int]:
        return [self.count() for _ in range(self.count())]

    def method(self) -> tuple[int, bool]:
        """The method, and whether its graph was prepared."""
        byte = self.byte() if self.version == 3 else GRAPH
        self.take(1 if byte & 64 else 0)
        if prepared := bool(byte & 128):
            self.take(1)
            self.take(2 * self.count())
        return byte % 64, prepared

    def require_end(self) -> None:
        require(self.at == len(self.data), "the file goes on after its tree")

    def multipliers(self) -> list[tuple[int, Fraction]]:
        return [(self.count(), self.number()) for _ in range(self.count())]

    def radii(self) -> dict[int, Vector]:
        """For each listed unit its radius, and then any stated slopes."""
        listed = {}
        for _ in range(self.count()):
            unit, has_slopes = divmod(self.count(), 2)
            listed[unit] = [self.number() for _ in range(1 + 2 * has_slopes)]
        return listed
