"""Writes the certificates of test_earlier_readings.py. Run it with version 0.2.0 of the package."""

import sys
from contextlib import suppress
from pathlib import Path

import kinkbound as kb
import numpy as np

HERE = Path(__file__).parent
sys.path += [str(HERE.parents[1] / "cli"), str(HERE.parents[1] / "python")]

import affine_graphs  # noqa: E402
import deep_graphs  # noqa: E402
from earlier_models import MODELS  # noqa: E402

MAKERS = {"two": affine_graphs.random_graph, "deep": deep_graphs.random_deep_graph}


def certificate(model, **keywords):
    result = kb.certify(model, quick=True, certificate=True, norm="inf", **keywords)
    return np.frombuffer(result.certificate, np.uint8) if result.lower > 0 else None


def pruned(g, *shape):
    """Pruning leaves zeros of both signs."""
    return g.constant(g.random.normal(size=shape) * (g.random.random(shape) > 0.2))


assert kb.__version__ == "0.2.0"
affine_graphs.Graph.weights = pruned
stored = {}
for name, make in MODELS.items():
    model, keywords = make()
    stored[name] = certificate(model, **keywords)
for seed in range(30):
    for kind, make in MAKERS.items():
        content = make(seed).serialized()
        with suppress(kb.InputError):
            if (proof := certificate(content)) is not None and len(proof) < 4000:
                stored[f"{kind} {seed}"] = proof
                stored[f"{kind} {seed}.onnx"] = np.frombuffer(content, np.uint8)
np.savez_compressed(HERE / "0.2.0.npz", **stored)
