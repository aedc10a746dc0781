"""Writes this folder's files for the installed Keras, with its own outputs in expected.json.

It was run with Keras 2.15 on TensorFlow, and with Keras 3.16 on PyTorch.
"""

import json
from pathlib import Path

import keras
import numpy as np
from keras import layers

FOLDER = Path(__file__).parent
random = np.random.default_rng(0)


def chain() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((3,)),
            layers.Normalization(mean=[1.0, -2.0, 0.5], variance=[4.0, 0.25, 1.0]),
            layers.Dense(4, "hard_sigmoid"),
            layers.BatchNormalization(center=False),
            layers.Dropout(0.5),
            layers.Dense(4, "selu", use_bias=False),
            layers.PReLU(),
            layers.Dense(4, "leaky_relu"),
            layers.ReLU(max_value=1.5, negative_slope=0.125),
            layers.Dense(2, "softmax"),
        ]
    )


def branches() -> keras.Model:
    state, action = keras.Input((3,)), keras.Input((1,))
    shared = layers.Dense(4, "gelu")
    block = keras.Sequential([keras.Input((4,)), layers.BatchNormalization(), layers.Dense(4)])
    x = layers.Concatenate()([state, action])
    y = block(shared(block(shared(x) + x)))
    y = layers.Average()([layers.Maximum()([x, y]), layers.Subtract()([y, x]), layers.ELU(0.5)(y)])
    return keras.Model([state, action], layers.Dense(2, "tanh")(y) * 2.0)


def image() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((6, 5, 2)),
            layers.Rescaling(0.5, -1.0),
            layers.Conv2D(4, (2, 3), strides=2, padding="same", groups=2, activation="relu"),
            layers.Conv2DTranspose(2, 3, strides=2, padding="same"),
            layers.ZeroPadding2D(((1, 0), (0, 1))),
            layers.MaxPooling2D(3, strides=2, padding="same"),
            layers.UpSampling2D((1, 2)),
            layers.SeparableConv2D(3, 2, depth_multiplier=2, activation="swish"),
            layers.AveragePooling2D(2, strides=1, padding="same"),
            layers.Cropping2D(((0, 1), (2, 1))),
            layers.Reshape((-1, 3)),
            layers.Conv1D(2, 2, padding="causal", dilation_rate=2),
            layers.Flatten(),
            layers.Dense(2),
        ]
    )


def recurrent() -> keras.Model:
    return keras.Sequential([keras.Input((2, 2)), layers.LSTM(1, name="memory")])


def outputs_of(model: keras.Model) -> dict[str, object]:
    model.set_weights([random.uniform(0.5, 1.5, w.shape) * sign(w) for w in model.weights])
    inputs = [random.normal(size=(4, *x.shape[1:])).astype(np.float32) * 2 for x in model.inputs]
    outputs = model.predict(inputs if len(inputs) > 1 else inputs[0], verbose=0)
    rows = np.hstack([x.reshape(4, -1) for x in inputs])
    return {"inputs": rows.tolist(), "outputs": outputs.reshape(4, -1).tolist()}


def sign(weight: "keras.Variable") -> object:
    return 1 if "variance" in weight.name else random.choice([-1, 1], tuple(weight.shape))


if __name__ == "__main__":
    version = keras.__version__[0]
    listing = FOLDER / "expected.json"
    expected = json.loads(listing.read_text()) if listing.exists() else {}
    for make in (chain, branches, image):
        model = make()
        case = outputs_of(model)
        for name in (f"{make.__name__}_{version}.h5", f"{make.__name__}_{version}.keras"):
            model.save(FOLDER / name)
            expected[name] = case
    if version == "3":
        recurrent().save(FOLDER / "recurrent.keras")
    listing.write_text(json.dumps(expected, sort_keys=True) + "\n")
