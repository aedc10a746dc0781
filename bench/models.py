"""The ReLU networks that are measured: stored ones, and random ones."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Network:
    """x -> output @ relu(hidden @ x + bias). An output bias changes no slope."""

    hidden: Array
    bias: Array
    output: Array


def stored(name: str) -> Path:
    return Path(__file__).with_name("networks") / f"{name}.safetensors"


def load(path: Path) -> Network:
    """Reads a stored network, which is a PyTorch Sequential in safetensors."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    index = json.loads(content[8:start])

    def tensor(name: str) -> Array:
        entry = index[name]
        kind = {"F32": "<f4", "F64": "<f8"}[entry["dtype"]]
        values = np.ndarray(entry["shape"], kind, content, start + entry["data_offsets"][0])
        return values.astype(np.float64)

    return Network(tensor("0.weight"), tensor("0.bias"), tensor("2.weight"))


def save(network: Network, path: Path) -> None:
    """Writes float32 safetensors, as a checkpoint would hold."""
    tensors = {
        "0.weight": network.hidden,
        "0.bias": network.bias,
        "2.weight": network.output,
        "2.bias": np.zeros(len(network.output)),
    }
    index: dict[str, object] = {"__metadata__": {"activation": "relu"}}
    data = b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + 4 * tensor.size]
        index[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.astype("<f4").tobytes()
    text = json.dumps(index).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def random_network(inputs: int, width: int, outputs: int) -> Network:
    """Seeded normal weights of variance 1 / fan-in, each of which float32 holds exactly."""
    generator = np.random.default_rng(0)

    def draw(fan_in: int, *shape: int) -> Array:
        return generator.normal(0, fan_in**-0.5, shape).astype(np.float32).astype(np.float64)

    return Network(draw(inputs, width, inputs), draw(inputs, width), draw(width, outputs, width))
