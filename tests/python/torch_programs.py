"""Forward passes as text, so that each can be run, traced, scripted and exported."""

import numpy as np
import torch
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace
from torch.nn import functional as F
from torch.nn.utils import spectral_norm, weight_norm

IMAGE = (2, 4, 6)

#: Each has `x`, a batch of IMAGE, and the tensors of `Weights`. Semicolons end the statements.
PROGRAMS = {
    "sums": "1 - (x + x) / 3 + torch.sub(x[:, :1], self.row, alpha=2) * self.row - x.mean(3, True)",
    "products": (
        "(self.square[:3, :4] @ x) @ self.square.T + (x @ self.row).sum(2)[:, :, None, None]"
    ),
    "stacks": "self.kernel[0] @ x[:, :, :3] + x[:, :, :3, :3] @ self.kernel[1] @ self.square[:3]",
    "addmm": "y = x[:, 0, 0]; torch.addmm(x[:, 1, 1], y, self.square, beta=0.5, alpha=3)",
    "einsum": "torch.einsum('bchw,ocij,wv->bojv', [x, self.kernel, self.square])",
    "ellipsis": (
        "torch.einsum('...w,vw', [x, self.square]) + torch.einsum('bchw->bhw', [x])[:, None]"
    ),
    "views": "x.permute(0, 3, 1, 2).relu().movedim(1, 2).unflatten(2, (2, 3)).mT.narrow(2, 1, 1)",
    "windows": "x.unfold(3, 3, 2).tanh().flatten(1)",
    "parts": (
        "a, b = x.unbind(1); c, d = (a - b).split([1, 3], 1); torch.stack([c.expand_as(d), d], 2)"
    ),
    "indices": (
        "x[:, :, self.order, self.order] + "
        "x[:, self.order[1:], :, self.order[1:]].transpose(0, 1)[:, :, :3]"
    ),
    "gather": (
        "x.gather(3, self.order.abs().expand(x.size(0), 2, 4, 3)).index_select(2, self.order.abs())"
    ),
    "mask": "torch.where(self.mask, x, self.row).masked_fill(~self.mask[:4, None], 2) * self.mask",
    "moves": (
        "x.flip(1, 3).roll([1, -2], [2, 3]).repeat(1, 2, 1, 1).tril(1).repeat_interleave(2, 2)"
    ),
    "shuffles": "F.pixel_shuffle(F.pixel_unshuffle(x, 2).relu().roll(1, 1), 2)",
    "zeros": "F.pad(x, [1, -1, 0, 2])",
    "padding": (
        "F.pad(F.pad(F.pad(F.pad(x, [2, 1, 1, 0], 'reflect'), [0, 2, 1, 0], 'replicate'), "
        "[1, 2, 0, 1], 'circular'), [1, 0], value=0.5)"
    ),
    "writes": (
        "y = x.clone(); z = y[:, 1]; y[:, :, 1:3].relu_(); y[:, 0, 0] = 2; "
        "z[:, :, self.order] = x[:, 0, :, :3]; y + z[:, None]"
    ),
    "buffer": (
        "y = x.new_zeros([x.size(0), 7]); y[:, 1:] += x[:, 0, 0]; y[:, :2] = y[:, 5:].abs(); y"
    ),
    "out": "y = torch.zeros_like(x); torch.add(x, self.row, out=y); y",
    "integers": (
        "x * torch.tensor([1.5, 2.5, 0.5, 1.0, 3.0, -2.5])"
        ".to(torch.cat([self.order, self.order])) + "
        "torch.arange(6) % 4"
    ),
    "sizes": "n = x.size(3) // 4; x[:, :, :, :n] - x[:, :, :, n:] / x.size(2)",
    "constants": (
        "(x - self.row.pow(2).sqrt()) / (self.square.norm(2, 0) + "
        "self.row.softmax(0)) * (self.row > 0)"
    ),
    "weight norm": "F.conv2d(x, torch._weight_norm(self.kernel, self.row[:4].view(4, 1, 1, 1), 0))",
    "bends": (
        "F.softshrink(F.rrelu(F.celu(x, 0.3)), 0.1) + F.logsigmoid(x) + F.softsign(x) + F.selu(x)"
    ),
    "limits": (
        "x.clamp(-self.row.abs(), self.row.abs()) + x[:, :1].clamp(max=x[:, 1:]) + "
        "F.prelu(x, self.row[:2])"
    ),
    "pairs": "a, b = x.chunk(2, 1); torch.cat([torch.maximum(a, b), torch.min(a, b), a], 1)",
    "extremes": "x.amax([3, 1]) - x.min(1)[0].max(-1)[0]",
    "sorts": "x.sort(2, True)[0].cumsum(3) + x.topk(2, 3, False)[0].sum(3, True) + x.topk(1, 1)[0]",
    "convolution": "F.conv2d(x, self.kernel[:, :1], self.row[:4], [2, 1], [1, 2], [1, 2], 2)",
    "transposed": "F.conv_transpose2d(x, self.kernel[:2], self.row[:2], 2, 1, 1)",
    "volumes": (
        "y = F.conv3d(x[:, None], self.kernel[:, None], self.row[:4], 1, 1); "
        "F.avg_pool3d(F.max_pool3d(F.conv_transpose3d(y, self.kernel[:, None], None, 2, 1), 2), "
        "2)"
    ),
    "columns": "F.unfold(x, [2, 3], 1, 1, 2)",
    "pools": (
        "F.avg_pool2d(F.max_pool2d(x, 3, 1, 1), 3, 2, 1, True, False) + "
        "F.avg_pool2d(x, 4, divisor_override=3)"
    ),
    "adaptive": "F.adaptive_max_pool2d(x, [3, 4]) + F.adaptive_avg_pool2d(x, [3, 4])",
    "signals": (
        "F.avg_pool1d(F.max_pool1d(F.conv1d(x[:, :, 0], self.kernel[:, :, 0], padding='same'), "
        "2), 2)"
    ),
    "nearest": "F.interpolate(F.interpolate(x, scale_factor=1.5), [7, 5], mode='nearest-exact')",
    "bilinear": (
        "F.interpolate(x, [7, 9], mode='bilinear') + "
        "F.interpolate(x, [7, 9], mode='bilinear', align_corners=True)"
    ),
    "bicubic": "F.interpolate(x, scale_factor=1.5, mode='bicubic')",
    "unused": "y = x.std() * x; x.relu()",
}
# Two layers would be multiplied out.
PROGRAMS = {name: f"x = 3 * F.elu(x.tanh()); {text}" for name, text in PROGRAMS.items()}

#: Each takes IMAGE, or with "flat" in its name a vector of as many entries.
SEQUENTIALS = {
    "flat norms": lambda: [
        nn.BatchNorm1d(48),
        nn.Linear(48, 5),
        nn.BatchNorm1d(5),
        nn.PReLU(5),
        nn.Linear(5, 3),
        nn.Linear(3, 2),
    ],
    "flat bends": lambda: [
        nn.Linear(48, 5),
        nn.SELU(),
        nn.CELU(0.3),
        nn.Softplus(3),
        nn.Linear(5, 4, False),
        nn.Softsign(),
        nn.RReLU(),
        nn.ReLU6(),
        nn.Softshrink(0.1),
        nn.Threshold(0.1, 0.1),
        nn.GELU("tanh"),
        nn.ELU(0.5),
    ],
    "flat end": lambda: [nn.Linear(48, 5), nn.Hardtanh(-9, 9)],
    "flat generator": lambda: [
        nn.Linear(48, 8),
        nn.Unflatten(1, (2, 2, 2)),
        nn.ConvTranspose2d(2, 2, 3, 2, 1, 1, 2),
        nn.Tanh(),
        nn.Upsample(scale_factor=(2, 1)),
    ],
    "classifier": lambda: [
        nn.Conv2d(2, 3, 2, padding="same"),
        nn.BatchNorm2d(3),
        nn.PReLU(3),
        nn.MaxPool2d(2),
        nn.Dropout(),
        nn.Flatten(),
        nn.Linear(18, 2),
    ],
    "windows": lambda: [
        nn.ZeroPad2d((1, 2, 0, 1)),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d((3, 2)),
        nn.Conv2d(2, 2, 1),
    ],
    "idle steps": lambda: [
        nn.ZeroPad2d(0),
        nn.Upsample(scale_factor=1),
        nn.AdaptiveAvgPool2d((4, 6)),
        nn.BatchNorm2d(2, 1e-30, affine=False),
        nn.Tanh(),
        nn.Conv2d(2, 1, 3),
    ],
    "borders": lambda: [
        nn.ReflectionPad2d(1),
        nn.ReplicationPad2d((0, 1, 2, 0)),
        nn.ConstantPad2d(1, 0.5),
        nn.CircularPad2d(1),
        nn.Conv2d(2, 2, 3, 2, 1, padding_mode="reflect"),
        nn.LogSigmoid(),
    ],
    "resampling": lambda: [
        nn.PixelUnshuffle(2),
        nn.Upsample((5, 4), mode="bilinear"),
        nn.PixelShuffle(2),
        nn.AdaptiveMaxPool2d(3),
        nn.Unfold(2),
        nn.Linear(4, 2),
    ],
    "volumes": lambda: [
        nn.Unflatten(1, (1, 2)),
        nn.Conv3d(1, 2, 2),
        nn.BatchNorm3d(2),
        nn.MaxPool3d((1, 2, 2)),
    ],
    "normalised kernels": lambda: [
        spectral_norm(nn.Conv2d(2, 3, 2)),
        nn.ReLU(),
        spectral_norm(nn.ConvTranspose2d(3, 3, 2)),
        weight_norm(nn.Conv2d(3, 2, 2)),
        weight_norm(nn.Conv2d(2, 2, 2), dim=None),
    ],
}


def random_tensor(generator, *shape):
    """Of few digits, from a stream that no version of PyTorch changes."""
    return torch.tensor(generator.integers(-64, 65, shape) / 32 + 1 / 64)


class Weights(nn.Module):
    def __init__(self):
        super().__init__()
        generator = np.random.default_rng(0)
        for name, shape in {"row": (6,), "square": (6, 6), "kernel": (4, 2, 3, 3)}.items():
            setattr(self, name, nn.Parameter(random_tensor(generator, *shape), False))
        self.register_buffer("order", torch.tensor([2, -1, 0]))
        self.register_buffer("mask", torch.tensor([True, False, True, True, False, True]))


def source_of(program):
    *statements, result = program.split("; ")
    return "\n    ".join(["def forward(self, x):", *statements, f"return {result}\n"])


def module_of(program):
    names = {"torch": torch, "F": F}
    exec(source_of(program), names)
    return type("Program", (Weights,), {"forward": names["forward"]})().eval()


def scripted(program):
    module = script(type("Program", (Weights,), {})().eval())
    module.define(source_of(program))
    return module


def sequential_of(name):
    module, generator = (
        nn.Sequential(*SEQUENTIALS[name]()).double().eval(),
        np.random.default_rng(0),
    )
    for key, tensor in module.state_dict().items():
        if tensor.is_floating_point() and (name != "idle steps" or "running" not in key):
            values = random_tensor(generator, *tensor.shape)
            tensor.copy_(values.abs() if key.endswith("running_var") else values)
    return module, (48,) if "flat" in name else IMAGE


def model_of(program, route, path, example):
    """What kinkbound is given for the program, by one of the routes."""
    if route == "live":
        return module_of(program)
    if route == "scripted":
        scripted(program).save(path)
    elif route == "traced":
        trace(module_of(program), example, check_trace=False).save(path)
    else:
        with open(path, "wb") as file:
            torch.export.save(torch.export.export(module_of(program), (example,)), file)
    return path
