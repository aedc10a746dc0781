"""`range`, `sensitivity` and `diff`, and `verify` on their certificates."""

from dataclasses import replace
from typing import Any

import kinkbound
import numpy as np

from .building import Specimen, from_nodes
from .case import Case, expect
from .check_bracket import check_upper_end
from .copies import difference, near_copy
from .extremes import Goal, Peak, Terrain
from .false_values import Understatement, check_value_forgeries, just_under
from .questions import Domain, Noise, Question, Sphere
from .rationals import Array


def effort(case: Case, *choices: dict[str, Any]) -> dict[str, Any]:
    return {
        "certificate": True,
        "threads": case.settings.threads,
        "time_limit": case.settings.time_limit,
        "seed": case.dice.below(100),
        **case.dice.pick([{}, {}, {"gap": 1e-6}, *choices]),
    }


def verified(case: Case, specimen: Specimen, result: Any, **keywords: Any) -> Any:
    threads = case.settings.threads
    return kinkbound.verify(specimen.graph, result.certificate, threads=threads, **keywords)


def expect_attained(goal: Goal, domain: Domain, point: Array, value: float) -> None:
    if value > (0 if goal.norm else -np.inf):
        x = domain.meant_point(point)
        expect(domain.holds(x), f"the point for {goal.name} is outside the domain")
        if goal.is_defined_at(x):
            goal.expect_at(x, value, np.inf, "the lower end")


def count_tight(case: Case, command: str, peak: Peak, bound: float) -> None:
    if peak.points:
        value = peak.goal.at(peak.points[0])
        case.count(
            f"bounds of {command} within 1% of the oracle's", bound - value <= abs(bound) / 100
        )


def draw_noise(case: Case, question: Question) -> list[Noise]:
    """Around a few states in the question's domain."""
    dice, domain = case.dice, question.domain
    size, norm = question.network.inputs, dice.pick(["inf", "inf", "2", "1"])
    noise = domain.radius * dice.pick([1, 0.5, 0.1, 1e-6]) * dice.uniform(0.2, 1, size)
    noise[dice.permutation(size)[: dice.pick([0, dice.below(size), max(size - 2, 0)])]] = 0
    offsets = domain.radius * dice.uniform(-1, 1, (dice.between(1, 3), size))
    offsets[0] *= dice.below(2)
    return [Noise(domain.center + offset, 1, noise, norm) for offset in offsets]


def check_range(case: Case, specimen: Specimen) -> None:
    question = Question(case.dice, specimen, may_be_sphere=True, bounded=True)
    question.draw_picks()
    options = effort(case, {"quick": True})
    case.tell(f"range with {options}, {question}")
    result = kinkbound.range(specimen.graph, **options, **question.keywords)
    case.tell(f"from {result.least} to {result.most}, {result.status}")
    case.count("ranges")

    def ends(result: kinkbound.RangeResult) -> tuple[Array, Array, Array]:
        """All as upper ends: the bounds, what is attained, and where."""
        return (
            np.concatenate([result.most, -result.least]),
            np.concatenate([result.most_attained, -result.least_attained]),
            np.concatenate([result.most_points, result.least_points]),
        )

    goals = [
        Goal(f"{sign:+} times output {k}", specimen.network, sign * row[None])
        for sign in (1, -1)
        for k, row in enumerate(question.picks.toarray())
    ]
    terrain, (bounds, _, points) = Terrain(case, specimen.network, question.domain), ends(result)
    peaks = [
        terrain.peak(goal, [point, *specimen.steep_points])
        for goal, point in zip(goals, points, strict=True)
    ]

    def check(result: kinkbound.RangeResult) -> None:
        for peak, bound, attained, point in zip(peaks, *ends(result), strict=True):
            peak.expect_under(bound, "the range")
            expect_attained(peak.goal, question.domain, point, attained)

    check(result)
    again = verified(case, specimen, result)
    expect(np.array_equal(ends(again)[0], bounds), "verify gives other ranges")
    check(again)
    peak, bound = case.dice.pick(list(zip(peaks, bounds, strict=True)))
    count_tight(case, "range", peak, bound)
    lies = [Understatement(bound, just_under(case, peak.goal.at(x))) for x in peak.points[:1]]
    assert result.certificate is not None
    check_value_forgeries(case, specimen, result.certificate, lies, check)


def check_sensitivity(case: Case, specimen: Specimen) -> None:
    question = Question(case.dice, specimen, bounded=True)
    question.draw_picks()
    regions, network = draw_noise(case, question), specimen.network
    states = np.array([region.center for region in regions])
    options = effort(case, {"quick": True}) | question.keywords
    options |= {"noise": regions[0].noise, "norm": regions[0].norm}
    del options["domain"]
    case.tell(f"sensitivity with {options}, at {states}")
    result = kinkbound.sensitivity(specimen.graph, states, **options)
    case.tell(f"from {result.lower} to {result.upper}, {result.status}")
    case.count("tables of sensitivity")

    peaks = {}
    for row, region in enumerate(regions):
        terrain = Terrain(case, network, region)
        for k, pick in enumerate(question.picks.toarray()):
            goal = Goal(f"change {k} at row {row}", network, pick[None], "inf", region.center)
            peaks[row, k] = terrain.peak(goal, [result.worst_points[k]])

    def check(result: kinkbound.SensitivityResult) -> None:
        for place, peak in peaks.items():
            peak.expect_under(result.upper[place], "the upper end")
        for k, (row, point) in enumerate(zip(result.worst_rows, result.worst_points, strict=True)):
            expect_attained(peaks[row, k].goal, regions[row], point, result.lower[:, k].max())

    check(result)
    again = verified(case, specimen, result)
    expect(np.array_equal(again.upper, result.upper), "verify gives other changes")
    check(again)
    place = case.dice.pick(list(peaks))
    (goal, points), bound = peaks[place], result.upper[place]
    count_tight(case, "sensitivity", peaks[place], bound)
    # A proof may bound the change, or the output itself.
    level = float((goal.rows @ network.roughly(states[place[0]][None]).values)[0, 0])
    lies = [
        Understatement(bound + shift, just_under(case, goal.at(x) + shift))
        for x in points[:1]
        for shift in (0, level, -level)
    ]
    assert result.certificate is not None
    check_value_forgeries(case, specimen, result.certificate, lies, check)


def check_diff(case: Case, specimen: Specimen) -> None:
    other = from_nodes(case.dice, near_copy(case.dice, specimen.network))
    network = difference(specimen.network, other.network)
    question = Question(case.dice, replace(specimen, network=network), True, bounded=True)
    question.draw_norm()
    question.draw_picks()
    options = effort(case) | question.keywords
    regions: list[Domain] = [question.domain]
    if around_states := not isinstance(question.domain, Sphere) and case.dice.chance(0.3):
        noises = draw_noise(case, question)
        regions = list(noises)
        options |= {"noise": noises[0].noise, "noise_norm": noises[0].norm, "domain": None}
        options["states"] = np.array([region.center for region in regions])
    case.tell(f"diff with {options}")
    result = kinkbound.diff(specimen.graph, other.graph, **options)
    case.tell(f"{result.verdict}, {result.largest}, {result.lipschitz}")
    case.count(f"pairs that are {result.verdict}")

    goal = Goal("the difference", network, question.picks.toarray(), question.norm)
    hints = [result.point.x] if result.point else []
    peaks = [Terrain(case, network, region).peak(goal, hints) for region in regions]

    def check(result: kinkbound.DiffResult) -> None:
        assert result.largest is not None
        upper = 0 if result.verdict == "equal" else result.largest.upper
        for row, peak in enumerate(peaks):
            peak.expect_under(upper, f"the verdict {result.verdict}")
            if result.rows_upper is not None:
                peak.expect_under(result.rows_upper[row], f"the bound at row {row}")
        if point := result.point:
            region = regions[point.row or 0]
            expect_attained(goal, region, point.x, max(result.largest.lower, 5e-324))

    check(result)
    if result.lipschitz is not None and np.isfinite(result.lipschitz.upper) and not around_states:
        try:
            check_upper_end(case, question, result.lipschitz.upper, question.domain.center + 0.0)
        except ZeroDivisionError:
            # Only equal networks can have a finite bound where neither has a value.
            if result.verdict != "equal":
                raise
    assert result.largest is not None
    if result.certificate is None:
        return
    check(verified(case, specimen, result, other=other.graph))
    bound = result.largest.upper
    values = [goal.at(x) for peak in peaks for x in peak.points[:1]]
    case.count(
        "bounds of diff within 1% of the oracle's", 0 < 0.99 * bound <= max(values, default=0)
    )
    false = just_under(case, max(values, default=0))
    # For the 2-norm a proof bounds the square.
    lies = [Understatement(bound, false), Understatement(bound * bound, false * abs(false))]
    check_value_forgeries(case, specimen, result.certificate, lies, check, other)
