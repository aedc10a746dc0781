"""floor and plan, and their results."""

import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from ._call import Call
from ._core import DEFAULTS
from ._data import Data, Label, load_data
from ._errors import InputError
from ._paths import source_names
from ._progress import Progress
from ._record import Record, record
from ._result import Fields, Result, filled


@record
class FailedHypothesis(Record):
    """Why the law does not apply."""

    name: str
    reason: str


@record
class FloorResult(Result):
    """With probability 1 - delta, every such network that fits has a constant of at least `floor`.

    `floor` is None if no fit is possible, or a hypothesis fails. `test` names what proved it. If
    only a hypothesis about the network fails, `any_function` may hold a floor for every function.
    """

    floor: float | None
    fit_possible: bool
    failed_hypothesis: FailedHypothesis | None
    kinks: int | None
    test: str | None
    any_function: float | None

    def _summary(self) -> str:
        if self.failed_hypothesis:
            return f"none: the hypothesis {self.failed_hypothesis.name} fails"
        return f"L >= {self.floor!r}" if self.fit_possible else "no such network fits"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        return _failure(report) | {"test": report.get("proof", {}).get("test")}


@record
class ForcingPair(Record):
    """Two rows that help to force a floor. A distance that overflows float64 is None."""

    rows: tuple[int, int]
    share: float
    input_distance: float | None
    label_distance: float | None


@record
class DataFloorResult(Result):
    """Proved: no function with this error on these rows has a constant under `floor`.

    `floor` is infinite if no fit is possible. `fit_constant`, an estimate, is that of a found fit.
    """

    floor: float
    fit_possible: bool
    fit_constant: float | None
    least_mse: float | None
    label_variance: float | None
    pairs: tuple[ForcingPair, ...]
    cut_short: bool
    assumptions: tuple[str, ...]
    seconds: float

    def _summary(self) -> str:
        return f"L >= {self.floor!r}" if self.fit_possible else "no function fits"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        return {
            "floor": report["data_floor"] if report["fit_possible"] else math.inf,
            "pairs": [filled(ForcingPair, pair) for pair in report["pairs"]],
        }


@record
class PlanResult(Result):
    """The least width at which the law allows the constant: necessary, not sufficient.

    If no function at all has that constant, `any_function` is the floor that rules it out.
    """

    least_width: int | None
    failed_hypothesis: FailedHypothesis | None
    any_function: float | None

    def _summary(self) -> str:
        if self.any_function:
            return f"none: no function gets under {self.any_function!r}"
        if self.failed_hypothesis:
            return f"none: the hypothesis {self.failed_hypothesis.name} fails"
        return f"width >= {self.least_width}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        return _failure(report)


@overload
def floor(
    *,
    samples: int,
    dim: int,
    mse: float,
    kinks: int | None = ...,
    width: int | None = ...,
    inputs: str = ...,
    noise: float | None = ...,
    outputs: int = ...,
    delta: float = ...,
    activation: str = ...,
    positions: int = ...,
    max_width: int | None = ...,
    measured: bool = ...,
    hidden: int | Sequence[int] | None = ...,
    norms: float | Sequence[float] | None = ...,
) -> FloorResult: ...


@overload
def floor(
    *,
    data: Data,
    mse: float,
    label: Label = ...,
    labels: object = ...,
    task: str | None = ...,
    time_limit: float = ...,
    threads: int | None = ...,
    progress: Progress = ...,
) -> DataFloorResult: ...


def floor(
    *,
    mse: float,
    samples: int | None = None,
    dim: int | None = None,
    kinks: int | None = None,
    width: int | None = None,
    inputs: str = "sphere",
    noise: float | None = None,
    outputs: int = 1,
    delta: float = DEFAULTS["floor"]["delta"],
    activation: str = "relu",
    positions: int = 1,
    max_width: int | None = None,
    measured: bool = False,
    hidden: int | Sequence[int] | None = None,
    norms: float | Sequence[float] | None = None,
    data: Data = None,
    label: Label = None,
    labels: object = None,
    task: str | None = None,
    time_limit: float = DEFAULTS["floor"]["time_limit"],
    threads: int | None = None,
    progress: Progress = None,
) -> FloorResult | DataFloorResult:
    """How steep a fit with error `mse` must be.

    With `samples`, `dim`, and `kinks` or `width`: for any two-layer network of that size, on
    random data. With the widths `hidden` in their place: for a network of any depth whose layers
    have spectral norms of at most `norms`. With `data`, which is anything that `load_data` takes:
    for any function on those very points.
    """
    if mse is None:
        raise InputError("`mse` is required: the error of the fit, or 0 for an exact fit")
    # The command tells its two uses apart by the keywords that it is given.
    given = _changed(
        samples=samples,
        dim=dim,
        inputs=inputs,
        noise=noise,
        outputs=outputs,
        delta=delta,
        kinks=kinks,
        width=width,
        hidden=hidden,
        norms=norms,
        measured=measured,
        activation=activation,
        positions=positions,
        max_width=max_width,
        task=task,
        time_limit=time_limit,
        threads=threads,
    )
    call = Call(mse=mse, **given, **source_names(data=data, label=label, labels=labels))
    if data is None:
        return call.command("floor", FloorResult)
    rows = load_data(data, label=label, labels=labels)
    return call.command("floor", DataFloorResult, progress, data=rows)


def plan(
    *,
    lipschitz: float,
    samples: int,
    dim: int,
    mse: float,
    inputs: str = "sphere",
    noise: float | None = None,
    outputs: int = 1,
    delta: float = DEFAULTS["floor"]["delta"],
    activation: str = "relu",
    positions: int = 1,
) -> PlanResult:
    """How wide a network must be to fit random data with a constant of at most `lipschitz`."""
    call = Call(
        lipschitz=lipschitz,
        samples=samples,
        dim=dim,
        mse=mse,
        inputs=inputs,
        noise=noise,
        outputs=outputs,
        delta=delta,
        activation=activation,
        positions=positions,
    )
    return call.command("plan", PlanResult)


def _failure(report: Fields) -> Fields:
    failed = report.get("failed_hypothesis")
    return {"failed_hypothesis": filled(FailedHypothesis, failed) if failed else None}


def _changed(**keywords: Any) -> dict[str, Any]:
    """The keywords of `floor` that are not at their defaults."""
    defaults = floor.__kwdefaults__ or {}
    return {
        name: value
        for name, value in keywords.items()
        if defaults[name] is None or not np.array_equal(value, defaults[name])
    }
