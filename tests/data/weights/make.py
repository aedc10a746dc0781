"""Writes the files in this folder with PyTorch and NumPy.

expected.txt has the layout of ../forms/expected.txt. Each output comes from the module itself, in
eval mode and float64, before any output head.
"""

import argparse
import copy
import json
import struct
import zipfile
from collections import OrderedDict

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

torch.manual_seed(0)
X = torch.randn(3, 4, dtype=torch.float64) * 3
lines = []


def expect(name, module):
    with torch.no_grad():
        y = module.eval().double()(X)
    lines.append(f"{name} 1e-12 {X.shape[0]} {X.shape[1]} {y.shape[1]}")
    lines.extend(" ".join(map(repr, values.flatten().tolist())) for values in (X, y))


def save(name, saved, module=None, **options):
    torch.save(saved, name, **options)
    if module is not None:
        expect(name, module)


def mlp(activation=None, wrap=lambda layer: layer):
    return nn.Sequential(wrap(nn.Linear(4, 5)), activation or nn.ReLU(), wrap(nn.Linear(5, 2)))


def shaken(module):
    """Moves every weight off its initial value, and off what hooks last computed."""
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point() and "mask" not in name:
                tensor.add_(torch.rand_like(tensor) / 4)
    return module


def rewrite(name, change):
    with zipfile.ZipFile(name) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, change(member, data))


def save_safetensors(name, tensors):
    header, data = {}, b""
    for key, tensor in tensors.items():
        raw = tensor.numpy().tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[key] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    with open(name, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + data)


class Custom(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.fc2, self.act, self.fc1 = nn.Linear(5, 2), activation, nn.Linear(4, 5)

    def forward(self, x):
        return self.fc2(self.act(self.fc1(x)))


class Holder(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(nn.Tanh())

    def forward(self, x):
        return self.net(x)


OLD = {"_use_new_zipfile_serialization": False}
# The old format would store the path and source code of each class.
torch.serialization.get_source_lines_and_file = lambda _: ([""], 0, "module.py")


def state_dicts():
    for kind in ("float64", "float16", "bfloat16", "float8_e4m3fn"):
        net = mlp().to(getattr(torch, kind))
        save(f"{kind}.pt", net.state_dict(), net)
    for protocol in (1, 2, 5):
        net = mlp()
        save(f"old_protocol{protocol}.pth", net.state_dict(), net, pickle_protocol=protocol, **OLD)

    flat, net = torch.randn(64), mlp()
    views = {
        "0.weight": flat[3:23].view(4, 5).T,
        "0.bias": flat[30:40:2],
        "2.weight": torch._neg_view(flat[41:51].view(2, 5)),
        "2.bias": nn.Parameter(flat[63:].expand(2)),
    }
    net.load_state_dict(views)
    save("views.pt", views, net)
    save("views_old.pth", views, net, **OLD)

    net = mlp()
    save("big_endian_cuda.pt", net.state_dict(), net)

    def as_from_elsewhere(member, data):
        if "/data/" in member:
            return np.frombuffer(data, "<f4").astype(">f4").tobytes()
        if member.endswith("byteorder"):
            return b"big"
        return data.replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")

    rewrite("big_endian_cuda.pt", as_from_elsewhere)

    net = mlp()
    save("parameter_list.pt", list(net.parameters()), net)


def checkpoints():
    net = mlp()
    optimiser = torch.optim.Adam(net.parameters())
    net(X.float()).sum().backward()
    optimiser.step()
    checkpoint = {
        "optimizer": optimiser.state_dict(),
        "args": argparse.Namespace(rate=0.1, sizes={4, 5}),
        "loss": np.float64(0.5),
        "confusion": torch.eye(2),
        "model": {"module._orig_mod." + key: value for key, value in net.state_dict().items()},
    }
    save("checkpoint.pt", checkpoint, net)
    save("ema.pt", {"model": net.state_dict(), "ema": mlp().state_dict()})
    save("ema_list.pt", {"model": net.state_dict(), "ema": {"shadow": list(net.parameters())}})


def parametrized():
    wraps = {
        "spectral_hook": nn.utils.spectral_norm,
        "spectral": parametrizations.spectral_norm,
        "spectral_dim1": lambda layer: parametrizations.spectral_norm(layer, dim=1),
        "weight_norm_hook": nn.utils.weight_norm,
        "weight_norm_dim1": lambda layer: parametrizations.weight_norm(layer, dim=1),
        "weight_norm_whole": lambda layer: parametrizations.weight_norm(layer, dim=None),
        "pruned": lambda layer: prune.l1_unstructured(
            prune.l1_unstructured(layer, "weight", 0.4), "bias", 1
        ),
    }
    for name, wrap in wraps.items():
        net = shaken(mlp(wrap=wrap))
        save_safetensors(f"{name}.safetensors", net.state_dict())
        expect(f"{name}.safetensors", net)
    for name in ("spectral_hook", "weight_norm_hook", "pruned"):
        net = shaken(mlp(nn.Tanh(), wraps[name]))
        save(f"whole_{name}.pt", net, net)
    net = shaken(mlp(wrap=parametrizations.weight_norm))
    save("weight_norm.pt", net.state_dict(), net)
    save("orthogonal.pt", mlp(wrap=parametrizations.orthogonal).state_dict())
    net = mlp(wrap=parametrizations.spectral_norm)
    nn.utils.parametrize.register_parametrization(net[0], "weight", nn.Tanh())
    save("stacked.pt", net.state_dict())


def modules():
    activations = {
        "leaky": nn.LeakyReLU(0.3),
        "relu6": nn.ReLU6(),
        "hardtanh": nn.Hardtanh(-0.5, 2),
        "gelu_tanh": nn.GELU("tanh"),
        "elu": nn.ELU(0.7),
        "softshrink": nn.Softshrink(0.4),
    }
    for name, activation in activations.items():
        net = mlp(activation)
        save(f"whole_{name}.pt", net, net, pickle_protocol=4)
    body = nn.Sequential(
        nn.Flatten(),
        nn.BatchNorm1d(4, affine=False),
        nn.Sequential(OrderedDict(a=nn.Linear(4, 3, bias=False), b=nn.Linear(3, 5))),
        nn.BatchNorm1d(5, eps=0.01),
        nn.PReLU(5),
        nn.Dropout(),
        nn.BatchNorm1d(5),
        nn.Linear(5, 2),
        nn.Identity(),
    )
    net = nn.DataParallel(nn.Sequential(shaken(body), nn.LogSoftmax(1)))
    save("whole_nested.pt", {"net": net, "epoch": 3}, body)
    net = nn.Sequential(nn.Linear(4, 3), nn.Sigmoid())
    save("whole_one_layer.pth", net, net, pickle_protocol=1, **OLD)
    net = Custom(nn.ReLU())
    save("custom.pt", net, net)
    net = Holder()
    save("custom_holder.pt", net, net)
    save("custom_tanh.pt", Custom(nn.Tanh()))
    save("whole_deep.pt", nn.Sequential(*mlp(), nn.SiLU(), nn.Linear(2, 3)))
    save("whole_layer_norm.pt", mlp(nn.LayerNorm(5)))
    net = mlp()
    net[0].register_forward_hook(max)
    save("whole_hooked.pt", net)
    net = mlp(nn.Tanh())
    save("whole_compiled.pt", torch.compile(net, backend="eager"), net)


def others():
    torch.jit._script.script(nn.Linear(1, 1)).save("script.pt")
    state = mlp().state_dict()
    save("sparse.pt", {**state, "0.weight": state["0.weight"].to_sparse()})
    save("integers.pt", {**state, "0.weight": state["0.weight"].to(torch.int8)})
    with open("float8.txt", "w") as file:
        for kind in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"):
            values = torch.arange(256, dtype=torch.uint8).view(getattr(torch, "float8_" + kind))
            print(*values.double().tolist(), file=file)


def arrays():
    net = mlp()
    w1, b1, w2, b2 = (value.numpy() for value in copy.deepcopy(net).state_dict().values())
    files = {
        "columns": {"W1": w1, "b1": b1[:, None], "W2": w2, "b2": b2[:, None]},
        "rows": {"w_0": w1.T, "b_0": b1[None], "w_1": w2.T, "b_1": b2[None]},
        "words": {"weights1": w1.astype(">f8"), "biases1": b1, "weights2": w2, "biases2": b2},
        "sklearn": {"coefs_0": w1.T, "coefs_1": w2.T, "intercepts_0": b1, "intercepts_1": b2},
        "torch": {"fc1.weight": w1, "fc1.bias": b1, "fc2.weight": w2, "fc2.bias": b2},
        "keras": {"arr_0": w1.T, "arr_1": b1, "arr_2": w2.T, "arr_3": b2},
        "biases_last": {"arr_0": w1, "arr_1": w2, "arr_2": b1, "arr_3": b2},
    }
    for i, (name, content) in enumerate(files.items()):
        (np.savez if i % 2 else np.savez_compressed)(name, **content)
        expect(name + ".npz", net)
    # With so low a limit, every size and offset goes into a Zip64 record.
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 16
    np.savez("zip64", **files["columns"], activation="tanh")
    zipfile.ZIP64_LIMIT = limit
    net[1] = nn.Tanh()
    expect("zip64.npz", net)
    np.savez("objects", weights=np.array([w1, b1, None], object))

    x, y = np.arange(12).reshape(3, 2, 2), np.array([5, 6, 7])
    np.savez_compressed("data_splits", x_test=-x, y_test=-y, x_train=x, y_train=y)
    np.savez("data_words", labels=["b", "a", "b"], features=x)
    np.savez("data_numbered", x, y)
    np.savez("data_table", np.column_stack([x.reshape(3, 4), y]))
    np.savez("data_unnamed", price=y, rooms=x)


for write in (state_dicts, checkpoints, parametrized, modules, others, arrays):
    write()
with open("expected.txt", "w") as listing:
    print(*lines, sep="\n", file=listing)
