"""Checks a certificate of a graph or of cells in exact rationals, sharing no code with kinkbound.

    python tools/second_checker.py MODEL.safetensors CERTIFICATE

It follows docs/reference/certificate-graphs.md, whose headings the sections below repeat. It
covers chains of dense layers with piecewise-linear activations, on R^d and on boxes. The exit code
is 0 if the certificate proves its bracket, and 1 if it does not or is not covered.

Every finite number is a Fraction: the only floats are the infinite ends of ranges. Where a number
is shortened, that is for speed, and in the safe direction.
"""

import json
import re
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from math import inf
from pathlib import Path

Vector = list[Fraction]
Matrix = list[Vector]
End = Fraction | float
Range = tuple[End, End]
ZERO, ONE = Fraction(0), Fraction(1)
TWO_NORM, INF_NORM, ONE_NORM = 0, 1, 2
GRAPH, CELLS = 1, 2
#: Far more than the 53 bits with which the certificate was found.
BITS = 160


class Rejected(Exception):
    pass


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Rejected(fault)


# Arithmetic


def dot(a: Iterable[Fraction], b: Iterable[Fraction]) -> Fraction:
    return sum((x * y for x, y in zip(a, b, strict=True) if x and y), ZERO)


def transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def congruence(a: Matrix, symmetric: Matrix) -> Matrix:
    """a * symmetric * a'."""
    half = [[dot(row, column) for column in symmetric] for row in a]
    return [[dot(row, other) for other in a] for row in half]


def diagonal(entries: Vector) -> Matrix:
    return [[x if i == j else ZERO for j in range(len(entries))] for i, x in enumerate(entries)]


def times(a: Fraction, b: End) -> End:
    if isinstance(b, Fraction):
        return a * b
    return ZERO if a == 0 else b if a > 0 else -b


def greatest(row: Vector, ranges: Sequence[Range]) -> End:
    """The most that <row, x> can be, for x in the ranges."""
    return sum((times(a, ends[a > 0]) for a, ends in zip(row, ranges, strict=True)), ZERO)


def round_up(x: Fraction) -> Fraction:
    step = Fraction(2) ** (x.numerator.bit_length() - x.denominator.bit_length() - BITS)
    return -(-x // step) * step


def round_matrix_up(exact: Matrix) -> Matrix:
    """Shorter entries. What is added is diagonally dominant, and so positive semidefinite."""
    short = [[round_up(x) for x in row] for row in exact]
    for i, row in enumerate(short):
        row[i] = round_up(row[i] + sum(row) - sum(exact[i]))
    return short


def is_semidefinite(matrix: Matrix) -> bool:
    while matrix:
        (pivot, *first), *rest = matrix
        if pivot < 0 or (pivot == 0 and any(first)):
            return False
        scaled = [x / pivot if x else x for x in first]
        matrix = [[x - row[0] * y for x, y in zip(row[1:], scaled, strict=True)] for row in rest]
    return True


def squared_norm(vector: Vector, norm: int) -> Fraction:
    if norm == TWO_NORM:
        return dot(vector, vector)
    sizes = [abs(x) for x in vector]
    return (max(sizes) if norm == INF_NORM else sum(sizes, ZERO)) ** 2


def cancel(rows: Matrix) -> bool:
    """Whether some convex combination of the rows is 0, so that no z makes all <row, z> positive.

    This is phase one of the simplex method, with Bland's rule against cycling.
    """
    count = len(rows)
    table = [[*column, ZERO] for column in transposed(rows)] + [[ONE] * (count + 1)]
    basis = [count + i for i in range(len(table))]
    while True:
        artificial = [row for row, name in zip(table, basis, strict=True) if name >= count]
        if not any(row[-1] for row in artificial):
            return True
        enters = next((j for j in range(count) if sum(row[j] for row in artificial) > 0), None)
        if enters is None:
            return False
        ratios = [(r[-1] / r[enters], basis[i], i) for i, r in enumerate(table) if r[enters] > 0]
        leaves = min(ratios)[2]
        pivot = [x / table[leaves][enters] for x in table[leaves]]
        table = [[x - row[enters] * y for x, y in zip(row, pivot, strict=True)] for row in table]
        table[leaves], basis[leaves] = pivot, enters


# The graph


class Activation:
    """Continuous and piecewise linear: its kinks, its slopes, and its value at the first kink."""

    SPELT_OUT = {
        "relu": "pwl:0:0,1:0",
        "abs": "pwl:0:-1,1:0",
        "relu6": "pwl:0,6:0,1,0:0",
        "hardtanh": "pwl:-1,1:0,1,0:-1",
    }

    def __init__(self, name: str) -> None:
        self.name = name
        name = re.sub(r"^leaky_relu:(.*)", r"pwl:0:\1,1:0", self.SPELT_OUT.get(name, name))
        require(name.startswith("pwl:"), f"the activation {name} is not covered")
        lists = [[Fraction(float(x)) for x in part.split(",")] for part in name.split(":")[1:]]
        self.kinks, self.slopes, (self.first_value,) = lists
        require(self.kinks == sorted(set(self.kinks)), "the kinks do not rise")
        self.turns = [b - a for a, b in zip(self.slopes, self.slopes[1:], strict=False)]

    def __call__(self, u: Fraction) -> Fraction:
        bends = dot(self.turns, [max(u - kink, ZERO) for kink in self.kinks])
        return self.first_value + self.slopes[0] * (u - self.kinks[0]) + bends

    def slope_range(self, low: End, high: End) -> tuple[Fraction, Fraction]:
        # Where a pre-activation stays at a kink its gradient is 0, and any slope will do.
        last = sum(kink < high for kink in self.kinks)
        inside = self.slopes[min(last, sum(kink <= low for kink in self.kinks)) : last + 1]
        return min(inside), max(inside)

    def excess(self, slope: Fraction, low: End, high: End) -> Range:
        """The least and the greatest of f(u) - slope * u on the range."""
        corners = [u for u in (low, high, *self.kinks) if isinstance(u, Fraction)]
        values: list[End] = [self(u) - slope * u for u in corners if low <= u <= high]
        for end, outer in (low, self.slopes[0]), (high, self.slopes[-1]):
            if isinstance(end, float) and outer != slope:
                values.append(times(outer - slope, end))
        return min(values), max(values)

    def line(self, low: End, high: End, upper: bool) -> tuple[Fraction, End]:
        """The slope and offset of a line above or below f. The offset makes any slope sound."""
        least, most = self.slope_range(low, high)
        if least == most or isinstance(low, float) or isinstance(high, float):
            slope = least if least == most else ZERO
            return slope, self.excess(slope, low, high)[upper]
        point = low + Fraction(4995, 10000) * (high - low)
        chord = round_up((self(high) - self(low)) / (high - low))
        slopes = chord, self.slope_range(point, point)[0]
        lines = [(slope, self.excess(slope, low, high)[upper]) for slope in slopes]
        return (min if upper else max)(lines, key=lambda line: line[0] * point + line[1])


@dataclass(frozen=True)
class Layer:
    weight: Matrix
    bias: Vector
    #: One for each row, or none for the output.
    activations: list[Activation]


def read_chain(path: Path) -> list[Layer]:
    """The layers PREFIX.weight and PREFIX.bias, in the natural order of their prefixes."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    names = header.pop("__metadata__", {}).get("activation", "relu").split(";")

    def take(key: str) -> Vector:
        entry = header.pop(key)
        code = {"F64": "<d", "F32": "<f", "F16": "<e"}[entry["dtype"]]
        begin, end = entry["data_offsets"]
        return [Fraction(x) for (x,) in struct.iter_unpack(code, data[start + begin : start + end])]

    prefixes = [key.removesuffix("weight") for key in header if key.endswith("weight")]
    prefixes.sort(key=lambda prefix: re.sub(r"\d+", lambda digits: digits[0].zfill(20), prefix))
    layers: list[Layer] = []
    for depth, prefix in enumerate(prefixes):
        rows, columns = header[prefix + "weight"]["shape"]
        flat = take(prefix + "weight")
        bias = take(prefix + "bias") if prefix + "bias" in header else [ZERO] * rows
        fits = not layers or columns == len(layers[-1].bias)
        require(fits and (len(flat), len(bias)) == (rows * columns, rows), "this is no chain")
        hidden = depth + 1 < len(prefixes)
        activations = [Activation(names[depth if len(names) > 1 else 0])] * rows if hidden else []
        weight = [flat[i * columns : (i + 1) * columns] for i in range(rows)]
        layers.append(Layer(weight, bias, activations))
    require(not header, f"the tensors {list(header)} are not covered")
    require(len(names) in (1, len(layers) - 1), "an activation for each unit is not covered")
    return layers


def evaluate(layers: list[Layer], x: Vector) -> Vector:
    for layer in layers:
        x = [dot(row, x) + b for row, b in zip(layer.weight, layer.bias, strict=True)]
        if layer.activations:
            x = [f(u) for f, u in zip(layer.activations, x, strict=True)]
    return x


def fingerprint(layers: list[Layer]) -> int:
    inputs = len(layers[0].weight[0])
    data = f"{inputs}\n".encode() + bytes(8 * inputs)
    for source, layer in enumerate(layers):
        words = [str(len(layer.bias)), str(source), *(f.name for f in layer.activations[:1])]
        numbers = [float(x) for row in (*layer.weight, layer.bias) for x in row]
        data += " ".join(words).encode() + b"\n\1" + struct.pack(f"<{len(numbers)}d", *numbers)
    return zlib.crc32(data)


# Layout


class Reader:
    def __init__(self, data: bytes) -> None:
        self.version = int.from_bytes(data[8:12], "little")
        known = data[:8] == b"KINKCERT" and self.version in (2, 3)
        require(known, "this is no certificate of format 2 or 3")
        require(zlib.crc32(data[:-4]).to_bytes(4, "little") == data[-4:], "the checksum is wrong")
        self.data, self.at = data[:-4], 12

    def take(self, size: int) -> bytes:
        self.at += size
        require(self.at <= len(self.data), "the file ends too soon")
        return self.data[self.at - size : self.at]

    def byte(self) -> int:
        return self.take(1)[0]

    def count(self) -> int:
        value = 0
        for shift in range(0, 28, 7):
            value |= ((byte := self.byte()) & 127) << shift
            if byte < 128:
                return value
        raise Rejected("a count is too long")

    def number(self) -> Fraction:
        return Fraction(struct.unpack("<d", self.take(8))[0])

    def numbers(self) -> Vector:
        return [self.number() for _ in range(self.count())]

    def counts(self) -> list[int]:
        return [self.count() for _ in range(self.count())]

    def multipliers(self) -> list[tuple[int, Fraction]]:
        return [(self.count(), self.number()) for _ in range(self.count())]

    def radii(self) -> dict[int, Vector]:
        """For each listed unit its radius, and then any stated slopes."""
        listed = {}
        for _ in range(self.count()):
            unit, has_slopes = divmod(self.count(), 2)
            listed[unit] = [self.number() for _ in range(1 + 2 * has_slopes)]
        return listed


class Problem:
    """The question of a certificate, and the graph as that question changes it."""

    def __init__(self, layers: list[Layer], file: Reader) -> None:
        inputs, outputs = len(layers[0].weight[0]), len(layers[-1].bias)
        kind = file.byte()
        require(kind in (0, 2), "balls and the sphere are not covered")
        self.bounded = kind == 2
        self.domain: list[Range] = [(-inf, inf)] * inputs
        if self.bounded:
            self.domain = list(zip(file.numbers(), file.numbers(), strict=True))
        self.input_norm, metric, chosen = file.byte(), file.byte(), file.counts()
        self.output_norm = file.byte()
        self.scales = file.numbers() or [ONE] * inputs
        output_scales = file.numbers() or [ONE] * outputs
        self.varied = set(file.counts() or range(inputs))
        require(max(self.input_norm, self.output_norm) <= 2 and metric == 0, "an unknown norm")
        require(len(self.domain) == len(self.scales) == inputs, "a list has the wrong length")
        require(len(output_scales) == outputs and len(chosen) <= 2, "a list has the wrong length")
        require(min(self.scales + output_scales) > 0, "a scale is not positive")
        norms = ("2", "inf", "1")
        box = " x ".join(f"[{float(low)}, {float(high)}]" for low, high in self.domain)
        self.question = (
            f"domain: {box if self.bounded else f'R^{inputs}'}\n"
            f"inputs: {sorted(self.varied)}, norm {norms[self.input_norm]}, "
            f"scales {[float(x) for x in self.scales]}\n"
            f"outputs: {' minus '.join(map(str, chosen)) or 'all'}, "
            f"norm {norms[self.output_norm]}, scales {[float(x) for x in output_scales]}"
        )

        picks = diagonal([1 / scale for scale in output_scales])
        if len(chosen) == 2:
            picks = [[a - b for a, b in zip(picks[chosen[0]], picks[chosen[1]], strict=True)]]
        elif chosen:
            picks = [picks[chosen[0]]]
        self.whole = [*layers, Layer(picks, [ZERO] * len(picks), [])]

        self.free = [k for k, (low, high) in enumerate(self.domain) if low != high]
        fixed = [Fraction(low) if low == high else ZERO for low, high in self.domain]
        first = layers[0]
        weight = [[row[k] for k in self.free] for row in first.weight]
        bias = [dot(row, fixed) + b for row, b in zip(first.weight, first.bias, strict=True)]
        self.layers = [Layer(weight, bias, first.activations), *self.whole[1:]]
        self.hidden = [layer for layer in self.layers if layer.activations]
        self.units = [(n, j) for n, layer in enumerate(self.hidden) for j in range(len(layer.bias))]
        self.homogeneous = all(
            f.kinks == [0] and f.first_value == 0 for h in self.hidden for f in h.activations
        )

    def check_witness(self, x: Vector, y: Vector, lower: Fraction) -> None:
        for k, (a, b, (low, high)) in enumerate(zip(x, y, self.domain, strict=True)):
            require(low <= a <= high and low <= b <= high, "the witness is outside the domain")
            require(a == b or k in self.varied, "the witness moves an input that may not differ")
        step = [(a - b) / scale for a, b, scale in zip(x, y, self.scales, strict=True)]
        values = zip(evaluate(self.whole, x), evaluate(self.whole, y), strict=True)
        rise = squared_norm([a - b for a, b in values], self.output_norm)
        run = squared_norm(step, self.input_norm)
        steep = lower == 0 or (run > 0 and lower > 0 and lower**2 * run <= rise)
        require(steep, "the witness is not that steep")


# Lines


@dataclass(frozen=True)
class Side:
    """The Jacobian's inputs or outputs. Each entry is a vector over the graph's own."""

    entries: Matrix
    norm: int
    kind: str  # of its lines: "entries", "signs" or "one"

    def lines(self) -> int:
        size = len(self.entries)
        return {"entries": size, "signs": 1 << min(size - 1, 27), "one": 1}[self.kind]

    def covered(self, first: int, last: int) -> Matrix:
        return self.entries[first : last + 1] if self.kind == "entries" else self.entries

    def groups(self, first: int, last: int) -> Matrix:
        if self.kind != "signs":
            return self.covered(first, last)
        bits = self.lines().bit_length() - 1
        tied = bits - (first ^ last).bit_length()
        signs = [ONE] + [-ONE if first >> (bits - 1 - i) & 1 else ONE for i in range(tied)]
        joined = [dot(signs, column) for column in transposed(self.entries[: tied + 1])]
        return [joined, *self.entries[tied + 1 :]]


def sides(problem: Problem) -> tuple[Side, Side]:
    scaled = diagonal([problem.scales[k] for k in problem.free])
    columns = [row for k, row in zip(problem.free, scaled, strict=True) if k in problem.varied]
    rows = diagonal([ONE] * len(problem.layers[-1].bias))
    n, r = len(columns), len(rows)
    source = problem.input_norm if n > 1 else TWO_NORM
    target = problem.output_norm if r > 1 else INF_NORM
    kind = "entries" if target == INF_NORM else "one"
    if target == ONE_NORM and n > 1 and (source == TWO_NORM or (source == INF_NORM and r < n)):
        kind = "signs"
    outputs, kind = Side(rows, target, kind), "one"
    if source == ONE_NORM and n * outputs.lines() < 2**27:
        kind = "entries"
    if source == INF_NORM and (target == TWO_NORM or (target == ONE_NORM and r >= n)):
        kind = "signs"
    return Side(columns, source, kind), outputs


# Regions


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


# Ranges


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
        return self.problem.hidden[node].activations[j].slope_range(*self.of[node][j])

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
            pairs = zip(layer.activations, self.of[node], strict=True)
            values = [f.excess(ZERO, *ends) for f, ends in pairs]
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
                        self.lines[key] = layer.activations[j].line(*self.of[node][j], a > 0)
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


# Claims


def has_no_interior(ranges: Ranges, multipliers: list[tuple[int, Fraction]]) -> bool:
    if ranges.empty or not ranges.affine:
        return ranges.empty
    box, cuts = ranges.region.box, []
    for constraint, weight in multipliers:
        require(weight > 0, "a multiplier is not positive")
        if constraint >= 2 * len(box):
            unit, level, side = ranges.region.cuts[constraint - 2 * len(box)]
            cuts.append((ranges.problem.units[unit], level, ONE if side else -ONE, weight))

    total: dict[tuple[int, int], Fraction] = {}
    for place, _, sign, weight in cuts:
        total[place] = total.get(place, ZERO) + sign * weight
    if cuts and ranges.most(total) < sum(sign * weight * level for _, level, sign, weight in cuts):
        return True

    # The page's other two tests are special cases of an exact linear program. Each row is an
    # affine function of the box's open coordinates that is positive almost all over the region.
    moving = [k for k, (low, high) in enumerate(box) if low != high]
    held = [Fraction(low) if low == high else ZERO for low, high in box]
    rows = [[ZERO] * len(moving) + [ONE]]
    for k in moving if ranges.region.has_box() else []:
        for sign, end in zip((ONE, -ONE), box[k], strict=True):
            rows.append([sign * (i == k) for i in moving] + [-sign * Fraction(end)])
    for place, level, sign, _ in cuts:
        row, offset = ranges.substitute({place: sign})
        if isinstance(offset, Fraction):
            row = [row[k] for k in moving] + [dot(row, held) + offset - sign * level]
            # Side 0 owns a pre-activation that is constant at its level.
            if any(row) or sign > 0:
                rows.append(row)
    return cancel(rows)


def triangle_holds(ranges: Ranges, square: Fraction, inputs: Side, outputs: Side) -> bool:
    columns = inputs.entries
    for node, layer in enumerate(ranges.problem.layers):
        sizes = [[abs(a) for a in row] for row in layer.weight]
        for j in range(len(layer.activations)):
            sizes[j] = [a * max(map(abs, ranges.slopes(node, j))) for a in sizes[j]]
        columns = [[dot(row, column) for row in sizes] for column in columns]
    columns = [[dot(row, column) for row in outputs.entries] for column in columns]
    rows = transposed(columns)
    dual = (TWO_NORM, ONE_NORM, INF_NORM)[inputs.norm]
    row_sums = [sum(row, ZERO) for row in rows]
    if inputs.norm == ONE_NORM:
        return all(squared_norm(column, outputs.norm) <= square for column in columns)
    if outputs.norm == INF_NORM:
        return all(squared_norm(row, dual) <= square for row in rows)
    if inputs.norm == INF_NORM:
        return squared_norm(row_sums, outputs.norm) <= square
    if outputs.norm == ONE_NORM:
        return squared_norm([sum(column, ZERO) for column in columns], dual) <= square
    return all(dot(column, row_sums) <= square for column in columns)


def pass_units(ranges: Ranges, node: int, k: Matrix, radii: dict[int, Vector]) -> Matrix:
    """From the ellipsoid K of a node's pre-activations to that of its values."""
    first = ranges.problem.units.index((node, 0))
    middles, spreads = [], []
    for j, f in enumerate(ranges.problem.hidden[node].activations):
        least, most = ranges.slopes(node, j)
        radius = ZERO
        if first + j in radii:
            radius, *stated = radii[first + j]
            low, high = stated or (min(f.slopes), max(f.slopes))
            require(low <= least and most <= high, "a unit's stated slopes miss its own")
            least, most = low, high
            # One step of Cholesky's elimination of S, by the Sherman-Morrison formula.
            pivot = radius**2 - k[j][j]
            require(pivot > 0, "a unit's radius is too small")
            ratios = [x / pivot for x in k[j]]
            k = [[x + row[j] * y for x, y in zip(row, ratios, strict=True)] for row in k]
            k = round_matrix_up(k)
        else:
            require(least == most, "an unstable unit has no radius")
        middles.append((least + most) / 2)
        spreads.append(radius * (most - least) / 2)
    k = congruence(diagonal(middles), k)
    for j, spread in enumerate(spreads):
        k[j][j] += spread**2
    return k


def ellipsoid_holds(
    ranges: Ranges,
    square: Fraction,
    inputs: Side,
    outputs: Side,
    radii: dict[int, Vector],
    weights: Vector,
) -> bool:
    count = len(inputs.entries) * (inputs.norm == INF_NORM)
    mu, nu = weights[:count], weights[count:]
    wanted = count + len(outputs.entries) * (outputs.norm == ONE_NORM)
    require(len(weights) == wanted and all(x > 0 for x in weights), "the weights do not fit")
    start = diagonal([1 / x for x in mu] or [ONE] * len(inputs.entries))
    k = congruence(transposed(inputs.entries), start)
    for node, layer in enumerate(ranges.problem.layers):
        k = round_matrix_up(congruence(layer.weight, k))
        if layer.activations:
            k = pass_units(ranges, node, k, radii)
    factor = (sum(mu) or ONE) * (sum(nu) or ONE)
    room = [[-factor * x for x in row] for row in congruence(outputs.entries, k)]
    for i, row in enumerate(room):
        row[i] += square * (nu[i] if nu else ONE)
    if outputs.norm == INF_NORM:
        return all(row[i] >= 0 for i, row in enumerate(room))
    return is_semidefinite(room)


def check_leaf(problem: Problem, region: Region, tag: int, file: Reader) -> Fraction:
    """Returns the leaf's bound."""
    if tag == 16:
        multipliers = file.multipliers()
        require(
            has_no_interior(Ranges(problem, region), multipliers)
            or has_no_interior(Ranges(problem, region).work_out(), multipliers),
            "a region is not proved empty",
        )
        return ZERO
    require(tag in (17, 20, 23), f"a node with the tag {tag} is not covered")
    bound, ranges = file.number(), Ranges(problem, region).work_out()
    inputs, outputs = sides(problem)
    (first, top), (last, bottom) = (divmod(line, outputs.lines()) for line in region.lines)
    if first != last:
        top, bottom = 0, outputs.lines() - 1
    part = Side.covered if tag == 17 else Side.groups
    inputs = replace(inputs, entries=part(inputs, first, last))
    outputs = replace(outputs, entries=part(outputs, top, bottom))
    if tag == 17:
        holds = ranges.empty or triangle_holds(ranges, bound**2, inputs, outputs)
    else:
        radii, weights = file.radii(), file.numbers()
        holds = ranges.empty or ellipsoid_holds(ranges, bound**2, inputs, outputs, radii, weights)
    file.multipliers()
    require(holds and bound >= 0, "a leaf does not prove its bound")
    return bound


def check_graph_tree(problem: Problem, file: Reader) -> Vector:
    """Returns the leaves' bounds."""
    inputs, outputs = sides(problem)
    box = (*(problem.domain[k] for k in problem.free), (ONE, ONE))
    pending, bounds = [Region(box, (0, inputs.lines() * outputs.lines() - 1))], []
    while pending:
        region, tag = pending.pop(), file.byte()
        if tag in (1, 2, 3, 4):
            ranges = Ranges(problem, region).work_out()
            region = replace(region, ranges=ranges.of, current=True, empty=ranges.empty)
        if tag in (1, 2, 3, 4, 9, 10, 11, 12):
            pending += reversed(split(problem, region, tag % 8, file))
        else:
            bounds.append(check_leaf(problem, region, tag, file))
    return bounds


# Cells


def jacobians(problem: Problem) -> Iterator[Matrix]:
    """The Jacobian on each piece of the domain with an interior. A value is a row over (x, 1)."""
    *inputs, one = diagonal([ONE] * (len(problem.free) + 1))

    def plus(row: Vector, factor: Fraction, constant: Fraction) -> Vector:
        return [factor * a + constant * b for a, b in zip(row, one, strict=True)]

    def visit(node: int, given: Matrix, made: Matrix, walls: Matrix) -> Iterator[Matrix]:
        if node == len(problem.layers):
            yield [row[:-1] for row in given]
            return
        layer, j = problem.layers[node], len(made)
        if j == len(layer.bias):
            yield from visit(node + 1, made, [], walls)
            return
        u = plus([dot(layer.weight[j], c) for c in transposed(given)], ONE, layer.bias[j])
        if not layer.activations or not any(u[:-1]):
            value = plus(one, ZERO, layer.activations[j](u[-1])) if layer.activations else u
            yield from visit(node, given, [*made, value], walls)
            return
        f = layer.activations[j]
        for piece, slope in enumerate(f.slopes):
            own = [plus(u, ONE, -kink) for kink in f.kinks[:piece][-1:]]
            own += [plus(u, -ONE, kink) for kink in f.kinks[piece:][:1]]
            if not cancel(walls + own):
                anchor = f.kinks[max(piece - 1, 0)]
                value = plus(u, slope, f(anchor) - slope * anchor)
                yield from visit(node, given, [*made, value], walls + own)

    faces = [one]
    for x, k in zip(inputs, problem.free, strict=True) if problem.bounded else ():
        low, high = (Fraction(end) for end in problem.domain[k])
        faces += [plus(x, ONE, -low), plus(x, -ONE, high)]
    return visit(0, inputs, [], faces)


def check_cells(problem: Problem, file: Reader) -> Vector:
    """The tree only shortens the work, so this skips it, and lists every piece of the network."""
    bound, leaves, pending = file.number(), 0, 1
    while pending:
        tag = file.byte()
        require(tag in (0, 1, 3, 4, 24), f"a node with the tag {tag} is not covered")
        for field in {0: (file.count,) * 2, 4: (file.count,), 24: ()}.get(
            tag, (file.count, file.number)
        ):
            field()
        leaves, pending = leaves + (tag == 24), pending + (-1 if tag == 24 else 1)
    inputs, outputs = sides(problem)
    for jacobian in jacobians(problem):
        for i, o in product(range(inputs.lines()), range(outputs.lines())):
            images = [[dot(row, v) for row in jacobian] for v in inputs.groups(i, i)]
            seen = [[dot(p, image) for image in images] for p in outputs.groups(o, o)]
            if len(seen) == 1:
                dual = (TWO_NORM, ONE_NORM, INF_NORM)[inputs.norm]
                holds = squared_norm(seen[0], dual) <= bound**2
            elif len(images) == 1:
                holds = squared_norm([row[0] for row in seen], outputs.norm) <= bound**2
            else:
                require(inputs.norm == outputs.norm == TWO_NORM, "too many lines")
                room = congruence(seen, diagonal([-ONE] * len(images)))
                holds = is_semidefinite(
                    [
                        [x + bound**2 * (a == b) for b, x in enumerate(row)]
                        for a, row in enumerate(room)
                    ]
                )
            require(holds and bound >= 0, "a leaf does not prove its bound")
    return [bound] * leaves


def check(model: Path, certificate: Path) -> str:
    """Returns what is proved, or raises Rejected."""
    layers, file = read_chain(model), Reader(certificate.read_bytes())
    require(file.take(4) == fingerprint(layers).to_bytes(4, "little"), "it is for another network")
    lower, upper = file.number(), file.number()
    problem = Problem(layers, file)
    problem.check_witness(file.numbers(), file.numbers(), lower)
    method = file.byte() if file.version == 3 else GRAPH
    require(method in (GRAPH, CELLS), "the two-layer method is not covered")
    bounds = (check_cells if method == CELLS else check_graph_tree)(problem, file)
    require(file.at == len(file.data), "the file goes on after its tree")
    require(upper == max(bounds), "the upper end is not the largest bound of a leaf")
    names = ", ".join(layer.activations[0].name for layer in problem.hidden)
    return (
        f"activations: {names}\n{problem.question}\n"
        f"accepted: {float(lower)} <= L <= {float(upper)}, by {len(bounds)} leaves"
    )


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(check(Path(sys.argv[1]), Path(sys.argv[2])))
    except Rejected as fault:
        sys.exit(f"not accepted: {fault}")
    except (OSError, ValueError, LookupError, ArithmeticError, struct.error) as error:
        sys.exit(f"not accepted: a file is unreadable or malformed: {error!r}")


if __name__ == "__main__":
    main()
