"""Finds steep points. Floats only propose them: what is held against a bound is exact."""

import itertools
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from .case import Case
from .cells import can_list, cells
from .questions import Domain, Everywhere, Question, Sphere
from .rationals import DUALS, ORDERS, Array, Vector, dot, exact, minus, to_long_double

#: From this many inputs, Jacobians are sparse.
MANY_INPUTS = 1000


class Sample(NamedTuple):
    point: Vector
    jacobian: Array


class Slope(NamedTuple):
    squared: Fraction
    point: Vector
    direction: Array


def mean(points: list[Vector], weights: Vector) -> Vector:
    return [dot(weights, column) / sum(weights) for column in zip(*points, strict=True)]


def inner_point(domain: Domain, corners: list[Vector]) -> Vector | None:
    # Uneven weights keep it off the planes of symmetry, where values tie.
    middle = mean(corners, exact(range(7, 7 + len(corners))))
    if domain.holds(middle):
        return middle
    away = (
        np.array([minus(corner, exact(domain.center)) for corner in corners], float) / domain.radius
    )
    target = np.append(np.zeros(len(middle)), 1)
    weights = optimize.nnls(np.vstack([away.T, np.ones(len(corners))]), target)[0]
    point = mean([mean(corners, exact(weights)), middle], exact([2**30, 1]))
    return point if domain.holds(point) else None


def samples_of_all_cells(case: Case, question: Question) -> list[Sample]:
    """Empty if the cells cannot be listed."""
    network, domain = question.network, question.domain
    if isinstance(domain, Sphere) or not can_list(network, len(domain.free)):
        return []
    far = np.full(network.inputs, 2.0**70 * question.specimen.scale)
    low, high = (-far, far) if isinstance(domain, Everywhere) else (domain.low, domain.high)
    samples = []
    free = np.flatnonzero(low < high)
    for cell in cells(network, exact(low), exact(high), most=250) or ():
        if point := inner_point(domain, cell.corners):
            jacobian = np.zeros((network.outputs, network.inputs), np.longdouble)
            jacobian[:, free] = [list(map(to_long_double, form[:-1])) for form in cell.outputs]
            samples.append(Sample(point, jacobian))
    case.count("networks with all cells listed", bool(samples))
    return samples


def samples_by_search(
    question: Question, score: Callable[[Array], Array], hints: Sequence[Array] = ()
) -> list[Sample]:
    """The best three points of a random search in ever smaller steps."""
    dice, domain, specimen = question.dice, question.domain, question.specimen
    count, rounds = (4, 1) if question.network.entries > 250 else (24, 9)
    shape = count, question.network.inputs
    spread = np.full((count, 1), domain.radius)
    if isinstance(domain, Everywhere):
        spread = specimen.scale * 10.0 ** dice.uniform(-1, 2, (count, 1))
    starts = domain.center + spread * dice.uniform(-1.3, 1.3, shape)
    points = np.vstack([starts, *specimen.steep_points, *hints])
    step = min(domain.radius, 3 * specimen.scale)
    for _ in range(rounds):
        points = domain.pulled_in(points)
        jacobians = question.network.roughly(points).jacobians
        order = np.argsort(-np.nan_to_num(score(jacobians)))[:3]
        best, jacobians = points[order], jacobians[:, order]
        points = np.vstack([best, np.resize(best, shape) + dice.normal(0, step, shape)])
        step /= 4
    return [
        Sample(domain.meant_point(point), jacobians[:, k])
        for k, point in enumerate(best)
        if np.isfinite(point).all()
    ]


def all_signs(count: int) -> Array:
    return np.array(list(itertools.product((1.0, -1.0), repeat=count)))


def best_direction(question: Question, jacobian: Array) -> tuple[float, Array]:
    """About the norm that the question asks for, and a direction that has that slope."""
    asked = question.as_asked(jacobian)
    largest = abs(asked).max()
    matrix = (asked / largest).astype(float) if 0 < largest < np.inf else np.ones(asked.shape)
    rows, columns = len(matrix), len(question.varied)
    singular = np.linalg.svd(matrix, full_matrices=False)[2][:1]
    tries = np.vstack([np.eye(columns), singular, matrix, all_signs(rows) @ matrix])
    tries = np.vstack([tries, np.sign(tries), *([all_signs(columns)] if columns <= 10 else [])])
    rises = np.linalg.norm(tries @ matrix.T, ORDERS[question.output_norm], axis=1)
    slopes = np.nan_to_num(rises / np.linalg.norm(tries, ORDERS[question.norm], axis=1), posinf=0)
    direction = np.zeros(question.network.inputs)
    direction[question.varied] = tries[slopes.argmax()]
    return np.nan_to_num(largest * slopes.max()), direction * question.input_scale


def pushing_most(gradient: Array, norm: str) -> Array:
    """For each row, a direction of about length 1 in that norm which gains most along it."""
    largest = abs(gradient).max(axis=-1, keepdims=True)
    relative = np.nan_to_num((gradient / largest).astype(float))
    return np.asarray({"2": relative, "inf": np.sign(relative), "1": np.trunc(relative)}[norm])


def by_power_iteration(question: Question) -> Slope:
    dice, domain, size = question.dice, question.domain, question.network.inputs
    point = domain.pulled_in(domain.center + domain.radius * dice.uniform(-0.2, 1, (1, size)))[0]
    scale = np.zeros(size)
    scale[question.varied] = question.input_scale[question.varied]
    rows = question.picks @ sparse.diags_array(1 / question.output_scale)
    matrix = rows @ question.network.sparse_jacobian(point) @ sparse.diags_array(scale)
    direction = dice.uniform(0, 1, size)
    for _ in range(60):
        weights = pushing_most(matrix @ direction, DUALS[question.output_norm])
        direction = pushing_most(matrix.T @ weights, question.norm)
    x = domain.meant_point(point)
    return Slope(question.squared_slope_at(x, direction * scale), x, direction * scale)


def steepest(case: Case, question: Question, hint: Array) -> Slope | None:
    if question.network.inputs >= MANY_INPUTS:
        return by_power_iteration(question)

    def score(jacobians: Array) -> Array:
        rows = np.linalg.norm(question.as_asked(jacobians), ORDERS[DUALS[question.norm]], axis=2)
        return np.asarray(np.linalg.norm(rows, ORDERS[question.output_norm], axis=0))

    samples = samples_of_all_cells(case, question) or samples_by_search(question, score, [hint])
    rated = [(*best_direction(question, jacobian), point) for point, jacobian in samples]
    slopes = [
        Slope(question.squared_slope_at(point, direction), point, direction)
        for _, direction, point in sorted(rated, key=lambda each: -each[0])[:2]
    ]
    return max(slopes, key=lambda slope: slope.squared, default=None)
