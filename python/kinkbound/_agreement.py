"""What the readers of live models share: their last check, and the wording of assumptions."""

from collections.abc import Callable

import numpy as np

from ._arrays import Array
from ._errors import InputError
from ._network import Network

MERGED = "consecutive affine steps are multiplied out in float64, with its rounding"


def head_left_out(name: str) -> str:
    return f"trailing {name} left out: this is the constant of the logits"


def _term_sizes(network: Network, rows: Array) -> Array:
    """For each row, the size of the terms that its outputs add up, which scales their rounding."""
    hidden = rows**2 @ network.hidden_weight.T**2 + network.hidden_bias**2 + 1
    squares = hidden @ network.output_weight.T**2 + network.output_bias**2
    if network.skip is not None:
        squares += rows**2 @ network.skip.T**2
    sizes: Array = np.sqrt(squares).max(axis=1)
    return sizes


def require_agreement(
    network: Network,
    rows: Array,
    expected: Array,
    tolerance: float,
    source: str,
    head: Callable[[Array], Array] = lambda logits: logits,
) -> None:
    """Refuses a network that does not give the model's own outputs, where those are finite."""
    finite = np.isfinite(expected).all(axis=1)
    if not finite.any():
        raise InputError(f"the {source} returns NaN or infinite values on random inputs")
    rows, expected = rows[finite], expected[finite]
    with np.errstate(over="ignore"):
        errors = np.abs(head(network(rows)) - expected).max(axis=1)
        allowed = tolerance * np.maximum(_term_sizes(network, rows), np.abs(expected).max(axis=1))
    if not (errors <= allowed).all():
        raise InputError(
            f"the {source} differs by {errors.max():.3g} on random inputs from the two-layer "
            "network that was read from it, so it does more than that: pass a kinkbound.Network"
        )
