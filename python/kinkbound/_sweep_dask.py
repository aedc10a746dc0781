"""A sweep's cells on Dask. Only lines of text travel: a cell out, and its record back."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import distributed

from . import _core
from ._call import Call
from ._errors import InputError

# Cells submitted at once: enough to keep each thread busy, and to make an adaptive cluster grow.
_WINDOW_PER_THREAD = 4
_LEAST_WINDOW = 16
_POLL_SECONDS = 0.02


class ClusterRun:
    """The caller's side. Dask itself runs a dead worker's cells again."""

    def __init__(self, client: object, call: Call) -> None:
        if not isinstance(client, distributed.Client):
            raise InputError(f"`client` must be a dask.distributed.Client, not {client!r:.60}")
        if client.status != "running":
            raise InputError(f"`client` is not running (it is {client.status}): connect a new one")
        if client.asynchronous:
            raise InputError("`client` is asynchronous: connect one with asynchronous=False")
        self._client: Any = client
        self._call = call
        self._submitted: dict[Any, str] = {}

    def records(self, cells: list[str]) -> Iterator[str]:
        """Yields each record as it arrives. Ctrl-C ends it early, and is left in the call."""
        try:
            yield from self._run(cells)
        except KeyboardInterrupt as interrupt:
            self._call.error = interrupt
        self.close()

    def close(self) -> None:
        """Cancels what has not arrived."""
        futures, self._submitted = list(self._submitted), {}
        if futures and self._client.status == "running":
            # A lost connection cancels them too, and must not hide the first exception.
            with contextlib.suppress(OSError):
                self._client.cancel(futures)

    def _run(self, cells: list[str]) -> Iterator[str]:
        task, waiting = _cell_task(_core.VERSION), iter(cells)
        start, second, threads, done, shown = time.monotonic(), -1, 0, 0, ""
        while done < len(cells):
            self._call.poll()
            if second != (second := int(time.monotonic() - start)):
                threads = sum(self._client.nthreads().values())
            room = max(_LEAST_WINDOW, _WINDOW_PER_THREAD * threads) - len(self._submitted)
            if batch := list(itertools.islice(waiting, max(room, 0))):
                futures = self._client.map(task, batch, pure=False)
                self._submitted.update(zip(futures, batch, strict=True))
            arrived = [future for future in self._submitted if future.done()]
            # Failures last, so that they cost no finished cell.
            for future in sorted(arrived, key=lambda future: future.status != "finished"):
                yield self._take(future)
                done += 1
            line = f"{done} of {len(cells)} pending cells done, {second} s"
            line += "" if threads else ", waiting for workers"
            if self._call.progress is not None and line != shown:
                self._call.progress(shown := line)
            if not arrived:
                time.sleep(_POLL_SECONDS)

    def _take(self, future: Any) -> str:
        try:
            record, worker, version = future.result()
        except Exception as error:
            error.add_note(f"The cell was {self._submitted[future]}. The same call resumes.")
            raise
        if record is None:
            raise InputError(
                f"the worker {worker} has {version}, but this process has kinkbound "
                f"{_core.VERSION}: install the same version on every worker"
            )
        del self._submitted[future]
        future.release()
        return str(record)


def _cell_task(version: str) -> Callable[[str], tuple[str | None, str, str]]:
    """A nested function that uses no global is pickled whole. So the scheduler needs no
    kinkbound, and a worker with none, or with another, can still say so."""

    def kinkbound_cell(cell: str) -> tuple[str | None, str, str]:
        from distributed import get_worker

        address = get_worker().address
        try:
            import kinkbound
        except ImportError as error:
            return None, address, f"no kinkbound that it can import ({error})"
        found = getattr(kinkbound, "__version__", "of no known version")
        if found != version:
            return None, address, f"kinkbound {found}"
        from kinkbound._sweep_dask import run_cell

        return run_cell(cell), address, found

    return kinkbound_cell


def run_cell(cell: str) -> str:
    """The worker's side."""
    return _WorkerCall().run(lambda call: _core.sweep_cell(call, cell))


class _WorkerCall(Call):
    """Dask cannot stop a running task, so the cell looks whether it is still wanted."""

    def __init__(self) -> None:
        super().__init__(threads=1)
        self._worker = distributed.get_worker()
        self._key = self._worker.get_current_task()

    def poll(self) -> None:
        super().poll()
        task = self._worker.state.tasks.get(self._key)
        closing = self._worker.status.name in ("closing", "closed")
        if closing or task is None or task.state == "cancelled":
            # Unlike an error, this is not logged, and is right even if the cell is wanted again.
            raise distributed.Reschedule
