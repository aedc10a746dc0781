"""The shape of a torch module's input, where the data show it."""

import importlib
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import as_float64
from ._data import Data, is_torch_data
from ._errors import InputError
from ._paths import is_path, path_bytes


def _joined(parts: Mapping[Any, Any]) -> tuple[Any, dict[Any, tuple[int, ...]]]:
    arrays = {key: as_float64(part, f"the inputs' {key!r}") for key, part in parts.items()}
    counts = {array.shape[:1] for array in arrays.values()}
    if len(counts) != 1 or counts & {(), (0,)}:
        raise InputError("the parts of the inputs must have rows, and all the same number")
    table = np.concatenate([array.reshape(len(array), -1) for array in arrays.values()], 1)
    return table, {key: array.shape[1:] or (1,) for key, array in arrays.items()}


def _stored_shapes(path: Any) -> list[tuple[int, ...]]:
    """Of the arrays in a NumPy file. Any other file holds a flat table."""
    try:
        stored = np.load(path_bytes(path, "data"), mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return [stored.shape[1:]]
        with stored:
            return [stored[name].shape[1:] for name in stored]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return []


def with_shapes(data: Data, labels: object) -> tuple[Data, list[Any]]:
    """The data as `load_data` takes them, and the shapes that one row of inputs may have.

    A DataLoader is read, since it may yield its rows only once, and a dict of inputs is joined.
    """
    if is_path(data):
        return data, _stored_shapes(data)
    if labels is None and is_torch_data(data):
        data = importlib.import_module("._torch_data", __package__).read_torch_data(data)
    inputs, *rest = data if labels is None and isinstance(data, tuple | list) and data else [data]
    if isinstance(inputs, Mapping):
        table, shapes = _joined(inputs)
        return (table, *rest) if rest else table, [shapes]
    if hasattr(inputs, "shape"):
        return data, [tuple(inputs.shape[1:])]
    return data, [as_float64(inputs, "inputs").shape[1:]] if isinstance(inputs, list) else []
