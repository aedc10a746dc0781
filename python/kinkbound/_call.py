"""One call into the library: keywords in, and progress, Ctrl-C and the result out."""

import atexit
import contextlib
import numbers
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_float64
from ._domain import Ball, Box, Domain, center_array
from ._errors import InputError, Interrupted
from ._paths import Path, is_path, path_bytes
from ._progress import Progress, progress_callback
from ._result import Result

R = TypeVar("R")
Answer = TypeVar("Answer", bound=Result)
_LISTS = {"lower", "upper", "input_scale", "output_scale", "noise"}


class Call:
    """A command's keywords, as plain values. src/python/call.cpp is the other side.

    A keyword in capitals is a positional argument. None leaves a keyword out.
    """

    def __init__(self, **keywords: object) -> None:
        self.options = {
            name: _plain(name, value) for name, value in keywords.items() if value is not None
        }
        for name in keywords.keys() & _LISTS:
            self._add_index(name, keywords[name])
        self.domains: list[Any] = []
        self.progress: Callable[[str], object] | None = None
        self.error: BaseException | None = None

    def on(self, domain: Domain | None, center: ArrayLike | Path | None) -> "Call":
        """Adds the keywords `domain` and `center`."""
        parts: list[Any] = list(domain) if isinstance(domain, list | tuple) else [domain]
        if parts and all(isinstance(part, Ball | Box) for part in parts):
            self.domains = parts
            if center is not None and getattr(parts[0], "center", None) is not None:
                raise InputError("the ball has a center already: leave `center` out")
        elif is_path(domain):
            self.options["domain"] = path_bytes(domain, "domain")
        elif domain is not None:
            raise InputError(
                "`domain` must be 'all', 'ball:R', 'sphere', 'box:LO,HI', 'model', a VNN-LIB file, "
                f"a kinkbound.Ball, a kinkbound.Box or a list of boxes, not {domain!r:.60}"
            )
        if center is not None:
            point = center if is_path(center) else center_array(center)  # type: ignore[arg-type]
            self.options["center"] = _plain("center", point)
            self._add_index("center", center)
        return self

    def _add_index(self, name: str, values: object) -> None:
        """The command matches the entries of a pandas Series by name, as it does a file's."""
        if isinstance(values, getattr(sys.modules.get("pandas"), "Series", ())):
            labels = list(getattr(values, "index", ()))
            if labels and all(isinstance(label, str) for label in labels):
                self.options[f"{name} index"] = _plain(name, labels)

    def command(
        self, name: str, result: type[Answer], progress: Progress = False, **objects: object
    ) -> Answer:
        """Runs a command. `objects` are the graphs, data and bytes that stand for its files."""
        return self.run(lambda call: result._from(_core.run(name, call, objects, None)), progress)

    def run(self, work: Callable[["Call"], R], progress: Progress = False) -> R:
        """Returns work(self), unless a callback or a signal handler raised an exception."""
        result = None
        with progress_callback(progress) as self.progress, _shutdown.delayed():
            try:
                result = work(self)
            except (Interrupted, InputError):
                if self.error is None:
                    raise
        error, self.error = self.error, None
        if type(error) is KeyboardInterrupt:
            if result is None:
                raise Interrupted("interrupted before there was an answer")
            raise Interrupted(f"this exception's .result is {result!r}", result)
        if error is not None:
            raise error
        assert result is not None
        return result

    def poll(self) -> None:
        """Called from the library, which gives Python's signal handlers their turn."""
        _shutdown.check()


def _plain(name: str, value: Any) -> object:
    """Text as bytes, a bool, an int or a float, or a list of these. The command judges them."""
    if is_path(value) or (name == "certificate" and not isinstance(value, bool)):
        return path_bytes(value, name)
    if isinstance(value, bytes | bool | np.bool_):
        return value if isinstance(value, bytes) else bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float):
        return float(value)
    items = value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind == "U" else value
    if isinstance(items, tuple | list) and any(isinstance(item, str) for item in items):
        return [_plain(name, item if isinstance(item, str | int) else str(item)) for item in items]
    array = as_float64(value, f"`{name}`")
    return array.ravel().tolist() if array.ndim > 0 else float(array)


class _Shutdown:
    """Stops the calls of daemon threads before Python ends, since ending one in C++ would abort."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._closer: int | None = None

    def check(self) -> None:
        if self._closer not in (None, threading.get_ident()):
            raise SystemExit

    @contextlib.contextmanager
    def delayed(self) -> Iterator[None]:
        with self._changed:
            self.check()
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self._closer = threading.get_ident()
            self._changed.wait_for(lambda: self._running <= 0)


_shutdown = _Shutdown()
atexit.register(_shutdown.wait)
os.register_at_fork(after_in_child=_shutdown.reset)
