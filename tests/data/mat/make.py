"""Writes the SciPy files in this folder. make.m writes Octave's."""

import numpy as np
from scipy.io import savemat
from scipy.sparse import csc_matrix

W1 = np.array([[1.0, -2, 0], [4, 0, -6], [0, 8, 9], [300, 0, -1]])
B1 = np.array([1.0, -2, 3, 0])
W2 = np.array([[0.5, 0, -1.25, 2], [3, 4, 0, -0.125]])
B2 = np.array([7.0, -8])
SQUARE = np.arange(18.0).reshape(2, 3, 3)
SQUARE_BIASES = np.arange(6.0).reshape(2, 3)


def cell(*items):
    result = np.empty(len(items), dtype=object)
    for position, item in enumerate(items):
        result[position] = item
    return result


NNV = {"W": cell(W1, W2), "b": cell(B1, B2)}
PLAIN = {"W1": W1, "b1": B1, "W2": W2, "b2": B2}
ABSOLUTE = {"W": cell(np.array([[1.0], [-1]]), np.ones((1, 2)))}
FILES = {
    "lipsdp": {"weights": cell(W1, W2)},
    "stacked": {"weights": SQUARE, "biases": SQUARE_BIASES},
    "stacked_objects": {"weights": SQUARE.astype(object), "b": SQUARE_BIASES.astype(object)},
    "nnv_struct": {"net": {**NNV, "activation_fcns": ["tanh", "sigmoid"], "offset": 1}},
    "unknown_activation": {**NNV, "act_fcns": ["leakyrelu", "linear"]},
    "two_networks": {"a": {"W": cell(W2, W1)}, "c": NNV},
    "deep": {"W": cell(np.eye(3), W1, W2, np.ones((1, 2))), "b": cell([0, 0, 0], B1, B2, 0)},
    "sparse": {"W": cell(csc_matrix(W1), W2.astype("f4")), "b": cell(B1.astype("i2"), B2)},
    "complex": {"W": cell(W1 * 1j, W2)},
    "plain_scaled": {**PLAIN, "gain": [1, 2, 3]},
    "state_dict": {"fc1_weight": W1, "fc1_bias": B1, "fc2_weight": W2, "fc2_bias": B2},
    "output_activation": {**ABSOLUTE, "out_activation_": "logistic"},
    "odd_activation": {**ABSOLUTE, "activation_count": "linear"},
    "deep_named": {
        "W": cell(*ABSOLUTE["W"], np.array([[3.0]])),
        "act_fcns": ["poslin", "tansig", "tansig"],
    },
}
for name, variables in FILES.items():
    savemat(f"scipy_{name}.mat", variables)
savemat("scipy_level4.mat", PLAIN, format="4")
