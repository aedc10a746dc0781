"""Reads a `torch.nn.Module` by what its forward pass does."""

from __future__ import annotations

import copy
import operator
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from .._agreement import MERGED, ROUNDED
from .._core import GraphModel, model_of
from .._errors import InputError
from .._network import Network
from .comparison import compare, require_separate_rows, same_steps, tolerance
from .deep import deep_model
from .graph import Kind, Step
from .layers import MAX_WEIGHTS, Layers, not_two_layers
from .recorder import record, storage_of
from .rounding import may_round
from .trace import Trace, activation_names

_MODAL_LAYERS = (nn.modules.batchnorm._NormBase, nn.modules.dropout._DropoutNd)
_CONVOLUTIONS = nn.modules.conv._ConvNd
_ELEMENTWISE = ("reshape", "add", "sub", "rsub", "neg", "mul", "div", "scale", "batch_norm")
_ASK_FOR_SHAPE = "give input_shape, the shape of one input without the batch axis"


def uncompiled(module: nn.Module) -> nn.Module:
    """What torch.compile's own wrapper holds. Any other module may do more than its parts."""
    wrapper = getattr(sys.modules.get("torch._dynamo.eval_frame"), "OptimizedModule", None)
    inner: nn.Module = module._orig_mod if type(module) is wrapper else module
    return inner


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


@contextmanager
def eval_mode(module: nn.Module) -> Iterator[None]:
    """Sets the flags alone, since a module's own `train` may change its weights."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        for part, _ in modes:
            part.training = False
        yield
    finally:
        for part, training in modes:
            part.training = training


def _copy(module: nn.Module) -> nn.Module:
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
        return copy.deepcopy(module, memo)
    except Exception as error:
        raise InputError(f"the module cannot be copied: {error}") from error


def _in_eval_mode(twin: nn.Module) -> nn.Module:
    try:
        twin.eval()
    except Exception as error:
        raise InputError(f"the module cannot be put in eval mode: {error}") from error
    return twin


def _likely_shapes(module: nn.Module) -> list[tuple[int, ...]]:
    """What the dense layers take: the order of their definitions need not be that of their use."""
    layers = [part for part in module.modules() if isinstance(part, nn.Linear | _CONVOLUTIONS)]
    if not layers or not isinstance(layers[0], nn.Linear):
        raise InputError(f"the module's layers do not tell its input's shape: {_ASK_FOR_SHAPE}")
    sizes = dict.fromkeys(part.in_features for part in layers if isinstance(part, nn.Linear))
    return [(size,) for size in sizes]


def _fixes_input_size(trace: Trace) -> bool:
    """Whether the whole input reaches a dense layer. After a pool or a slice, many sizes fit."""
    whole = {trace.input}
    for step in trace.steps:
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


def _assumptions(module: nn.Module, trace: Trace, guessed_size: bool) -> list[str]:
    lines = []
    modal = {type(part).__name__ for part in module.modules() if isinstance(part, _MODAL_LAYERS)}
    if modal or any(part.training and not _is_torchs(part) for part in module.modules()):
        which = f" ({', '.join(sorted(modal))})" if modal else ""
        lines.append(f"the module is read in eval mode{which}")
    if guessed_size:
        lines.append(f"an input has {trace.input.size} elements: change that with `input_shape`")
    if isinstance(trace, Layers):
        lines += [MERGED] if may_round(trace.steps) else []
    elif any(step.kind is Kind.ROUNDED for step in trace.steps):
        lines.append(ROUNDED)
    types = {step.observed.dtype for step in trace.steps if step.observed is not None}
    if len(types) > 1:
        lines.append("casts of values that depend on the input are taken as exact")
    return list(dict.fromkeys([*lines, *(step.remark for step in trace.steps if step.remark)]))


def _is_torchs(module: nn.Module) -> bool:
    return type(module).__module__.startswith(("torch.nn.modules.", "torch._dynamo."))


def _network(layers: Layers) -> Network:
    matrices = layers.matrices()
    hidden_bias, output_bias = (bias.detach().numpy() for bias in layers.biases())
    hidden, output = matrices.hidden.detach().numpy(), matrices.output.detach().numpy()
    skip = None if matrices.skip is None else matrices.skip.detach().numpy()
    if layers.width == 0:  # an affine module gets one idle unit
        hidden, hidden_bias = np.zeros((1, layers.input.size)), np.zeros(1)
        output = np.zeros((len(output_bias), 1))
    names: list[str] = []
    for step in layers.units:
        own = activation_names(step)
        names += own * (step.size // max(len(own), 1))
    return Network(
        hidden_weight=hidden,
        hidden_bias=hidden_bias,
        output_weight=output,
        output_bias=output_bias,
        skip=skip if skip is not None and skip.any() else None,
        activation=tuple(names) or ("relu",),
    )


def _checked_model(
    module: nn.Module, shapes: list[tuple[int, ...]], protected: set[int], two_layers: bool
) -> tuple[GraphModel, Trace, torch.Tensor]:
    exact = torch.zeros((), dtype=torch.float64, device="cpu")
    x, last = _first_pass(module, shapes, protected)
    trace = Trace(last, exact)
    if two_layers or not not_two_layers(trace):
        trace = Layers(last, exact)
    model = model_of(_network(trace)) if isinstance(trace, Layers) else deep_model(trace)
    compare(model, trace, lambda row: Trace(record(module, row, protected), exact), x)
    if x.dim() > len(shapes[0]):
        require_separate_rows(module, x, tolerance(trace))
    return model, trace, x


def _has_own_modes(module: nn.Module) -> bool:
    """Whether calling eval() may do more to it than set its flags."""
    parts = [part for part in module.modules() if not _is_torchs(part)]
    own = (
        getattr(getattr(part, name), "__func__", None) is not getattr(nn.Module, name)
        for part in parts
        for name in ("train", "eval")
    )
    return any(part.training for part in module.modules()) and any(own)


def _takes_same_steps(
    module: nn.Module, trace: Trace, x: torch.Tensor, protected: set[int]
) -> bool:
    try:
        with eval_mode(module):
            return same_steps(trace, Trace(record(module, x, protected), trace.like))
    except Exception:  # reading the module itself gives the reason
        return False


def _require_faithful_copy(module: nn.Module, x: torch.Tensor, protected: set[int]) -> None:
    """For a module whose own eval() must not be called: a copy that skips it too must match."""
    plain = _copy(uncompiled(module))
    with eval_mode(plain):
        trace = Trace(record(plain, x, protected), x.new_zeros(()))
    if not _takes_same_steps(module, trace, x, protected):
        raise InputError(
            "the module is in training mode, and a copy of it takes other steps than it does "
            "itself: call its eval() first"
        )


def read_with_input(
    module: nn.Module, input_shape: tuple[int, ...] | None, two_layers: bool
) -> tuple[GraphModel, torch.Tensor]:
    """What `module` computes in eval mode before its head, and an input that it takes."""
    shapes = _likely_shapes(module) if input_shape is None else [_checked_shape(input_shape)]
    with torch.inference_mode(False), torch.no_grad(), _untouched_random_state():
        # A copy goes first, so that a forward pass that changes its module does no harm.
        twin = _in_eval_mode(_copy(uncompiled(module)))
        # The copy's closures and hooks may still reach the original.
        protected = state_storages(module) | state_storages(twin)
        model, trace, x = _checked_model(twin, shapes, protected, two_layers)
        # A copy can lose hooks and patched methods, so the user's own object has the last word.
        if not _takes_same_steps(module, trace, x, protected):
            if _has_own_modes(module):
                _require_faithful_copy(module, x, protected)
            else:
                with eval_mode(module):
                    model, trace, x = _checked_model(module, shapes, protected, two_layers)
    guessed_size = input_shape is None and not _fixes_input_size(trace)
    guesses = [(f"{trace.input.size} inputs", "give `input_shape`")] if guessed_size else []
    assumptions = _assumptions(module, trace, guessed_size)
    return model.with_notes(assumptions, guesses, trace.heads, False, False), x


def read_module(
    module: nn.Module, input_shape: tuple[int, ...] | None, two_layers: bool
) -> GraphModel:
    return read_with_input(module, input_shape, two_layers)[0]
