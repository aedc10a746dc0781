"""A table's rows on Dask. Each thread of the cluster searches one share of them."""

import time
from collections.abc import Callable
from typing import Any

from . import _core, _dask
from ._call import Call

_POLL_SECONDS = 0.02
#: A share's own keywords and objects, given its number and how many there are.
Share = Callable[[int, int], tuple[dict[str, object], dict[str, object]]]


def findings(client: Any, call: Call, command: str, rows: int, share: Share) -> dict[str, bytes]:
    """The objects that hand all findings to the caller's own command. Raises KeyboardInterrupt."""
    client, start = _dask.running_client(client), time.monotonic()

    def wait(state: str) -> None:
        call.poll()
        if call.progress is not None:
            call.progress(f"{state}, {time.monotonic() - start:.0f} s")
        time.sleep(_POLL_SECONDS)

    while not (threads := sum(client.nthreads().values())):
        wait("waiting for workers")
    # A worker saves no file, but keeps its proofs if the caller does.
    options = {name: value for name, value in call.options.items() if name != "html"}
    options |= {"as_worker": True, "threads": 1, "certificate": bool(options.get("certificate"))}
    parts, task = min(threads, rows), _dask.task_for(__name__, "run_share")
    futures: list[Any] = []
    try:
        for part in range(parts):
            own, objects = share(part, parts)
            job = client.scatter([(command, options | own, call.domains, objects)], hash=False)[0]
            futures.append(client.submit(task, job, pure=False))
        while (done := sum(future.done() for future in futures)) < parts:
            for future in futures:
                if future.status == "error":
                    future.result()
            wait(f"{done} of {parts} shares of the rows done")
        results = [_dask.result_of(future.result()) for future in futures]
    finally:
        _dask.cancel(client, futures)
    call.options["worker_seconds"] = time.monotonic() - start
    return {f"FINDINGS {place}": result for place, result in enumerate(results, 1)}


def run_share(job: tuple[str, dict[str, object], list[Any], dict[str, object]]) -> bytes:
    """The worker's side."""
    call = _dask.WorkerCall()
    command, call.options, call.domains, objects = job
    return bytes(call.run(lambda call: _core.run(command, call, objects, None)["certificate"]))
