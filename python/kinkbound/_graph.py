"""A network of any depth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, rows_of
from ._network import Network
from ._paths import Path, path_bytes
from ._steps import Steps


class Graph:
    """Linear steps and activations, joined with no cycle. Get one from `load_graph`.

    It is immutable, and keeps each step as the model stored it. Call it to evaluate it.
    """

    __slots__ = ("_input_names", "_model")

    def __init__(self, model: _core.GraphModel, input_names: Sequence[str] = ()) -> None:
        if not isinstance(model, _core.GraphModel):
            raise TypeError("a Graph comes from kinkbound.load_graph(model)")
        self._model = model
        self._input_names = tuple(input_names)

    @property
    def inputs(self) -> int:
        return self._model.sizes()[0]

    @property
    def outputs(self) -> int:
        return self._model.sizes()[1]

    @property
    def depth(self) -> int:
        """The most activations on a path from the input to the output."""
        return self._model.sizes()[2]

    @property
    def units(self) -> int:
        """How many values pass through an activation."""
        return self._model.sizes()[3]

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What the reader assumed or left out."""
        return self._model.notes()[0]

    @property
    def input_names(self) -> tuple[str, ...]:
        """One for each input, or none."""
        return _core.labels_of(self._model)[0]

    @property
    def output_names(self) -> tuple[str, ...]:
        return _core.labels_of(self._model)[1]

    def __call__(self, rows: ArrayLike) -> Array:
        """The outputs in float64, for inputs along the last axis of `rows`."""
        points, shape = rows_of(rows, self.inputs)
        return self._model.evaluate(points).reshape(*shape, self.outputs)

    def save(self, path: Path) -> None:
        """Writes the function to an .onnx file in float64, atomically."""
        _core.save_graph(self._model, path_bytes(path, "path"))

    def __repr__(self) -> str:
        inputs, outputs, depth, units = self._model.sizes()
        return f"<Graph {inputs} -> {units} units, {depth} deep -> {outputs}>"

    def __reduce__(self) -> tuple[Any, ...]:
        form = self._model.two_layer() or self._model.nodes()
        return (
            _restored,
            (self.inputs, form, self._model.notes(), self._input_names),
            (self._model.box(), _core.labels_of(self._model), _core.state_of(self._model)),
        )

    def __setstate__(self, parts: tuple[Any, ...]) -> None:
        box, labels, *states = parts  # a pickle from version 0.2 has no state
        self._model = _core.with_labels(self._model.with_box(*box), *labels)
        for state in states:
            self._model = _core.with_state(self._model, *state)


def _restored(
    inputs: int, form: Network | list[Any], notes: "_core._Notes", input_names: tuple[str, ...]
) -> Graph:
    if isinstance(form, Network):
        return Graph(_core.model_of(form).with_notes(*notes), input_names)
    steps = Steps(inputs)
    builder = steps.builder
    values = [0]
    for name, bias, rule, terms in form:
        builder.name(name)
        parts = [
            getattr(builder, method)(
                values[source], *arguments, bias if place == 0 else np.zeros(len(bias))
            )
            for place, (source, (method, *arguments)) in enumerate(terms)
        ]
        total = steps.total(parts or [steps.gather(0, np.full(len(bias), -1), bias)])
        if isinstance(rule, str):
            values.append(builder.couple(total, rule))
        else:
            values.append(builder.activate(total, rule) if rule else total)
    return Graph(builder.finish(values[-1]).with_notes(*notes), input_names)
