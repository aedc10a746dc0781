"""Writes this folder's files with PyTorch 2.16, with the modules' own outputs in expected.json."""

import json
import zipfile
from pathlib import Path

import torch
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace

FOLDER = Path(__file__).parent


class Policy(nn.Module):
    """A normaliser and an actor, as legged robots' policies are exported."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.randn(1, 3))
        self.register_buffer("std", torch.rand(1, 3))
        self.actor = nn.Sequential(
            nn.Linear(3, 4), nn.ELU(), nn.Linear(4, 4), nn.ELU(), nn.Linear(4, 2)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.actor((x - self.mean) / (self.std + 0.01)).clamp(-0.5, 0.5)


class Memory(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTMCell(2, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.memory(x)[0]


def save(module: torch.nn.Module, path: Path) -> None:
    """Without the records for debugging, which name the folders that the sources were in."""
    module.save(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("debug_pkl")]
        members = {name: archive.read(name) for name in names}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    torch.manual_seed(0)
    image = nn.Sequential(nn.Conv2d(1, 2, 2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    cases = {
        "scripted.jit": (script(Policy()), (3,)),
        "traced.jit": (trace(image, torch.zeros(2, 1, 5, 3)), (1, 5, 3)),
    }
    expected = {}
    for name, (module, shape) in cases.items():
        save(module, FOLDER / name)
        x = torch.randn(4, *shape)
        expected[name] = {"inputs": x.flatten(1).tolist(), "outputs": module(x).tolist()}
    save(trace(Memory(), torch.zeros(1, 2)), FOLDER / "recurrent.jit")
    (FOLDER / "expected.json").write_text(json.dumps(expected, sort_keys=True) + "\n")
