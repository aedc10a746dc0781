"""The regions of a graph's tree, and its splits."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import inf

from .arithmetic import ONE, ZERO, Range
from .problem import Problem
from .reader import Reader
from .rejection import require


@dataclass(frozen=True)
class Region:
    #: Over the free inputs and w. It is infinite on R^d, until a chart is entered.
    box: tuple[Range, ...]
    lines: tuple[int, int]
    #: For each cut its unit, its level and its side.
    cuts: tuple[tuple[int, Fraction, int], ...] = ()
    #: The half-width of each chart split on the path.
    charts: tuple[Fraction, ...] = ()
    #: From the nearest split that worked them out, and whether only line splits lie between.
    ranges: list[list[Range]] | None = None
    current: bool = False
    empty: bool = False

    def has_box(self) -> bool:
        return self.box[0][1] != inf

    def is_outer_chart(self) -> bool:
        return self.box[-1] != (1, 1)


def chart(region: Region, number: int, half_width: Fraction) -> Region:
    box = [(-half_width, half_width)] * (len(region.box) - 1) + [(ONE, ONE)]
    if number < 2 * (len(box) - 1):
        face = half_width if number % 2 else -half_width
        box[number // 2], box[-1] = (face, face), (ZERO, ONE)
    return replace(region, box=tuple(box), ranges=None)


def split(problem: Problem, region: Region, kind: int, file: Reader) -> list[Region]:
    index = file.count()
    if kind == 4:
        first, last = region.lines
        require(first < index <= last, "a line split has an empty side")
        return [replace(region, lines=(first, index - 1)), replace(region, lines=(index, last))]
    value, region = file.number(), replace(region, current=False)
    if kind == 1:
        halves = [replace(region, cuts=(*region.cuts, (index, value, side))) for side in (0, 1)]
    elif kind == 2:
        low, high = region.box[index]
        require(region.has_box() and low < value < high, "a coordinate split misses its box")
        before, after = region.box[:index], region.box[index + 1 :]
        halves = [replace(region, box=(*before, e, *after)) for e in ((low, value), (value, high))]
    else:
        require(not region.has_box(), "a chart split has a box already")
        require(value > 0 and set(region.charts) <= {value}, "the charts do not fit together")
        later = replace(region, charts=(*region.charts, value))
        if len(later.charts) == 2 * len(problem.free):
            later = chart(later, len(later.charts), value)
        halves = [chart(region, len(region.charts), value), later]
    # Only the sign of a homogeneous value is the same at (x, w) as at x / w.
    if halves[0].is_outer_chart():
        fits = all(problem.homogeneous and level == 0 for _, level, _ in halves[0].cuts)
        require(fits, "a cut means nothing in this chart")
    return halves
