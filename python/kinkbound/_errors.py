"""The exceptions that kinkbound raises."""

import re
from typing import Any

_OPTION = re.compile(
    r"(?<![^ (])--(activation|at-most|batch|cancelling|center|certificate|classes|csv|data|delta"
    r"|graph-output|head|input-shape|strict"
    r"|dim|domain|gap|html|inputs|jump|kinks|labels?|layers|lipschitz|margin|max-width|measured"
    r"|memory-limit|metric|mse|near-parallel|nnet-scaling|noise|norm|out|outputs?|penalty|positions"
    r"|quick|ratio|samples|seed|spacing|steps?|task|teacher|threads|time-limit|tolerance|width)"
    r"(?![\w-])"
)


class InputError(ValueError):
    """A file, network or option that cannot be used. The message names the cause."""


class CertificateRejected(Exception):
    """A certificate that does not prove its bracket for the given network."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a call. `result` is its valid answer so far, or None if it has none."""

    def __init__(self, message: str = "interrupted", result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def library_refusal(message: str) -> InputError:
    """The library's message, with the command line's options spelt as keywords."""
    return InputError(_OPTION.sub(lambda option: f"`{option[1].replace('-', '_')}`", message))
