"""The question that a header states."""

from fractions import Fraction
from math import inf

from .activations import PiecewiseLinear
from .arithmetic import ONE, ZERO, Range, Vector, diagonal, squared_norm
from .chain import Layer, with_fixed_inputs
from .enclosures import Box, enclose, point
from .reader import Reader
from .rejection import require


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
        self.layers = with_fixed_inputs(self.whole, self.domain)
        self.hidden = [layer for layer in self.layers if layer.activations]
        self.units = [(n, j) for n, layer in enumerate(self.hidden) for j in range(len(layer.bias))]
        self.homogeneous = all(
            isinstance(f, PiecewiseLinear) and f.kinks == [0] and f.first_value == 0
            for layer in self.hidden
            for f in layer.activations
        )

    def free_box(self) -> Box | None:
        """None on R^d."""
        if not self.bounded:
            return None
        return [(Fraction(low), Fraction(high)) for low, high in self.domain if low != high]

    def check_witness(self, x: Vector, y: Vector, lower: Fraction) -> None:
        for k, (a, b, (low, high)) in enumerate(zip(x, y, self.domain, strict=True)):
            require(low <= a <= high and low <= b <= high, "the witness is outside the domain")
            require(a == b or k in self.varied, "the witness moves an input that may not differ")
        step = [(a - b) / scale for a, b, scale in zip(x, y, self.scales, strict=True)]
        at_x, at_y = (enclose(self.whole, point(p), slopes=False).outputs for p in (x, y))
        least = [max(low, -high, ZERO) for low, high in at_x.minus(at_y).ranges()]
        rise = squared_norm(least, self.output_norm)
        run = squared_norm(step, self.input_norm)
        steep = lower == 0 or (run > 0 and lower > 0 and lower**2 * run <= rise)
        require(steep, "the witness is not that steep")
