"""`certify` on the feed-forward sublayers of all-MiniLM-L6-v2, each with its residual and its
LayerNorm, on balls around what a sentence feeds them."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import table
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]
from models import Array
from onnx import helper, numpy_helper
from process import measure
from safetensors.numpy import load_file  # type: ignore[import-not-found, unused-ignore]
from scipy.special import ndtr, softmax

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE = "[CLS] the robot walks across the room and opens the door . [SEP]"
WORD = 2
LAYERS, HEADS, EPSILON = 6, 12, 1e-12
SHARES = (0.001, 0.01, 0.1)


def sublayer_inputs(weights: dict[str, Array], tokens: list[int]) -> Iterator[Array]:
    """For each layer, what its feed-forward sublayer takes for one word."""

    def dense(name: str, x: Array) -> Array:
        return np.asarray(x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"])

    def norm(name: str, x: Array) -> Array:
        z = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + EPSILON)
        return np.asarray(
            z * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]
        )

    places = {"word": tokens, "position": range(len(tokens)), "token_type": [0] * len(tokens)}
    parts = [weights[f"embeddings.{kind}_embeddings.weight"][list(k)] for kind, k in places.items()]
    x = norm("embeddings", np.sum(parts, axis=0, dtype=float))
    for layer in (f"encoder.layer.{k}" for k in range(LAYERS)):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", x).reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        shares = softmax(query @ key.swapaxes(1, 2) / np.sqrt(key.shape[2]), axis=2)
        mixed = (shares @ value).swapaxes(0, 1).reshape(x.shape)
        x = norm(f"{layer}.attention.output", x + dense(f"{layer}.attention.output.dense", mixed))
        yield x[WORD]
        z = dense(f"{layer}.intermediate.dense", x)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", z * ndtr(z)))


def save_sublayer(weights: dict[str, Array], layer: int, path: Path) -> None:
    steps = {"up": "intermediate.dense", "down": "output.dense", "norm": "output.LayerNorm"}
    stored = [
        numpy_helper.from_array(weights[f"encoder.layer.{layer}.{name}.{part}"], f"{step}.{part}")
        for step, name in steps.items()
        for part in ("weight", "bias")
    ]
    nodes = [
        helper.make_node("Gemm", ["x", "up.weight", "up.bias"], ["z"], transB=1),
        helper.make_node("Gelu", ["z"], ["h"]),
        helper.make_node("Gemm", ["h", "down.weight", "down.bias"], ["f"], transB=1),
        helper.make_node("Add", ["x", "f"], ["u"]),
        helper.make_node(
            "LayerNormalization", ["u", "norm.weight", "norm.bias"], ["y"], epsilon=EPSILON
        ),
    ]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, stored[0].dims[1]])]
        for name in "xy"
    ]
    graph = helper.make_graph(nodes, "sublayer", ends[0], ends[1], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)


def report(binary: str) -> None:
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    words = Path(hf_hub_download(MODEL, "vocab.txt")).read_text(encoding="utf-8").splitlines()
    tokens = [words.index(word) for word in SENTENCE.split()]
    table.header("Layer", "Radius over length", "Lower", "Upper", "Ratio", "CPU")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "sublayer.onnx")
        for layer, center in enumerate(sublayer_inputs(weights, tokens)):
            save_sublayer(weights, layer, model)
            for share in SHARES:
                ball = f"ball:{share * np.linalg.norm(center)}"
                flags = ("--domain", ball, f"--center={','.join(map(str, center))}", "--quick")
                output, cost = measure(binary, "certify", model, *flags, "--threads", 1, "--json")
                lower, upper = (json.loads(output)[end] for end in ("lower", "upper"))
                figures = map(table.figure, (lower, upper, upper / lower))
                table.row(str(layer), table.percent(share), *figures, table.seconds(cost.cpu))
