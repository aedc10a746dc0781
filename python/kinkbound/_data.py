"""Any data to a Dataset."""

import importlib
import numbers
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_array, as_float64
from ._errors import InputError
from ._paths import is_path, path_bytes
from ._record import Record, record
from ._result import Result

# See `load_data`.
Data: TypeAlias = object
Label: TypeAlias = str | int | Sequence[str | int] | None


@record
class Dataset(Record):
    """Labelled points, one a row. Labels that are words are indices into the sorted `classes`."""

    inputs: Array
    labels: Array
    classes: tuple[str, ...]
    input_names: tuple[str, ...]
    label_names: tuple[str, ...]
    assumptions: tuple[str, ...]

    def __init__(
        self,
        inputs: ArrayLike,
        labels: ArrayLike,
        classes: Sequence[str] = (),
        input_names: Sequence[str] = (),
        label_names: Sequence[str] = (),
        assumptions: Sequence[str] = (),
    ) -> None:
        points, values = _rows(inputs, "inputs"), _rows(labels, "labels")
        if len(points) != len(values):
            raise InputError(f"there are {len(points)} rows of inputs, but {len(values)} of labels")
        if len(classes) and not (
            values.shape[1] == 1 and np.isin(values, range(len(classes))).all()
        ):
            raise InputError("with classes, the labels must be one column of indices into them")
        self._assign(
            inputs=points,
            labels=values,
            classes=tuple(map(str, classes)),
            input_names=tuple(map(str, input_names)),
            label_names=tuple(map(str, label_names)),
            assumptions=tuple(assumptions),
        )

    def __repr__(self) -> str:
        rows, dim = self.inputs.shape
        labels = (
            f"{len(self.classes)} classes" if self.classes else f"{self.labels.shape[1]} label(s)"
        )
        return f"<Dataset {rows} x {dim} inputs, {labels}>"


def load_data(data: Data, *, label: Label = None, labels: object = None) -> Dataset:
    """Reads labelled points from a path, a pair (X, y), a pandas frame, a Dataset or a sample.

    `label` picks the label columns of a file or frame, by name or position; the default is the
    last. With `labels`, a second file or an array, `data` holds only inputs. Rows are matched by
    position, and axes after the first are flattened. Labels may be words. A PyTorch Dataset or
    DataLoader of pairs (inputs, label) is read once, in the order in which it yields them.
    """
    if isinstance(data, Result):
        data = getattr(data, "data", data)
    if is_path(data):
        other = None if labels is None else path_bytes(labels, "labels")
        return _core.read_dataset(path_bytes(data, "data"), [*map(str, listed(label))], other)
    if labels is not None:
        if is_path(labels):
            raise InputError("`labels` can be a file only if the data is one: give an array")
        data = (data, labels)
    if is_torch_data(data):
        data = importlib.import_module("._torch_data", __package__).read_torch_data(data)
    if _is_frame(data):
        return _split_frame(data, listed(label))
    if isinstance(data, Dataset) or (isinstance(data, tuple | list) and len(data) == 2):
        if label is not None:
            raise InputError("`label` picks columns of one file or frame: leave it out")
        return data if isinstance(data, Dataset) else _from_pair(*data)
    raise InputError(
        f"data cannot be this {type(data).__name__}: give a path, a pair (X, y) of arrays, a "
        "pandas frame, or a PyTorch Dataset or DataLoader"
    )


def load_named_inputs(data: Data, names: Sequence[str], label: Label, labels: object) -> Dataset:
    """`load_data` for a model whose inputs have these names, if any."""
    if names and _is_frame(data) and label is None and labels is None:
        others = [column for column in data.columns if str(column) not in names]
        label = others if len(others) == 1 else None
    rows = load_data(data, label=label, labels=labels)
    if not names or rows.input_names == tuple(names):
        return rows
    if set(names).isdisjoint(rows.input_names):
        remark = "the data lack the model's column names, so columns are matched by position"
        return replace(rows, assumptions=(*rows.assumptions, remark))
    for name in names:
        if (count := rows.input_names.count(name)) != 1:
            raise InputError(
                f"the model takes a column named {name!r}, and the data have {count or 'none'} "
                "among their inputs: rename the columns, or name the label's with `label`"
            )
    remark = "columns are matched to the model's inputs by name"
    if unused := [name for name in rows.input_names if name not in names]:
        remark += f", which leaves out {', '.join(map(repr, unused)):.200}"
    return replace(
        rows,
        inputs=rows.inputs[:, [rows.input_names.index(name) for name in names]],
        input_names=tuple(names),
        assumptions=(*rows.assumptions, remark),
    )


def listed(values: Any) -> list[Any]:
    """The items of a sequence, or of text with commas between them."""
    if isinstance(values, str):
        return values.split(",")
    if values is None:
        return []
    items = values.tolist() if hasattr(values, "tolist") else values
    return list(items) if np.iterable(items) else [items]


def _is_frame(value: object) -> TypeGuard[Any]:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_torch_data(value: object) -> bool:
    module = sys.modules.get("torch.utils.data")
    return module is not None and isinstance(value, module.Dataset | module.DataLoader)


def _rows(values: ArrayLike, name: str) -> Array:
    array = as_float64(values, name)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must have rows and columns, and has the shape {array.shape}")
    return array.reshape(len(array), -1).copy()


def _split_frame(frame: Any, label: list[Any]) -> Dataset:
    names = list(frame.columns)
    if len(names) < 2:
        raise InputError("the frame needs a column of inputs and a column of labels")
    # A name may have a comma in it.
    if len(label) > 1 and (whole := ",".join(map(str, label))) in names:
        label = [whole]
    chosen = [_column(names, wanted) for wanted in label] or [len(names) - 1]
    if len(set(chosen)) < len(chosen):
        raise InputError("`label` gives a column twice")
    others = [place for place in range(len(names)) if place not in chosen]
    return _from_pair(frame.iloc[:, others], frame.iloc[:, chosen])


def _column(names: list[Any], wanted: Any) -> int:
    """A name comes before a position."""
    places = [place for place, name in enumerate(names) if name == wanted]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named {wanted!r}: give `label` a position")
    if places:
        return places[0]
    if isinstance(wanted, numbers.Integral) and -len(names) <= int(wanted) < len(names):
        return int(wanted) % len(names)
    raise InputError(f"`label` is {wanted!r}, but the {len(names)} columns are {names!r:.200}")


def _from_pair(inputs: Any, labels: Any) -> Dataset:
    input_names = list(inputs.columns) if _is_frame(inputs) else []
    label_names = list(labels.columns) if _is_frame(labels) else []
    if len(label_names) == 1:
        labels = labels.iloc[:, 0]
    values, classes = _coded(_frame_values(labels))
    return Dataset(_frame_values(inputs), values, classes, input_names, label_names)


def _frame_values(table: Any) -> Any:
    """Column by column, since pandas would round large integers to a common type."""
    if not _is_frame(table) or table.shape[1] == 0:
        return table
    return np.column_stack(
        [as_float64(column, f"column {name!r}") for name, column in table.items()]
    )


def _coded(labels: Any) -> tuple[Any, list[str]]:
    """Words as indices into their sorted list. Numbers stay."""
    array = as_array(labels, "labels")
    if array.dtype.kind not in "OSUT":
        return labels, []
    if isinstance(labels, list | tuple):
        # NumPy has turned any NaN among words into the word "nan".
        array = np.array(labels, dtype=object)
    items = [
        item.decode(errors="backslashreplace") if isinstance(item, bytes) else item
        for item in array.ravel().tolist()
    ]
    if not any(isinstance(item, str) for item in items):
        return array, []
    if array.ndim == 0 or len(array) != array.size:
        raise InputError("labels that are words must be one column")
    for row, item in enumerate(items):
        if not isinstance(item, str) or not item:
            raise InputError(f"the labels are words, but row {row} is missing or no word: {item!r}")
    classes = sorted(set(items))
    places = {word: place for place, word in enumerate(classes)}
    return [places[word] for word in items], classes
