"""Models whose affine steps version 0.2 multiplied out in orders of its own, or wrote out dense."""

import io

import numpy as np
import torch
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

NNET = b"""// scaled
2,2,1,3,
2,3,1,
0,
-9,-9,
9,9,
0.3,-0.7,0.1,
1.7,0.9,3.3,
0.11,-0.52,
0.73,0.34,
-0.95,0.26,
0.17,
-0.38,
0.59,
0.61,-0.82,0.43,
0.24,
"""


def filled(*steps):
    module = nn.Sequential(*steps).double().eval()
    random = np.random.default_rng(0)
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            values = torch.tensor(random.normal(size=tensor.shape))
            tensor.copy_(values.abs() + 0.5 if name.endswith("var") else values)
    return module


def normalised():
    first = nn.BatchNorm1d(5), nn.Linear(5, 7), nn.BatchNorm1d(7)
    return filled(*first, nn.ReLU(), nn.BatchNorm1d(7), nn.Linear(7, 2))


def scaled_units():
    return filled(nn.Linear(5, 7), nn.BatchNorm1d(7), nn.SELU(), nn.Linear(7, 1, bias=False))


def pickled(module):
    file = io.BytesIO()
    torch.save(module, file)
    return file.getvalue()


def pipeline():
    random = np.random.default_rng(0)
    rows = random.integers(-40, 40, (16, 3)) / 8
    steps = make_pipeline(StandardScaler(), MinMaxScaler(), MLPRegressor(hidden_layer_sizes=(4,)))
    steps[:2].fit(rows)
    steps[2].partial_fit(rows, rows[:, 0])
    steps[2].coefs_ = [random.normal(size=(3, 4)), random.normal(size=(4, 1))]
    steps[2].intercepts_ = [random.normal(size=4), random.normal(size=1)]
    return steps


#: Each gives a model and the keywords that read it.
MODELS = {
    "pickled": lambda: (pickled(normalised()), {}),
    "module": lambda: (scaled_units(), {}),
    "affine module": lambda: (filled(nn.Linear(3, 2)), {}),
    "pooling": lambda: (nn.AvgPool1d(2), {"input_shape": (1, 1600)}),
    "pipeline": lambda: (pipeline(), {}),
    "nnet": lambda: (NNET, {"nnet_scaling": True}),
}
