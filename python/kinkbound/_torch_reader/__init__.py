"""Reads a `torch.nn.Module` by what its forward pass does."""

from __future__ import annotations

import copy
import operator
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from .._agreement import MERGED, head_left_out
from .._errors import InputError
from .._network import Network
from .comparison import compare, require_separate_rows, tolerance
from .graph import Step
from .layers import MAX_WEIGHTS, Layers
from .recorder import record, storage_of
from .rounding import may_round

_MODAL_LAYERS = (nn.modules.batchnorm._NormBase, nn.modules.dropout._DropoutNd)
_CONVOLUTIONS = nn.modules.conv._ConvNd
_ELEMENTWISE = ("reshape", "add", "sub", "rsub", "neg", "mul", "div", "scale", "batch_norm")
_ASK_FOR_SHAPE = "give input_shape, the shape of one input without the batch axis"


def uncompiled(module: nn.Module) -> nn.Module:
    return getattr(module, "_orig_mod", module)


def first_weight(module: nn.Module) -> torch.Tensor:
    """A tensor with the type and device of the module's inputs."""
    tensors = (*module.parameters(), *module.buffers(), torch.zeros(()))
    return next(tensor for tensor in tensors if tensor.is_floating_point())


def state_storages(module: nn.Module) -> set[int]:
    return {storage_of(tensor) for tensor in (*module.parameters(), *module.buffers())}


@contextmanager
def _untouched_random_state() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _copy_in_eval_mode(module: nn.Module) -> nn.Module:
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError(f"the module's '{name}' has no values yet: load it, or run it once")
        if tensor.is_floating_point() and not tensor.detach().to_dense().isfinite().all():
            raise InputError(f"the module's '{name}' holds NaN or infinite values")
    # Tensors with a history, such as the weight that weight_norm leaves, refuse to be copied.
    memo: dict[int, Any] = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    try:
        return copy.deepcopy(module, memo).eval()
    except Exception as error:
        raise InputError(f"the module cannot be copied and put in eval mode: {error}") from error


def _likely_shapes(module: nn.Module) -> list[tuple[int, ...]]:
    """What the dense layers take: the order of their definitions need not be that of their use."""
    layers = [part for part in module.modules() if isinstance(part, nn.Linear | _CONVOLUTIONS)]
    if not layers or not isinstance(layers[0], nn.Linear):
        raise InputError(f"the module's layers do not tell its input's shape: {_ASK_FOR_SHAPE}")
    sizes = dict.fromkeys(part.in_features for part in layers if isinstance(part, nn.Linear))
    return [(size,) for size in sizes]


def _fixes_input_size(layers: Layers) -> bool:
    """Whether the whole input reaches a dense layer. After a pool or a slice, many sizes fit."""
    whole = {layers.input}
    for step in layers.steps:
        if whole.isdisjoint(step.sources()):
            continue
        if step.name in ("mm", "addmm", "bmm", "mv"):
            return True
        if step.name in _ELEMENTWISE or step.unit is not None:
            whole.add(step)
    return False


def _checked_shape(given: Any) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        shape = ()
    if not shape or min(shape) < 1 or np.prod(shape, dtype=float) > MAX_WEIGHTS:
        raise InputError(
            f"input_shape is {given!r}, but must be positive whole numbers such as (1, 28, 28), "
            "with at most 2^28 elements in all"
        )
    return shape


def _first_pass(
    module: nn.Module, shapes: list[tuple[int, ...]], protected: set[int]
) -> tuple[torch.Tensor, Step]:
    """An input that the module takes, with a batch axis if it can, and the pass on it."""
    like = first_weight(module)
    errors = []
    for full_shape in (*((1, *shape) for shape in shapes), *shapes):
        x = torch.zeros(full_shape, dtype=like.dtype, device=like.device)
        try:
            return x, record(module, x, protected)
        except InputError:
            raise
        except Exception as error:
            errors.append(error)
    raise InputError(
        f"the module fails on one input of shape {shapes[0]} ({errors[0]}): {_ASK_FOR_SHAPE}"
    ) from errors[0]


def _activation_names(layers: Layers) -> tuple[str, ...]:
    names: list[str] = []
    for step in layers.units:
        assert step.unit is not None
        if step.unit.leaks is None:
            names += [step.unit.name] * step.size
        else:
            leaks = step.unit.leaks.expand(step.shape).reshape(-1).tolist()
            names += [f"leaky_relu:{leak!r}" for leak in leaks]
    return tuple(names) or ("relu",)


def _assumptions(module: nn.Module, layers: Layers, inferred: bool) -> tuple[str, ...]:
    lines = [head_left_out(" and ".join(layers.heads))] if layers.heads else []
    modal = {type(part).__name__ for part in module.modules() if isinstance(part, _MODAL_LAYERS)}
    if modal or any(part.training and not _is_torchs(part) for part in module.modules()):
        which = f" ({', '.join(sorted(modal))})" if modal else ""
        lines.append(f"the module is read in eval mode{which}")
    if inferred and not _fixes_input_size(layers):
        lines.append(f"an input has {layers.input.size} elements: change that with `input_shape`")
    if may_round(layers.steps):
        lines.append(MERGED)
    types = {step.observed.dtype for step in layers.steps if step.observed is not None}
    if len(types) > 1:
        lines.append("casts of values that depend on the input are taken as exact")
    return tuple(dict.fromkeys([*lines, *(step.remark for step in layers.steps if step.remark)]))


def _is_torchs(module: nn.Module) -> bool:
    return type(module).__module__.startswith("torch.nn.modules.")


def _network(layers: Layers, assumptions: tuple[str, ...]) -> Network:
    matrices = layers.matrices()
    hidden_bias, output_bias = (bias.detach().numpy() for bias in layers.biases())
    hidden, output = matrices.hidden.detach().numpy(), matrices.output.detach().numpy()
    skip = None if matrices.skip is None else matrices.skip.detach().numpy()
    if layers.width == 0:  # an affine module gets one idle unit
        hidden, hidden_bias = np.zeros((1, layers.input.size)), np.zeros(1)
        output = np.zeros((len(output_bias), 1))
    return Network(
        hidden_weight=hidden,
        hidden_bias=hidden_bias,
        output_weight=output,
        output_bias=output_bias,
        skip=skip if skip is not None and skip.any() else None,
        activation=_activation_names(layers),
        assumptions=assumptions,
    )


def read_with_input(
    module: nn.Module, input_shape: tuple[int, ...] | None
) -> tuple[Network, torch.Tensor]:
    """The network that `module` computes in eval mode, and an input that the module takes."""
    module = uncompiled(module)
    shapes = _likely_shapes(module) if input_shape is None else [_checked_shape(input_shape)]
    with torch.inference_mode(False), torch.no_grad(), _untouched_random_state():
        twin = _copy_in_eval_mode(module)
        # The copy's closures and hooks may still reach the original.
        protected = state_storages(module) | state_storages(twin)
        exact = torch.zeros((), dtype=torch.float64, device="cpu")
        x, last = _first_pass(twin, shapes, protected)
        layers = Layers(last, exact)
        network = _network(layers, _assumptions(module, layers, inferred=input_shape is None))
        compare(network, layers, lambda row: Layers(record(twin, row, protected), exact), x)
        if x.dim() > len(shapes[0]):
            require_separate_rows(twin, x, tolerance(layers))
    return network, x


def read_module(module: nn.Module, input_shape: tuple[int, ...] | None = None) -> Network:
    return read_with_input(module, input_shape)[0]
