"""Models and data in every form, and the refusal of what would change silently."""

import collections
import fractions

import kinkbound as kb
import numpy as np
import pytest


def arrays(network):
    parts = network.hidden_weight, network.hidden_bias, network.output_weight, network.output_bias
    return [part.tolist() for part in parts]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", ">f8", np.longdouble, object])
@pytest.mark.parametrize(
    "layout",
    [np.asfortranarray, lambda a: a[::-1].copy()[::-1], lambda a: np.repeat(a, 2, -1)[..., ::2]],
)
def test_any_float_type_and_layout(weights, dtype, layout):
    given = [layout(part.astype(dtype)) for part in weights]
    names = ["fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"]
    expected = [part.tolist() for part in weights]
    assert arrays(kb.load(given, activation="relu")) == expected
    assert arrays(kb.load(dict(zip(names, given, strict=True)), activation="relu")) == expected


def test_a_network_computes_its_formula(weights):
    w1, b1, w2, b2 = weights
    random = np.random.default_rng(0)
    skip, rows = random.normal(size=(2, 3)), random.normal(size=(4, 6, 3))
    network = kb.Network(*weights, skip, ("relu",) * 3 + ("tanh",) * 2)
    z = rows @ w1.T + b1
    hidden = np.concatenate([np.maximum(z[..., :3], 0), np.tanh(z[..., 3:])], axis=-1)
    assert network(unaligned(rows)) == pytest.approx(hidden @ w2.T + b2 + rows @ skip.T)
    assert network(np.zeros((0, 3))).shape == (0, 2)
    with pytest.raises(kb.InputError, match="3 inputs"):
        network(np.zeros(6))


def test_a_network_keeps_its_own_values(weights):
    network = kb.Network(*weights)
    weights[0][0, 0] += 1
    assert network != kb.Network(*weights)
    with pytest.raises(ValueError, match="read-only"):
        network.hidden_weight[0, 0] = 0


@pytest.mark.parametrize("name", ["a.safetensors", "caf\udce9 \u2603.safetensors", "a.onnx"])
def test_files_keep_every_bit(tmp_path, name):
    random = np.random.default_rng(0)
    parts = [random.normal(size=shape) for shape in [(4, 3), 4, (2, 4), 2, (2, 3)]]
    network = kb.Network(*parts, activation="relu")
    network.save(tmp_path / name)
    assert arrays(kb.load(tmp_path / name)) == arrays(network)
    assert arrays(kb.load((tmp_path / name).read_bytes())) == arrays(network)
    assert "3 -> 4" in str(kb.certify(tmp_path / name, quick=True))


def test_a_mapping_is_read_like_a_file_of_weights(weights):
    w1, b1, w2, b2 = weights
    state = {"up.kernel": w1.T, "up.bias": b1, "down.kernel": w2.T, "down.bias": b2}
    state |= {"mask": np.full((2, 2, 2), -np.inf), "step": 3}
    network = kb.load(state, layers=("up", "down"), activation="gelu")
    assert arrays(network) == [part.tolist() for part in weights]
    assert network.activation == "gelu"
    assert kb.load(vars(network)) == network
    with pytest.raises(kb.InputError, match="`activation`"):
        kb.certify(weights)
    stacked = collections.OrderedDict(state)
    stacked._metadata = {"up.parametrizations.weight.1": {}}
    with pytest.raises(kb.InputError, match="stacked"):
        kb.load(stacked)


def test_torch_modules_and_their_tensors(weights):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Linear(3, 5), torch.nn.ReLU(), torch.nn.Linear(5, 2))
    for parameter, values in zip(module.parameters(), weights, strict=True):
        parameter.data = torch.tensor(values, dtype=torch.float32)
    expected = [part.tolist() for part in weights]
    assert arrays(kb.load(module, input_shape=[3])) == expected
    module.bfloat16()
    assert arrays(kb.load(module.state_dict(), activation="relu")) == expected
    assert arrays(kb.load(tuple(module.parameters()), activation="relu")) == expected
    with pytest.raises(kb.InputError, match="does not apply"):
        kb.load(module, activation="tanh")


def test_onnx_models_in_memory(weights, tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx")
    w1, b1, w2, b2 = weights
    helper = onnx.helper
    nodes = [
        helper.make_node("Gemm", ["x", "w1", "b1"], ["z"], transB=1),
        helper.make_node("Tanh", ["z"], ["h"]),
        helper.make_node("Gemm", ["h", "w2", "b2"], ["y"], transB=1),
    ]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 3])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None, 2])
    named = {"w1": w1, "b1": b1, "w2": w2, "b2": b2}
    stored = [onnx.numpy_helper.from_array(np.float32(a), name) for name, a in named.items()]
    model = helper.make_model(helper.make_graph(nodes, "g", [x], [y], stored))
    for form in model, model.SerializeToString():
        assert arrays(kb.load(form)) == [part.tolist() for part in weights]
        assert kb.load(form).activation == "tanh"
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "m.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(kb.InputError, match="give the model's path"):
        kb.load(onnx.load("m.onnx", load_external_data=False))


BAD_VALUES = [
    (np.array([[1 + 0j]]), "complex"),
    (np.array([[np.nan]]), r"NaN or infinite value at \[0, 0\]"),
    (np.ma.masked_array([[1.0]], [[True]]), "masked"),
    ([np.ma.masked_array([1.0], [True])], "masked"),
    ([[None]], "None"),
    (np.array([[2**53 + 1]]), "exactly"),
    ([[10**400]], "exactly"),
    ([[0.5, 2**53 + 1]], "exactly"),
    ([[fractions.Fraction(1, 3)]], "exactly"),
    (np.array([["1"]]), "must hold numbers"),
    (np.array([[1]], "datetime64[s]"), "must hold numbers"),
    ([[1], [1, 2]], "rectangular"),
]
if np.finfo(np.longdouble).nmant > 52:
    BAD_VALUES += [([[np.longdouble(1) / 3]], "exactly"), ([[np.longdouble("1e999")]], "exactly")]


@pytest.mark.parametrize(("values", "words"), BAD_VALUES)
def test_values_that_would_change_are_refused(values, words):
    for read in [
        lambda: kb.load((values, None, [1])),
        lambda: kb.load({"fc1.weight": values, "fc2.weight": [[1]]}, activation="relu"),
        lambda: kb.load_data((values, [1])),
        lambda: kb.Box(values, values),
    ]:
        with pytest.raises(kb.InputError, match=words):
            read()


@pytest.mark.parametrize(
    ("model", "keywords", "words"),
    [
        (None, {}, "NoneType"),
        (np.eye(2), {}, "ndarray"),
        ("/missing.onnx", {}, "missing.onnx"),
        (b"", {}, "empty"),
        (b"\x08garbage", {}, "damaged"),
        ({}, {}, "layer|tensor|matri"),
        ({0: [1]}, {}, "strings"),
        ({"state_dict": {}}, {}, "mapping itself"),
        ((np.eye(2), np.eye(2)), {}, "length 2"),
        ((np.ones((3, 2)), None, np.ones((3, 1))), {}, "width=3"),
        ((np.ones((3, 0)), None, np.ones(3)), {}, "input"),
        (([[1]], None, [1]), {"activation": "cubic"}, "cubic"),
        (([[1]], None, [1]), {"activation": np.tanh}, "name such as"),
        (kb.Network([[1]], None, [1]), {"activation": "tanh"}, "does not apply"),
    ],
)
def test_bad_models_are_refused(model, keywords, words):
    with pytest.raises(kb.InputError, match=words):
        kb.certify(model, **keywords)


def test_large_numbers_that_fit_are_kept():
    network = kb.load(([[2**60, 0.5, 1e300]], None, [1]), activation="relu")
    assert network.hidden_weight.tolist() == [[2**60, 0.5, 1e300]]


def test_a_network_checks_its_activation_at_once():
    with pytest.raises(kb.InputError, match="cubic"):
        kb.Network(np.eye(2), None, [1, 1], activation=("relu", "cubic"))


@pytest.mark.parametrize("form", [list, np.array, lambda w: np.array(w, "S"), np.object_])
def test_words_become_sorted_classes(form):
    data = kb.load_data((np.arange(12).reshape(3, 2, 2), form(["pear", "fig", "pear"])))
    assert data.inputs.tolist() == np.arange(12).reshape(3, 4).tolist()
    assert (data.classes, data.labels.tolist()) == (("fig", "pear"), [[1], [0], [1]])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (([1, 2], ["a", float("nan")]), "row 1 is missing"),
        (([1, 2], ["a", None]), "row 1 is missing"),
        (([1, 2], ["", "a"]), "row 0 is missing"),
        (([1, 2], [1, None]), "None"),
        (([1], [["a", "b"]]), "one column"),
        (([1, 2], [0.5, 2**53 + 1]), "exactly"),
        (([1, 2], [1]), "2 rows of inputs, but 1"),
        (([], []), "must have rows"),
        (np.eye(2), "a pair"),
    ],
)
def test_bad_data_is_refused(data, words):
    with pytest.raises(kb.InputError, match=words):
        kb.load_data(data)


def test_frames_are_read_like_their_files(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {
            "size": np.float32([0.5, 2, 3, 4]),
            "kind": pandas.Categorical(["b", "a", "b", "a"], ["b", "unused", "a"]),
            "count": pandas.array([1, 2, 3, 5], "Int64"),
        },
        index=[9, 7, 8, 1],
    )
    frame.to_csv(tmp_path / "frame.csv", index=False)
    expected = kb.load_data(tmp_path / "frame.csv", label="kind")
    for data in [kb.load_data(frame, label=label) for label in ("kind", 1, [-2])]:
        assert vars(data).keys() == vars(expected).keys()
        for name in "inputs", "labels", "classes", "input_names", "label_names":
            assert np.array_equal(getattr(data, name), getattr(expected, name))
    pair = kb.load_data(frame[["size", "count"]], labels=frame["kind"].astype("string"))
    assert np.array_equal(pair.labels, expected.labels)

    for changed, label, words in [
        (frame, None, "column 'kind' must hold numbers"),
        (frame, "colour", "columns are"),
        (frame.assign(count=pandas.array([1, None, 3, 4], "Int64")), "kind", "column 'count'"),
        (frame.assign(count=[1, 2, 3, 2**53 + 1]), "kind", "exactly"),
        (frame.assign(kind=["a", None, "b", "b"]), "kind", "row 1 is missing"),
    ]:
        with pytest.raises(kb.InputError, match=words):
            kb.load_data(changed, label=label)
