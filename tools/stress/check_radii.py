"""`audit`: within a row's certified radius, its class stays strictly ahead."""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import kinkbound
import numpy as np

from .building import Specimen
from .case import Case, expect
from .cells import can_list, cells
from .network import Network
from .questions import Ball, Box, Question
from .rationals import ORDERS, ZERO, Array, Vector, divided, dot, exact, minus, squared_norm
from .steepest import pushing_most

ROWS, ATTACKS = 6, 12


def scores(network: Network, x: Vector) -> Vector:
    """One output is the score of class 1 against 0."""
    values = network.value(x)
    return values if len(values) > 1 else [ZERO, *values]


@dataclass
class Neighbourhood:
    question: Question
    row: Array
    label: int
    radius: float

    def __post_init__(self) -> None:
        question = self.question
        self.radius = min(self.radius, 1e60 * question.specimen.scale)
        self.scale = np.zeros(len(self.row))
        self.scale[question.varied] = question.input_scale[question.varied]

    def keeps_label(self, x: Vector) -> bool:
        values = scores(self.question.network, x)
        return all(value < values[self.label] for k, value in enumerate(values) if k != self.label)

    def holds(self, x: Vector) -> bool:
        question, step = self.question, minus(x, exact(self.row))
        length = squared_norm(divided(step, question.input_scale), question.norm)
        moved = {k for k, entry in enumerate(step) if entry}
        return (
            question.domain.holds(x)
            and length <= Fraction(self.radius) ** 2
            and moved <= set(question.varied)
        )

    def walls(self) -> list[Vector]:
        """The faces of a ball in the 1-norm."""
        walls = []
        for signs in itertools.product((1, -1), repeat=len(self.question.varied)):
            signed = np.zeros(len(self.row))
            signed[self.question.varied] = signs
            normal = divided(exact(signed), self.question.input_scale)
            walls.append([*normal, -dot(normal, exact(self.row)) - Fraction(self.radius)])
        return walls

    def corners_of_cells(self) -> list[Vector] | None:
        """A margin is least at one of these. None if the neighbourhood is round, or too rich."""
        question, domain = self.question, self.question.domain
        if (
            question.norm == "2"
            or isinstance(domain, Ball)
            or not can_list(question.network, len(question.varied))
        ):
            return None
        reach = [Fraction(self.radius) * scale for scale in exact(self.scale)]
        low, high = (
            minus(exact(self.row), reach),
            minus(exact(self.row), [-entry for entry in reach]),
        )
        if isinstance(domain, Box):
            low, high = (
                list(map(max, low, exact(domain.low))),
                list(map(min, high, exact(domain.high))),
            )
        found = cells(question.network, low, high, 40, self.walls() if question.norm == "1" else ())
        if found is None:
            return None
        return list(map(list, {tuple(corner) for cell in found for corner in cell.corners}))

    def best_attack(self) -> Vector:
        """By projected gradient steps from several starts."""
        question, each = self.question, np.arange(ATTACKS)
        moves = question.dice.normal(size=(ATTACKS, len(self.row))) * (self.scale > 0)
        least, best = np.inf, self.row
        for step in range(7):
            if question.norm == "inf":
                moves = np.clip(moves, -1, 1)
            moves /= np.maximum(
                np.linalg.norm(moves, ORDERS[question.norm], axis=1, keepdims=True), 1
            )
            points = question.domain.pulled_in(
                self.row + moves * self.scale * self.radius * (1 - 1e-9)
            )
            values, jacobians = question.network.roughly(points)
            if len(values) == 1:
                values, jacobians = (
                    np.vstack([0 * values, values]),
                    np.vstack([0 * jacobians, jacobians]),
                )
            others = np.delete(np.arange(len(values)), self.label)
            rivals = others[values[others].argmax(axis=0)]
            margins = values[self.label] - values[rivals, each]
            if margins.min() < least:
                least, best = margins.min(), points[margins.argmin()]
            gradients = (jacobians[rivals, each] - jacobians[self.label]) * self.scale
            moves += 4 * 0.6**step * pushing_most(gradients, question.norm)
        return exact(best)


def check_radius(case: Case, around: Neighbourhood) -> None:
    subject = f"the radius {around.radius!r} of the row {around.row.tolist()}"
    expect(around.keeps_label(exact(around.row)), f"{subject} is for a mistake or a tie")
    corners = around.corners_of_cells()
    case.count("radii attacked" if corners is None else "radii with all cells listed")
    for point in filter(around.holds, [around.best_attack()]) if corners is None else corners:
        expect(around.keeps_label(point), f"{subject} holds a point of another class")


def check_radii(case: Case, specimen: Specimen) -> None:
    question = Question(case.dice, specimen)
    question.draw_norm()
    question.draw_inputs()
    domain, network = question.domain, specimen.network
    rows = domain.center + domain.radius * case.dice.uniform(-1.1, 1.1, (ROWS, network.inputs))
    rows[0] = domain.center
    rows = (
        np.clip(rows, domain.low, domain.high)
        if isinstance(domain, Box)
        else domain.pulled_in(rows)
    )
    classes = max(network.outputs, 2)
    try:
        labels = [max(range(classes), key=scores(network, exact(row)).__getitem__) for row in rows]
    except (ValueError, ZeroDivisionError):
        if not network.general:
            raise
        case.count("rows at which the network has no value")
        return
    labels[-1] = (labels[-1] + 1) % classes
    options: dict[str, Any] = {}
    if case.dice.chance(0.4):
        options["radii"] = domain.radius * np.array([0.01, 0.1, 0.5])
    case.tell(f"audit with {options}, {question}")
    result = kinkbound.audit(
        specimen.graph,
        (rows, np.array(labels)),
        task="classification",
        classes=list(range(classes)),
        threads=case.settings.threads,
        time_limit=case.settings.time_limit,
        **options,
        **question.keywords,
    )
    case.count("audits")
    for row, label, radius in zip(rows, labels, result.radii, strict=True):
        if radius > 0:
            check_radius(case, Neighbourhood(question, row, label, float(radius)))
