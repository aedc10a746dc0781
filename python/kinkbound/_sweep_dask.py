"""A sweep's cells on Dask. Only lines of text travel: a cell out, and its record back."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

from . import _core, _dask
from ._call import Call

# Cells submitted at once: enough to keep each thread busy, and to make an adaptive cluster grow.
_WINDOW_PER_THREAD = 4
_LEAST_WINDOW = 16
_POLL_SECONDS = 0.02


class ClusterRun:
    """The caller's side. Dask itself runs a dead worker's cells again."""

    def __init__(self, client: object, call: Call) -> None:
        self._client = _dask.running_client(client)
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
        _dask.cancel(self._client, futures)

    def _run(self, cells: list[str]) -> Iterator[str]:
        task, waiting = _dask.task_for(__name__, "run_cell"), iter(cells)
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
            outcome = future.result()
        except Exception as error:
            error.add_note(f"The cell was {self._submitted[future]}. The same call resumes.")
            raise
        record = _dask.result_of(outcome)
        del self._submitted[future]
        future.release()
        return str(record)


def run_cell(cell: str) -> str:
    """The worker's side."""
    return _dask.WorkerCall().run(lambda call: _core.sweep_cell(call, cell))
