"""Sorts the recorded operators into the kinds that two layers and the penalty tell apart."""

from __future__ import annotations

from typing import Any

import torch

from .activations import ACTIVATIONS, RELU, SILU, SOFTSIGN, applied
from .graph import Kind, Step, refused, reshaped

#: The places of the two factors, of which one is constant in an affine step.
_PRODUCTS = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "mul", "convolution", "_convolution"), (0, 1)),
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), (1, 2)),
}
_AXES = ("1d", "2d", "3d")
_NEAREST = ("upsample_nearest", "_upsample_nearest_exact")
#: Affine in all their floating-point tensors together.
_AFFINE = {
    **dict.fromkeys(("add", "sub", "rsub", "neg"), Kind.SUM),
    "upsample_bicubic2d": Kind.ROUNDED,
    **dict.fromkeys(("flip", "roll", "pixel_shuffle", "pixel_unshuffle"), Kind.MOVE),
    **dict.fromkeys(("cat", "stack", "constant_pad_nd", "where", "masked_fill"), Kind.MOVE),
    **dict.fromkeys(("repeat", "index", "index_select", "gather", "im2col"), Kind.COPY),
    **{f"{mode}_pad{n}": Kind.COPY for mode in ("reflection", "replication") for n in _AXES},
    **{f"{kind}{n}": Kind.COPY for kind in _NEAREST for n in _AXES},
    **{f"{pool}{n}": Kind.ROUNDED for pool in ("avg_pool", "_adaptive_avg_pool") for n in _AXES},
    **dict.fromkeys(("sum", "cumsum"), Kind.PRODUCT),
    **dict.fromkeys(("mean", "upsample_linear1d", "upsample_bilinear2d"), Kind.ROUNDED),
}
_ORDERS = (
    *("max", "amax", "min", "amin", "sort", "topk"),
    *(f"max_pool{n}_with_indices" for n in _AXES),
    *(f"adaptive_max_pool{n}" for n in _AXES),
)
_BATCH_NORMS = ("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm")


def operator_name(operator: Any) -> str:
    """The name of an operator, or of the one that it does in place."""
    name = str(operator.overloadpacket.__name__).removesuffix("_")
    return name if operator.namespace == "aten" else f"{operator.namespace}::{name}"


def _normalise(x: torch.Tensor, weight: Any, bias: Any, mean: Any, var: Any, eps: float) -> Any:
    channels = (-1,) + (1,) * (x.dim() - 2)
    scale = (1 if weight is None else weight) / torch.sqrt(var + eps)
    scaled = (x - mean.reshape(channels)) * scale.reshape(channels)
    return scaled if bias is None else scaled + bias.reshape(channels)


def _batch_norm(args: tuple[Any, ...], training: bool, shape: tuple[int, ...]) -> Step:
    if training or any(isinstance(operand, Step) for operand in args[1:]):
        reason = "it normalises by statistics of its input; set track_running_stats=True"
        return refused("batch_norm", shape, reason)
    return Step(Kind.ROUNDED, "batch_norm", shape, _normalise, (*args[:5], args[-1]))


def _extreme(name: str, first: Any, second: Any, shape: tuple[int, ...]) -> Step:
    """max(a, b) = b + relu(a - b), and min(a, b) = a - relu(a - b)."""
    excess = applied(name, Step(Kind.SUM, "sub", shape, torch.sub, (first, second)), RELU)
    if name == "maximum":
        return Step(Kind.SUM, "add", shape, torch.add, (second, excess))
    return Step(Kind.SUM, "sub", shape, torch.sub, (first, excess))


def _silu(first: Step, second: Step) -> Step | None:
    for z, gate in ((first, second), (second, first)):
        if gate.name == "sigmoid" and gate.args == (z,):
            return applied("silu", z, SILU)
    return None


def _is_softsign(z: Any, divisor: Any) -> bool:
    """Whether z / divisor is z / (abs(z) + 1), which is how PyTorch spells it."""
    if not isinstance(divisor, Step) or divisor.name != "add" or divisor.kwargs:
        return False
    size, *rest = divisor.args
    plus_one = len(rest) == 1 and isinstance(rest[0], int | float) and rest[0] == 1
    return plus_one and isinstance(size, Step) and size.name == "abs" and size.args[0] is z


def _copied(source: Any, result: torch.Tensor) -> Step:
    shape = tuple(result.shape)
    if source.shape != shape:
        return Step(Kind.COPY, "expand", shape, torch.broadcast_to, (source, shape))
    return reshaped(source, shape)


def step_for(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> Step:
    """The step for one call, whose arguments hold steps wherever they depend on the input."""
    shape = tuple(result.shape)
    varying = [isinstance(operand, Step) for operand in args]
    if not result.is_floating_point():
        return refused(name, shape, f"it makes {result.dtype} values of the input")
    if name in ("clone", "_to_copy"):
        return _copied(args[0], result)
    if name == "copy":
        return _copied(args[1], result)
    limits = [*args[1:], *kwargs.values()] if name.startswith("clamp") else []
    if name in ACTIVATIONS and varying[0] and not any(hasattr(each, "shape") for each in limits):
        return ACTIVATIONS[name](*args, **kwargs)
    if name in ("maximum", "minimum"):
        return _extreme(name, args[0], args[1], shape)
    if name in _ORDERS:
        return Step(Kind.ORDER, name, shape, args=args, kwargs=kwargs)
    if name == "div" and not kwargs and _is_softsign(*args):
        return applied("softsign", args[0], SOFTSIGN)
    if name in _BATCH_NORMS and args[3] is None and len(shape) > 2:  # as InstanceNorm calls it
        return Step(Kind.OTHER, "native_batch_norm", shape, args=args[:8])
    if name in _BATCH_NORMS or name == "_native_batch_norm_legit_no_training":
        return _batch_norm(args, name in _BATCH_NORMS and args[5], shape)
    if name in _PRODUCTS:
        first, second = _PRODUCTS[name]
        if varying[first] and varying[second]:
            silu = _silu(*args) if name == "mul" else None
            return silu or Step(Kind.OTHER, name, shape, args=args, kwargs=kwargs)
        kind = Kind.PRODUCT
    elif name == "div" and not varying[1] and kwargs.get("rounding_mode") is None:
        kind = Kind.ROUNDED
    elif name in _AFFINE:
        kind = _AFFINE[name]
    else:
        return Step(Kind.OTHER, name, shape, args=args, kwargs=kwargs)
    options = {key: value for key, value in kwargs.items() if key != "dtype"}
    return Step(kind, name, shape, getattr(torch.ops.aten, name), args, options)
