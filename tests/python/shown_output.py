"""Compares the output that a page of the manual shows with what was printed.

Words must be equal, and numbers near. Spacing is ignored, and `...` stands for any text.
"""

import math
import re

#: Threads and the processor's rounding move a closed bracket by its gap, and a training by more.
TOLERANCE = 0.02
#: Numbers under this are rounding errors.
NEGLIGIBLE = 1e-12
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
#: A gap follows from the bracket's ends, which are compared.
UNREPEATABLE = re.compile(rf"gap {NUMBER}%|[\d,]+ nodes?,|{NUMBER} s\b")


def tokens(text: str) -> list[str]:
    return re.findall(rf"{NUMBER}|\w+|\S", UNREPEATABLE.sub("", text))


def same(shown: str, printed: str) -> bool:
    if re.fullmatch(NUMBER, shown) and re.fullmatch(NUMBER, printed):
        return math.isclose(float(shown), float(printed), rel_tol=TOLERANCE, abs_tol=NEGLIGIBLE)
    return shown == printed


def first_difference(shown: str, printed: str) -> str | None:
    """Names the first passage of `shown` that is not in its place in `printed`."""
    passages = shown.split("...")
    rest = tokens(printed)
    for number, passage in enumerate(passages):
        wanted = tokens(passage)
        starts = range(len(rest) - len(wanted) + 1)
        if number == len(passages) - 1:
            starts = starts[-1:]
        for start in starts:
            if (number > 0 or start == 0) and all(map(same, wanted, rest[start:])):
                rest = rest[start + len(wanted) :]
                break
        else:
            return f"Not printed: {' '.join(passage.split())}"
    return None
