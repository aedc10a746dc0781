"""What the units of a piecewise-linear chain can do on a region."""

from fractions import Fraction
from math import inf

from .arithmetic import ONE, ZERO, End, Range, Vector, dot, greatest, round_up, times, transposed
from .problem import Problem
from .regions import Region


class Ranges:
    """An interval for each unit's pre-activation on a region, and the lines that follow from it."""

    def __init__(self, problem: Problem, region: Region) -> None:
        self.problem, self.region = problem, region
        whole_line: list[list[Range]] = [[(-inf, inf)] * len(h.bias) for h in problem.hidden]
        self.of = [list(layer) for layer in region.ranges or whole_line]
        #: Whether the biases are multiplied by w, so that values are affine in (x, w).
        self.affine = problem.homogeneous or not region.is_outer_chart()
        self.empty = region.empty
        self.lines: dict[tuple[int, int, bool], tuple[Fraction, End]] = {}

    def narrow(self, node: int, j: int, low: End, high: End) -> None:
        low = -round_up(-low) if isinstance(low, Fraction) else low
        high = round_up(high) if isinstance(high, Fraction) else high
        low, high = max(low, self.of[node][j][0]), min(high, self.of[node][j][1])
        self.of[node][j] = low, high
        self.empty |= low > high

    def slopes(self, node: int, j: int) -> tuple[Fraction, Fraction]:
        return self.problem.hidden[node].kinked(j).slope_range(*self.of[node][j])

    def work_out(self) -> "Ranges":
        if self.region.current or self.empty:
            return self
        for unit, level, side in self.region.cuts:
            self.narrow(*self.problem.units[unit], *((level, inf) if side else (-inf, level)))
        *values, w = self.region.box
        for node, layer in enumerate(self.problem.hidden):
            for j, (row, bias) in enumerate(zip(layer.weight, layer.bias, strict=True)):
                ends = []
                for sign in -ONE, ONE:
                    factor = w if self.affine or node == 0 else (ONE, ONE)
                    end = greatest([sign * a for a in (*row, bias)], [*values, factor])
                    if node == 0 and not self.affine:
                        divisor = w[end <= 0]
                        end = end / divisor if divisor else inf
                    ends.append(end)
                self.narrow(node, j, -ends[0], ends[1])
                least, most = self.slopes(node, j)
                if least != most and self.region.has_box() and self.affine and not self.empty:
                    low, high = (self.most({(node, j): sign}) for sign in (-ONE, ONE))
                    self.narrow(node, j, -low, high)
            if self.empty:
                break
            values = [layer.kinked(j).excess(ZERO, *ends) for j, ends in enumerate(self.of[node])]
        for unit, level, side in self.region.cuts:
            node, j = self.problem.units[unit]
            self.empty |= side == 1 and self.of[node][j][1] <= level
        return self

    def substitute(self, weights: dict[tuple[int, int], Fraction]) -> tuple[Vector, End]:
        """A row over (x, w) and an offset, that bound a sum of pre-activations from above."""
        top = max(node for node, _ in weights)
        row = [ZERO] * len(self.of[top])
        on_w = ZERO
        offset: End = ZERO
        for node in range(top, -1, -1):
            layer = self.problem.hidden[node]
            for j, a in enumerate(row):
                if a:
                    if (key := (node, j, a > 0)) not in self.lines:
                        self.lines[key] = layer.kinked(j).line(*self.of[node][j], a > 0)
                    slope, intercept = self.lines[key]
                    row[j] = a * slope
                    offset += times(a, intercept)
                row[j] += weights.get((node, j), ZERO)
            on_w += dot(row, layer.bias)
            row = [dot(row, column) for column in transposed(layer.weight)]
        return [*row, on_w], offset

    def most(self, weights: dict[tuple[int, int], Fraction]) -> End:
        row, offset = self.substitute(weights)
        return greatest(row, self.region.box) + offset
