"""One call into the library: keywords in, and progress, Ctrl-C and the result out."""

import atexit
import contextlib
import numbers
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, as_float64
from ._domain import Ball, Box, Domain, center_array
from ._errors import InputError, Interrupted
from ._paths import Path, is_path, path_bytes
from ._progress import Progress, progress_callback

R = TypeVar("R")

_FLAGS = {"quick", "measured", "nnet_scaling", "strict"}
_LISTS = {"margin", "layers", "hidden", "norms", "input_shape"}
_TEXTS = {"activation", "certificate", "csv", "head", "html", "out"}


class Call:
    """Holds the keywords as the command line would. src/python/call.hpp is the other side.

    A keyword in capitals is a positional argument, as bytes. None leaves a keyword out.
    """

    def __init__(self, **keywords: object) -> None:
        self.options: dict[str, bytes] = {}
        self.center: Array | None = None
        self.box: tuple[Array, Array] | None = None
        self.progress: Callable[[str], object] | None = None
        self.error: BaseException | None = None
        for name, value in keywords.items():
            self._set(name, value)

    def on(self, domain: Domain | None, center: ArrayLike | Path | None) -> "Call":
        """Adds the keywords `domain` and `center`."""
        if isinstance(domain, Ball):
            if domain.center is not None and center is not None:
                raise InputError("the ball has a center already: leave `center` out")
            center = center if domain.center is None else domain.center
            domain = f"ball:{domain.radius!r}"
        elif isinstance(domain, Box):
            if center is not None:
                raise InputError("`center` moves a ball, and the domain is a box")
            if domain.lower.ndim > 0:
                self.box = domain.lower, domain.upper
            domain = f"box:{float(domain.lower.min())!r},{float(domain.upper.max())!r}"
        elif domain is not None and not is_path(domain):
            raise InputError(
                "`domain` must be 'all', 'ball:R', 'sphere', 'box:LO,HI', a VNN-LIB file, "
                f"a kinkbound.Ball or a kinkbound.Box, not {domain!r:.60}"
            )
        self._set("domain", domain)
        if center is None or is_path(center):
            self._set("center", center)
        else:
            self.center = center_array(center)  # type: ignore[arg-type]
        return self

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

    def _set(self, name: str, value: object) -> None:
        option = name if name.isupper() else "--" + name.replace("_", "-")
        if name in _FLAGS:
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"`{name}` must be True or False, not {value!r:.60}")
            if value:
                self.options[option] = b""
        elif name.isupper() and isinstance(value, bytes):
            self.options[option] = value
        elif name in _LISTS and isinstance(value, tuple | list | np.ndarray) and np.iterable(value):
            self.options[option] = b",".join(_option_text(name, part) for part in value)
        elif value is not None:
            self.options[option] = _option_text(name, value)


def _option_text(name: str, value: Any) -> bytes:
    if is_path(value) or name in _TEXTS:
        return path_bytes(value, name)
    if isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` cannot be {value}")
    if isinstance(value, numbers.Integral):
        return str(int(value)).encode()
    if not isinstance(value, float):
        value = as_float64(value, f"`{name}`")
        if value.ndim > 0:
            raise InputError(f"`{name}` takes one value, not an array")
    # The shortest decimal that reads back as the same float64. 1e6 can then be a count.
    return repr(float(value)).removesuffix(".0").encode()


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
