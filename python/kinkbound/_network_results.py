"""The results of certify, verify, canon and diff."""

import math
from typing import Literal

import numpy as np

from ._arrays import Array
from ._domain import Ball, Box, reported_domain
from ._network import Network
from ._record import Record, record
from ._result import Fields, Result, filled, optional_array

Status = Literal[
    "closed", "decided", "quick", "time_limit", "memory_limit", "stalled", "interrupted"
]

Verdict = Literal["proved", "refuted", "undecided"]


def gate_verdict(report: Fields) -> Verdict | None:
    """The verdict on `at_most` or `within`, if one was given."""
    verdict: Verdict | None = (report.get("at_most") or report.get("within") or {}).get("verdict")
    return verdict


@record
class Witness(Record):
    """Two points of the domain. The exact slope between them is at least `lower`."""

    x: Array
    y: Array


@record
class Part(Record):
    """The bracket on one box of a union."""

    domain: Ball | Box | str
    lower: float
    upper: float


@record
class Bracket(Result):
    """Proved: lower <= L <= upper. `gap` is upper / lower - 1, or None if that is not finite.

    On a union of boxes, L is the largest of the constants of its `parts`. `error_probability` is
    0 unless the proof is randomised. It then bounds the chance that a false upper end passes.
    """

    lower: float
    upper: float
    gap: float | None
    witness: Witness
    domain: Ball | Box | tuple[Box, ...] | str
    norm: Literal["2", "inf", "1"]
    metric: Literal["chord", "geodesic"] | None
    output: int | None
    margin: tuple[int, int] | None
    assumptions: tuple[str, ...]
    input: tuple[int, ...] | None
    output_norm: Literal["2", "inf", "1"] | None
    input_scale: tuple[float, ...] | None
    output_scale: tuple[float, ...] | None
    parts: tuple[Part, ...]
    error_probability: float

    def _summary(self) -> str:
        return f"{self.lower!r} <= L <= {self.upper!r}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        x, y = (np.array(report["witness"][name], np.float64) for name in "xy")
        parts = [
            Part(reported_domain(part["domain"]), part["lower"], part["upper"])
            for part in report.get("parts", ())
        ]
        return {
            "witness": Witness(x, y),
            "parts": parts,
            "domain": [part.domain for part in parts] or reported_domain(report["domain"]),
            "kinks": report["network"].get("kinks"),
            "error_probability": report.get("error_probability", 0.0),
            "verdict": report.get("at_most", {}).get("verdict"),
        }


@record
class VerifyResult(Bracket):
    """The bracket that a certificate proves, and the question that it answers.

    `verdict` answers `at_most`. It is "undecided" if anything is `unstated`: that lists what the
    certificate takes the model to be, where the keywords do not say so.
    """

    verdict: Literal["proved", "refuted", "undecided"] | None
    unstated: tuple[str, ...] | None


@record
class LayerBracket(Record):
    """Proved for the network up to the hidden layer that has `depth` activations before its end."""

    depth: int
    name: str
    width: int
    lower: float
    upper: float


@record
class CertifyResult(Bracket):
    """A bracket, valid whatever its `status`.

    `verdict` answers `at_most`. `norm_product` is an estimate, for comparison. `certificate` has
    the bytes of the proof, if it was asked for, and `by_layer` is empty unless it was.
    `upper_end_stopped` says that the time ran out, but that more would help little. `cause` says
    why the upper end is huge, where one node is the cause.
    """

    status: Status
    verdict: Literal["proved", "refuted", "undecided"] | None
    kinks: int | None
    norm_product: float | None
    method: Literal["two_layer", "ellipsoids", "layer_norms", "cells"]
    nodes: int
    seconds: float
    certificate: bytes | None
    upper_end_stopped: bool
    cause: str | None
    by_layer: tuple[LayerBracket, ...]

    def _summary(self) -> str:
        return f"{super()._summary()}, {self.verdict or self.status}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        layers = [filled(LayerBracket, layer) for layer in report.get("by_layer", ())]
        return Bracket._derived(report) | {"by_layer": layers}


@record
class Kink(Record):
    """One kink, and the units of the original network that bend there."""

    threshold: float
    strength: float
    units: tuple[int, ...]


@record
class CanonResult(Result):
    """`network` has one ReLU unit for each of `kinks`; `fates` tells of each original unit.

    Proved: on the domain, the outputs move by at most change + change_per_norm * |x|.
    """

    network: Network
    kinks: tuple[Kink, ...]
    fates: tuple[Literal["kept", "merged", "cancelled", "dead", "affine"], ...]
    exact: bool
    change: float
    change_per_norm: float
    assumptions: tuple[str, ...]

    def _summary(self) -> str:
        equal = "exact" if self.exact else "not exact"
        return f"{len(self.kinks)} kinks from {len(self.fates)} units, {equal}"

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        return {"kinks": [filled(Kink, kink) for kink in report["kinks"]]}


@record
class Bounds(Record):
    """Proved: lower <= the quantity <= upper. `upper` is infinite if float64 overflows."""

    lower: float
    upper: float
    status: Status | Literal["accepted"]


@record
class DiffPoint(Record):
    """Where two networks are proved to differ. Outputs that overflow float64 are None.

    Around states, `row` is the one that it lies near.
    """

    x: Array
    first: Array | None
    second: Array | None
    difference: Array | None
    row: int | None


@record
class DiffResult(Result):
    """`largest` bounds the norm of a - b on a bounded domain, and `lipschitz` its constant.

    Around states there is no `lipschitz`, and `rows_lower` and `rows_upper` bracket the largest
    difference at each row. `claim` answers `at_most`.
    """

    verdict: Literal["equal", "different", "undecided"]
    point: DiffPoint | None
    largest: Bounds | None
    lipschitz: Bounds | None
    claim: Verdict | None
    rows_lower: Array | None
    rows_upper: Array | None
    certificate: bytes | None
    assumptions: tuple[str, ...]
    seconds: float

    def _summary(self) -> str:
        return self.verdict

    @classmethod
    def _derived(cls, report: Fields) -> Fields:
        derived: Fields = {
            name: filled(Bounds, {"upper": math.inf} | report[name])
            for name in ("largest", "lipschitz")
            if name in report
        }
        if "point" in report:
            point = report["point"].items()
            arrays = {name: v if name == "row" else optional_array(v) for name, v in point}
            derived["point"] = filled(DiffPoint, arrays)
        derived |= {name: optional_array(report.get(name)) for name in ("rows_lower", "rows_upper")}
        derived["claim"] = gate_verdict(report)
        derived["assumptions"] = report["first"]["assumptions"] + report["second"]["assumptions"]
        return derived
