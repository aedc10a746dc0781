"""`certify --quick` on ResNet-18 at 224 x 224. It downloads the weights."""

import json
import tempfile
from pathlib import Path

import table
import torch
from huggingface_hub import hf_hub_download
from process import measure
from safetensors.torch import load_file
from torch import nn


class Block(nn.Module):  # type: ignore[misc]
    """Named as the checkpoint's tensors are."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        narrowing = (nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        self.downsample = nn.Sequential(*narrowing[: 2 * (stride > 1)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (inner + self.downsample(x)).relu()


def resnet18() -> nn.Module:
    model = nn.Sequential()
    model.add_module("conv1", nn.Conv2d(3, 64, 7, 2, 3, bias=False))
    model.add_module("bn1", nn.BatchNorm2d(64))
    model.extend(nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1)))
    for stage, width in enumerate((64, 128, 256, 512), 1):
        blocks = nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
        model.add_module(f"layer{stage}", blocks)
    model.extend(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    model.add_module("fc", nn.Linear(512, 1000))
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model.eval()


def export(path: Path) -> None:
    torch.onnx.export(resnet18(), (torch.zeros(1, 3, 224, 224),), path, dynamo=False)


def report(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "resnet18.onnx")
        export(path)
        output, cost = measure(binary, "certify", path, "--quick", "--threads", 2, "--json")
    found = json.loads(output)
    table.header("Bracket", "Product of norms", "Time", "Peak memory")
    table.row(
        f"[{found['lower']:.4g}, {found['upper']:.4g}]",
        f"{found['norm_product']:.4g}",
        table.seconds(cost.wall),
        f"{cost.megabytes:,.0f} MB",
    )
