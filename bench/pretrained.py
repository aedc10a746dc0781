"""`certify --quick` on feed-forward blocks of t5-small and GPT-2, and then on MiniLM's whole
sublayers. Downloads 880 MB once."""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sublayer
import table
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]
from models import Array
from process import BenchmarkError, measure
from safetensors import safe_open  # type: ignore[import-not-found, unused-ignore]


@dataclass(frozen=True)
class Block:
    model: str
    name: str
    first: str
    second: str
    activation: str = "relu"
    transposed: bool = False

    @property
    def flags(self) -> tuple[str, ...]:
        return ("--layers", f"{self.first},{self.second}", "--activation", self.activation)


def t5_block(stack: str, number: int) -> Block:
    prefix = f"{stack}.block.{number}.layer.{1 if stack == 'encoder' else 2}.DenseReluDense"
    return Block("google-t5/t5-small", f"{stack} {number}", f"{prefix}.wi", f"{prefix}.wo")


BLOCKS = (
    *(t5_block(stack, number) for stack in ("encoder", "decoder") for number in range(6)),
    Block("openai-community/gpt2", "0", "h.0.mlp.c_fc", "h.0.mlp.c_proj", "gelu_tanh", True),
)


def read_layer(path: Path, layer: str, transposed: bool) -> tuple[Array, Array | float]:
    """The weights as inputs x outputs, and the bias."""
    with safe_open(path, "numpy") as file:
        names = file.keys()
        weight = file.get_tensor(f"{layer}.weight").astype(np.float64)
        bias = file.get_tensor(f"{layer}.bias") if f"{layer}.bias" in names else 0.0
    return weight if transposed else weight.T, bias


def check_reading(binary: str, path: Path, block: Block) -> None:
    """Raises unless `kinkbound eval` agrees with NumPy on random inputs."""
    first, first_bias = read_layer(path, block.first, block.transposed)
    second, second_bias = read_layer(path, block.second, block.transposed)
    inputs = np.random.default_rng(0).normal(size=(4, len(first)))
    z = inputs @ first + first_bias
    if block.activation == "relu":
        hidden = np.maximum(z, 0)
    else:
        hidden = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
    expected = hidden @ second + second_bias
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "inputs.npy")
        np.save(rows, inputs)
        output, _ = measure(binary, "eval", path, *block.flags, "--inputs", rows, "--json")
    error = np.abs(json.loads(output)["outputs"] - expected).max() / np.abs(expected).max()
    if not error < 1e-12:
        raise BenchmarkError(f"{block.model} {block.name} differs from NumPy by {error:.2g}")


def report(binary: str) -> None:
    table.header("Model", "Block", "Bracket", "Gap", "Product of norms", "CPU", "Peak memory")
    for block in BLOCKS:
        path = Path(hf_hub_download(block.model, "model.safetensors"))
        check_reading(binary, path, block)
        flags = (*block.flags, "--quick", "--threads", 1, "--json")
        output, cost = measure(binary, "certify", path, *flags)
        found = json.loads(output)
        table.row(
            block.model.partition("/")[2],
            block.name,
            f"[{math.floor(found['lower']):,}, {math.ceil(found['upper']):,}]",
            table.percent(found["upper"] / found["lower"] - 1),
            table.figure(found["norm_product"]),
            table.seconds(cost.cpu),
            f"{cost.megabytes:.0f} MB",
        )
    print()
    sublayer.report(binary)
