"""certify, verify, canon and diff."""

from typing import Unpack

from numpy.typing import ArrayLike

from . import _core
from ._call import Call
from ._core import DEFAULTS
from ._domain import Domain
from ._errors import InputError
from ._load import Model, ReadOptions, load_graph, read_two_layers
from ._network_results import CanonResult, CertifyResult, DiffResult, VerifyResult
from ._paths import Path, is_path, path_bytes, source_name
from ._progress import Progress


def certify(
    model: Model,
    *,
    domain: Domain = "all",
    center: ArrayLike | Path | None = None,
    norm: float | str = 2,
    metric: str = "chord",
    output: int | None = None,
    margin: tuple[int, int] | None = None,
    gap: float = DEFAULTS["certify"]["gap"],
    time_limit: float = DEFAULTS["certify"]["time_limit"],
    memory_limit: int = DEFAULTS["certify"]["memory_limit"],
    quick: bool = False,
    at_most: float | None = None,
    certificate: bool | Path | None = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> CertifyResult:
    """Proves a bracket on the Lipschitz constant of `model`: anything that `load_graph` takes.

    `domain` is "all", "ball:R", "sphere", "box:LO,HI", a VNN-LIB file, a Ball or a Box. `norm` is
    2, "inf" or 1. The constant is that of all outputs, of one `output`, or of the `margin` between
    two. The search ends at upper <= (1 + gap) * lower, after `time_limit` seconds, at
    `memory_limit` MB, or once `at_most` is decided; `quick` does no branching. With
    `certificate=True` the result keeps the proof, and a path also saves it.
    """
    call = Call(
        MODEL=source_name(model, "model"),
        norm=norm,
        metric=metric,
        output=output,
        margin=margin,
        gap=gap,
        time_limit=time_limit,
        memory_limit=memory_limit,
        quick=quick,
        at_most=at_most,
        certificate=None if isinstance(certificate, bool) else certificate,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    graph = load_graph(model, **reading)
    keep = certificate is not None and certificate is not False
    return call.run(lambda call: CertifyResult._from(_core.certify(call, graph, keep)), progress)


def verify(
    model: Model,
    certificate: bytes | Path,
    *,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> VerifyResult:
    """Checks a certificate, as bytes or a file, with no solver. Raises CertificateRejected."""
    if not is_path(certificate) and not isinstance(certificate, bytes | bytearray | memoryview):
        raise InputError(
            f"a certificate is bytes or a path, not {certificate!r:.60}: "
            "get one from certify(model, certificate=True).certificate"
        )
    path = path_bytes(certificate, "certificate") if is_path(certificate) else None
    content = bytes(certificate) if isinstance(certificate, bytes | bytearray | memoryview) else b""
    call = Call(MODEL=source_name(model, "model"), CERTIFICATE=path, threads=threads)
    graph = load_graph(model, **reading)
    return call.run(lambda call: VerifyResult._from(_core.verify(call, graph, content)), progress)


def canon(
    model: Model,
    *,
    domain: Domain = "all",
    center: ArrayLike | Path | None = None,
    tolerance: float = 0,
    out: Path | None = None,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> CanonResult:
    """Lists the kinks in `domain`, and builds the smallest network that is equal there.

    Nearly equal kinks merge while the outputs move by at most `tolerance`. `out` saves the network.
    """
    call = Call(MODEL=source_name(model, "model"), tolerance=tolerance, out=out, threads=threads)
    call.on(domain, center)
    graph = read_two_layers(model, reading)
    return call.run(lambda call: CanonResult._from(_core.canon(call, graph)), progress)


def diff(
    a: Model,
    b: Model,
    *,
    domain: Domain = "all",
    center: ArrayLike | Path | None = None,
    norm: float | str = 2,
    metric: str = "chord",
    output: int | None = None,
    margin: tuple[int, int] | None = None,
    gap: float = DEFAULTS["diff"]["gap"],
    time_limit: float = DEFAULTS["diff"]["time_limit"],
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
    **reading: Unpack[ReadOptions],
) -> DiffResult:
    """Decides whether two networks are equal on `domain`, and bounds their difference.

    The keywords are those of `certify`. To read the two in different ways, `load_graph` each first.
    """
    call = Call(
        A=source_name(a, "a"),
        B=source_name(b, "b"),
        norm=norm,
        metric=metric,
        output=output,
        margin=margin,
        gap=gap,
        time_limit=time_limit,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    first, second = read_two_layers(a, reading), read_two_layers(b, reading)
    return call.run(lambda call: DiffResult._from(_core.diff(call, first, second)), progress)
