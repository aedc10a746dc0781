"""Writes the archives that seed the fuzzer."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.Sequential(
            nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.PReLU(2), nn.MaxPool2d(2)
        )
        self.last = nn.Linear(8, 2)
        self.register_buffer("order", torch.tensor([1, 0]))

    def forward(self, x):
        y = self.steps(F.interpolate(F.pad(x, (1, 0, 0, 1), "reflect"), (5, 5), mode="bilinear"))
        y[:, 0] = y[:, 1, self.order].cumsum(2)
        a, b = self.last(y.reshape(x.size(0), -1)).chunk(2, 1)
        return {"logits": torch.cat([a, b], 1).sort(1).values, "value": a * b}


torch.manual_seed(0)
for name, dynamic in {"fixed": None, "dynamic": [{0: torch.export.Dim.DYNAMIC}]}.items():
    program = torch.export.export(
        Images().eval(), (torch.ones(2, 1, 2, 2),), dynamic_shapes=dynamic
    )
    for node in program.graph.nodes:  # these hold the paths of source files
        node.meta.pop("stack_trace", None)
    torch.export.save(program, Path(__file__).with_name(f"{name}.pt2"))
