"""The two layers that versions up to 0.2 made of a module, which their certificates name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .._network import Network
from .graph import Step, mapped
from .layers import Layers
from .trace import activation_names


def earlier_network(layers: Layers) -> Callable[[], Network]:
    """It keeps copies of the weights, since the module's own may change before it is called."""
    copies: dict[Step, Step] = {}

    def kept(value: Any) -> Any:
        if isinstance(value, Step):
            return copies[value]
        return value.detach().clone() if isinstance(value, torch.Tensor) else value

    for step in layers.steps:
        args, kwargs = mapped(kept, (step.args, step.kwargs))
        unit = step.unit and replace(step.unit, leaks=kept(step.unit.leaks))
        copies[step] = replace(step, args=args, kwargs=kwargs, unit=unit, observed=None)
    last, like = copies[layers.logits], layers.like

    def network() -> Network:
        with torch.inference_mode(False), torch.no_grad():
            return _network(Layers(last, like))

    return network


def _network(layers: Layers) -> Network:
    matrices = layers.matrices()
    hidden_bias, output_bias = (bias.detach().numpy() for bias in layers.biases())
    hidden, output = matrices.hidden.detach().numpy(), matrices.output.detach().numpy()
    skip = None if matrices.skip is None else matrices.skip.detach().numpy()
    if layers.width == 0:  # an affine module gets one idle unit
        hidden, hidden_bias = np.zeros((1, layers.input.size)), np.zeros(1)
        output = np.zeros((len(output_bias), 1))
    names: list[str] = []
    for step in layers.units:
        own = activation_names(step)
        names += own * (step.size // max(len(own), 1))
    return Network(
        hidden_weight=hidden,
        hidden_bias=hidden_bias,
        output_weight=output,
        output_bias=output_bias,
        skip=skip if skip is not None and skip.any() else None,
        activation=tuple(names) or ("relu",),
    )
