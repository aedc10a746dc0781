"""What the readers of live models share: their last check, and the wording of assumptions."""

from collections.abc import Callable

import numpy as np

from ._arrays import Array
from ._core import GraphModel
from ._errors import InputError
from ._network import Network

MERGED = "consecutive affine steps are multiplied out in float64, with its rounding"
ROUNDED = "constants that the model works out, such as 1 / x, are rounded to float64"


def term_sizes(network: Network, rows: Array) -> Array:
    """For each row, the size of the terms that its outputs add up, which scales their rounding."""
    with np.errstate(over="ignore"):
        hidden = rows**2 @ network.hidden_weight.T**2 + network.hidden_bias**2 + 1
        squares = hidden @ network.output_weight.T**2 + network.output_bias**2
        if network.skip is not None:
            squares += rows**2 @ network.skip.T**2
    sizes: Array = np.sqrt(squares).max(axis=1)
    return sizes


def require_agreement(
    model: GraphModel,
    rows: Array,
    expected: Array,
    sizes: Array,
    tolerance: float,
    source: str,
    head: Callable[[Array], Array] = lambda logits: logits,
) -> None:
    """Refuses a reading that does not give the model's own outputs, where those are finite.

    `sizes` has, for each row, the size of the values that scale the model's rounding.
    """
    finite = np.isfinite(expected).all(axis=1)
    if not finite.any():
        raise InputError(f"the {source} returns NaN or infinite values on random inputs")
    rows, expected = rows[finite], expected[finite]
    with np.errstate(over="ignore"):
        errors = np.abs(head(model.evaluate(rows)) - expected).max(axis=1)
        allowed = tolerance * np.maximum(sizes[finite], np.abs(expected).max(axis=1))
    if not (errors <= allowed).all():
        raise InputError(
            f"the {source} differs by {errors.max():.3g} on random inputs from the network that "
            "was read from it, so it does more than that: export it to ONNX"
        )
