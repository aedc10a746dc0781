"""A penalty on the Lipschitz constant, for your own PyTorch training loop."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch

from ._errors import InputError
from ._torch_reader import eval_mode, first_weight, read_with_input, state_storages, uncompiled
from ._torch_reader.layers import Layers
from ._torch_reader.recorder import record
from ._torch_relaxation import Ascent, Relaxation, WarmStart

__all__ = ["lipschitz_bound"]

_COLD_STEPS = 200


@dataclass
class _State:
    given_shape: tuple[int, ...] | None
    full_shape: torch.Size
    #: The sizes, type and device that `start` is for.
    layout: tuple[object, ...] = ()
    start: WarmStart | None = None


_states: WeakKeyDictionary[torch.nn.Module, _State] = WeakKeyDictionary()


def _slope_ranges(layers: Layers, like: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    lows, highs = [like.new_zeros(0)], [like.new_zeros(0)]
    for step in layers.units:
        assert step.unit is not None
        if step.unit.leaks is None:
            lows.append(like.new_full((step.size,), step.unit.least_slope))
        else:
            lows.append(layers.constant(step.unit.leaks).expand(step.shape).reshape(-1))
        highs.append(like.new_full((step.size,), step.unit.greatest_slope))
    low, high = torch.cat(lows), torch.cat(highs)
    return (high + low) / 2, (high - low).abs() / 2


def _relaxation(module: torch.nn.Module, shape: torch.Size) -> Relaxation:
    weight = first_weight(module)
    like = weight.new_zeros((), dtype=torch.promote_types(weight.dtype, torch.float32))
    with eval_mode(module):
        layers = Layers(record(module, weight.new_zeros(shape), state_storages(module)), like)
    matrices = layers.matrices()
    middle, half = _slope_ranges(layers, like)
    return Relaxation(matrices.hidden, matrices.output.T, middle, half, matrices.skip)


def _estimate(relaxation: Relaxation, state: _State, steps: int, from_above: bool) -> torch.Tensor:
    rows = relaxation.rows
    layout = (rows.shape, relaxation.columns.shape, rows.dtype, rows.device)
    with torch.no_grad():
        if state.start is None or state.layout != layout:
            state.start, state.layout = WarmStart(relaxation), layout
            steps = max(steps, _COLD_STEPS)
        ascent = Ascent(relaxation)
        p, q = state.start.advance(ascent, steps)
        eigenvalue = ascent.largest_eigenvalue(p, q) if from_above else None
    value = relaxation.value(p, q)
    return value if eigenvalue is None else eigenvalue + (value - value.detach())


def lipschitz_bound(
    module: torch.nn.Module,
    *,
    input_shape: tuple[int, ...] | None = None,
    steps: int = 3,
    from_above: bool = False,
) -> torch.Tensor:
    """A differentiable estimate of the relaxation's bound on the module's Lipschitz constant.

    It is for the 2-norm on all of R^d, and for the module in eval mode, without an output head.
    Nothing is proved: call `kinkbound.certify` after training.

    The first call for a module checks it as `kinkbound.load` does, and solves the relaxation. Each
    later call takes `steps` steps from where the last one ended, and approaches the relaxation's
    value from below. With `from_above`, the value is an eigenvalue that is never under the
    constant, but for rounding. That costs O((inputs + outputs)^3), and the gradient is the same.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"lipschitz_bound takes a torch.nn.Module, not {type(module).__name__}")
    if not isinstance(steps, int) or steps < 1:
        raise InputError(f"steps is {steps!r}, but must be a whole number of at least 1")
    state = _states.get(uncompiled(module))
    if state is None or (input_shape is not None and input_shape != state.given_shape):
        _, example = read_with_input(module, input_shape, two_layers=True)
        state = _states[uncompiled(module)] = _State(input_shape, example.shape)
    differentiable = torch.is_grad_enabled()
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(differentiable),
        torch.autocast(first_weight(module).device.type, enabled=False),
    ):
        return _estimate(_relaxation(module, state.full_shape), state, steps, from_above)
