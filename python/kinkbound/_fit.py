"""fit and its result."""

from numpy.typing import ArrayLike

from ._call import Call
from ._core import DEFAULTS
from ._data import Data, Label, load_data
from ._domain import Domain
from ._network import Network
from ._network_results import Bracket, Status
from ._paths import Path, is_path, source_name
from ._progress import Progress
from ._record import record


@record
class FitResult(Bracket):
    """A trained `network` and its bracket. It is the best found even if `target_met` is false.

    `form_limit`, for random signs on the sphere, bounds the trained scale and not the constant.
    """

    network: Network
    target_met: bool
    mse: float
    label_variance: float
    classes: tuple[str, ...] | None
    accuracy: float | None
    status: Status
    kinks: int
    interrupted: bool
    form_limit: float | None

    def _summary(self) -> str:
        target = "met" if self.target_met else "missed"
        return f"{super()._summary()}, mse {self.mse:.4g}, target {target}"


def fit(
    data: Data,
    *,
    width: int,
    activation: str = "relu",
    mse: float | None = None,
    lipschitz: float | None = None,
    label: Label = None,
    labels: object = None,
    task: str | None = None,
    penalty: str = "certified",
    steps: int | None = None,
    batch: int | None = None,
    domain: Domain | None = None,
    lower: ArrayLike | Path | None = None,
    upper: ArrayLike | Path | None = None,
    center: ArrayLike | Path | None = None,
    clip: tuple[float, float] | None = None,
    out: Path | None = None,
    time_limit: float = DEFAULTS["fit"]["time_limit"],
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
) -> FitResult:
    """Trains the flattest network with error `mse`, or the best fit under `lipschitz`.

    `data` is anything that `load_data` takes. `activation` is any with a bounded slope, such as
    "tanh" or "gelu". `penalty` is "certified" or "path-norm".
    `time_limit` is for narrowing the final bracket, on `domain`. `out` saves the network.
    """
    call = Call(
        DATA=source_name(data, "data"),
        labels=labels if is_path(labels) else None,
        width=width,
        activation=activation,
        mse=mse,
        lipschitz=lipschitz,
        task=task,
        penalty=penalty,
        steps=steps,
        batch=batch,
        lower=lower,
        upper=upper,
        clip=clip,
        out=out,
        time_limit=time_limit,
        seed=seed,
        threads=threads,
    ).on(domain, center)
    rows = load_data(data, label=label, labels=labels)
    return call.command("fit", FitResult, progress, DATA=rows)
