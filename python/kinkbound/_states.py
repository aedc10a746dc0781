"""Tables of states, and the commands that share a table's rows on a cluster."""

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arrays import as_float64
from ._call import Answer, Call
from ._data import Dataset, _is_frame
from ._errors import InputError, Interrupted
from ._paths import is_path, path_bytes
from ._progress import Progress

if TYPE_CHECKING:
    from ._rows_dask import Share


def load_states(states: Any) -> Dataset:
    """From a path, a pandas frame, or an array with one state a row. Its labels are zeros."""
    if is_path(states):
        return _core.read_points(path_bytes(states, "states"))
    names: list[str] = []
    if _is_frame(states):
        # A log may have columns of dates or words, which no network takes.
        states = states.select_dtypes(["number", "bool"])
        if all(isinstance(name, str) for name in states.columns):
            names = list(states.columns)
    rows = np.atleast_2d(as_float64(states, "states"))
    return Dataset(rows, np.zeros(len(rows)), input_names=names)


def shared_command(
    call: Call,
    name: str,
    result: type[Answer],
    progress: Progress,
    objects: dict[str, object],
    cluster: tuple[object, int, "Share"],
) -> Answer:
    """As `Call.command`. `cluster` has the client, the number of rows, and how to share them."""
    try:
        from ._rows_dask import findings
    except ImportError as error:
        raise InputError(f"a `client` needs Dask: install kinkbound[dask] ({error})") from error
    client, rows, share = cluster

    def on_cluster(call: Call) -> Answer:
        try:
            found = findings(client, call, name, rows, share)
        except KeyboardInterrupt:
            raise Interrupted("interrupted before there was an answer") from None
        return result._from(_core.run(name, call, objects | found, None))

    return call.run(on_cluster, progress)
