"""sweep and its result."""

import contextlib
import itertools
import json
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._call import Call
from ._errors import InputError
from ._paths import Path, is_path, path_bytes
from ._progress import Progress
from ._record import Record, record
from ._result import Fields, Result, filled, plain_fields

if TYPE_CHECKING:
    from distributed import Client

# No more fit in a sweep. It keeps an endless range from being listed.
_MOST_VALUES = 100_000


@record
class SweepRecord(Record):
    """A finished cell: its keys of the spec, the proved bracket, and both floors.

    `form_limit` bounds the scale that `fit` trains, and not the constant. `network` is the
    path of the saved network.
    """

    samples: int
    dim: int
    width: int
    mse: float
    seed: int
    inputs: str
    penalty: str
    steps: int
    batch: int
    delta: float
    mse_reached: float
    target_met: bool
    lower: float
    upper: float
    kinks: int
    law_floor: float | None
    failed_hypothesis: str | None
    data_floor: float
    rows_outside: int
    fit_possible: bool
    under_floor: bool
    law_test: str | None
    form_limit: float | None
    matching_upper: float | None
    targets: str | None
    data_crc32: str | None
    activation: str
    network: str | None


@record
class SweepExponent(Record):
    """An estimate: the mean and standard deviation over seeds of a slope of log(upper)."""

    mean: float
    spread: float | None
    seeds: int


@record
class SweepGroup(Record):
    """The exponents in n/m, in n and in 1/m, for one dimension, target error and activation.

    `widths_above_dim` says that they span widths where this training gains almost nothing.
    """

    dim: int
    mse: float
    usable: int
    exponent: SweepExponent | None
    samples_exponent: SweepExponent | None
    width_exponent: SweepExponent | None
    activation: str
    widths_above_dim: bool


@record
class SweepResult(Result):
    """The finished cells of a sweep. `to_frame()` has one row for each."""

    file: str
    spec: Mapping[str, Any]
    cells: int
    finished: int
    missed: int
    under_floor: int
    groups: tuple[SweepGroup, ...]
    records: tuple[SweepRecord, ...]
    assumptions: tuple[str, ...]

    def _summary(self) -> str:
        warning = f", {self.under_floor} UNDER A FLOOR" if self.under_floor else ""
        return f"{self.finished} of {self.cells} cells, {self.missed} missed the target{warning}"

    def _table(self) -> list[Fields]:
        return [plain_fields(cell) for cell in self.records]

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        return {
            "groups": [_group(group) for group in report["groups"]],
            "records": [filled(SweepRecord, fields) for fields in report["records"]],
        }


def _group(fields: Fields) -> SweepGroup:
    exponents = {k: filled(SweepExponent, v) for k, v in fields.items() if k.endswith("exponent")}
    return filled(SweepGroup, fields | exponents)


def sweep(
    spec: Mapping[str, Any] | Path,
    out: Path,
    *,
    activation: str | Sequence[str] | None = None,
    networks: Path | None = None,
    client: "Client | None" = None,
    csv: Path | None = None,
    html: Path | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> SweepResult:
    """Measures the constant that training reaches over a grid of sizes.

    `spec` is a JSON file or a mapping, with a number or several for each of samples, dim, width,
    mse, seed and activation, and perhaps the path of your own table as data, with "real" or
    "random" targets. Each cell is added to the file `out` as it finishes. An existing file is
    resumed, also if the lists have grown. `networks` is a folder for the trained networks.
    The cells run on `threads` threads here, or on the workers of a Dask `client`.
    """
    path_bytes(out, "out")
    call = Call(
        SPEC=spec if is_path(spec) else None,
        out=out,
        activation=activation,
        networks=networks,
        csv=csv,
        html=html,
        threads=threads,
    )
    text = None if is_path(spec) else _spec_json(spec)
    if client is None:
        return call.command("sweep", SweepResult, progress, SPEC=text)
    if threads is not None:
        raise InputError("with a `client`, its workers set the threads: leave `threads` out")
    try:
        from ._sweep_dask import ClusterRun
    except ImportError as error:
        raise InputError(f"a `client` needs Dask: install kinkbound[dask] ({error})") from error

    def on_cluster(call: Call) -> SweepResult:
        with contextlib.closing(ClusterRun(client, call)) as run:
            return SweepResult._from(_core.run("sweep", call, {"SPEC": text}, run.records))

    return call.run(on_cluster, progress)


def _spec_json(spec: object) -> str:
    """Only changes the types. The library judges the keys and the values."""
    if not isinstance(spec, Mapping):
        raise InputError(f"`spec` must be a mapping or the path of a JSON file, not {spec!r:.60}")
    return json.dumps({str(key): _spec_entry(str(key), value) for key, value in spec.items()})


def _spec_entry(key: str, value: Any) -> object:
    if key in ("data", "labels", "networks"):
        return os.fsdecode(path_bytes(value, key))
    if isinstance(value, str | bytes | Mapping) or not np.iterable(value):
        return _spec_value(key, value)
    items: Iterable[object] = value
    values = list(itertools.islice(items, _MOST_VALUES + 1))
    if len(values) > _MOST_VALUES:
        raise InputError(f"'{key}' has over {_MOST_VALUES} values: split the sweep")
    return [_spec_value(key, item) for item in values]


def _spec_value(key: str, value: Any) -> object:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"'{key}' has {value!r:.60} where a number or a word must be")
    # Float64 holds every whole number that a spec allows.
    with contextlib.suppress(OverflowError):
        if np.isfinite(float(value)):
            return float(value)
    raise InputError(f"'{key}' has a value that is not a finite float64")
