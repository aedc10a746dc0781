"""A two-layer network as float64 arrays."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_float64, rows_of
from ._errors import InputError
from ._paths import Path, path_bytes
from ._record import Record, record


@record
class Network(Record):
    """f(x) = output_weight @ activation(hidden_weight @ x + hidden_bias) + skip @ x + output_bias.

    The arrays are read-only float64 copies. A bias of None is zero, and a vector as
    `output_weight` or `skip` is one output. `activation` is one name, as the command line takes
    them, or a tuple with one for each unit. `assumptions` says what a reader assumed or left out.
    """

    # The library's copy, made at the first call. As a slot it is neither compared nor pickled.
    __slots__ = ("_evaluator",)

    hidden_weight: Array
    hidden_bias: Array
    output_weight: Array
    output_bias: Array
    skip: Array | None
    activation: str | tuple[str, ...]
    assumptions: tuple[str, ...]

    def __init__(
        self,
        hidden_weight: ArrayLike,
        hidden_bias: ArrayLike | None,
        output_weight: ArrayLike,
        output_bias: ArrayLike | None = None,
        skip: ArrayLike | None = None,
        activation: str | tuple[str, ...] = "relu",
        assumptions: tuple[str, ...] = (),
    ) -> None:
        hidden = _shaped(hidden_weight, "hidden_weight", width=None, inputs=None)
        width, inputs = hidden.shape
        output = _shaped(output_weight, "output_weight", outputs=None, width=width)
        outputs = len(output)
        self._assign(
            hidden_weight=hidden,
            hidden_bias=_shaped(hidden_bias, "hidden_bias", width=width),
            output_weight=output,
            output_bias=_shaped(output_bias, "output_bias", outputs=outputs),
            skip=None if skip is None else _shaped(skip, "skip", outputs=outputs, inputs=inputs),
            activation=_activation(activation, width),
            assumptions=(assumptions,) if isinstance(assumptions, str) else tuple(assumptions),
        )

    @property
    def inputs(self) -> int:
        return int(self.hidden_weight.shape[1])

    @property
    def width(self) -> int:
        return len(self.hidden_weight)

    @property
    def outputs(self) -> int:
        return len(self.output_weight)

    def __call__(self, rows: ArrayLike) -> Array:
        """The outputs in float64, for inputs along the last axis of `rows`."""
        points, shape = rows_of(rows, self.inputs)
        evaluator: _core.GraphModel | None = getattr(self, "_evaluator", None)
        if evaluator is None:
            object.__setattr__(self, "_evaluator", evaluator := _core.model_of(self))
        return evaluator.evaluate(points).reshape(*shape, self.outputs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def save(self, path: Path) -> None:
        """Writes the network in float64, atomically, as .onnx or .safetensors."""
        _core.save_model(self, path_bytes(path, "path"))

    def to_torch(self) -> Any:
        """The same function as a trainable torch.nn.Module in float64, which `.float()` shortens.

        It is a Sequential of Linear, activation and Linear. With a skip term or mixed activations,
        it is a ModuleList of branches, whose outputs it adds.
        """
        return importlib.import_module("._torch_network", __package__).network_module(self)

    def __repr__(self) -> str:
        activation = self.activation if isinstance(self.activation, str) else "mixed"
        skip = "" if self.skip is None else ", with skip"
        return f"<Network {self.inputs} -> {self.width} {activation} -> {self.outputs}{skip}>"


def _shaped(values: ArrayLike | None, name: str, **sizes: int | None) -> Array:
    """A copy with the given axes. None as a size allows any."""
    if values is None and len(sizes) == 1:
        return np.zeros([size or 0 for size in sizes.values()])
    array = as_float64(values, name)
    given = array.shape
    if array.ndim == len(sizes) - 1 and "outputs" in sizes:
        array = array[np.newaxis]
    if array.ndim != len(sizes) or any(
        size not in (None, actual) for size, actual in zip(sizes.values(), array.shape, strict=True)
    ):
        axes = ", ".join(axis if size is None else f"{axis}={size}" for axis, size in sizes.items())
        hint = "; a weight has one row for each unit that it feeds" if len(sizes) == 2 else ""
        raise InputError(f"{name} must have the shape ({axes}), and has {given}{hint}")
    return array.copy()


def _activation(given: object, width: int) -> str | tuple[str, ...]:
    if isinstance(given, str):
        _core.check_activation(given)
        return str(given)
    if not isinstance(given, tuple | list) or not all(isinstance(name, str) for name in given):
        raise InputError(f"activation must be a name such as 'relu', not {given!r:.60}")
    if len(given) != width:
        raise InputError(f"{len(given)} activations were given for {width} units")
    for name in dict.fromkeys(given):
        _core.check_activation(name)
    if len(set(given)) > 1:
        return tuple(map(str, given))
    return str(given[0]) if given else "relu"
