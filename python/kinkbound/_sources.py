"""sample and construct, and their results."""

from typing import Literal, Unpack

from . import _core
from ._arrays import Array
from ._call import Call
from ._data import Data, Dataset, Label, load_data
from ._domain import Ball, Box, reported_domain
from ._errors import InputError
from ._load import Model, ReadOptions, read_network
from ._network import Network
from ._paths import Path, is_path, source_name
from ._progress import Progress
from ._record import Record, record
from ._result import Fields, Result, filled

_CONSTRUCTION_KEYWORDS = {
    "caps": ("samples", "dim", "seed"),
    "caps with data": ("data", "label", "labels"),
    "circle": ("ratio", "jump"),
    "planted": ("dim", "width", "cancelling", "near_parallel", "spacing", "seed"),
    "finite-difference": ("activation", "step", "dim", "seed"),
    "matching": ("samples", "dim", "width", "mse", "seed"),
    "matching with data": ("data", "label", "labels", "width", "mse", "seed"),
}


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
        dim = network.inputs if dim is None else dim
    elif reading:
        raise TypeError(f"unexpected keyword argument {min(reading)!r}, with no teacher to read")
    elif teacher is not None and noise is None:
        noise = 0
    call = Call(
        MODEL=source_name(teacher, "teacher"),
        samples=samples,
        dim=dim,
        inputs=inputs,
        noise=noise,
        seed=seed,
        out=out,
        threads=threads,
    )
    return call.run(lambda call: SampleResult._from(_core.sample(call, network)), progress)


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
    shape = dict(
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
    )
    _check_keywords(kind, **shape, data=data, label=label, labels=labels)
    call = Call(
        KIND=kind.encode(),
        DATA=source_name(data, "data"),
        labels=labels if is_path(labels) else None,
        out=out,
        threads=threads,
        **shape,
    )
    rows = None
    if data is not None:
        rows = load_data(data, label=label, labels=labels)
    elif kind in ("caps", "matching"):
        if samples is None or dim is None:
            needs = "caps need" if kind == "caps" else "matching needs"
            raise InputError(f"{needs} rows to fit: give `data`, or both `samples` and `dim`")
        seed = 0 if seed is None else seed
        rows = sample(samples=samples, dim=dim, seed=seed, threads=threads, progress=False).data
    return call.run(lambda call: ConstructResult._from(_core.construct(call, rows)), progress)


def _check_keywords(kind: str, **keywords: object) -> None:
    if kind not in ("caps", "circle", "planted", "finite-difference", "matching"):
        raise InputError(
            f"there is no construction {kind!r:.60}: "
            "use caps, circle, planted, finite-difference or matching"
        )
    form = f"{kind} with data"
    if keywords["data"] is None or form not in _CONSTRUCTION_KEYWORDS:
        form = kind
    allowed = _CONSTRUCTION_KEYWORDS[form]
    for name, value in keywords.items():
        if value is not None and name not in allowed:
            raise InputError(
                f"`{name}` does not belong to {form}, which takes {', '.join(allowed)}"
            )
