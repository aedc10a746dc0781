"""audit and its result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._call import Call
from ._core import DEFAULTS
from ._data import Data, Label, listed, load_named_inputs
from ._data_shapes import with_shapes
from ._domain import Ball, Box, Domain, reported_domain
from ._errors import InputError
from ._load import Model, ReadOptions, fitted_to_data, is_model, read_for, takes_shape_from_data
from ._paths import Path, is_path, source_name
from ._progress import Progress
from ._record import Record, record
from ._result import Fields, Result, frame_of, optional_array
from ._states import shared_command

if TYPE_CHECKING:
    from distributed import Client

#: The share of `time_limit` that a cluster spends on the radii, before the rest of the audit.
_CLUSTER_SHARE = 0.7
_RADII_COLUMNS = {
    "radius": "radius",
    "certified_accuracy": "accuracy",
    "attack_accuracy": "under_attack",
}


@record
class Hypothesis(Record):
    """What the data say about one hypothesis of the law."""

    name: str
    state: Literal["consistent", "violated", "not_checkable"]
    evidence: str


def _summary_row(report: Fields) -> Fields:
    classifier = report.get("classifier", {})
    row = {"model": report["file"], "accuracy": classifier.get("accuracy")}
    row |= {name: report[name] for name in ("mse", "lower", "upper")} | _floors(report)
    for entry in classifier.get("certified_accuracy", ()):
        radius = repr(float(entry["radius"])).removesuffix(".0")
        row[f"certified at {radius}"] = entry["accuracy"]
        row[f"under attack at {radius}"] = entry["under_attack"]
    return row


def _attack_distances(classifier: Fields) -> list[float]:
    left = set(classifier.get("not_attacked", ()))
    return [
        at if at is not None else np.nan if row in left else np.inf
        for row, at in enumerate(classifier.get("attack_distances", ()))
    ]


def _frame_rows(report: Fields, of: str) -> list[Fields]:
    if of == "summary":
        return [_summary_row(report)]
    if of not in ("rows", "radii") or "classifier" not in report:
        raise InputError(f"`of` is {of!r}: use 'summary', or for a classifier 'rows' or 'radii'")
    classifier = report["classifier"]
    if of == "radii":
        return [
            {name: float(entry[key]) for name, key in _RADII_COLUMNS.items()}
            for entry in classifier["certified_accuracy"]
        ]
    columns = classifier["row_classes"], classifier["radii"], _attack_distances(classifier)
    return [
        {"label": classifier["classes"][own], "radius": float(radius), "attack_distance": distance}
        for own, radius, distance in zip(*columns, strict=True)
    ]


def _floors(report: Fields) -> Fields:
    law, rows = report.get("law", {}), report["data_floor"]
    return {
        "law_floor": law.get("floor") if law.get("comparable") else None,
        "data_floor": rows["floor"] if rows["comparable"] else None,
    }


@record
class AuditResult(Result):
    """The fit, the bracket on `domain` in the 2-norm, the floors and a classifier's radii.

    `law_floor` and `data_floor` bound the same constant as the bracket, and are None where there
    is no such floor; `to_dict` also has those that hold on other domains. `rate` bounds nothing.
    Proved: within `radii[i]` of row i, its class stays strictly ahead. An attack changed it at
    `attack_distances[i]`, which is infinite if it failed, and NaN if it did not reach the row. The
    two accuracies go with the radii in `grid`.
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
    attack_distances: Array | None
    grid: Array | None
    certified_accuracy: Array | None
    attack_accuracy: Array | None
    assumptions: tuple[str, ...]
    interrupted: bool
    seconds: float

    def to_frame(self, of: Literal["summary", "rows", "radii"] = "summary") -> Any:
        """A pandas frame: one row in all, one for each row of the data, or one for each radius."""
        rows = _frame_rows(self.to_dict(), of)
        return frame_of(rows or {name: [] for name in _RADII_COLUMNS})

    def _summary(self) -> str:
        fit = f"mse {self.mse:.4g}" if self.accuracy is None else f"accuracy {self.accuracy:.4g}"
        return f"{self.lower!r} <= L <= {self.upper!r}, {fit}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        classifier = report.get("classifier", {})
        table = classifier.get("certified_accuracy")
        keys = {
            "grid": "radius",
            "certified_accuracy": "accuracy",
            "attack_accuracy": "under_attack",
        }
        curves = {
            name: None if table is None else np.array([entry[key] for entry in table], np.float64)
            for name, key in keys.items()
        }
        return (
            curves
            | _floors(report)
            | {
                "attack_distances": optional_array(_attack_distances(classifier) or None),
                "verdict": " ".join(report["verdict"]),
                "domain": reported_domain(report["domain"]),
                "kinks": report["network"].get("kinks"),
                "hypotheses": [Hypothesis(name, **h) for name, h in report["hypotheses"].items()],
                "classes": classifier.get("classes"),
                "accuracy": classifier.get("accuracy"),
                "radii": optional_array(classifier.get("radii")),
            }
        )


@record
class AuditComparison(Result):
    """Several models on the same data. `to_dict()["audits"]` has each one's whole report."""

    models: tuple[str, ...]
    lower: Array
    upper: Array
    mse: Array
    interrupted: bool

    def _summary(self) -> str:
        return f"{len(self.models)} models"

    def to_frame(self, of: Literal["summary", "rows", "radii"] = "summary") -> Any:
        """The frames of all models in one, with a column `model`."""
        audits = self.to_dict()["audits"]
        return frame_of(
            [{"model": one["file"]} | row for one in audits for row in _frame_rows(one, of)]
        )

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        audits = report["audits"]
        columns = {key: np.array([one[key] for one in audits]) for key in ("lower", "upper", "mse")}
        names = [one["file"] for one in audits]
        return columns | {"models": names, "interrupted": audits[-1]["interrupted"]}


def _several(model: Model) -> list[tuple[bytes, Model]]:
    """Names and models. Empty for one model, which may itself be a list or mapping of weights."""
    if isinstance(model, Mapping) and all(map(is_model, model.values())):
        return [(source_name(str(name), "model"), one) for name, one in model.items()]
    if isinstance(model, list | tuple) and all(map(is_model, model)):
        return [
            ((b"" if is_path(one) else b"%d: " % place) + source_name(one, "model"), one)
            for place, one in enumerate(model, 1)
        ]
    return []


def audit(
    model: Model,
    data: Data,
    *,
    label: Label = None,
    labels: object = None,
    task: str | None = None,
    classes: str | Sequence[str | float] | None = None,
    radii: ArrayLike | None = None,
    norm: float | str = 2,
    input_scale: ArrayLike | Path | None = None,
    input: int | str | Sequence[int | str] | None = None,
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
    client: "Client | None" = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Judges a network on its data, which is anything that `load_data` takes.

    It returns an AuditResult. For a list of models, or a dict of them by name, it returns an
    AuditComparison, and each model gets the whole `time_limit`.

    `classes` is the label of each output in turn. Each of `radii` is tried for each row, and
    `norm`, `input_scale` and `input` say how a radius is measured, as in `certify`. `noise` is your
    statement of the labels' variance given the input. The default `domain` is the law's if the
    inputs suit it, or else "all". `html` saves the audit as a page. If the model knows its inputs'
    names, as scikit-learn's do, columns are matched to them by name. With a Dask `client`, its
    workers share the rows of one classifier's radii.
    """
    # Labels of True and False are read as 1 and 0.
    names = [str(int(name) if isinstance(name, bool) else name) for name in listed(classes)]
    call = Call(
        DATA=source_name(data, "data"),
        labels=labels if is_path(labels) else None,
        task=task,
        classes=names,
        radii=radii,
        norm=norm,
        input_scale=input_scale,
        input=input,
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
    several = _several(model)
    graphs, modules = {}, {}
    for place, (name, one) in enumerate(several or [(source_name(model, "model"), model)], 1):
        argument = f"MODEL {place}" if several else "MODEL"
        call.options[argument] = name
        if takes_shape_from_data(one, reading):
            modules[argument] = one
        else:
            graphs[argument] = read_for("audit", one, reading)
    columns = {graph._input_names for graph in graphs.values()} - {()}
    if len(columns) > 1:
        raise InputError("the models name their inputs differently: audit them one at a time")
    data, shapes = with_shapes(data, labels) if modules else (data, [])
    rows = load_named_inputs(data, next(iter(columns), ()), label, labels)
    for argument, module in modules.items():
        fitted = fitted_to_data(module, reading, rows.inputs.shape[1], shapes)
        graphs[argument] = read_for("audit", module, fitted)
    kind = AuditComparison if several else AuditResult
    if client is None:
        return call.command("audit", kind, progress, DATA=rows, **graphs)
    if several:
        raise InputError("a `client` takes one model: audit them one at a time")
    objects: dict[str, object] = {"DATA": rows, **graphs}
    shared = {"time_limit": _CLUSTER_SHARE * time_limit}
    call.options["time_limit"] = (1 - _CLUSTER_SHARE) * time_limit

    def share(part: int, parts: int) -> tuple[dict[str, object], dict[str, object]]:
        return {"part": part, "parts": parts, **shared}, objects

    cluster = client, len(rows.inputs), share
    return shared_command(call, "audit", AuditResult, progress, objects, cluster)
