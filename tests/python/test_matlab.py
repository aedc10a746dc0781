"""MATLAB files that store an activation with each layer."""

import kinkbound as kb
import numpy as np
import pytest
from scipy.io import savemat

RANDOM = np.random.default_rng(0)
WEIGHTS = [RANDOM.normal(size=shape) for shape in [(5, 3), 5, (2, 5), 2]]
X = RANDOM.normal(size=(4, 3))


def outputs(activation):
    w1, b1, w2, b2 = WEIGHTS
    return 1 / (1 + np.exp(-(activation(X @ w1.T + b1) @ w2.T + b2)))


def cell(*items):
    array = np.empty(len(items), object)
    array[:] = items
    return array


def matlab_layouts(hidden, last):
    """The same network, with its activations stored layer by layer. "" stores none."""
    w1, b1, w2, b2 = WEIGHTS
    fields = [("Weights", object), ("Bias", object), ("activation", object)]
    plain, lists = {"W1": w1, "b1": b1, "W2": w2, "b2": b2}, {"W": cell(w1, w2), "b": cell(b1, b2)}

    def named(first, second):
        return {name: value for name, value in [(first, hidden), (second, last)] if name and value}

    apart = [(w1, b1, ""), ([], [], hidden), (w2, b2, ""), ([], [], last)]
    return [
        {"layers": np.array([(w1, b1, hidden), (w2, b2, last)], fields)},
        {"layers": np.array(apart, fields)},
        {
            "fc1": {"weight": w1, "bias": b1} | named("act", None),
            "fc2": {"weight": w2, "bias": b2} | named(None, "act"),
        },
        plain | named("activation1", "activation2"),
        lists | named("act_1", "act_2"),
        lists | {"output_layer": {"activation": last}} | named("activation", None),
    ]


@pytest.mark.parametrize("layout", range(6))
def test_matlab_activations_stay_with_their_layers(tmp_path, layout):
    expected = outputs(np.tanh)
    model = tmp_path / "model.mat"
    savemat(model, matlab_layouts("tansig", "logsig")[layout])
    np.testing.assert_allclose(kb.evaluate(model, X), expected)
    savemat(model, matlab_layouts("", "logsig")[layout])
    with pytest.raises(kb.InputError, match="`activation`"):
        kb.load_graph(model)
    np.testing.assert_allclose(kb.evaluate(model, X, activation="tanh"), expected)


def test_a_matlab_head_is_kept_when_layers_names_them_all(tmp_path):
    variables = matlab_layouts("", "")[3] | {"output_activation": "sigmoid"}
    savemat(tmp_path / "model.mat", variables)
    found = kb.evaluate(tmp_path / "model.mat", X, layers="W1,W2", activation="abs")
    np.testing.assert_allclose(found, outputs(np.abs))


def test_a_list_of_one_layer_is_an_affine_map(tmp_path):
    weight, bias = WEIGHTS[:2]
    savemat(tmp_path / "one.mat", {"W": cell(weight), "b": cell(bias)})
    np.testing.assert_allclose(kb.load_graph(tmp_path / "one.mat")(X), X @ weight.T + bias)
