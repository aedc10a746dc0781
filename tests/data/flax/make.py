"""Writes this folder's files with Flax, and the networks' outputs to expected.json."""

import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax import nnx, serialization
from flax.training.train_state import TrainState

FOLDER = Path(__file__).parent
X = np.float32(np.random.default_rng(0).normal(size=(4, 3)))
EXPECTED = {}


class Chain(nn.Module):
    widths: tuple[int, ...]
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Any) -> Any:
        for place, width in enumerate(self.widths):
            x = nn.tanh(x) if place else x
            x = nn.Dense(width, param_dtype=self.dtype, bias_init=nn.initializers.normal(1))(x)
        return x


class Nested(nn.Module):
    """The output layer is made first, and so is Dense_0."""

    @nn.compact
    def __call__(self, x: Any) -> Any:
        return nn.Dense(3)(nn.tanh(nn.Dense(5)(x)))


class Variables(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.linear1, self.linear2 = nnx.Linear(3, 5, rngs=rngs), nnx.Linear(5, 2, rngs=rngs)

    def __call__(self, x: Any) -> Any:
        return self.linear2(nn.tanh(self.linear1(x)))


def save(name: str, tree: Any, outputs: Any) -> None:
    (FOLDER / f"{name}.msgpack").write_bytes(serialization.to_bytes(tree))
    EXPECTED[f"{name}.msgpack"] = {"inputs": X.tolist(), "outputs": outputs.tolist()}


for name, module in {
    "eleven_layers": Chain((4,) * 10 + (2,)),
    "bfloat16": Chain((5, 2), jnp.bfloat16),
    "train_state": Chain((5, 4, 2)),
    "nested": Nested(),
}.items():
    tree = variables = module.init(jax.random.key(0), X)
    if name == "train_state":
        tree = TrainState.create(apply_fn=None, params=variables["params"], tx=optax.adam(1))
        tree = tree.replace(step=jnp.array(7))
    save(name, tree, module.apply(variables, X))
model = Variables(nnx.Rngs(0))
save("nnx", nnx.to_pure_dict(nnx.state(model)), model(X))
(FOLDER / "expected.json").write_text(json.dumps(EXPECTED, sort_keys=True) + "\n")
