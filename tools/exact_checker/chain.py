"""A chain of dense layers, from a safetensors file."""

import json
import re
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from .activations import Activation, PiecewiseLinear, activation_named
from .arithmetic import (
    ZERO,
    Matrix,
    Range,
    Vector,
    dot,
)
from .rejection import require


@dataclass(frozen=True)
class Layer:
    weight: Matrix
    bias: Vector
    #: One for each row, or none for the output.
    activations: list[Activation]

    def kinked(self, row: int) -> PiecewiseLinear:
        activation = self.activations[row]
        assert isinstance(activation, PiecewiseLinear)
        return activation


def read_chain(path: Path) -> list[Layer]:
    """The layers PREFIX.weight and PREFIX.bias, in the natural order of their prefixes."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    names = header.pop("__metadata__", {}).get("activation", "relu").split(";")

    def take(key: str) -> Vector:
        entry = header.pop(key)
        code = {"F64": "<d", "F32": "<f", "F16": "<e"}[entry["dtype"]]
        begin, end = entry["data_offsets"]
        return [Fraction(x) for (x,) in struct.iter_unpack(code, data[start + begin : start + end])]

    prefixes = [key.removesuffix("weight") for key in header if key.endswith("weight")]
    prefixes.sort(key=lambda prefix: re.sub(r"\d+", lambda digits: digits[0].zfill(20), prefix))
    layers: list[Layer] = []
    for depth, prefix in enumerate(prefixes):
        rows, columns = header[prefix + "weight"]["shape"]
        flat = take(prefix + "weight")
        bias = take(prefix + "bias") if prefix + "bias" in header else [ZERO] * rows
        fits = not layers or columns == len(layers[-1].bias)
        require(fits and (len(flat), len(bias)) == (rows * columns, rows), "this is no chain")
        hidden = depth + 1 < len(prefixes)
        activations = (
            [activation_named(names[depth if len(names) > 1 else 0])] * rows if hidden else []
        )
        weight = [flat[i * columns : (i + 1) * columns] for i in range(rows)]
        layers.append(Layer(weight, bias, activations))
    require(not header, f"the tensors {list(header)} are not covered")
    require(len(names) in (1, len(layers) - 1), "an activation for each unit is not covered")
    return layers


def is_piecewise_linear(layers: list[Layer]) -> bool:
    return all(isinstance(f, PiecewiseLinear) for layer in layers for f in layer.activations)


def packed(layer: Layer) -> bytes:
    numbers = [float(x) for row in (*layer.weight, layer.bias) for x in row]
    return struct.pack(f"<{len(numbers)}d", *numbers)


def graph_fingerprint(layers: list[Layer]) -> int:
    inputs = len(layers[0].weight[0])
    data = f"{inputs}\n".encode() + bytes(8 * inputs)
    for source, layer in enumerate(layers):
        words = [str(len(layer.bias)), str(source), *(f.name for f in layer.activations[:1])]
        data += " ".join(words).encode() + b"\n\1" + packed(layer)
    return zlib.crc32(data)


def ridge_fingerprint(layers: list[Layer]) -> int:
    sizes = len(layers[0].weight[0]), *(len(layer.bias) for layer in layers)
    words = [*map(str, sizes), *(f.name for f in layers[0].activations)]
    return zlib.crc32(" ".join(words).encode() + b"".join(map(packed, layers)))


def with_fixed_inputs(layers: list[Layer], domain: Sequence[Range]) -> list[Layer]:
    """The same function of the inputs that the domain leaves free."""
    fixed, first = [Fraction(low) if low == high else ZERO for low, high in domain], layers[0]
    free = [k for k, (low, high) in enumerate(domain) if low != high]
    weight = [[row[k] for k in free] for row in first.weight]
    bias = [dot(row, fixed) + b for row, b in zip(first.weight, first.bias, strict=True)]
    return [Layer(weight, bias, first.activations), *layers[1:]]
