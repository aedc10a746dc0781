"""sample and construct, and their results."""

from typing import Literal, Unpack

from ._arrays import Array
from ._call import Call
from ._data import Data, Dataset, Label, load_data
from ._domain import Ball, Box, reported_domain
from ._load import Model, ReadOptions, read_network
from ._network import Network
from ._paths import Path, source_names
from ._progress import Progress
from ._record import Record, record
from ._result import Fields, Result, filled


@record
class SampleResult(Result):
    """Rows drawn from the law's model. Every call that takes data takes this."""

    data: Dataset

    @property
    def inputs(self) -> Array:
        return self.data.inputs

    @property
    def labels(self) -> Array:
        return self.data.labels

    def _summary(self) -> str:
        return "{} x {} inputs".format(*self.inputs.shape)


@record
class Separation(Record):
    """Whether all inner products between rows are at most 1/8 in size, and the largest."""

    verdict: Literal["holds", "fails", "undecided"]
    inner_product: float
    rows: tuple[int, int]
    overlaps: int


@record
class ConstructResult(Result):
    """An explicit network. On `domain`, `upper` is proved; the other figures are not."""

    construction: str
    network: Network
    domain: Ball | Box | str
    upper: float | None
    slope_estimate: float | None
    coefficient: float
    separation: Separation | None
    max_error: float | None
    mse: float | None

    def _summary(self) -> str:
        return f"{self.construction}, {self.network.width} units"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        separation = report.get("separation")
        return {
            "domain": reported_domain(report["domain"]),
            "separation": filled(Separation, separation) if separation else None,
        }


def sample(
    *,
    samples: int,
    dim: int | None = None,
    inputs: str = "sphere",
    teacher: Model = None,
    noise: float | None = None,
    seed: int = 0,
    out: Path | None = None,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> SampleResult:
    """Draws "sphere" or "gaussian" inputs, with fair signs or a teacher's outputs as labels.

    `teacher` is a model or "random", and `noise` the variance added to it. `out` saves the rows.
    """
    network = None
    if teacher is not None and not (isinstance(teacher, str) and teacher == "random"):
        network = read_network(teacher, reading)
    elif reading:
        raise TypeError(f"unexpected keyword argument {min(reading)!r}, with no teacher to read")
    call = Call(
        **source_names(teacher=teacher),
        samples=samples,
        dim=dim,
        inputs=inputs,
        noise=noise,
        seed=seed,
        out=out,
        threads=threads,
    )
    return call.command("sample", SampleResult, progress, teacher=network)


def construct(
    kind: str,
    *,
    dim: int | None = None,
    seed: int | None = None,
    samples: int | None = None,
    data: Data = None,
    label: Label = None,
    labels: object = None,
    ratio: float | None = None,
    jump: float | None = None,
    width: int | None = None,
    cancelling: float | None = None,
    near_parallel: float | None = None,
    spacing: float | None = None,
    activation: str | None = None,
    step: float | None = None,
    mse: float | None = None,
    out: Path | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> ConstructResult:
    """Builds an explicit network. None is the default of that `kind`.

    "caps" takes `data`, or `samples`, `dim` and `seed`. "circle" takes `ratio` and `jump`.
    "planted" takes `dim`, `width`, `cancelling`, `near_parallel`, `spacing` and `seed`.
    "finite-difference" takes `activation`, `step`, `dim` and `seed`. "matching" takes the rows of
    "caps", `width`, `mse` and `seed`. `out` saves the network.
    """
    call = Call(
        KIND=kind,
        **source_names(data=data, label=label, labels=labels),
        dim=dim,
        seed=seed,
        samples=samples,
        ratio=ratio,
        jump=jump,
        width=width,
        cancelling=cancelling,
        near_parallel=near_parallel,
        spacing=spacing,
        activation=activation,
        step=step,
        mse=mse,
        out=out,
        threads=threads if kind in ("caps", "matching") else None,
    )
    rows = None if data is None else load_data(data, label=label, labels=labels)
    return call.command("construct", ConstructResult, progress, data=rows)
