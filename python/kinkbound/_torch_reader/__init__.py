"""Reads a `torch.nn.Module` by what its forward pass does."""

from __future__ import annotations

import copy
import math
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from .._agreement import ROUNDED
from .._core import GraphModel, as_two_layers, read_with_shapes, with_state
from .._errors import InputError
from .calling import Calling, Shape, leaf_shapes
from .comparison import compare, same_steps
from .graph import Kind
from .layers import Layers, not_two_layers
from .lowering import lowered
from .recorder import record, storage_of
from .state import Layout, OneStep, find_layout
from .stored import earlier_network
from .trace import Trace

_MODAL_LAYERS = (nn.modules.batchnorm._NormBase, nn.modules.dropout._DropoutNd)
_CONVOLUTIONS = nn.modules.conv._ConvNd
_DENSE = nn.Linear | nn.RNNBase | nn.RNNCellBase
_BY_VECTOR = ("input", "mm", "addmm", "add", "sub", "mul", "div", "scale")
_ASK_FOR_SHAPE = (
    "give input_shape, the shape of one input without the batch axis, "
    "or a dict or a tuple of shapes"
)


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


def _likely_sizes(module: nn.Module) -> list[int]:
    """What the dense layers take: the order of their definitions need not be that of their use."""
    layers = [part for part in module.modules() if isinstance(part, _DENSE | _CONVOLUTIONS)]
    if not layers or not isinstance(layers[0], _DENSE):
        raise InputError(f"the module's layers do not tell its input's shape: {_ASK_FOR_SHAPE}")
    dense = (part for part in layers if isinstance(part, _DENSE))
    sizes = (part.in_features if isinstance(part, nn.Linear) else part.input_size for part in dense)
    return list(dict.fromkeys(sizes))


class _Passes:
    """Records a module on inputs of any shapes."""

    def __init__(self, module: nn.Module, calling: Calling, protected: set[int]) -> None:
        self.module, self.calling, self._protected = module, calling, protected
        self._errors: list[Exception] = []

    def zeros(self, shapes: Sequence[Shape]) -> torch.Tensor:
        return first_weight(self.module).new_zeros(self.calling.joined_shape(shapes))

    def trace(self, shapes: Sequence[Shape], x: torch.Tensor | None = None) -> Trace:
        function = self.calling.function(self.module, shapes)
        last = record(function, self.zeros(shapes) if x is None else x, self._protected)
        return Trace(last, torch.zeros((), dtype=torch.float64, device="cpu"))

    def _attempt(self, shapes: Sequence[Shape]) -> tuple[GraphModel, bool, bool] | None:
        try:
            trace = self.trace(shapes)
            by_vector = all(
                step.size == step.shape[-1] and (step.unit or step.name in _BY_VECTOR)
                for step in trace.steps
                if step.shape
            )
            return lowered(trace), not by_vector, trace.last.shape[:-1][:1] == (1,)
        except Exception as error:
            self._errors.append(error)
            return None

    def first_reading(self) -> tuple[GraphModel, list[Shape]]:
        """For the shapes that it takes, with a batch axis if it has one."""
        tree = self.calling.tree
        given, sizes = ([], _likely_sizes(self.module)) if tree is None else (leaf_shapes(tree), [])
        if found := read_with_shapes(self._attempt, given, sizes):
            return found
        for error in self._errors:
            if isinstance(error, InputError):
                raise error
        raise InputError(
            f"the module fails on one input of shape {tree or (sizes[0],)} ({self._errors[0]}): "
            f"{_ASK_FOR_SHAPE}"
        ) from self._errors[0]


def _assumptions(module: nn.Module, trace: Trace, noted: Sequence[str]) -> list[str]:
    lines = []
    modal = {type(part).__name__ for part in module.modules() if isinstance(part, _MODAL_LAYERS)}
    if modal or any(part.training and not _is_torchs(part) for part in module.modules()):
        which = f" ({', '.join(sorted(modal))})" if modal else ""
        lines.append(f"the module is read in eval mode{which}")
    lines += noted
    if any(step.kind is Kind.ROUNDED for step in trace.steps):
        lines.append(ROUNDED)
    types = {step.observed.dtype for step in trace.steps if step.observed is not None}
    if len(types) > 1:
        lines.append("casts of values that depend on the input are taken as exact")
    return list(dict.fromkeys([*lines, *(step.remark for step in trace.steps if step.remark)]))


def _is_torchs(module: nn.Module) -> bool:
    return type(module).__module__.startswith(("torch.nn.modules.", "torch._dynamo."))


def _checked_model(passes: _Passes, two_layers: bool) -> tuple[GraphModel, Trace, list[Shape]]:
    model, shapes = passes.first_reading()
    trace = passes.trace(shapes)
    if two_layers or not not_two_layers(trace):
        model = as_two_layers(model, two_layers, earlier_network(Layers(trace.last, trace.like)))
    compare(model, trace, lambda x: passes.trace(shapes, x), passes.zeros(shapes))
    return model, trace, shapes


def _has_own_modes(module: nn.Module) -> bool:
    """Whether calling eval() may do more to it than set its flags."""
    parts = [part for part in module.modules() if not _is_torchs(part)]
    own = (
        getattr(getattr(part, name), "__func__", None) is not getattr(nn.Module, name)
        for part in parts
        for name in ("train", "eval")
    )
    return any(part.training for part in module.modules()) and any(own)


def _takes_same_steps(passes: _Passes, trace: Trace, shapes: list[Shape]) -> bool:
    try:
        with eval_mode(passes.module):
            return same_steps(trace, passes.trace(shapes))
    except Exception:  # reading the module itself gives the reason
        return False


def _require_faithful_copy(own: _Passes, shapes: list[Shape], protected: set[int]) -> None:
    """For a module whose own eval() must not be called: a copy that skips it too must match."""
    plain = _copy(uncompiled(own.module))
    with eval_mode(plain):
        trace = _Passes(plain, own.calling, protected).trace(shapes)
    if not _takes_same_steps(own, trace, shapes):
        raise InputError(
            "the module is in training mode, and a copy of it takes other steps than it does "
            "itself: call its eval() first"
        )


@contextmanager
def _twin_of(module: nn.Module) -> Iterator[tuple[nn.Module, set[int]]]:
    """A copy, which a forward pass may change with no harm, and the storages that it may not."""
    with torch.inference_mode(False), torch.no_grad(), _untouched_random_state():
        twin = _in_eval_mode(_copy(uncompiled(module)))
        # The copy's closures and hooks may still reach the original.
        yield twin, state_storages(module) | state_storages(twin)


def shape_that_fits(module: nn.Module, candidates: Sequence[Any], size: int) -> Any:
    """The first `input_shape` of `size` values with which the forward pass runs, or None."""
    with _twin_of(module) as (twin, protected):
        for tree in filter(None, candidates):
            if not isinstance(tree, Mapping) and math.prod(tree) != size:
                continue
            passes, given = _Passes(twin, Calling(tree), protected), leaf_shapes(tree)
            for shapes in ([(1, *shape) for shape in given], given):
                with suppress(Exception):
                    # An InputError is no matter of the shape, and reading raises it again.
                    with suppress(InputError):
                        passes.trace(shapes)
                    return tree
    return None


def read_with_input(
    module: nn.Module, calling: Calling, two_layers: bool
) -> tuple[GraphModel, torch.Tensor]:
    """What `module` computes in eval mode before its head, and an input that it takes."""
    with _twin_of(module) as (twin, protected):
        own = _Passes(module, calling, protected)
        model, trace, shapes = _checked_model(_Passes(twin, calling, protected), two_layers)
        # A copy can lose hooks and patched methods, so the user's own object has the last word.
        if not _takes_same_steps(own, trace, shapes):
            if _has_own_modes(module):
                _require_faithful_copy(own, shapes, protected)
            else:
                with eval_mode(module):
                    model, trace, shapes = _checked_model(own, two_layers)
    noted, guesses, *_ = model.notes()
    assumptions = _assumptions(module, trace, noted)
    return model.with_notes(assumptions, guesses, trace.heads, False, False), own.zeros(shapes)


def _state_layout(module: nn.Module, input_shape: Any) -> Layout | None:
    """The observation gets a batch axis if it takes one. The shapes of a state are whole."""
    if isinstance(input_shape, Mapping):
        return None
    with suppress(InputError), _twin_of(module) as (twin, _):
        calls: list[list[Any]]
        if input_shape is None:
            calls = [[(size,)] for size in _likely_sizes(twin)]
        else:
            shapes = leaf_shapes(input_shape)
            calls = [shapes, [shapes[0], shapes[1:]]] if len(shapes) > 1 else [shapes]
        trees = [[(*batch, *first), *rest] for first, *rest in calls for batch in ((1,), ())]
        return find_layout(twin, trees, first_weight(twin))
    return None


def _read_step(module: nn.Module, layout: Layout, output: str | None) -> GraphModel:
    calling = Calling((math.prod(layout.observation) + layout.size,))
    model = read_with_input(OneStep(module, layout, output), calling, two_layers=False)[0]
    return with_state(model, layout.size, "", 0, np.zeros(0))


def read_module(
    module: nn.Module, input_shape: Any, output: str | None, two_layers: bool, has_state: bool
) -> GraphModel:
    """One step of it, if it has a state. That is looked for only if it is no plain function."""
    if has_state and (layout := _state_layout(module, input_shape)):
        return _read_step(module, layout, output)
    try:
        return read_with_input(module, Calling(input_shape, output), two_layers)[0]
    except InputError:
        layout = None if has_state else _state_layout(module, input_shape)
        if layout is None:
            raise
    return _read_step(module, layout, output)
