"""Checks a certificate in exact rationals, sharing no code with kinkbound.

    python tools/second_checker.py MODEL.safetensors CERTIFICATE [OTHER.safetensors]

OTHER is the second network of `diff`. docs/guide/trust.md says what is covered. The exit code is 0
if the certificate's bounds are proved, and 1 if they are not, or it is not covered.
"""

import struct
import sys
from pathlib import Path

from exact_checker.brackets import check_bracket
from exact_checker.chain import graph_fingerprint, read_chain, ridge_fingerprint
from exact_checker.problem import Problem
from exact_checker.reader import VALUES, Reader
from exact_checker.rejection import Rejected, require
from exact_checker.values import check_values


def check(model: Path, certificate: Path, other: Path | None = None) -> str:
    """Returns what is proved, or raises Rejected."""
    layers, file = read_chain(model), Reader(certificate.read_bytes())
    fingerprints = graph_fingerprint(layers), ridge_fingerprint(layers)
    require(int.from_bytes(file.take(4), "little") in fingerprints, "it is for another network")
    lower, upper = file.number(), file.number()
    problem = Problem(layers, file)
    witness = file.numbers(), file.numbers()
    method, prepared = file.method()
    require(method <= VALUES, "the method is unknown")
    if method == VALUES:
        proved = check_values(problem, file, read_chain(other) if other else None)
    else:
        require(other is None, "give a second model only for `diff`")
        problem.check_witness(*witness, lower)
        way = check_bracket(problem, file, method, prepared, upper)
        proved = [f"{float(lower)} <= L <= {float(upper)}, by {way}"]
    names = ", ".join(layer.activations[0].name for layer in problem.hidden)
    lines = f"activations: {names}", problem.question, *(f"accepted: {line}" for line in proved)
    return "\n".join(lines)


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        print(check(*map(Path, sys.argv[1:])))
    except Rejected as fault:
        sys.exit(f"not accepted: {fault}")
    except (OSError, ValueError, LookupError, ArithmeticError, struct.error) as error:
        sys.exit(f"not accepted: a file is unreadable or malformed: {error!r}")


if __name__ == "__main__":
    main()
