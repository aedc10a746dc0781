"""Writes the files in this folder with both of PyTorch's ONNX exporters. It needs onnxscript."""

import onnx
import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    shape = (2, 9, 9)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.block = nn.Sequential(
            nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3, padding=1)
        )
        self.last = nn.Linear(4, 2)

    def forward(self, x):
        x = self.stem((x - 0.4) / 0.3)
        x = torch.relu(self.block(x) + functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 1, 0)))
        return self.last(functional.adaptive_avg_pool2d(x, 1).view(x.size(0), -1))


class Generator(nn.Module):
    shape = (3,)

    def __init__(self):
        super().__init__()
        self.first, self.up = nn.Linear(3, 8), nn.ConvTranspose2d(2, 2, 4, 2, 1)
        self.last = nn.Conv2d(4, 1, 3, padding=1, padding_mode="reflect")

    def forward(self, x):
        x = functional.leaky_relu(self.first(x), 0.2).view(-1, 2, 2, 2)
        x = torch.cat([functional.gelu(self.up(x)), functional.interpolate(x, scale_factor=2)], 1)
        return torch.tanh(self.last(functional.interpolate(x, scale_factor=2, mode="bilinear")))


class Policy(nn.Module):
    shape = (4,)

    def __init__(self):
        super().__init__()
        steps = [nn.Linear(4, 5), nn.SiLU(), nn.Dropout(), nn.Linear(5, 5), nn.Softsign()]
        self.body = nn.Sequential(*steps, nn.Linear(5, 5), nn.ELU(), nn.Linear(5, 4))
        self.register_buffer("variance", torch.rand(4))

    def forward(self, x):
        mean, _ = self.body((x / torch.sqrt(self.variance + 1e-8)).clamp(-2, 2)).chunk(2, dim=-1)
        return 0.5 * (torch.tanh(mean) + 1) * 3 - 1


class Sorting(nn.Module):
    shape = (3,)

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(3, 4), *(nn.Linear(4, 4) for _ in range(3))])

    def forward(self, x):
        x = self.layers[0](x).view(-1, 2, 2).sort(dim=2).values.flatten(1)
        a, b = self.layers[1](x).split(2, dim=1)
        x = self.layers[2](torch.cat([torch.max(a, b), torch.min(a, b)], 1)).view(-1, 2, 2)
        return self.layers[3](torch.cat([x.max(dim=2).values, x.amin(dim=2)], 1))


torch.manual_seed(0)
for kind in (Residual, Generator, Policy, Sorting):
    module, x = kind(), torch.randn(2, *kind.shape)
    module(x)  # moves the running statistics
    for exporter in ("legacy", "dynamo"):
        name = f"torch_{exporter}_{kind.__name__.lower()}.onnx"
        batch = {"dynamic_axes": {"x": {0: "batch"}}}
        if exporter == "dynamo":
            batch = {"dynamic_shapes": ({0: "batch"},), "external_data": False}
        torch.onnx.export(
            module.eval(), (x,), name, input_names=["x"], dynamo=exporter == "dynamo", **batch
        )
        # The exporter notes the paths of the source files.
        model = onnx.load(name)
        graph = model.graph
        for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
            part.ClearField("metadata_props")
        onnx.save(model, name)
