"""Runs a forward pass and records the operators that PyTorch dispatches.

Values are tracked by their storage rather than by tensor, so views, `detach`, `.data` and writes in
place all mean here what they mean to PyTorch.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .._errors import InputError
from .graph import Kind, Step, flattened, mapped, refused, reshaped
from .operators import operator_name, step_for

MAX_STEPS = 100_000
_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_SHAPE_ONLY = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"}
_FILLS = {"fill", "zero", "copy"}
#: These hand a tensor's values or memory to Python, and dispatch no operator.
_ESCAPES = {
    *("numpy", "tolist", "__array__", "__dlpack__", "data_ptr", "const_data_ptr", "storage"),
    *("untyped_storage", "apply_", "map_", "map2_", "__float__", "__int__", "__complex__"),
}
#: These copy the values of the tensors in a list in the same way.
_CONSTRUCTORS = {"tensor", "as_tensor", "asarray", "new_tensor", "new", "sparse_coo_tensor"}


def _storage(tensor: torch.Tensor) -> Any:
    with torch._C.DisableTorchFunction():  # the guard below is for the module's own calls
        return tensor.untyped_storage()


def storage_of(tensor: torch.Tensor) -> int:
    if tensor.layout is not torch.strided:
        return id(tensor)
    return int(_storage(tensor)._cdata)


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


def _capacity(tensor: torch.Tensor) -> int:
    return int(_storage(tensor).nbytes() // tensor.element_size())


def _gather(parts: tuple[torch.Tensor, ...], index: torch.Tensor) -> torch.Tensor:
    pool = torch.cat([part.reshape(-1) for part in parts])
    return pool.index_select(0, index.reshape(-1)).reshape(index.shape)


def _gathered(parts: tuple[Any, ...], index: torch.Tensor) -> Step:
    kind = Kind.MOVE if index.unique().numel() == index.numel() else Kind.COPY
    return Step(kind, "view", tuple(index.shape), _gather, (parts, index))


def _escape(how: str) -> InputError:
    return InputError(
        f"the forward pass turns values that depend on its input into Python values ({how}), so "
        "its steps may differ between inputs: use tensor operators alone"
    )


@dataclass
class _Contents:
    """A storage holds `step`, laid out by `layout`."""

    step: Step
    layout: tuple[Any, ...]
    dtype: torch.dtype
    contiguous: bool

    def places(self, capacity: int) -> torch.Tensor:
        """For each element of the storage, its number in `step`, or -1."""
        places = torch.full((capacity,), -1)
        places.as_strided(*self.layout).copy_(torch.arange(self.step.size).view(self.step.shape))
        return places


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, protected: set[int]) -> None:
        super().__init__()
        self._protected = protected
        self._contents: dict[int, _Contents] = {}
        self._constants: set[int] = set()
        self._alive: list[Any] = []  # so that no storage's address is used twice

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # True imports the compiler, which takes seconds

    def varies(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and storage_of(value) in self._contents

    def read(self, value: Any) -> Any:
        """The step for a tensor that depends on the input. Anything else stays as it is."""
        if not isinstance(value, torch.Tensor):
            return value
        held = self._contents.get(storage_of(value))
        if held is None:
            return value
        shape = tuple(value.shape)
        if value.dtype != held.dtype or value.is_neg():
            return refused("view", shape, "it reinterprets the bits of a tensor")
        if _layout(value) == held.layout:
            return held.step
        if held.contiguous and value.is_contiguous() and value.numel() == held.step.size:
            return reshaped(held.step, shape)
        index = held.places(_capacity(value)).as_strided(*_layout(value))
        if (index < 0).any():
            return refused("view", shape, "it reads memory that was never written")
        return _gathered((held.step,), index.contiguous())

    def write(self, tensor: torch.Tensor, step: Step) -> None:
        self._alive.append(_storage(tensor))
        if len(self._alive) > MAX_STEPS:
            raise InputError(f"the forward pass takes more than {MAX_STEPS} steps, the limit")
        step.observed = tensor.detach().clone()
        held = _Contents(step, _layout(tensor), tensor.dtype, tensor.is_contiguous())
        capacity = _capacity(tensor)
        if tensor.numel() != capacity:
            whole = tensor.as_strided((capacity,), (1,), 0)
            places = held.places(capacity)
            before = self.read(whole)
            if not isinstance(before, Step):
                before = whole.masked_fill(places.to(whole.device) >= 0, 0)
            index = torch.where(places < 0, torch.arange(capacity) + step.size, places)
            held = _Contents(_gathered((step, before), index), _layout(whole), tensor.dtype, True)
        self._contents[storage_of(tensor)] = held

    def _check_write(self, name: str, target: torch.Tensor) -> None:
        key = storage_of(target)
        if key in self._protected or (key in self._constants and key not in self._contents):
            raise InputError(f"the forward pass changes its own weights or state ({name})")

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # Under inference_mode, linear, reshape and the like arrive whole.
        if _is_composite(func):
            with self:
                return func.decompose(*args, **kwargs)
        name = operator_name(func)
        if func.is_view or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        varying = any(map(self.varies, flattened([args, list(kwargs.values())])))
        if torch.Tag.nondeterministic_seeded in func.tags and not varying:
            raise InputError(
                f"the forward pass is random even in eval mode ({name}): for functional dropout, "
                "pass training=self.training"
            )
        if name in _UNINITIALISED:
            return func(*args, **kwargs).zero_()
        targets = _targets(func, args, kwargs)
        for target in targets:
            self._check_write(name, target)
        if name in _SHAPE_ONLY or not varying:
            return func(*args, **kwargs)
        return self._record(func, name, args, kwargs, targets)

    def _operand(self, value: Any, overwritten: set[int]) -> Any:
        value = self.read(value)
        if isinstance(value, torch.Tensor):
            if storage_of(value) in overwritten:
                return value.clone()
            self._constants.add(storage_of(value))
            self._alive.append(value)
        return value

    def _record(self, func: Any, name: str, args: Any, kwargs: Any, targets: list[Any]) -> Any:
        overwritten = set(map(storage_of, targets))
        given = {key: value for key, value in kwargs.items() if key != "out"}
        operands, options = mapped(lambda value: self._operand(value, overwritten), (args, given))
        result = func(*args, **kwargs)
        outputs = list(flattened(result))
        # Indexing has a shape that depends on its indices, but not on the values that it picks.
        shaping = flattened(args[1:] if name == "index" else args)
        if not all(isinstance(output, torch.Tensor | None) for output in outputs) or (
            torch.Tag.dynamic_output_shape in func.tags and any(map(self.varies, shaping))
        ):
            raise _escape(".item(), float() or if" if name == "_local_scalar_dense" else name)
        made = [output for output in outputs if output is not None and not self.varies(output)]
        written = {id(tensor): tensor for tensor in (*targets, *made)}.values()
        for tensor in written:
            shape = tuple(tensor.shape)
            if tensor is not outputs[0]:
                step = refused(name, shape, "only its first result is understood")
            elif name in _FILLS and not any(isinstance(value, Step) for value in operands[1:]):
                step = Step(Kind.MOVE, "fill", shape, torch.clone, (tensor.detach().clone(),))
            else:
                step = step_for(name, operands, options, tensor)
            self.write(tensor, step)
        return result


@functools.cache
def _is_composite(func: Any) -> bool:
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return bool(func.namespace == "aten" and has_kernel(func.name(), "CompositeImplicitAutograd"))


def _targets(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """The tensors that an operator overwrites."""
    if not func._schema.is_mutable:
        return []
    values = [
        args[place] if place < len(args) else kwargs.get(argument.name)
        for place, argument in enumerate(func._schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    ]
    return [value for value in flattened(values) if isinstance(value, torch.Tensor)]


class _EscapeGuard(TorchFunctionMode):  # type: ignore[misc]
    """Stops the ways out of a tensor that dispatch no operator."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        given = [*args, *(kwargs or {}).values()]
        if name in _ESCAPES and any(map(self._recorder.varies, given)):
            raise _escape(name)
        if name in _CONSTRUCTORS:
            lists = [value for value in given if isinstance(value, list | tuple)]
            if any(map(self._recorder.varies, flattened(lists))):
                raise _escape(f"{name} of a list of tensors, where torch.stack would do")
        return func(*args, **(kwargs or {}))


def run(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    """Calls the module, where torch.compile's wrappers call what they wrap."""
    if "torch._dynamo" not in sys.modules:  # then there are none, and importing it takes seconds
        return module(*args, **kwargs)
    with torch.compiler.set_stance("force_eager"):
        return module(*args, **kwargs)


@contextmanager
def _unfused() -> Iterator[None]:
    """Without these libraries, a recurrent layer dispatches the operators of its formula."""
    backends = torch.backends.mkldnn, torch.backends.cudnn
    settings = [backend.enabled for backend in backends]
    try:
        for backend in backends:
            backend.enabled = False
        yield
    finally:
        for backend, enabled in zip(backends, settings, strict=True):
            backend.enabled = enabled


def record(
    function: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor, protected: set[int]
) -> Step:
    """The last step of `function(x)`. Writing to a storage in `protected` is refused."""
    recorder = _Recorder(protected)
    x = x.clone()
    recorder.write(x, Step(Kind.INPUT, "input", tuple(x.shape)))
    with torch.autocast(x.device.type, enabled=False), _unfused(), _EscapeGuard(recorder), recorder:
        returned = function(x)
    last = recorder.read(returned)
    if not isinstance(last, Step):
        raise InputError("the module's output does not depend on its input by tensor operators")
    return last
