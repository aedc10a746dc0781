"""What all results share."""

import importlib
import json
from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._arrays import Array
from ._figures import figure_file
from ._paths import Path, path_bytes
from ._record import Record, record

Fields: TypeAlias = dict[str, Any]
P = TypeVar("P", bound=Record)


@record
class Result(Record, ABC):
    """The answer of a call. `str` gives the command's report, and `to_dict` its JSON."""

    _text: str
    _json: str
    _html: str

    def to_dict(self) -> Fields:
        """What the command prints with --json, as a new dict."""
        report: Fields = json.loads(self._json)
        return report

    def to_frame(self) -> Any:
        """A pandas frame: one row with the numbers and words, unless the result is a table."""
        return frame_of(self._table())

    def save_figure(self, path: Path, index: int = 0) -> None:
        """Saves one of the plots that a notebook shows as .svg or .pdf, or all of it as .html.

        A PDF needs matplotlib.
        """
        _core.write_file(path_bytes(path, "path"), figure_file(self._html, path, index))

    def _table(self) -> list[Fields]:
        return [plain_fields(self)]

    def __str__(self) -> str:
        return self._text.rstrip("\n")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._summary()}>"

    def _repr_html_(self) -> str:
        return self._html

    @abstractmethod
    def _summary(self) -> str: ...

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        """The attributes that are not simply the report's field of the same name."""
        return {}

    @classmethod
    def _from(cls, answer: Fields) -> Self:
        """From what a function of _core returns."""
        reports = {f"_{form}": answer.pop(form) for form in ("text", "json", "html")}
        report = json.loads(reports["_json"])
        return filled(cls, report | cls._derived(report) | answer | reports)


def plain_fields(value: Record) -> Fields:
    """Its public attributes that are numbers, words or None."""
    items = vars(value).items()
    return {k: v for k, v in items if k[0] != "_" and isinstance(v, int | float | str | None)}


def frame_of(table: list[Fields] | Fields) -> Any:
    try:
        pandas = importlib.import_module("pandas")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_frame needs pandas: pip install pandas") from error
    return pandas.DataFrame(table)


def filled(cls: type[P], values: Fields) -> P:
    """A record with the values of the same names: None if absent, and lists as tuples."""
    chosen = {field.name: values.get(field.name) for field in fields(cls)}
    return cls(**{name: tuple(v) if isinstance(v, list) else v for name, v in chosen.items()})


def optional_array(values: list[float] | None) -> Array | None:
    return None if values is None else np.array(values, np.float64)
