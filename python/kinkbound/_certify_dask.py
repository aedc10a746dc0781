"""The open regions of `certify` on Dask. Only bytes travel: a job out, and its result back."""

import pickle
import threading
import time
import uuid
from concurrent.futures import CancelledError
from typing import Any

import distributed

from . import _core, _dask
from ._graph import Graph

_POLL_SECONDS = 0.002
_SECONDS_BETWEEN_COUNTS = 0.5


class RegionRun:
    """The caller's side, which src/python/call.cpp calls."""

    def __init__(self, client: object, graph: Graph) -> None:
        self._client = _dask.running_client(client)
        self._graph = graph
        self._shipped: Any = None
        self._name = uuid.uuid4().hex
        self._task = _dask.task_for(__name__, "expand_regions")
        self._submitted: dict[Any, int] = {}
        self._slots, self._counted = 0, -float("inf")

    def slots(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            running = self._client.status == "running"
            self._slots = sum(self._client.nthreads().values()) if running else 0
            self._counted = time.monotonic()
        return self._slots

    def submit(self, ticket: int, job: bytes) -> None:
        if self._shipped is None:
            # Unlike scattered data, a task's result can be made again when its worker dies.
            self._shipped = self._client.submit(bytes, pickle.dumps(self._graph), pure=False)
        future = self._client.submit(self._task, self._name, self._shipped, job, pure=False)
        self._submitted[future] = ticket

    def collect(self) -> list[tuple[int, bytes | None]]:
        """Dask runs a dead worker's jobs again. Where it gives up, the result is None."""
        arrived = [future for future in self._submitted if future.done()]
        if not arrived:
            time.sleep(_POLL_SECONDS)
        return [(self._submitted.pop(future), self._result(future)) for future in arrived]

    def close(self) -> None:
        """Cancels what has not arrived."""
        futures, self._submitted = list(self._submitted), {}
        _dask.cancel(self._client, futures)

    def _result(self, future: Any) -> bytes | None:
        try:
            # If its worker has died since it finished, the result would be waited for again.
            outcome = future.result(timeout=5)
        except (distributed.KilledWorker, CancelledError, TimeoutError):
            self._shipped = None
            return None
        return bytes(_dask.result_of(outcome))


_thread = threading.local()


def expand_regions(run: str, graph: bytes, job: bytes) -> bytes:
    """The worker's side. Each thread keeps the network of its last run."""
    if getattr(_thread, "run", None) != run:
        _thread.worker, _thread.run = _core.RegionWorker(pickle.loads(graph)), run
    worker: _core.RegionWorker = _thread.worker
    return _dask.WorkerCall().run(lambda call: worker.expand(call, job))
