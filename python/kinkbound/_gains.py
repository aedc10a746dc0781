"""gains and its result."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array
from ._call import Call
from ._core import DEFAULTS
from ._domain import Ball, Box, Domain, reported_domain
from ._load import Model, ReadOptions, load_graph
from ._network_results import Status, Verdict, gate_verdict
from ._paths import Path, source_name
from ._progress import Progress
from ._record import record
from ._result import Fields, Result


@record
class GainsResult(Result):
    """Proved: the slope of output i in input j is from `least[i, j]` to `most[i, j]`.

    `monotone[i, j]` is 1 where the output is proved never to fall as the input rises, -1 where it
    never rises, and 0 where neither is proved or it is constant. `open` counts the ranges that are
    not yet within the gap, and `wide[i, j]` marks them. From `verify`, `status` is "accepted", and
    those two are None. `verdict` answers `within`.
    """

    least: Array
    most: Array
    monotone: NDArray[np.int64]
    domain: Ball | Box | str
    status: Status | Literal["accepted"]
    verdict: Verdict | None
    open: int | None
    wide: NDArray[np.bool_] | None
    seconds: float | None
    assumptions: tuple[str, ...]
    certificate: bytes | None
    input_names: tuple[str, ...] | None
    output_names: tuple[str, ...] | None

    def _summary(self) -> str:
        return "{} x {} ranges, {}".format(*self.least.shape, self.status)

    def _table(self) -> list[Fields]:
        tables: dict[str, NDArray[Any]] = {
            "least": self.least,
            "most": self.most,
            "monotone": self.monotone,
        }
        if self.wide is not None:
            tables["wide"] = self.wide
        outputs = self.output_names or range(self.least.shape[0])
        inputs = self.input_names or range(self.least.shape[1])
        return [
            {"output": outputs[i], "input": inputs[j]}
            | {name: table[i, j] for name, table in tables.items()}
            for i, j in np.ndindex(self.least.shape)
        ]

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        names = ("least", "most", "monotone", "wide")
        tables = {name: np.array(report[name]) for name in names if name in report}
        return tables | {
            "domain": reported_domain(report["domain"]),
            "verdict": gate_verdict(report),
        }


def gains(
    model: Model,
    *,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    output: int | str | None = None,
    input: int | str | Sequence[int | str] | None = None,
    input_scale: ArrayLike | Path | None = None,
    output_scale: ArrayLike | Path | None = None,
    gap: float = DEFAULTS["gains"]["gap"],
    time_limit: float = DEFAULTS["gains"]["time_limit"],
    quick: bool = False,
    within: tuple[float, float] | None = None,
    certificate: bool | Path | None = False,
    html: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> GainsResult:
    """Proves the signed range of each output's slope in each input.

    The keywords are those of `certify`. With `output` or `input`, only those ranges are narrowed.
    `html` saves the table and its heat map as a page. `within` asks whether all those gains are
    between two limits.
    """
    call = Call(
        MODEL=source_name(model, "model"),
        lower=lower,
        upper=upper,
        clip=clip,
        output=output,
        input=input,
        input_scale=input_scale,
        output_scale=output_scale,
        gap=gap,
        time_limit=time_limit,
        quick=quick,
        within=within,
        certificate=certificate,
        html=html,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    return call.command("gains", GainsResult, progress, MODEL=load_graph(model, **reading))
