"""`gains`: every one-sided derivative lies in its range."""

from fractions import Fraction

import kinkbound
import numpy as np

from .building import Specimen
from .case import Case, expect
from .certificate import accepted
from .questions import Question
from .rationals import Array, exact, to_long_double
from .steepest import Sample, samples_by_search, samples_of_all_cells


def samples_with_extreme_gains(case: Case, question: Question) -> list[Sample]:
    def search(sign: int) -> list[Sample]:
        row, column = (
            case.dice.below(question.network.outputs),
            case.dice.pick(question.domain.free),
        )

        def gain(jacobians: Array) -> Array:
            return sign * jacobians[row, :, column]

        return samples_by_search(question, gain)

    samples = samples_of_all_cells(case, question) or search(1) + search(-1)
    return [sample for sample in samples if question.domain.holds(sample.point)]


def check_column(
    question: Question, result: kinkbound.GainsResult, sample: Sample, column: int
) -> None:
    direction = np.zeros(question.network.inputs)
    direction[column] = question.input_scale[column]
    for row, rise in enumerate(question.network.derivative(sample.point, exact(direction))):
        gain = rise / Fraction(question.output_scale[row])
        least, most = result.least[row, column], result.most[row, column]
        subject = f"the gain {to_long_double(gain)} of output {row} in input {column}"
        expect(Fraction(least) <= gain <= Fraction(most), f"{subject} is outside [{least}, {most}]")
        expect(int(result.monotone[row, column]) * gain >= 0, f"{subject} has the wrong sign")


def check_gains(case: Case, specimen: Specimen) -> None:
    question = Question(case.dice, specimen)
    question.draw_inputs()
    question.draw_output_scale()
    case.tell(f"gains with {question}")
    result = kinkbound.gains(
        specimen.graph,
        certificate=True,
        quick=case.dice.chance(0.3),
        threads=case.settings.threads,
        time_limit=case.settings.time_limit,
        **question.keywords,
    )
    case.count("tables of gains")
    if samples := samples_with_extreme_gains(case, question):
        jacobians = np.nan_to_num(np.array([sample.jacobian for sample in samples]))
        for column in question.domain.free[:6]:
            gains = jacobians[:, :, column]
            for best in sorted({*gains.argmin(axis=0), *gains.argmax(axis=0)}):
                check_column(question, result, samples[best], column)

    assert result.certificate is not None
    again = kinkbound.verify(specimen.graph, result.certificate, threads=case.settings.threads)
    assert isinstance(again, kinkbound.GainsResult)
    ends, verified = np.array([-result.least, result.most]), np.array([-again.least, again.most])
    expect(
        (verified >= ends).all() and np.allclose(again.most, result.most, 1e-9, 0),
        "verify gives other gains",
    )
    expect(
        not accepted(case, specimen, result.certificate[:-1]),
        "a bundle with its end cut off was accepted",
    )
