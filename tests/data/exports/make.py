"""Writes this folder's ONNX files. It was run with jax2onnx 0.20, and with PyTorch 2.16."""

import functools
import importlib.util
from pathlib import Path

import numpy as np
import onnx

FOLDER = Path(__file__).parent


def save(model: onnx.ModelProto, name: str) -> None:
    """Without the notes on each node, which hold paths."""
    for node in [*model.graph.node, *(node for body in model.functions for node in body.node)]:
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    onnx.save(model, FOLDER / f"{name}.onnx")


def with_jax() -> None:
    import jax
    import jax.numpy as jnp
    import jax2onnx

    random = np.random.default_rng(0)
    first, second, last = (random.normal(size=(3, 3)).astype(np.float32) for _ in range(3))
    # The exporter knows an activation by its name only if the model looks that up as it runs.
    # Taken beforehand, it is written as the steps that JAX computes it in.
    activations = {
        "elu": jax.nn.elu,
        "celu": functools.partial(jax.nn.celu, alpha=0.5),
        "selu": jax.nn.selu,
        "gelu": functools.partial(jax.nn.gelu, approximate=False),
        "softplus": jax.nn.softplus,
        "hard_tanh": jax.nn.hard_tanh,
        "log_sigmoid": jax.nn.log_sigmoid,
        "log_sigmoid_by_name": lambda z: jax.nn.log_sigmoid(z),
        "log1p_exp": lambda z: jnp.log1p(jnp.exp(z)),
        "logistic": lambda z: 1 / (1 + jnp.exp(-z)),
    }
    for name, f in activations.items():
        deep = jax2onnx.to_onnx(lambda x, f=f: f(f(x @ first) @ second) @ last, [("rows", 3)])
        save(deep, f"jax_{name}")
    save(
        jax2onnx.to_onnx(lambda x: activations["softplus"](x @ first) @ last, [("rows", 3)]),
        "jax_two_layers",
    )


def with_torch() -> None:
    import torch
    from torch import nn

    class Critic(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.hidden = nn.utils.parametrizations.weight_norm(nn.Linear(5, 4))
            self.value, self.action = nn.Linear(4, 1), nn.Linear(4, 2)

        def forward(self, state: torch.Tensor, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
            joined = torch.cat([state, image.reshape(image.shape[0], -1)], dim=1)
            hidden = nn.functional.logsigmoid(self.hidden(joined))
            return self.value(hidden).squeeze(1), self.action(hidden).tanh()

    class Actor(nn.Module):
        """Its deviation only gives the mean a shape."""

        def __init__(self) -> None:
            super().__init__()
            self.hidden, self.mean, self.deviation = (
                nn.Linear(3, 4),
                nn.Linear(4, 2),
                nn.Linear(4, 2),
            )

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            hidden = self.hidden(x).relu()
            deviation = self.deviation(hidden).clamp(-20, 2).exp()
            return torch.broadcast_tensors(self.mean(hidden), deviation)[0].tanh()

    def export(module: nn.Module, name: str, inputs: dict[str, tuple[int, ...]], rows: int) -> None:
        """No rows stand for an open batch."""
        outputs = ["value", "action"] if isinstance(module, Critic) else ["action"]
        torch.onnx.export(
            module.eval(),
            tuple(torch.zeros(rows or 2, *shape) for shape in inputs.values()),
            FOLDER / f"{name}.onnx",
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=None if rows else {each: {0: "rows"} for each in inputs},
            do_constant_folding=False,
            dynamo=False,
        )
        save(onnx.load(FOLDER / f"{name}.onnx"), name)

    torch.manual_seed(0)
    critic = Critic()
    export(critic, "torch_critic", {"state": (3,), "image": (1, 2)}, rows=0)
    export(critic, "torch_critic_batch", {"state": (3,), "image": (1, 2)}, rows=7)
    export(Actor(), "torch_actor", {"state": (3,)}, rows=0)


if __name__ == "__main__":
    with_jax() if importlib.util.find_spec("jax2onnx") else with_torch()
