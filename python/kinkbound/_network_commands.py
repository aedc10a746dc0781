"""certify, verify, canon and diff."""

import contextlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, Unpack

from numpy.typing import ArrayLike

from . import _core
from ._call import Call
from ._core import DEFAULTS
from ._domain import Domain
from ._errors import InputError
from ._gains import GainsResult
from ._load import Model, ReadOptions, load_graph, read_for, read_two_layers
from ._network_results import CanonResult, CertifyResult, DiffResult, VerifyResult
from ._paths import Path, is_path, path_bytes, source_name
from ._progress import Progress
from ._states import load_states
from ._values import RangeResult, SensitivityResult

if TYPE_CHECKING:
    from distributed import Client

Verified: TypeAlias = VerifyResult | GainsResult | RangeResult | SensitivityResult | DiffResult
#: A field that only that kind of report has.
_VERIFIED_BY_FIELD: dict[str, type[Verified]] = {
    "monotone": GainsResult,
    "least_points": RangeResult,
    "worst_rows": SensitivityResult,
    "largest": DiffResult,
}


def certify(
    model: Model,
    *,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    norm: float | str = 2,
    metric: str = "chord",
    output: int | str | None = None,
    margin: tuple[int | str, int | str] | None = None,
    input: int | str | Sequence[int | str] | None = None,
    output_norm: float | str | None = None,
    input_scale: ArrayLike | Path | None = None,
    output_scale: ArrayLike | Path | None = None,
    gap: float = DEFAULTS["certify"]["gap"],
    time_limit: float = DEFAULTS["certify"]["time_limit"],
    memory_limit: int = DEFAULTS["certify"]["memory_limit"],
    quick: bool = False,
    at_most: float | None = None,
    certificate: bool | Path | None = False,
    by_layer: bool = False,
    html: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    client: "Client | None" = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> CertifyResult:
    """Proves a bracket on the Lipschitz constant of `model`: anything that `load_graph` takes.

    `domain` is "all" (the default), "ball:R", "sphere", "box:LO,HI", "model" for the box in the
    model's file, a VNN-LIB file, a Ball, a Box, or a list of boxes for the largest constant on any
    of them. `lower` and `upper` give a box too. `center` moves a ball or a box, and `clip` then
    cuts a box down. `norm` and `output_norm` are 2, "inf" or 1, and the scales give each
    coordinate's unit. The constant is that of all outputs, of one `output`, or of the `margin`
    between two, where only the inputs in `input` may differ.

    The search ends at upper <= (1 + gap) * lower, after `time_limit` seconds, at
    `memory_limit` MB, or once `at_most` is decided; `quick` does no branching. With
    `certificate=True` the result keeps the proof, and a path also saves it. The workers of a Dask
    `client` join in the search, beside this process's `threads`.

    `by_layer` also brackets the network up to each hidden layer, in at most half of the time.
    `html` saves the result as a page with plots.
    """
    call = Call(
        MODEL=source_name(model, "model"),
        lower=lower,
        upper=upper,
        clip=clip,
        norm=norm,
        metric=metric,
        output=output,
        margin=margin,
        input=input,
        output_norm=output_norm,
        input_scale=input_scale,
        output_scale=output_scale,
        gap=gap,
        time_limit=time_limit,
        memory_limit=memory_limit,
        quick=quick,
        at_most=at_most,
        certificate=certificate,
        by_layer=by_layer,
        html=html,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    graph = load_graph(model, **reading)
    if client is None:
        return call.command("certify", CertifyResult, progress, MODEL=graph)
    try:
        from ._certify_dask import RegionRun
    except ImportError as error:
        raise InputError(f"a `client` needs Dask: install kinkbound[dask] ({error})") from error

    def on_cluster(call: Call) -> CertifyResult:
        with contextlib.closing(RegionRun(client, graph)) as run:
            return CertifyResult._from(_core.run("certify", call, {"MODEL": graph}, run))

    return call.run(on_cluster, progress)


def verify(
    model: Model,
    certificate: bytes | Path,
    *,
    other: Model | None = None,
    at_most: float | None = None,
    within: tuple[float, float] | None = None,
    states: ArrayLike | Path | None = None,
    noise: ArrayLike | Path | None = None,
    noise_norm: float | str | None = None,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    norm: float | str | None = None,
    metric: str | None = None,
    output: int | str | None = None,
    margin: tuple[int | str, int | str] | None = None,
    input: int | str | Sequence[int | str] | None = None,
    output_norm: float | str | None = None,
    input_scale: ArrayLike | Path | None = None,
    output_scale: ArrayLike | Path | None = None,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> Verified:
    """Checks a certificate, as bytes or a file, with no solver. Raises CertificateRejected.

    Given any keyword of `certify`'s question, it also raises that unless the certificate answers
    just that question. The same goes for `states` and `noise`. A certificate from `gains`, `range`,
    `sensitivity` or `diff` gives that call's kind of result. One from `diff` needs the second
    network as `other`.
    """
    if not is_path(certificate) and not isinstance(certificate, bytes | bytearray | memoryview):
        raise InputError(
            f"a certificate is bytes or a path, not {certificate!r:.60}: "
            "get one from certify(model, certificate=True).certificate"
        )
    path = path_bytes(certificate, "certificate") if is_path(certificate) else None
    content = (
        bytes(certificate) if isinstance(certificate, bytes | bytearray | memoryview) else None
    )
    call = Call(
        MODEL=source_name(model, "model"),
        CERTIFICATE=path,
        other=None if other is None else source_name(other, "other"),
        at_most=at_most,
        within=within,
        states=None if states is None else source_name(states, "states"),
        noise=noise,
        noise_norm=noise_norm,
        lower=lower,
        upper=upper,
        clip=clip,
        norm=norm,
        metric=metric,
        output=output,
        margin=margin,
        input=input,
        output_norm=output_norm,
        input_scale=input_scale,
        output_scale=output_scale,
        threads=threads,
    ).on(domain, center)
    objects: dict[str, object] = {
        "MODEL": read_for("verify", model, reading),
        "CERTIFICATE": content,
        "other": None if other is None else read_for("verify", other, reading),
        "states": None if states is None else load_states(states),
    }

    def check(call: Call) -> Verified:
        answer = _core.run("verify", call, objects, None)
        report = json.loads(answer["json"])
        kinds = (kind for field, kind in _VERIFIED_BY_FIELD.items() if field in report)
        return next(kinds, VerifyResult)._from(answer)

    return call.run(check, progress)


def canon(
    model: Model,
    *,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    tolerance: float = 0,
    out: Path | None = None,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> CanonResult:
    """Lists the kinks in `domain`, and builds the smallest network that is equal there.

    Nearly equal kinks merge while the outputs move by at most `tolerance`. `out` saves the network.
    """
    call = Call(
        MODEL=source_name(model, "model"),
        lower=lower,
        upper=upper,
        clip=clip,
        tolerance=tolerance,
        out=out,
        threads=threads,
    ).on(domain, center)
    return call.command("canon", CanonResult, progress, MODEL=read_two_layers(model, reading))


def diff(
    a: Model,
    b: Model,
    *,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    states: ArrayLike | Path | None = None,
    noise: ArrayLike | Path | None = None,
    noise_norm: float | str | None = None,
    norm: float | str = 2,
    metric: str = "chord",
    output: int | str | None = None,
    margin: tuple[int | str, int | str] | None = None,
    gap: float = DEFAULTS["diff"]["gap"],
    time_limit: float = DEFAULTS["diff"]["time_limit"],
    at_most: float | None = None,
    certificate: bool | Path | None = False,
    html: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> DiffResult:
    """Decides whether two networks are equal on `domain`, and bounds their difference.

    In place of a domain, `states` and `noise` compare them around each row, as in `sensitivity`.
    `at_most` asks about the largest difference. The other keywords are those of `certify`. To read
    the two in different ways, `load_graph` each first.
    """
    call = Call(
        A=source_name(a, "a"),
        B=source_name(b, "b"),
        lower=lower,
        upper=upper,
        clip=clip,
        states=None if states is None else source_name(states, "states"),
        noise=noise,
        noise_norm=noise_norm,
        norm=norm,
        metric=metric,
        output=output,
        margin=margin,
        gap=gap,
        time_limit=time_limit,
        at_most=at_most,
        certificate=certificate,
        html=html,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    first, second = load_graph(a, **reading), load_graph(b, **reading)
    table = None if states is None else load_states(states)
    return call.command("diff", DiffResult, progress, A=first, B=second, states=table)
