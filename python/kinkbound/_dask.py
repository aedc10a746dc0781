"""What `sweep` and `certify` share to run tasks on Dask."""

import contextlib
from collections.abc import Callable
from typing import Any

import distributed

from . import _core
from ._call import Call
from ._errors import InputError

#: A task's result or None, the worker's address, and the kinkbound that it has.
Outcome = tuple[Any, str, str]


def running_client(client: object) -> Any:
    if not isinstance(client, distributed.Client):
        raise InputError(f"`client` must be a dask.distributed.Client, not {client!r:.60}")
    if client.status != "running":
        raise InputError(f"`client` is not running (it is {client.status}): connect a new one")
    if client.asynchronous:
        raise InputError("`client` is asynchronous: connect one with asynchronous=False")
    return client


def cancel(client: Any, futures: list[Any]) -> None:
    if futures and client.status == "running":
        # A lost connection cancels them too, and must not hide the first exception.
        with contextlib.suppress(OSError):
            client.cancel(futures)


def task_for(module: str, function: str) -> Callable[..., Outcome]:
    """A nested function that uses no global is pickled whole. So the scheduler needs no
    kinkbound, and a worker with none, or with another, can still say so."""
    version = _core.VERSION

    def kinkbound_task(*arguments: object) -> tuple[Any, str, str]:
        import importlib

        from distributed import get_worker

        address = get_worker().address
        try:
            import kinkbound
        except ImportError as error:
            return None, address, f"no kinkbound that it can import ({error})"
        found = getattr(kinkbound, "__version__", "of no known version")
        if found != version:
            return None, address, f"kinkbound {found}"
        return getattr(importlib.import_module(module), function)(*arguments), address, found

    return kinkbound_task


def result_of(outcome: Outcome) -> Any:
    result, worker, version = outcome
    if result is None:
        raise InputError(
            f"the worker {worker} has {version}, but this process has kinkbound "
            f"{_core.VERSION}: install the same version on every worker"
        )
    return result


class WorkerCall(Call):
    """Dask cannot stop a running task, so the task looks whether it is still wanted."""

    def __init__(self) -> None:
        super().__init__(threads=1)
        self._worker = distributed.get_worker()
        self._key = self._worker.get_current_task()

    def poll(self) -> None:
        super().poll()
        task = self._worker.state.tasks.get(self._key)
        closing = self._worker.status.name in ("closing", "closed")
        if closing or task is None or task.state == "cancelled":
            # Unlike an error, this is not logged, and is right even if the task is wanted again.
            raise distributed.Reschedule
