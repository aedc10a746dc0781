"""Writes the files of version 7.3 in this folder with hdf5storage 0.2, from make.py's weights."""

import hdf5storage
import numpy as np
from make import B1, B2, NNV, PLAIN, W1, W2, cell

LAYERS = np.array([[(W1, B1), (W2, B2)]], dtype=[("W", object), ("b", object)])
FILES = {
    "plain": {**PLAIN, "W1": W1.astype("f4"), "note": np.zeros((0, 0))},
    "nnv_struct": {"net": {**NNV, "activation_fcns": cell("tanh", "linear")}},
    "struct_array": {"layers": LAYERS},
}
for name, variables in FILES.items():
    hdf5storage.savemat(
        f"version73_{name}.mat", variables, store_python_metadata=False, truncate_existing=True
    )
