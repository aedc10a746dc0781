"""audit and its result."""

from collections.abc import Sequence
from typing import Literal, Unpack

from numpy.typing import ArrayLike

from ._arrays import Array
from ._call import Call
from ._core import DEFAULTS
from ._data import Data, Label, listed, load_named_inputs
from ._domain import Ball, Box, Domain, reported_domain
from ._load import Model, ReadOptions, load_graph
from ._paths import Path, is_path, source_name
from ._progress import Progress
from ._record import Record, record
from ._result import Fields, Result, optional_array


@record
class Hypothesis(Record):
    """What the data say about one hypothesis of the law."""

    name: str
    state: Literal["consistent", "violated", "not_checkable"]
    evidence: str


@record
class AuditResult(Result):
    """The fit, the bracket on `domain` in the 2-norm, the floors and a classifier's radii.

    `law_floor` and `data_floor` bound the same constant as the bracket, and are None where there
    is no such floor; `to_dict` also has those that hold on other domains. `rate` bounds nothing.
    Proved: within `radii[i]` of row i, its class stays strictly ahead.
    """

    verdict: str
    lower: float
    upper: float
    domain: Ball | Box | str
    task: Literal["regression", "classification"]
    mse: float
    label_variance: float
    kinks: int | None
    law_floor: float | None
    data_floor: float | None
    rate: float | None
    hypotheses: tuple[Hypothesis, ...]
    classes: tuple[str, ...] | None
    accuracy: float | None
    radii: Array | None
    assumptions: tuple[str, ...]
    interrupted: bool
    seconds: float

    def _summary(self) -> str:
        fit = f"mse {self.mse:.4g}" if self.accuracy is None else f"accuracy {self.accuracy:.4g}"
        return f"{self.lower!r} <= L <= {self.upper!r}, {fit}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        classifier = report.get("classifier", {})
        law, rows = report.get("law", {}), report["data_floor"]
        return {
            "verdict": " ".join(report["verdict"]),
            "domain": reported_domain(report["domain"]),
            "kinks": report["network"].get("kinks"),
            "law_floor": law.get("floor") if law.get("comparable") else None,
            "data_floor": rows["floor"] if rows["comparable"] else None,
            "hypotheses": [Hypothesis(name, **h) for name, h in report["hypotheses"].items()],
            "classes": classifier.get("classes"),
            "accuracy": classifier.get("accuracy"),
            "radii": optional_array(classifier.get("radii")),
        }


def audit(
    model: Model,
    data: Data,
    *,
    label: Label = None,
    labels: object = None,
    task: str | None = None,
    classes: str | Sequence[str | float] | None = None,
    norm: float | str = 2,
    noise: float | None = None,
    delta: float = DEFAULTS["audit"]["delta"],
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    html: Path | None = None,
    time_limit: float = DEFAULTS["audit"]["time_limit"],
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> AuditResult:
    """Judges a network on its data, which is anything that `load_data` takes.

    `classes` is the label of each output in turn, and `norm` that of the radii. `noise` is your
    statement of the labels' variance given the input. The default `domain` is the law's if the
    inputs suit it, or else "all". `html` saves the audit as a page. If the model knows its inputs'
    names, as scikit-learn's do, columns are matched to them by name.
    """
    # Labels of True and False are read as 1 and 0.
    names = [str(int(name) if isinstance(name, bool) else name) for name in listed(classes)]
    call = Call(
        MODEL=source_name(model, "model"),
        DATA=source_name(data, "data"),
        labels=labels if is_path(labels) else None,
        task=task,
        classes=names,
        norm=norm,
        noise=noise,
        delta=delta,
        lower=lower,
        upper=upper,
        clip=clip,
        html=html,
        time_limit=time_limit,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    graph = load_graph(model, **reading)
    rows = load_named_inputs(data, graph._input_names, label, labels)
    return call.command("audit", AuditResult, progress, MODEL=graph, DATA=rows)
