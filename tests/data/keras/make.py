"""Writes this folder's files for the installed Keras, with its own outputs in expected.json.

It was run with Keras 2.15 on TensorFlow, and with Keras 3.16 on PyTorch.
"""

import json
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers

FOLDER = Path(__file__).parent
version = keras.__version__[0]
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


def block(outputs: Callable[..., object], names: str = "x") -> keras.Model:
    """Takes a tensor for each name, and passes `outputs` two layers of their weighted sum."""
    inputs = [keras.Input((3,), name=name) for name in names]
    total = inputs[0] if len(names) == 1 else layers.Add()([layers.Dense(3)(x) for x in inputs])
    first, second = (layers.Dense(3, "tanh")(total) for _ in range(2))
    return keras.Model(inputs if len(names) > 1 else inputs[0], outputs(first, second))


def calls() -> keras.Model:
    """Nested models whose calls are read by other layers, are outputs, or both."""
    x, inner = keras.Input((3,)), block(lambda a, b: layers.Subtract()([a, b]))
    pair = keras.Model(x, [inner(x), layers.Dense(3)(inner(layers.Dense(3, "relu")(x)))])
    y = keras.Input((3,))
    last = keras.Sequential([keras.Input((3,)), layers.Dense(3, "tanh")])
    twice = block(lambda a, b: layers.Add()([a, b]))
    z = keras.Input((3,))
    return keras.Model(y, twice(twice(keras.Model(z, last(last(z)))(layers.Subtract()(pair(y))))))


def dictionaries() -> keras.Model:
    """Keys whose sorted order is not the order of the results, nor that of the inputs."""
    x = y = keras.Input((3,))
    for kind, keys in (dict, "ba"), (OrderedDict, "ba"), (dict, (10, 2)):
        entries = block(lambda *pair, kind=kind, keys=keys: kind(zip(keys, pair, strict=True)))(y)
        y = layers.Subtract()([entries[key] for key in keys])
    y = block(lambda a, b: layers.Subtract()([a, b]), "vu")({"u": x, "v": y})
    if version == "2":  # whose Sequential passes on only one tensor
        return keras.Model(x, y)
    chained = [block(lambda a, b: {"p": a, "q": b}), block(lambda a, b: a - b, "qp")]
    return keras.Model(x, keras.Sequential([keras.Input((3,)), *chained])(y))


def settings() -> keras.Model:
    """A frozen gamma and kernel, layers as activations, and statistics that broadcast."""
    model = keras.Sequential(
        [
            keras.Input((2, 3)),
            layers.Normalization((1, 2), mean=[1.0, -2.0, 0.5], variance=[4.0, 0.25, 1.0]),
            layers.Normalization((1, 2), mean=[[1.0], [-2.0]], variance=[[4.0], [0.25]]),
            layers.Dense(3, layers.LeakyReLU(0.125), name="frozen_kernel"),
            layers.BatchNormalization(name="frozen_gamma"),
            layers.ELU(),
            layers.Dense(3, layers.PReLU()),
            layers.Dense(2),
        ]
    )
    for name in ("kernel", "gamma") if version == "3" else ():
        getattr(model.get_layer(f"frozen_{name}"), name).trainable = False
    return model


def dense() -> keras.Model:
    """Its shapes leave the order open, and so do its names."""
    hidden = [layers.Dense(3, "tanh", name=name) for name in "zya"]
    return keras.Sequential([keras.Input((3,)), *hidden, layers.Dropout(0.5), layers.Dense(3)])


def heads() -> keras.Model:
    x = keras.Input((3,), name="state")
    hidden = layers.Dense(4, "relu")(x)
    return keras.Model(
        x, {"value": layers.Dense(1)(hidden), "action": layers.Dense(2, "tanh")(hidden)}
    )


def repeated() -> keras.Model:
    shared = layers.Dense(3, "tanh")
    return keras.Sequential([keras.Input((3,)), shared, shared, layers.Dense(1)])


def integers() -> keras.Model:
    return keras.Sequential([keras.Input((3,), dtype="int32", name="whole"), layers.Dense(1)])


def sequences() -> keras.Model:
    x = keras.Input((3, 4))
    y = layers.LayerNormalization()(x)
    y = layers.MultiHeadAttention(2, 2, 3)(y, x, use_causal_mask=True) * x
    y = layers.MultiHeadAttention(1, 2)(y, key=layers.UnitNormalization()(y), value=x)
    y = layers.GroupNormalization(2)(y)
    y = layers.Bidirectional(layers.GRU(2, return_sequences=True))(y)
    y = layers.GRU(3, reset_after=False, go_backwards=True, return_sequences=True)(y)
    y = layers.Dot(1)([layers.SimpleRNN(2, "mish", return_sequences=True)(y), y])
    return keras.Model(x, layers.Softmax(1)(layers.LSTM(2, return_sequences=True)(y)))


def stateful() -> keras.Model:
    x = keras.Input(batch_shape=(1, 1, 2))
    return keras.Model(x, layers.Dense(2)(layers.LSTM(3, stateful=True)(x)))


def outputs_of(model: keras.Model) -> dict[str, object]:
    model.set_weights([random.uniform(0.5, 1.5, w.shape) * sign(w) for w in model.weights])
    inputs = [random.normal(size=(4, *x.shape[1:])).astype(np.float32) * 2 for x in model.inputs]
    outputs = model.predict(inputs if len(inputs) > 1 else inputs[0], verbose=0)
    outputs = (
        np.hstack([outputs["value"], outputs["action"]]) if isinstance(outputs, dict) else outputs
    )
    rows = np.hstack([x.reshape(4, -1) for x in inputs])
    return {"inputs": rows.tolist(), "outputs": outputs.reshape(4, -1).tolist()}


def sign(weight: "keras.Variable") -> object:
    return 1 if "variance" in weight.name else random.choice([-1, 1], tuple(weight.shape))


if __name__ == "__main__":
    listing = FOLDER / "expected.json"
    expected = json.loads(listing.read_text()) if listing.exists() else {}
    for make in (chain, branches, image, calls, dictionaries, settings, sequences):
        model = make()
        case = outputs_of(model)
        for name in (f"{make.__name__}_{version}.h5", f"{make.__name__}_{version}.keras"):
            if name not in expected:  # stored certificates are about the files that are there
                model.save(FOLDER / name)
                expected[name] = case
    for make, name, options in (
        (dense, f"dense_{version}.weights.h5", ["--activation", "tanh"]),
        *([(dense, "dense_2_weights.h5", ["--activation", "tanh"])] if version == "2" else []),
        (heads, f"heads_{version}.keras", ["--graph-output", "value,action"]),
    ):
        if name not in expected:
            model = make()
            expected[name] = outputs_of(model) | {"options": options}
            (model.save_weights if "weights" in name else model.save)(FOLDER / name)
    if version == "3" and not (FOLDER / "branches.weights.h5").exists():
        branches().save_weights(FOLDER / "branches.weights.h5")
    for make in (repeated, integers) if version == "3" else ():
        if not (FOLDER / f"{make.__name__}.keras").exists():
            make().save(FOLDER / f"{make.__name__}.keras")
    if version == "3" and "stateful.keras" not in expected:
        model = stateful()
        model.save(FOLDER / "stateful.keras")
        steps = random.normal(size=(3, 1, 1, 2)).astype(np.float32)
        last = [model.predict(step, verbose=0) for step in steps][-1]
        expected["stateful.keras"] = {
            "inputs": [steps.ravel().tolist()],
            "outputs": last.tolist(),
            "options": ["--state", "zero", "--steps", "3"],
        }
    listing.write_text(json.dumps(expected, sort_keys=True) + "\n")
