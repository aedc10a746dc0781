"""Any model to a Graph, or to a Network."""

import functools
import importlib
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeAlias, TypedDict, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_array, as_float64
from ._call import Call
from ._core import GraphModel
from ._errors import InputError
from ._graph import Graph
from ._network import Network
from ._paths import Path, is_path, path_bytes
from ._result import Result

# See `load_graph`. Most of these types belong to packages that may be absent.
Model: TypeAlias = object
# A torch module may take a dict or a tuple of tensors.
InputShape: TypeAlias = Sequence[Any] | Mapping[str, Any]

_FIELDS = {field.name for field in fields(Network)}
_RELU_GUESS = ("ReLU as the activation", "give `activation`, such as 'relu' or 'tanh'")
_NAMES = ("input_names", "output_names")
# What applies to a model after it is read, whatever its kind.
_FINISH = ("head", "strict", "normalize", "state", "steps")


class ReadOptions(TypedDict, total=False):
    """The keywords of `load_graph`, which every call that takes a model passes on."""

    activation: str | None
    layers: str | Sequence[str | int] | None
    nnet_scaling: bool
    input_shape: InputShape | None
    head: str | None
    strict: bool
    graph_output: str | int | None
    normalize: Path | None
    state: str | None
    steps: int | None
    input_names: str | Sequence[str] | None
    output_names: str | Sequence[str] | None


def load_graph(model: Model, **reading: Unpack[ReadOptions]) -> Graph:
    """Reads a network of any depth.

    `model` is a path, a Graph, a Network or a result that has one, a torch.nn.Module, a
    scikit-learn MLP or pipeline, an onnx.ModelProto, the bytes of a file, a mapping of named
    weights such as a state dict, or a tuple (hidden_weight, hidden_bias, output_weight[,
    output_bias[, skip]]).

    `activation` and `layers` say what bare weights cannot. `nnet_scaling` applies the header of an
    NNet file. `input_shape` is the shape of one input, without the batch axis. `head` is "keep"
    (the default) or "drop" for a last activation or softmax, or the name of an activation to add
    to bare weights.

    `normalize` is a file with a policy's normaliser, or "none". `graph_output` picks one of a
    file's outputs. `strict` also refuses the guesses that are otherwise only listed. `input_names`
    and `output_names` are for reports, and for choosing inputs and outputs. A model that keeps
    or returns a state needs `state`: "any" for one step in any state, or "zero" for the last of
    `steps` steps from a state of zeros.
    """
    return _Reading(reading).graph(model)


def load(
    model: Model,
    *,
    activation: str | None = None,
    layers: str | Sequence[str | int] | None = None,
    nnet_scaling: bool = False,
    input_shape: InputShape | None = None,
    head: str | None = None,
    strict: bool = False,
    graph_output: str | int | None = None,
    normalize: Path | None = None,
) -> Network:
    """Reads a two-layer network, and refuses any other. See `load_graph` for the arguments."""
    keywords = ReadOptions(
        activation=activation,
        layers=layers,
        nnet_scaling=nnet_scaling,
        input_shape=input_shape,
        head=head,
        strict=strict,
        graph_output=graph_output,
        normalize=normalize,
    )
    return read_network(model, keywords)


def evaluate(model: Model, rows: ArrayLike, **reading: Unpack[ReadOptions]) -> Array:
    """The outputs of `model` as read, in float64, for inputs along the last axis of `rows`."""
    if takes_shape_from_data(model, reading):
        reading = fitted_to_data(model, reading, (1, *as_array(rows, "rows").shape)[-1])
    return load_graph(model, **reading)(rows)


def takes_shape_from_data(model: Model, reading: ReadOptions) -> bool:
    return _is_instance(model, "torch.nn", "Module") and reading.get("input_shape") is None


def fitted_to_data(
    module: Model, reading: ReadOptions, width: int, shapes: Sequence[Any] = ()
) -> ReadOptions:
    """With the first of the shapes of `width` values that the module takes, or else a flat one."""
    fitting = importlib.import_module("kinkbound._torch_reader").shape_that_fits
    return reading | ReadOptions(input_shape=fitting(module, [*shapes, (width,)], width))


def is_model(value: object) -> bool:
    """Whether it is a whole model, and cannot be one weight among several."""
    kinds = (("torch.nn", "Module"), ("onnx", "ModelProto"))
    known = isinstance(value, Graph | Network | Result | Mapping | bytes)
    return (
        known
        or is_path(value)
        or _is_estimator(value)
        or any(_is_instance(value, *kind) for kind in kinds)
    )


def read_for(command: str, model: Model, reading: ReadOptions) -> Graph:
    """`load_graph` as "audit" or "verify" needs it: both read more than `certify` does."""
    return _Reading(reading, command=command).graph(model)


def read_two_layers(model: Model, reading: ReadOptions) -> Graph:
    return _Reading(reading, two_layers=True).graph(model)


def read_network(model: Model, reading: ReadOptions) -> Network:
    found = _Reading(reading, two_layers=True, as_network=True).read(model)
    network = found if isinstance(found, Network) else found.two_layer()
    assert network is not None
    return network


class _Reading:
    def __init__(
        self,
        keywords: ReadOptions,
        two_layers: bool = False,
        as_network: bool = False,
        command: str | None = None,
    ) -> None:
        # A command's misspelt keywords end up here.
        for name in keywords.keys() - ReadOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        self._keywords: dict[str, Any] = dict(keywords)
        self._activation = keywords.get("activation")
        self._two_layers = two_layers
        self._as_network = as_network
        self._command = command
        self._names = [_names(self._keywords.pop(name, None)) for name in _NAMES]

    def graph(self, model: Model) -> Graph:
        found = self.read(model)
        if isinstance(model, Graph) and not any(self._names):
            return model
        found = _core.model_of(found) if isinstance(found, Network) else found
        columns = getattr(model, "feature_names_in_", ()) if _is_estimator(model) else ()
        columns = model._input_names if isinstance(model, Graph) else [*map(str, columns)]
        inputs, outputs = self._names
        found = _core.with_labels(found, inputs or columns, outputs, _core.labels_of(found)[2])
        return Graph(found, () if inputs else columns)

    def read(self, model: Model) -> GraphModel | Network:
        if _is_instance(model, "torch.nn", "Module"):
            self._allow("a torch module", "input_shape", "graph_output", *_FINISH, own_head=True)
            read_module = _reader("_torch_reader", "read_module")
            shape, output = map(self._keywords.get, ("input_shape", "graph_output"))
            output = None if output is None else str(output)
            has_state = self._keywords.get("state") is not None
            return self._finished(read_module(model, shape, output, self._two_layers, has_state))
        self._keywords["input_shape"] = _shape(self._keywords.get("input_shape"))
        if _is_estimator(model):
            self._allow("a scikit-learn estimator", *_FINISH, own_head=True)
            return self._finished(
                _reader("_sklearn_reader", "read_estimator")(model, self._two_layers)
            )
        if isinstance(model, Result):
            model = getattr(model, "network", model)
        if isinstance(model, Network):
            self._allow("a Network", "strict")
            return model
        if isinstance(model, Graph):
            self._allow("a Graph")
            if self._two_layers and model._model.two_layer() is None:
                raise InputError(f"this needs two dense layers, and the model is {model!r}")
            return model._model
        if isinstance(model, tuple | list):
            self._allow("a tuple of weights", "activation", *_FINISH)
            return self._from_fields(_named_weights(model))
        if isinstance(model, Mapping):
            if "hidden_weight" in model and model.keys() <= _FIELDS:
                open_fields = {"activation"} - model.keys()
                self._allow("the fields of a Network", *_FINISH, *open_fields)
                return self._from_fields(dict(model))
            self._allow("a mapping of weights", "activation", "layers", *_FINISH)
            return self._from_mapping(model)
        call = Call(COMMAND=self._command, **self._keywords)
        if is_path(model):
            call.options["MODEL"] = path_bytes(model, "model")
            return call.run(lambda call: _core.read_model(call, self._two_layers))
        return self._from_bytes(call, _content(model))

    def _allow(self, kind: str, *names: str, own_head: bool = False) -> None:
        for name, value in self._keywords.items():
            if value is not None and value is not False and name not in names:
                raise InputError(f"`{name}` does not apply to {kind}: leave it out")
        if own_head and self._keywords.get("head") not in (None, "keep", "drop"):
            raise InputError(f"{kind} shows its own head, so `head` must be 'keep' or 'drop'")

    def _finished(self, model: GraphModel) -> GraphModel:
        call = Call(COMMAND=self._command, **{name: self._keywords.get(name) for name in _FINISH})
        return _core.finish_reading(call, model, self._two_layers)

    def _from_fields(self, values: dict[str, Any]) -> GraphModel | Network:
        if "output_weight" not in values:
            raise InputError("the mapping has hidden_weight, but no output_weight")
        guesses = []
        if self._activation is not None:
            values["activation"] = self._activation
        elif "activation" not in values:
            guesses.append(_RELU_GUESS)
        values.setdefault("hidden_bias", None)
        network = Network(**values)
        model = _core.model_of(network).with_notes(network.assumptions, guesses, (), False, False)
        finished = self._finished(model)
        # A Network keeps its activation as the user spelt it.
        return network if self._as_network else finished

    def _from_mapping(self, weights: Mapping[Any, Any]) -> GraphModel:
        # A second parametrization with no tensors shows only in a state dict's list of modules.
        for module in getattr(weights, "_metadata", ()):
            if module.endswith(("parametrizations.weight.1", "parametrizations.bias.1")):
                raise InputError(f"{module!r} is a stacked parametrization: pass the module itself")
        keywords = dict(self._keywords)
        entries: list[tuple[str, tuple[int, ...], Callable[[], Array]]] = []
        for name, value in weights.items():
            if not isinstance(name, str):
                raise InputError(f"the names of weights must be strings, not {name!r:.60}")
            if isinstance(value, Mapping):
                raise InputError(
                    f"{name!r} is a mapping itself: pass the one that holds the weights"
                )
            shaped = value if hasattr(value, "shape") else as_array(value, repr(name))
            if name == "activation" and as_array(value, name).dtype.kind == "U":
                keywords[name] = str(value) if self._activation is None else self._activation
            else:
                values = functools.partial(as_float64, value, repr(name))
                entries.append((name, tuple(map(int, shaped.shape)), values))
        return _core.read_tensors(
            Call(COMMAND=self._command, **keywords), entries, self._two_layers
        )

    def _from_bytes(self, call: Call, content: bytes) -> GraphModel:
        if not content:
            raise InputError("the model is empty")
        try:
            return call.run(lambda call: _core.read_model_bytes(call, content, self._two_layers))
        except InputError as error:
            if "its external data" not in str(error):
                raise
        raise InputError("the ONNX model keeps its weights in other files: give the model's path")


def _is_estimator(value: object) -> bool:
    return _is_instance(value, "sklearn.base", "BaseEstimator")


def _is_instance(value: object, module: str, name: str) -> bool:
    """No object can be of a type whose module was never imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _reader(module: str, name: str) -> Callable[..., GraphModel]:
    reader: Callable[..., GraphModel] = getattr(
        importlib.import_module(f"kinkbound.{module}"), name
    )
    return reader


def _shape(sizes: Sequence[int] | None) -> tuple[int, ...] | None:
    try:
        return None if sizes is None else tuple(map(operator.index, sizes))
    except TypeError:
        raise InputError(f"`input_shape` must be like (1, 28, 28), not {sizes!r:.60}") from None


def _names(names: str | Sequence[str] | None) -> list[str]:
    if names is None:
        return []
    return names.split(",") if isinstance(names, str) else [*map(str, names)]


def _named_weights(weights: Sequence[Any]) -> dict[str, Any]:
    names = ("hidden_weight", "hidden_bias", "output_weight", "output_bias", "skip")
    if not 3 <= len(weights) <= len(names):
        raise InputError(
            "a tuple of weights is (hidden_weight, hidden_bias, output_weight[, output_bias[, "
            f"skip]]), with None for no bias, and this one has length {len(weights)}"
        )
    return dict(zip(names, weights, strict=False))


def _content(model: Any) -> bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if _is_instance(model, "torch.onnx", "ONNXProgram"):
        model = model.model_proto
    if _is_instance(model, "onnx", "ModelProto"):
        return bytes(model.SerializeToString())
    raise InputError(
        f"a model cannot be of the type {type(model).__name__}: give a path, a Graph, a Network, "
        "a tuple or mapping of weights, a torch module, a scikit-learn MLP or an ONNX model"
    )
