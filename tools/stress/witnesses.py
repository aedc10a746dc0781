"""Measures a bracket's witness exactly."""

from fractions import Fraction

import kinkbound
import mpmath

from .case import expect
from .questions import Question
from .rationals import MANY_BITS, minus, root


def check_witness(
    question: Question, bracket: kinkbound.CertifyResult | kinkbound.VerifyResult
) -> None:
    """Its slope must lie in the bracket."""
    domain, value = question.domain, question.network.value
    x, y = domain.meant_point(bracket.witness.x), domain.meant_point(bracket.witness.y)
    run = minus(x, y)
    moved = {k for k, step in enumerate(run) if step}
    expect(domain.holds(x) and domain.holds(y), "the witness is outside the domain")
    if not moved:
        expect(bracket.lower == 0, "one point proves no slope")
        return
    expect(moved <= set(question.varied), "the witness moves an input that was not chosen")
    low, high = Fraction(bracket.lower) ** 2, Fraction(bracket.upper) ** 2
    slope = question.squared_slope(minus(value(x), value(y)), run)
    if not low <= slope <= high:
        with mpmath.workprec(MANY_BITS):
            slope = question.squared_slope(minus(value(x), value(y)), run)
    expect(
        low <= slope <= high,
        f"the witness's slope {root(slope)!r} is outside [{bracket.lower!r}, {bracket.upper!r}]",
    )
