"""The norms claim: a convolution's norm is never accepted as less than it is."""

from dataclasses import replace

import kinkbound
import numpy as np

from .building import Specimen
from .case import Case, expect
from .certificate import GRAPH, NORMS, RIDGES, Certificate, accepted, reals
from .false_leaves import HUGE, claim
from .network import Affine

#: R^d, on which every unit is unstable, in the 2-norm, with no choices and no scales.
PLAIN_QUESTION = bytes(8)


def check_norms(case: Case, specimen: Specimen) -> None:
    dice, first = case.dice, specimen.network.nodes[0]
    assert isinstance(first, Affine)
    matrix = first.terms[0][1]
    near = kinkbound.Ball(1e-3, dice.normal(size=specimen.network.inputs))
    data = kinkbound.certify(
        specimen.graph, domain=near, time_limit=0, certificate=True, threads=case.settings.threads
    ).certificate
    assert data is not None
    true = Certificate.decode(data)
    weights = dice.uniform(1, dice.pick([1, 2]), specimen.channels)
    norm = float(np.linalg.norm(matrix / np.repeat(weights, matrix.shape[1] // len(weights)), 2))
    if norm == 0 or true.method == RIDGES:
        return

    def is_accepted(size: float) -> bool:
        leaf = claim(NORMS, HUGE, reals(((size * weights) ** 2).tolist()))
        forged = replace(
            true, lower=0, upper=HUGE, question=PLAIN_QUESTION, method=GRAPH, tree=leaf
        )
        return accepted(case, specimen, forged) is not None

    assert is_accepted(100 * np.linalg.norm(matrix)), "the forged claim does not fit this format"
    case.count("true norms accepted within 1%", is_accepted(norm * 1.01))
    expect(not is_accepted(norm * (1 - 1e-10)), f"a claim under the norm {norm!r} was accepted")
    case.count("false norms rejected")
