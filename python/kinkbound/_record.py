"""The base of every immutable value."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

from ._arrays import frozen

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Its arrays are read-only, also after pickling, and are compared by value."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Record.__post_init__(self)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(_same(value, getattr(other, name)) for name, value in vars(self).items())

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=2):
            parts = [f"{field.name}={getattr(self, field.name)!r}" for field in fields(self)]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _assign(self, **values: Any) -> None:
        """For `__init__` only."""
        vars(self).update(values)
        Record.__post_init__(self)


@dataclass_transform(frozen_default=True)
def record(cls: type[T]) -> type[T]:
    """Makes a subclass of Record a frozen dataclass. It keeps an `__init__` of its own."""
    return dataclass(frozen=True, eq=False, repr=False, init="__init__" not in vars(cls))(cls)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    return bool(not isinstance(second, np.ndarray) and first == second)
