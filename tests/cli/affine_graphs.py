"""Builds ONNX graphs, by hand or at random, and runs them with onnxruntime."""

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto, helper, numpy_helper

OPSETS = (7, 9, 10, 11, 12, 13, 15, 18, 19, 21, 23, 25)
MAX_SIZE = 300


def run_model(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # With every length known, shape inference objects to some pools that the runtime does run.
    opened = ModelProto.FromString(model)
    stored = {tensor.name for tensor in opened.graph.initializer}
    for axis in next(
        x for x in opened.graph.input if x.name not in stored
    ).type.tensor_type.shape.dim:
        axis.Clear()
    session = onnxruntime.InferenceSession(
        opened.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    name = session.get_inputs()[0].name
    return [session.run(None, {name: row})[0] for row in inputs]


class Graph:
    """A graph from the input "x" to `last`. With `batched`, a first axis of 1 is declared open."""

    def __init__(self, shape, opset=21, seed=0, batched=True):
        self.batched = batched
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.input_shape = self.shape = tuple(int(length) for length in shape)
        self.nodes, self.stored, self.sparse = [], [], []
        self.last = "x"

    @property
    def rank(self):
        return len(self.shape)

    def between(self, low, high, count=None):
        return np.asarray(self.random.integers(low, np.add(high, 1), count)).tolist()

    def choice(self, *options):
        return options[self.between(0, len(options) - 1)]

    def spelt(self, axis, rank=None):
        """Negative axes came with opset 11."""
        return axis - (rank or self.rank) * (self.opset >= 11 and self.choice(0, 1))

    def some_axes(self):
        return self.random.permutation(self.rank)[: self.between(1, self.rank)].tolist()

    def store(self, tensor):
        tensor.name = f"c{len(self.stored)}"
        self.stored.append(tensor)
        return tensor.name

    def constant(self, values, dtype=np.float32):
        return self.store(numpy_helper.from_array(np.asarray(values).astype(dtype)))

    def integers(self, values):
        return self.constant(values, np.int64)

    def weights(self, *shape):
        return self.constant(self.random.normal(size=shape))

    def node(self, op, *inputs, outputs=1, **attributes):
        names = [f"n{len(self.nodes)}_{i}" for i in range(outputs)]
        given = {key: value for key, value in attributes.items() if value is not None}
        self.nodes.append(helper.make_node(op, inputs, names, f"n{len(self.nodes)}", **given))
        return names[0] if outputs == 1 else names

    def apply(self, op, *inputs, **attributes):
        self.last = self.node(op, self.last, *inputs, **attributes)

    def serialized(self):
        shape = list(self.input_shape)
        shape[0] = "batch" if shape[0] == 1 and self.batched else shape[0]
        graph = helper.make_graph(
            self.nodes,
            "graph",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(self.last, TensorProto.FLOAT, None)],
            self.stored,
            sparse_initializer=self.sparse,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def grow(self, step):
        """Adds a step, unless it does not apply here or leaves an unwieldy result."""
        before = len(self.nodes), len(self.stored), self.last
        step(self)
        if self.last != before[2]:
            (result,) = run_model(self.serialized(), [np.zeros(self.input_shape, np.float32)])
            if 0 < result.size <= MAX_SIZE and 1 <= result.ndim <= 5:
                self.shape = result.shape
                return True
        del self.nodes[before[0] :], self.stored[before[1] :]
        self.last = before[2]
        return False


def window(g, dilates, pads_under_kernel):
    """Attributes with which the kernel fits, and on whose meaning runtimes agree."""
    lengths = np.array(g.shape[2:])
    count = len(lengths)
    mode = g.choice(None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    same = mode in ("SAME_UPPER", "SAME_LOWER")
    dilations = np.array(g.between(1, 2 if dilates and not same else 1, count))
    kernel = np.array(
        g.between(1, 4 if same else np.minimum((lengths - 1) // dilations + 1, 4), count)
    )
    pads = g.between(0, np.tile(kernel - 1, 2) if pads_under_kernel else 2, 2 * count)
    return {
        "kernel_shape": kernel.tolist(),
        "auto_pad": mode,
        "strides": g.choice(None, *[g.between(1, kernel if same else 3, count)] * 3),
        "dilations": dilations.tolist() if dilates else None,
        "pads": pads if mode in (None, "NOTSET") else None,
    }


def filters(g):
    group = g.choice(*[n for n in range(1, g.shape[1] + 1) if g.shape[1] % n == 0])
    each = g.between(1, 3)
    return group, each, g.choice([], [g.weights(group * each)])


def conv(g):
    if g.rank >= 3:
        attributes = window(g, dilates=True, pads_under_kernel=False)
        group, each, bias = filters(g)
        weights = g.weights(group * each, g.shape[1] // group, *attributes["kernel_shape"])
        attributes["kernel_shape"] = g.choice(None, attributes["kernel_shape"])
        g.apply("Conv", weights, *bias, group=group, **attributes)


def conv_transpose(g):
    if g.rank < 3:
        return
    attributes = window(g, dilates=True, pads_under_kernel=True)
    kernel, strides = np.array(attributes["kernel_shape"]), np.array(attributes["strides"] or 1)
    # ONNX's shape inference goes against its specification if both of these are given.
    extra = None if "SAME" in str(attributes["auto_pad"]) else g.between(0, strides - 1, g.rank - 2)
    full = (np.array(g.shape[2:]) - 1) * strides + (kernel - 1) * attributes["dilations"] + 1
    if attributes["pads"] and g.choice(True, False, False):
        attributes["pads"] = None
        attributes["output_shape"] = g.between(np.maximum(full - 3, g.shape[2:]), full)
    group, each, bias = filters(g)
    weights = g.weights(g.shape[1], each, *kernel)
    g.apply("ConvTranspose", weights, *bias, group=group, output_padding=extra, **attributes)


def average_pool(g):
    if g.rank >= 3:
        attributes = window(g, dilates=g.opset >= 19, pads_under_kernel=True)
        if attributes["pads"] and g.opset >= 10:
            attributes["ceil_mode"] = g.choice(None, 0, 1, 1)
        g.apply("AveragePool", count_include_pad=g.choice(None, 0, 1), **attributes)


def global_pool(g):
    if g.rank >= 3:
        g.apply("GlobalAveragePool")


def reduce(g):
    op, axes_input_since = g.choice(("ReduceMean", 18), ("ReduceSum", 13))
    axes = g.choice(None, *[[g.spelt(axis) for axis in g.some_axes()[:2]]] * 5)
    keep = g.choice(None, 0, 1)
    if g.opset < axes_input_since:
        g.apply(op, axes=axes, keepdims=keep)
    else:
        given = [g.integers(axes)] if axes else g.choice([], [g.integers([])])
        g.apply(op, *given, keepdims=keep, noop_with_empty_axes=g.choice(None, 0, 1))


def cumulative_sum(g):
    if g.opset >= 11:
        axis = g.integers(g.spelt(g.some_axes()[0]))
        g.apply("CumSum", axis, exclusive=g.choice(None, 1), reverse=g.choice(None, 1))


def pad(g):
    mode = g.choice(None, "constant", "edge", "reflect", *["wrap"] * (g.opset >= 19))
    listed = g.opset >= 18 and g.choice(True, False)
    axes = g.some_axes() if listed else range(g.rank)
    lengths = np.array([g.shape[axis] for axis in axes] * 2)
    cut = (lengths - 1) // 2
    most = np.minimum(lengths - 2 * cut - 1 if mode == "reflect" else lengths, 2)
    pads = g.choice(g.between(-cut, most), g.between(0, np.minimum(lengths - 1, 2)))
    if g.opset < 11:
        g.apply("Pad", pads=pads, mode=mode, value=g.choice(None, 1.5))
    else:
        named = [g.integers([g.spelt(axis) for axis in axes])] if listed else []
        g.apply("Pad", g.integers(pads), g.choice("", g.weights()), *named, mode=mode)


def batch_norm(g):
    if g.rank >= 2:
        spatial = g.choice(None, 0, 1) if g.opset < 9 else None
        shape = g.shape[1:] if spatial == 0 else g.shape[1:2]
        variance = g.constant(g.random.uniform(0.1, 2, shape))
        moments = [g.weights(*shape) for _ in range(3)]
        epsilon = g.choice(None, 0.1)
        g.apply("BatchNormalization", *moments, variance, epsilon=epsilon, spatial=spatial)


def slice_(g):
    listed = g.choice(True, False)
    axes = g.some_axes() if listed else range(g.between(1, g.rank))
    steps = [g.choice(1, 1, 2, -1, -2) if g.opset >= 10 else 1 for _ in axes]
    starts, ends = [], []
    for axis, step in zip(axes, steps, strict=True):
        length = g.shape[axis]
        low = g.choice(0, 1, -length, -length - 2, -(2**63))
        high = g.choice(-1, length - 1, length, length + 2, 2**63 - 1 if step > 0 else length)
        starts.append(low if step > 0 else high)
        ends.append(high if step > 0 else low)
    named = [g.spelt(axis) for axis in axes] if listed else None
    if g.opset < 10:
        g.apply("Slice", starts=starts, ends=ends, axes=named)
    else:
        bounds = g.integers(starts), g.integers(ends)
        g.apply("Slice", *bounds, g.integers(named) if listed else "", g.integers(steps))


def split(g):
    axis = g.some_axes()[0]
    length, count = g.shape[axis], g.between(2, 3)
    if length < count:
        return
    sizes = (1 + g.random.multinomial(length - count, [1 / count] * count)).tolist()
    evenly = length % count == 0 or (g.opset >= 18 and length > count + 1)
    if evenly and g.choice(True, False):
        inputs, attributes = [], {"num_outputs": count if g.opset >= 18 else None}
    else:
        inputs, attributes = ([g.integers(sizes)], {}) if g.opset >= 13 else ([], {"split": sizes})
    parts = g.node("Split", g.last, *inputs, outputs=count, axis=g.spelt(axis), **attributes)
    g.last = g.node("Concat", parts[-1], parts[g.between(0, count - 2)], axis=axis)


def gather(g):
    axis = g.some_axes()[0]
    length = g.shape[axis]
    indices = g.between(-length if g.opset >= 11 else 0, length - 1, g.choice((), (3,), (2, 2)))
    g.apply("Gather", g.constant(indices, g.choice(np.int32, np.int64)), axis=g.spelt(axis))


def gather_elements(g):
    if g.opset >= 11:
        axis, shape = g.some_axes()[0], g.between(1, g.shape)
        indices = g.between(-g.shape[axis], g.shape[axis] - 1, shape)
        g.apply("GatherElements", g.integers(indices), axis=g.spelt(axis))


def gather_nd(g):
    if g.opset >= 12:
        shared = g.between(0, g.rank - 1)
        lengths = np.array(g.shape[shared : g.between(shared + 1, g.rank)])
        shape = (*g.shape[:shared], *g.choice((), (3,), (2, 2)), len(lengths))
        g.apply("GatherND", g.integers(g.between(-lengths, lengths - 1, shape)), batch_dims=shared)


def expand(g):
    if g.opset >= 8:
        shape = [g.choice(1, 2 if length == 1 else length) for length in (1, *g.shape)]
        g.apply("Expand", g.integers(shape[g.between(0, g.rank) :]))


def tile(g):
    g.apply("Tile", g.integers([g.choice(1, 1, 2, 3) for _ in g.shape]))


def depth_to_space(g):
    if g.rank == 4:
        g.apply("Conv", g.weights(g.choice(4, 8), g.shape[1], 1, 1))
        mode = g.choice(None, "DCR", "CRD") if g.opset >= 11 else None
        g.apply("DepthToSpace", blocksize=2, mode=mode)


def space_to_depth(g):
    if g.rank == 4:
        g.apply("Tile", g.integers([1, 1, 1 + g.shape[2] % 2, 1 + g.shape[3] % 2]))
        g.apply("SpaceToDepth", blocksize=2)


def einsum(g):
    if g.opset < 12:
        return
    dots = g.between(0, g.rank - 1)
    own = "abcde"[: g.rank - dots]
    lengths = dict(zip(own, g.shape[dots:], strict=True)) | {"Z": 2}
    other = "".join(g.random.permutation(list(lengths))[: g.between(0, 3)])
    kept = "".join(g.random.permutation(sorted(set(own + other)))[: g.between(1, 3)])
    prefix = "..." * (dots > 0)
    operands = [(prefix + own, g.last)]
    if other:
        operands.insert(g.between(0, 1), (other, g.weights(*[lengths[c] for c in other])))
    terms, names = zip(*operands, strict=True)
    output = f" -> {prefix}{kept}"
    if "Z" not in other:  # onnxruntime cannot imply an output with capitals
        output = g.choice("", output)
    g.last = g.node("Einsum", *names, equation=", ".join(terms) + output)


def transpose(g):
    g.apply("Transpose", perm=g.random.permutation(g.rank).tolist())


def computed_reshape(g):
    """Shape, Gather, Cast and Concat, as exporters spell `view(batch, -1, last)`."""
    if g.rank < 2:
        return
    lengths = g.node("Cast", g.node("Shape", g.last), to=TensorProto.INT32)
    first = g.node("Cast", g.node("Gather", lengths, g.integers([0])), to=TensorProto.INT64)
    last = g.node("Shape", g.last, start=-1) if g.opset >= 15 else g.integers(g.shape[-1:])
    g.apply("Reshape", g.node("Concat", first, g.integers([-1]), last, axis=0))


def computed_constant(g):
    if g.opset < 11:
        return
    half = numpy_helper.from_array(np.float32([0.5]))
    shape = g.node("Shape", g.last)
    g.apply("Add", g.node("ConstantOfShape", shape, value=g.choice(None, half)))
    size = g.choice(g.node("Size", g.last), g.node("ReduceProd", shape, keepdims=0))
    ramp = g.node("Reshape", g.node("Range", size, g.integers(0), g.integers(-1)), shape)
    if g.opset >= 15:
        g.apply("Mul", g.node("CastLike", ramp, g.last))
    else:
        g.apply("Mul", g.node("Cast", ramp, to=TensorProto.FLOAT))


def quantised_layer(g):
    if g.opset < 10:
        return
    kinds = [(TensorProto.INT8, -128, 127), (TensorProto.UINT8, 0, 255)]
    if g.opset >= 21:
        kinds += [
            (TensorProto.INT4, -8, 7),
            (TensorProto.UINT4, 0, 15),
            (TensorProto.INT16, -99, 99),
        ]
    kind, low, high = g.choice(*kinds)
    dtype = helper.tensor_dtype_to_np_dtype(kind)
    shape, axis = [g.shape[-1], 3], g.between(0, 1)
    blocks = [(n + 1) // 2 if i == axis else n for i, n in enumerate(shape)]
    layouts = [
        ((), {}),
        ((shape[axis],), {"axis": axis}),
        (blocks, {"axis": axis, "block_size": 2}),
    ]
    layout, attributes = g.choice(*layouts[: 1 + (g.opset >= 13) + (g.opset >= 21)])
    scale = g.constant(g.random.uniform(1, 4, layout) / high)
    zero = g.constant(g.between(low, high, layout), dtype)
    if g.choice(True, False):
        named = {"output_dtype": kind} if high < 16 else {}
        codes = g.node("QuantizeLinear", g.weights(*shape), scale, zero, **attributes, **named)
    else:
        codes, zero = g.constant(g.between(low, high, shape), dtype), g.choice(zero, "")
    g.apply("MatMul", g.node("DequantizeLinear", codes, scale, zero, **attributes))


def dense_layer(g):
    g.apply("MatMul", g.weights(g.shape[-1], g.between(1, 4)))


STEPS = (
    *[conv, conv_transpose, average_pool] * 2,
    *(global_pool, reduce, cumulative_sum, pad, pad, batch_norm, slice_, split, gather, expand),
    *(tile, depth_to_space, space_to_depth, einsum, transpose, computed_reshape),
    *(computed_constant, quantised_layer, dense_layer, gather_elements, gather_nd),
)


def random_input(seed):
    """The steps may work along the first axis, so that is no batch."""
    random = np.random.default_rng([seed, 1])
    axes = random.choice([0, 1, 2, 2, 3])
    shape = (1, random.integers(1, 5), *random.integers(2, 5 if axes == 3 else 8, axes))
    return Graph(shape, OPSETS[seed % len(OPSETS)], seed, batched=False)


def random_graph(seed, steps=STEPS):
    """Affine steps before and after one activation."""
    g = random_input(seed)
    for side in range(2):
        for _ in range(g.between(1, 3)):
            while not g.grow(g.choice(*steps)):
                pass
        if side == 0:
            g.apply("LeakyRelu", alpha=0.25)
    return g


def write_model(model, folder):
    content = model.serialized() if isinstance(model, Graph) else model.SerializeToString()
    (folder / "model.onnx").write_bytes(content)
    return folder / "model.onnx"
