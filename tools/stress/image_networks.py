"""Convolutions and pooling, which the oracle holds as sparse matrices and groups."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import kinkbound
import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from scipy import sparse

from .building import Specimen, Window, from_convolution
from .case import Dice
from .dense_networks import Style
from .network import Maxima, Network
from .rationals import Array, Matrix


def sliding(length: int, kernel: int, stride: int, dilation: int, padding: int) -> Window:
    output = (length + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
    return Window(length, output, kernel, stride, dilation, padding)


def taps(windows: Sequence[Window]) -> Iterator[tuple[tuple[int, ...], Array, Array]]:
    """Each entry of a kernel, with the places in the output and in the input that it joins."""
    outputs = np.indices([window.output for window in windows]).reshape(2, -1)
    for entry in np.ndindex(*(window.kernel for window in windows)):
        row, column = (
            at * window.stride + k * window.dilation - window.padding
            for at, k, window in zip(outputs, entry, windows, strict=True)
        )
        inside = (row >= 0) & (row < windows[0].input) & (column >= 0) & (column < windows[1].input)
        yield entry, np.flatnonzero(inside), (row * windows[1].input + column)[inside]


def convolution_matrix(kernel: Array, groups: int, windows: Sequence[Window]) -> Matrix:
    outputs, inputs = windows[0].output * windows[1].output, windows[0].input * windows[1].input
    total = sparse.csr_array((len(kernel) * outputs, kernel.shape[1] * groups * inputs))
    for entry, to, source in taps(windows):
        channels = sparse.block_diag(np.split(kernel[:, :, entry[0], entry[1]], groups))
        places = sparse.coo_array((np.ones(len(to)), (to, source)), (outputs, inputs))
        total += sparse.kron(channels, places, "csr")
    return total


class ImageNetwork:
    """Grows an ONNX graph and the oracle's network side by side."""

    def __init__(self, dice: Dice, shape: tuple[int, int, int], wide: bool) -> None:
        self.dice, self.style, self.wide = dice, Style.draw(dice), wide
        self.input_shape = shape
        self.channels, self.area = shape[0], list(shape[1:])
        self.network = Network(math.prod(shape))
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.last = "x"
        # With no signs to cancel, the bound by layer norms is tight, so any slip in it shows.
        self.positive = wide and dice.chance(0.5)

    def emit(self, operator: str, *operands: str | Array, **attributes: Any) -> None:
        names = [self.last]
        for operand in operands:
            if not isinstance(operand, str):
                self.constants.append(numpy_helper.from_array(operand, f"c{len(self.constants)}"))
                operand = self.constants[-1].name
            names.append(operand)
        self.last = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [self.last], **attributes))

    def layer(self, rows: int, columns: int) -> tuple[Array, Array]:
        weight, bias = self.style.layer(rows, columns)
        return (abs(weight), abs(bias)) if self.positive else (weight, bias)

    @staticmethod
    def geometry(windows: list[Window]) -> dict[str, list[int]]:
        return {
            "kernel_shape": [window.kernel for window in windows],
            "strides": [window.stride for window in windows],
            "dilations": [window.dilation for window in windows],
            "pads": 2 * [window.padding for window in windows],
        }

    def pooling_windows(self, widest: int) -> list[Window]:
        kernels = [self.dice.between(1, min(length, widest)) for length in self.area]
        return [
            sliding(length, kernel, self.dice.between(1, 2), 1, (kernel - 1) // 2)
            for length, kernel in zip(self.area, kernels, strict=True)
        ]

    def max_pool(self) -> None:
        windows = self.pooling_windows(3)
        members = convolution_matrix(
            np.ones((self.channels, 1, windows[0].kernel, windows[1].kernel)),
            self.channels,
            windows,
        )
        self.network.add(Maxima(self.network.last, members.tolil().rows.tolist()))
        self.emit("MaxPool", **self.geometry(windows))
        self.area = [window.output for window in windows]

    def average_pool(self) -> None:
        windows = self.pooling_windows(2)  # whose weights are exact
        sides = windows[0].kernel, windows[1].kernel
        kernel = np.full((self.channels, 1, *sides), 1 / math.prod(sides))
        matrix = convolution_matrix(kernel, self.channels, windows)
        self.network.add_layer([(self.network.last, matrix)], np.zeros(matrix.shape[0]))
        self.emit("AveragePool", **self.geometry(windows))
        self.area = [window.output for window in windows]

    def convolution_window(self, length: int, keeps_size: bool, transposed: bool) -> Window:
        dice = self.dice
        while True:
            kernel = dice.between(1, min(length + 1, 3)) | keeps_size
            small = not keeps_size and not (transposed and math.prod(self.area) > 6)
            stride, dilation = dice.between(1, 2 if small else 1), dice.between(1, 2)
            span = dilation * (kernel - 1)
            before = (length - 1) * stride + span % 2 + 1 if transposed else length
            window = sliding(before, kernel, stride, dilation, span // 2)
            if window.output >= 1:
                return window

    def convolution(
        self, keeps_size: bool = False, residual: bool = False, transposed: bool = False
    ) -> None:
        dice, source, before = self.dice, self.network.last, self.last
        windows = [self.convolution_window(length, keeps_size, transposed) for length in self.area]
        channels = self.channels if keeps_size else dice.between(1, 2)
        groups = channels if channels == self.channels and dice.chance(0.3) else 1
        rows, columns = (self.channels, channels) if transposed else (channels, self.channels)
        sides = windows[0].kernel, windows[1].kernel
        kernel = self.layer(rows, columns // groups * math.prod(sides))[0].reshape(rows, -1, *sides)
        bias = self.layer(channels, 1)[1]
        operator = "ConvTranspose" if transposed else "Conv"
        self.emit(operator, kernel, bias, group=groups, **self.geometry(windows))
        matrix = convolution_matrix(kernel, groups, windows)
        terms = [(source, matrix.T.tocsr() if transposed else matrix)]
        if residual:
            self.emit("Add", before)
            terms.append((source, sparse.identity(matrix.shape[0], format="csr")))
        name = dice.pick(["relu", "abs"] if self.wide else [*["relu"] * 4, "abs", "tanh"])
        self.emit(name.capitalize())
        self.channels = channels
        self.area = [window.input if transposed else window.output for window in windows]
        self.network.add_layer(terms, np.repeat(bias, math.prod(self.area)), name)

    def any_step(self) -> None:
        steps: list[Callable[[], None]] = [
            *(self.convolution, self.average_pool, self.max_pool, self.max_pool),
            lambda: self.convolution(keeps_size=True, residual=True),
            lambda: self.convolution(transposed=True),
        ]
        self.dice.pick(steps)()

    def finish(self, dense: bool) -> Specimen | None:
        """None if the reader had to round, since it then holds another function."""
        self.emit("Flatten")
        size = self.network.outputs
        if dense:
            weight, bias = self.layer(self.dice.between(1, 3), size)
            self.emit("Gemm", weight, bias, transB=1)
        else:
            weight, bias = -sparse.identity(size, format="csr"), np.zeros(size)
            self.emit("Neg")
        self.network.add_layer([(self.network.last, weight)], bias)
        first = helper.make_tensor_value_info("x", TensorProto.DOUBLE, [1, *self.input_shape])
        last = helper.make_tensor_value_info(self.last, TensorProto.DOUBLE, [1, len(bias)])
        proto = helper.make_graph(self.nodes, "stress", [first], [last], self.constants)
        model = helper.make_model(proto, opset_imports=[helper.make_opsetid("", 19)])
        graph = kinkbound.load_graph(model)
        rounded = any("float64" in line for line in graph.assumptions)
        return None if rounded else Specimen(self.network, graph, same_units=False)


def small_image(dice: Dice) -> Specimen:
    shapes = [(1, 1, 3), (1, 2, 2), (1, 3, 3), (2, 1, 5), (2, 3, 3), (1, 4, 4)]
    image = ImageNetwork(dice, dice.pick(shapes), wide=False)
    for step in image.convolution, image.any_step, image.any_step, image.convolution:
        step()
    return image.finish(dense=True) or small_image(dice)


def wide_image(dice: Dice) -> Specimen:
    """Too wide for dense ellipsoids: the bound comes from the randomised test or from norms."""
    image = ImageNetwork(dice, dice.pick([(1, 80, 80), (2, 1, 3200), (2, 57, 57)]), wide=True)
    image.convolution(keeps_size=True)
    for _ in range(dice.between(1, 2)):
        image.any_step()
    return image.finish(dense=dice.chance(0.4)) or wide_image(dice)


def one_convolution(dice: Dice) -> Specimen:
    """|C x| for a convolution C of any geometry. Its constant on R^d is the norm of C."""
    groups, transposed = dice.pick([1, 1, 2]), dice.chance(0.4)
    windows = []
    for length in dice.pick([(1, 150), (2, 70), (70, 2), (5, 6), (3, 3), (1, 9), (2, 2)]):
        size, stride, dilation = dice.between(1, 4), dice.between(1, 3), dice.between(1, 2)
        span = dilation * (size - 1)
        windows.append(
            sliding(length, size, stride, dilation, dice.between((span + 1) // 2, span + 1))
        )
    shape = groups * dice.between(1, 2), dice.between(1, 2), windows[0].kernel, windows[1].kernel
    kernel = dice.normal(size=shape) * 2.0 ** dice.pick([0, 0, -300, 300])
    matrix = convolution_matrix(kernel, groups, windows).toarray()
    matrix = matrix.T if transposed else matrix
    network = Network(matrix.shape[1])
    network.add_layer([(0, matrix)], np.zeros(len(matrix)), "abs")
    return from_convolution(network, kernel, groups, windows, transposed)
