"""One line of progress, drawn over itself."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import TextIO, TypeAlias

from ._errors import InputError

Progress: TypeAlias = bool | Callable[[str], object] | None


class _LiveLine:
    """Uses only carriage returns, which terminals and notebooks both understand."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._length = 0

    def draw(self, line: str) -> None:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            # A line that wraps could not be drawn over.
            if self._stream.isatty():
                line = line[: (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1]
        line = line.ljust(self._length)
        self._length = len(line)
        self._write("\r" + line)

    def wipe(self) -> None:
        if self._length:
            self._write("\r" + " " * self._length + "\r")

    def _write(self, text: str) -> None:
        # A closed stream is no reason to lose the result.
        with contextlib.suppress(OSError, ValueError):
            self._stream.write(text)
            self._stream.flush()


@contextlib.contextmanager
def progress_callback(progress: Progress) -> Iterator[Callable[[str], object] | None]:
    """What receives the lines for the keyword `progress`."""
    if callable(progress):
        yield progress
        return
    if progress is not None and not isinstance(progress, bool):
        raise InputError(f"`progress` must be None, a bool or a function, not {progress!r:.60}")
    # Notebooks colour standard error as a warning.
    stream = sys.stdout if _in_notebook() else sys.stderr
    if stream is None or not (_is_watched(stream) if progress is None else progress):
        yield None
        return
    line = _LiveLine(stream)
    try:
        yield line.draw
    finally:
        line.wipe()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _is_watched(stream: TextIO) -> bool:
    with contextlib.suppress(ValueError, AttributeError):
        return _in_notebook() or (stream.isatty() and os.environ.get("TERM") != "dumb")
    return False
