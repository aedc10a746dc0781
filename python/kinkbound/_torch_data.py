"""A PyTorch Dataset or DataLoader as one array of inputs and one of labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from ._arrays import Array, as_array, as_float64
from ._errors import InputError

#: A stream may have no end, so reading stops at 4 GB of float64.
_MOST_VALUES = 2**29
_LABEL_KEYS = ("label", "labels", "target", "targets", "y")


def _items(data: Any) -> Iterable[Any]:
    if isinstance(data, torch.utils.data.DataLoader | torch.utils.data.IterableDataset):
        return (item for item in data)
    if not hasattr(data, "__len__"):
        raise InputError("the Dataset has no length: give it `__len__`, or pass a DataLoader")
    return (data[index] for index in range(len(data)))


def _pair(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping) and len(item) == 2:
        labels = [key for key in item if key in _LABEL_KEYS]
        if len(labels) == 1:
            return next(value for key, value in item.items() if key != labels[0]), item[labels[0]]
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    raise InputError(
        f"each item of the data must be a pair (inputs, label), and one is this "
        f"{type(item).__name__}: {item!r:.60}"
    )


def _batches(data: Any) -> Iterator[tuple[Array, Any]]:
    batched = getattr(data, "batch_sampler", None) is not None
    for item in _items(data):
        inputs, labels = _pair(item)
        rows, values = as_float64(inputs, "inputs").copy(), as_array(labels, "labels").copy()
        yield (rows, values) if batched else (rows[np.newaxis], values[np.newaxis])


def read_torch_data(data: Any) -> tuple[Array, Any]:
    """One pass, in the order in which it yields its rows."""
    inputs: list[Array] = []
    labels: list[Any] = []
    count = 0
    for rows, values in _batches(data):
        if rows.ndim == 0 or values.shape[:1] != rows.shape[:1]:
            raise InputError(f"a batch has inputs {rows.shape}, but labels {values.shape}")
        if inputs and (rows.shape[1:], values.shape[1:]) != (
            inputs[0].shape[1:],
            labels[0].shape[1:],
        ):
            raise InputError(f"item {len(inputs)} of the data has another shape than the first")
        count += rows.size
        if count > _MOST_VALUES:
            raise InputError("the data have over 2^29 input values, the limit: pass a Subset")
        inputs.append(rows)
        labels.append(values)
    if not inputs:
        raise InputError("the data have no rows")
    return np.concatenate(inputs), np.concatenate(labels)
