"""Users' numbers to float64 arrays, with no value changed on the way."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[np.float64]

_LARGEST_EXACT_INTEGER = 2**53


def as_array(values: Any, name: str) -> NDArray[Any]:
    """`values` as a NumPy array of its own type, with no masked entry."""
    if hasattr(values, "detach") and hasattr(values, "is_floating_point"):
        values = _from_torch(values, name)
    elif hasattr(values, "toarray"):
        values = values.toarray()
    rows = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(row, np.ma.MaskedArray) and np.ma.is_masked(row) for row in rows):
        raise InputError(f"{name} has masked values; fill them in or leave their rows out")
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None


def as_float64(values: Any, name: str) -> Array:
    """A C-ordered float64 array of the same finite numbers. It may share memory with `values`."""
    if type(values) is np.ndarray and values.dtype.char in "fd" and np.isfinite(values).all():
        return np.asarray(values if values.flags.aligned else values.copy(), np.float64, "C")
    array = as_array(values, name)
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex; give real numbers")
    if array.dtype.kind == "O":
        _require_real_objects(array, name)
    elif array.dtype.kind != "f" and not np.can_cast(array.dtype, np.float64):
        raise InputError(f"{name} must hold numbers, and has the type {array.dtype}")
    try:
        with np.errstate(all="ignore"):
            result = np.require(array, np.float64, ["C", "A", "E"])
    except OverflowError:
        raise _changed(name) from None
    finite = np.isfinite(array if array.dtype.kind == "f" else result)
    if not finite.all():
        raise InputError(f"{name} has a missing, NaN or infinite value{_place(~finite)}")
    if isinstance(values, list | tuple) and (np.abs(result) >= _LARGEST_EXACT_INTEGER).any():
        # Among floats, NumPy has already rounded any large integer.
        array = np.array(values, dtype=object)
    if not _holds_exactly(result, array):
        raise _changed(name)
    return result


def rows_of(values: Any, inputs: int) -> tuple[Array, tuple[int, ...]]:
    """Inputs along the last axis as the rows of a matrix, and the lengths of the other axes."""
    points = as_float64(values, "rows")
    if points.shape[-1:] != (inputs,):
        raise InputError(
            f"the network has {inputs} inputs, and the rows have the shape {points.shape}"
        )
    return points.reshape(-1, inputs), points.shape[:-1]


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array


def _from_torch(tensor: Any, name: str) -> Any:
    try:
        tensor = tensor.detach().cpu().to_dense()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{name} is a tensor whose values cannot be read: {error}") from None


def _require_real_objects(array: NDArray[Any], name: str) -> None:
    for index, value in np.ndenumerate(array):
        if not isinstance(value, numbers.Real | np.bool_):
            place = f" at {list(index)}" if index else ""
            raise InputError(f"{name} must hold numbers, and has {value!r:.60}{place}")


def _holds_exactly(result: Array, array: NDArray[Any]) -> bool:
    if array.dtype.kind in "iu":
        large = np.abs(result) >= _LARGEST_EXACT_INTEGER
        # NumPy would compare in float64; Python compares exactly.
        return bool(array[large].tolist() == result[large].tolist())
    if array.dtype.kind == "O":
        values = [int(v) if isinstance(v, np.integer) else v for v in array.flat]
        return bool(values == result.ravel().tolist())
    return array.dtype.itemsize <= result.dtype.itemsize or bool((result == array).all())


def _place(wrong: NDArray[np.bool_]) -> str:
    return f" at {np.argwhere(wrong)[0].tolist()}" if wrong.ndim else ""


def _changed(name: str) -> InputError:
    return InputError(
        f"{name} has values that float64 cannot hold exactly; round them with .astype(float)"
    )
