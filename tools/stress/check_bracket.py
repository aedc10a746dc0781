"""`certify` and `verify`."""

from fractions import Fraction
from typing import Any

import kinkbound
import mpmath

from .building import Specimen
from .case import Case, expect
from .certificate import Certificate, features
from .false_leaves import check_false_leaves
from .mutations import check_changed_witnesses, check_damage, check_understatements
from .questions import Question
from .rationals import MANY_BITS, Array, root
from .steepest import MANY_INPUTS, Slope, steepest
from .witnesses import check_witness


def note_stall(
    case: Case, specimen: Specimen, result: kinkbound.CertifyResult, options: dict[str, Any]
) -> None:
    if specimen.extreme or "gap" in options or result.lower <= 1e-9:
        case.count("stalls that rounding may explain")
    else:
        case.outcome.find("stall", f"at [{result.lower!r}, {result.upper!r}]")


def check_upper_end(case: Case, question: Question, upper: float, hint: Array) -> Slope | None:
    slope, squared = steepest(case, question, hint), Fraction(upper) ** 2
    if slope is None:
        return None
    if slope.squared > squared:
        with mpmath.workprec(MANY_BITS):
            slope = slope._replace(squared=question.squared_slope_at(slope.point, slope.direction))
    case.tell(f"the oracle's slope is {root(slope.squared)!r}")
    expect(slope.squared <= squared, f"the upper end is under the slope {root(slope.squared)!r}")
    near = squared <= slope.squared * Fraction(102, 100)
    case.count("upper ends within 1% of the oracle's slope", near)
    return slope


def check_bracket(case: Case, specimen: Specimen) -> None:
    question = Question(case.dice, specimen, may_be_sphere=True)
    question.draw_norm()
    question.draw_inputs()
    question.draw_output_scale()
    question.draw_outputs()
    wide = specimen.network.inputs >= MANY_INPUTS
    efforts: list[dict[str, Any]] = [{}, {}, {}, {"gap": 1e-6}, {"quick": True}]
    options = efforts[-1] if wide else case.dice.pick(efforts)
    options["seed"] = case.dice.below(100)
    case.tell(f"certify with {options}, {question}")
    result = kinkbound.certify(
        specimen.graph,
        certificate=True,
        threads=case.settings.threads,
        time_limit=case.settings.time_limit,
        **options,
        **question.keywords,
    )
    case.tell(f"{result.lower!r} <= L <= {result.upper!r}, {result.status}")
    case.count(f"brackets by {result.method}")
    if result.status == "stalled":
        note_stall(case, specimen, result, options)

    check_witness(question, result)
    slope = check_upper_end(
        case, question, result.upper, result.witness.x / 2 + result.witness.y / 2
    )

    assert result.certificate is not None
    again = kinkbound.verify(specimen.graph, result.certificate, threads=case.settings.threads)
    expect(
        isinstance(again, kinkbound.VerifyResult)
        and (again.lower, again.upper) == (result.lower, result.upper),
        "verify gives another bracket",
    )
    true = Certificate.decode(result.certificate)
    assert bytes(true) == result.certificate, "the decoder does not fit this format"
    for feature in set(features(true)):
        case.count(f"certificates with {feature}")
    if wide:
        check_understatements(case, question, true, result.lower, changes=0)
    elif specimen.network.entries <= 250 and len(result.certificate) < 20_000:
        check_damage(case, question, result.certificate)
        check_changed_witnesses(case, question, true)
        check_understatements(case, question, true, result.lower)
    if slope is not None and not wide:
        check_false_leaves(case, question, true, slope)
