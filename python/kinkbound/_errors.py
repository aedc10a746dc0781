"""The exceptions that kinkbound raises."""

from typing import Any


class InputError(ValueError):
    """A file, network or option that cannot be used. The message names the cause."""


class CertificateRejected(Exception):
    """A certificate that does not prove its bracket for the given network."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a call. `result` is its valid answer so far, or None if it has none."""

    def __init__(self, message: str = "interrupted", result: Any = None) -> None:
        super().__init__(message)
        self.result = result
