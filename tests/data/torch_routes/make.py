"""Writes 0.2.0.npz: a certificate from that release for each of the tests' modules that it read.

Run it with that release's package, and tests/python, on PYTHONPATH.
"""

import contextlib
import tempfile
from pathlib import Path

import kinkbound as kb
import numpy as np
import torch
from torch_programs import IMAGE, PROGRAMS, SEQUENTIALS, model_of, sequential_of

certificates = {}


def add(key, model, shape):
    reading = {"input_shape": shape, "head": "keep"}
    with contextlib.suppress(kb.InputError, kb.CertificateRejected):
        certificate = kb.certify(model, quick=True, certificate=True, **reading).certificate
        kb.verify(model, certificate, **reading)
        certificates[key] = np.frombuffer(certificate, np.uint8)


assert kb.__version__ == "0.2.0"
with tempfile.TemporaryDirectory() as folder:
    path, example = Path(folder) / "model.pt", torch.zeros(3, *IMAGE, dtype=torch.float64)
    for name, program in PROGRAMS.items():
        for route in ("live", "traced", "scripted"):
            # The last bits of these weights come from PyTorch's kernel, and so from the processor.
            if name not in ("bicubic", "bilinear", "constants", "weight norm"):
                add(f"{route}: {name}", model_of(program, route, path, example), IMAGE)
    for name in SEQUENTIALS:
        module, shape = sequential_of(name)
        torch.save(module, path)
        add(f"pickled: {name}", path, shape)
np.savez_compressed(Path(__file__).with_name("0.2.0.npz"), **certificates)
