"""Any model to a Network."""

import functools
import importlib
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeAlias, TypedDict

from . import _core
from ._arrays import Array, as_array, as_float64
from ._call import Call
from ._errors import InputError
from ._network import Network
from ._paths import is_path, path_bytes
from ._result import Result

# See `load`. Most of these types belong to packages that may be absent.
Model: TypeAlias = object

_FIELDS = {field.name for field in fields(Network)}


class ReadOptions(TypedDict, total=False):
    """The keywords of `load`, which every call that takes a model passes on."""

    activation: str | None
    layers: str | tuple[str | int, str | int] | None
    nnet_scaling: bool
    input_shape: Sequence[int] | None


def load(
    model: Model,
    *,
    activation: str | None = None,
    layers: str | tuple[str | int, str | int] | None = None,
    nnet_scaling: bool = False,
    input_shape: Sequence[int] | None = None,
) -> Network:
    """Reads a two-layer network.

    `model` is a path, a Network or a result that has one, a torch.nn.Module, a scikit-learn MLP
    or pipeline, an onnx.ModelProto, the bytes of a file, a mapping of named weights such as a
    state dict, or a tuple (hidden_weight, hidden_bias, output_weight[, output_bias[, skip]]).

    `activation` and `layers` say what bare weights cannot. `nnet_scaling` applies the header of an
    NNet file. `input_shape` is the shape of one input of a module, without the batch axis.
    """
    given = {
        "activation": activation,
        "layers": layers,
        "nnet_scaling": nnet_scaling or None,
        "input_shape": input_shape,
    }

    def allow(kind: str, *names: str) -> None:
        for name, value in given.items():
            if value is not None and name not in names:
                raise InputError(f"`{name}` does not apply to {kind}: leave it out")

    if _is_instance(model, "torch.nn", "Module"):
        allow("a torch module", "input_shape")
        return _reader("_torch_reader", "read_module")(model, _shape(input_shape))
    if _is_instance(model, "sklearn.base", "BaseEstimator"):
        allow("a scikit-learn estimator")
        return _reader("_sklearn_reader", "read_estimator")(model)
    if isinstance(model, Result):
        model = getattr(model, "network", model)
    if isinstance(model, Network):
        allow("a Network")
        return model
    if isinstance(model, tuple | list):
        allow("a tuple of weights", "activation")
        return _from_tuple(model, activation)
    if isinstance(model, Mapping):
        if "hidden_weight" in model and model.keys() <= _FIELDS:
            allow("the fields of a Network", *{"activation"} - model.keys())
            return _from_fields(dict(model), activation)
        allow("a mapping of weights", "activation", "layers")
        return _from_mapping(model, activation, layers)

    allow("a file or an ONNX model", "activation", "layers", "nnet_scaling")
    call = Call(activation=activation, layers=layers, nnet_scaling=nnet_scaling)
    if is_path(model):
        call.options["MODEL"] = path_bytes(model, "model")
        return call.run(_core.read_model)
    return _from_bytes(call, _content(model))


def read(model: Model, reading: ReadOptions) -> Network:
    """`load` for a command, whose misspelt keywords end up in `reading`."""
    for name in reading.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    return load(model, **reading)


def _is_instance(value: object, module: str, name: str) -> bool:
    """No object can be of a type whose module was never imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _reader(module: str, name: str) -> Callable[..., Network]:
    reader: Callable[..., Network] = getattr(importlib.import_module(f"kinkbound.{module}"), name)
    return reader


def _shape(sizes: Sequence[int] | None) -> tuple[int, ...] | None:
    try:
        return None if sizes is None else tuple(map(operator.index, sizes))
    except TypeError:
        raise InputError(f"`input_shape` must be like (1, 28, 28), not {sizes!r:.60}") from None


def _from_tuple(weights: Sequence[Any], activation: str | None) -> Network:
    names = ("hidden_weight", "hidden_bias", "output_weight", "output_bias", "skip")
    if not 3 <= len(weights) <= len(names):
        raise InputError(
            "a tuple of weights is (hidden_weight, hidden_bias, output_weight[, output_bias[, "
            f"skip]]), with None for no bias, and this one has length {len(weights)}"
        )
    return _from_fields(dict(zip(names, weights, strict=False)), activation)


def _from_fields(values: dict[str, Any], activation: str | None) -> Network:
    if "output_weight" not in values:
        raise InputError("the mapping has hidden_weight, but no output_weight")
    if activation is not None:
        values["activation"] = activation
    elif "activation" not in values:
        values.setdefault("assumptions", ("ReLU activation: change it with `activation`",))
    values.setdefault("hidden_bias", None)
    return Network(**values)


def _from_mapping(weights: Mapping[Any, Any], activation: str | None, layers: object) -> Network:
    # A second parametrization with no tensors shows only in a state dict's list of modules.
    for module in getattr(weights, "_metadata", ()):
        if module.endswith(("parametrizations.weight.1", "parametrizations.bias.1")):
            raise InputError(f"{module!r} is a stacked parametrization: pass the module itself")
    entries: list[tuple[str, tuple[int, ...], Callable[[], Array]]] = []
    for name, value in weights.items():
        if not isinstance(name, str):
            raise InputError(f"the names of weights must be strings, not {name!r:.60}")
        if isinstance(value, Mapping):
            raise InputError(f"{name!r} is a mapping itself: pass the one that holds the weights")
        shaped = value if hasattr(value, "shape") else as_array(value, repr(name))
        if name == "activation" and as_array(value, name).dtype.kind == "U":
            activation = str(value) if activation is None else activation
        else:
            values = functools.partial(as_float64, value, repr(name))
            entries.append((name, tuple(map(int, shaped.shape)), values))
    return _core.read_tensors(Call(activation=activation, layers=layers), entries)


def _content(model: Any) -> bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if _is_instance(model, "torch.onnx", "ONNXProgram"):
        model = model.model_proto
    if _is_instance(model, "onnx", "ModelProto"):
        return bytes(model.SerializeToString())
    raise InputError(
        f"a model cannot be of the type {type(model).__name__}: give a path, a Network, a tuple or "
        "mapping of weights, a torch module, a scikit-learn MLP or an ONNX model"
    )


def _from_bytes(call: Call, content: bytes) -> Network:
    if not content:
        raise InputError("the model is empty")
    try:
        return call.run(lambda call: _core.read_model_bytes(call, content))
    except InputError as error:
        if "its external data" not in str(error):
            raise
    raise InputError("the ONNX model keeps its weights in other files: give the model's path")
