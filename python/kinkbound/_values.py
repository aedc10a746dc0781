"""range and sensitivity, and their results."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array
from ._call import Call
from ._core import DEFAULTS
from ._domain import Ball, Box, Domain, reported_domain
from ._load import Model, ReadOptions, fitted_to_data, load_graph, takes_shape_from_data
from ._network_results import Status, Verdict, gate_verdict
from ._paths import Path, source_name
from ._progress import Progress
from ._record import record
from ._result import Fields, Result, frame_of
from ._states import load_states, shared_command

if TYPE_CHECKING:
    from distributed import Client


def _chosen_outputs(report: Fields) -> tuple[str | int, ...]:
    names = report.get("output_names") or np.arange(report["network"]["outputs"]).tolist()
    if "margin" in report:
        return (" - ".join(str(names[k]) for k in report["margin"]),)
    return (names[report["output"]],) if "output" in report else tuple(names)


@record
class RangeResult(Result):
    """Proved: throughout `domain`, output `outputs[i]` is from `least[i]` to `most[i]`.

    It is at most `least_attained[i]` at `least_points[i]`, and at least `most_attained[i]` at
    `most_points[i]`. `verdict` answers `within`. From `verify`, `status` is "accepted".
    """

    least: Array
    most: Array
    least_attained: Array
    most_attained: Array
    least_points: Array
    most_points: Array
    outputs: tuple[str | int, ...]
    domain: Ball | Box | str
    status: Status | Literal["accepted"]
    verdict: Verdict | None
    nodes: int | None
    seconds: float | None
    assumptions: tuple[str, ...]
    certificate: bytes | None

    def _summary(self) -> str:
        return f"{len(self.least)} range(s), {self.verdict or self.status}"

    def _table(self) -> list[Fields]:
        columns = ("least", "least_attained", "most_attained", "most")
        return [
            {"output": output} | {name: getattr(self, name)[k] for name in columns}
            for k, output in enumerate(self.outputs)
        ]

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        names = [end + part for end in ("least", "most") for part in ("", "_attained", "_points")]
        return {name: np.array(report[name], np.float64) for name in names} | {
            "outputs": _chosen_outputs(report),
            "domain": reported_domain(report["domain"]),
            "verdict": gate_verdict(report),
        }


@record
class SensitivityResult(Result):
    """Proved: the most that the noise can change `outputs[i]` at row r is in a bracket, from
    `lower[r, i]` to `upper[r, i]`.

    `worst_points[i]` attains that output's greatest `lower`, near row `worst_rows[i]`. `verdict`
    answers `at_most`. From `verify`, `status` is "accepted".
    """

    lower: Array
    upper: Array
    worst_rows: NDArray[np.int64]
    worst_points: Array
    outputs: tuple[str | int, ...]
    noise: Array
    status: Status | Literal["accepted"]
    verdict: Verdict | None
    seconds: float | None
    assumptions: tuple[str, ...]
    certificate: bytes | None

    def to_frame(self) -> Any:
        """A pandas frame with a line for each row: the bracket on the largest change of any
        output, and then each output's own."""
        columns = {"lower": self.lower.max(axis=1), "upper": self.upper.max(axis=1)}
        for k, output in enumerate(self.outputs):
            columns |= {f"lower {output}": self.lower[:, k], f"upper {output}": self.upper[:, k]}
        return frame_of(columns).rename_axis("row")

    def _summary(self) -> str:
        bracket = f"{float(self.lower.max())!r} <= change <= {float(self.upper.max())!r}"
        return f"{len(self.lower)} row(s), {bracket}, {self.verdict or self.status}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        names = ("lower", "upper", "worst_points", "noise")
        return {name: np.array(report[name], np.float64) for name in names} | {
            "worst_rows": np.array(report["worst_rows"], np.int64),
            "outputs": _chosen_outputs(report),
            "verdict": gate_verdict(report),
        }


def sensitivity(
    model: Model,
    states: ArrayLike | Path,
    *,
    noise: ArrayLike | Path,
    norm: float | str = "inf",
    output: int | str | None = None,
    margin: tuple[int | str, int | str] | None = None,
    gap: float = DEFAULTS["sensitivity"]["gap"],
    time_limit: float = DEFAULTS["sensitivity"]["time_limit"],
    quick: bool = False,
    at_most: float | None = None,
    certificate: bool | Path | None = False,
    html: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    client: "Client | None" = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> SensitivityResult:
    """Proves how far noise can change each output, at each row of `states`.

    `states` is an array, a pandas frame or a file. `noise` is how far each input may move, and 0
    fixes an input. With `norm=2` the box becomes an ellipsoid. With a Dask `client`, its workers
    share the rows, and each has the whole `time_limit`.
    """
    call = Call(
        MODEL=source_name(model, "model"),
        STATES=source_name(states, "states"),
        noise=noise,
        norm=norm,
        output=output,
        margin=margin,
        gap=gap,
        time_limit=time_limit,
        quick=quick,
        at_most=at_most,
        certificate=certificate,
        html=html,
        seed=seed,
        threads=threads,
    )
    table = load_states(states)
    if takes_shape_from_data(model, reading):
        reading = fitted_to_data(model, reading, table.inputs.shape[1])
    graph = load_graph(model, **reading)
    if client is None:
        return call.command("sensitivity", SensitivityResult, progress, MODEL=graph, STATES=table)
    rows = len(table.inputs)

    def share(part: int, parts: int) -> tuple[dict[str, object], dict[str, object]]:
        own = slice(rows * part // parts, rows * (part + 1) // parts)
        states = replace(table, inputs=table.inputs[own], labels=table.labels[own])
        return {}, {"MODEL": graph, "STATES": states}

    objects: dict[str, object] = {"MODEL": graph, "STATES": table}
    cluster = client, rows, share
    return shared_command(call, "sensitivity", SensitivityResult, progress, objects, cluster)


def range(
    model: Model,
    *,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    output: int | str | None = None,
    margin: tuple[int | str, int | str] | None = None,
    gap: float = DEFAULTS["range"]["gap"],
    time_limit: float = DEFAULTS["range"]["time_limit"],
    quick: bool = False,
    within: tuple[float, float] | None = None,
    certificate: bool | Path | None = False,
    html: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> RangeResult:
    """Proves the least and the greatest value of each output on a bounded domain.

    The keywords are those of `certify`. With `within`, it stops as soon as it knows whether every
    output stays between those two limits.
    """
    call = Call(
        MODEL=source_name(model, "model"),
        lower=lower,
        upper=upper,
        clip=clip,
        output=output,
        margin=margin,
        gap=gap,
        time_limit=time_limit,
        quick=quick,
        within=within,
        certificate=certificate,
        html=html,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    return call.command("range", RangeResult, progress, MODEL=load_graph(model, **reading))
