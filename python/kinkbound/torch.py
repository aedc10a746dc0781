"""A penalty on the Lipschitz constant, for your own PyTorch training loop."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakKeyDictionary

import torch
from numpy.typing import ArrayLike

from ._domain import Ball, Box
from ._errors import InputError
from ._progress import progress_callback
from ._torch_penalty.graph import Activation, TangentGraph
from ._torch_penalty.low_rank import Iterations, Problem
from ._torch_penalty.question import checked_norm, checked_region, checked_scale
from ._torch_penalty.slopes import slope_ranges
from ._torch_penalty.two_layers import Ascent, Relaxation, WarmStart
from ._torch_reader import eval_mode, first_weight, read_with_input, state_storages, uncompiled
from ._torch_reader.calling import Calling, leaf_shapes
from ._torch_reader.graph import Kind
from ._torch_reader.layers import Layers, not_two_layers
from ._torch_reader.recorder import record, storage_of
from ._torch_reader.trace import Trace

__all__ = ["lipschitz_bound"]

T = TypeVar("T", bound=Trace)

#: A cold start takes the most steps that fit in about a second's multiplications, within these.
_LEAST_COLD_STEPS, _MOST_COLD_STEPS, _COLD_WORK = 10, 200, 2e10
#: A module keeps the warm starts of this many questions.
_MOST_QUESTIONS = 8


@dataclass
class _State:
    given_shape: tuple[int, ...] | None
    full_shape: torch.Size
    #: Why the two-layer method does not apply, if it does not.
    depth: str | None
    convolutional: bool
    #: The sizes, type and device that `start` is for.
    layout: tuple[object, ...] = ()
    start: WarmStart | None = None
    #: The last recording, if it can serve again, and the `_signature` that it needs.
    graph: TangentGraph | None = None
    signature: tuple[object, ...] = ()
    iterations: dict[tuple[object, ...], Iterations] = field(default_factory=dict)


_states: WeakKeyDictionary[torch.nn.Module, _State] = WeakKeyDictionary()


def _cold_steps(work: int) -> int:
    return min(max(int(_COLD_WORK / max(work, 1)), _LEAST_COLD_STEPS), _MOST_COLD_STEPS)


@contextlib.contextmanager
def _announced(work: str) -> Iterator[None]:
    """Shows a line meanwhile, where a terminal or a notebook is watched."""
    with progress_callback(None) as show:
        if show is not None:
            show(f"lipschitz_bound: {work}, on the first call only")
        yield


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


def _trace(module: torch.nn.Module, shape: torch.Size, kind: type[T]) -> T:
    weight = first_weight(module)
    like = weight.new_zeros((), dtype=torch.promote_types(weight.dtype, torch.float32))
    with eval_mode(module):
        function = Calling().function(module)
        return kind(record(function, weight.new_zeros(shape), state_storages(module)), like)


def _relaxation(module: torch.nn.Module, shape: torch.Size) -> Relaxation:
    layers = _trace(module, shape, Layers)
    matrices = layers.matrices()
    middle, half = _slope_ranges(layers, layers.like)
    return Relaxation(matrices.hidden, matrices.output.T, middle, half, matrices.skip)


def _estimate(relaxation: Relaxation, state: _State, steps: int, from_above: bool) -> torch.Tensor:
    rows = relaxation.rows
    layout = (rows.shape, relaxation.columns.shape, rows.dtype, rows.device)
    with torch.no_grad():
        ascent = Ascent(relaxation)
        if state.start is None or state.layout != layout:
            state.start, state.layout = WarmStart(relaxation), layout
            with _announced("solving the relaxation"):
                state.start.advance(ascent, _cold_steps(state.start.work))
        p, q = state.start.advance(ascent, steps)
        eigenvalue = ascent.largest_eigenvalue(p, q) if from_above else None
    value = relaxation.value(p, q)
    return value if eigenvalue is None else eigenvalue + (value - value.detach())


def _signature(module: torch.nn.Module) -> tuple[object, ...]:
    """Changes when a part, a hook, a tensor or a plain number of the module is replaced."""
    items: list[object] = []
    for part in module.modules():
        items += id(part), *part._forward_hooks, *part._forward_pre_hooks
        for name, value in vars(part).items():
            if type(value) in (int, float, bool, str) and name != "training":
                items.append(value)
        for tensor in (*part._parameters.values(), *part._buffers.values()):
            if tensor is not None:
                items += id(tensor), storage_of(tensor), tensor.requires_grad
    return tuple(items)


def _tangent_graph(module: torch.nn.Module, state: _State, pools_first: bool) -> TangentGraph:
    """A recording serves again if it holds only the module's own tensors, and none made of them."""
    signature = (*_signature(module), pools_first)
    if state.graph is not None and signature == state.signature:
        return state.graph
    with torch.enable_grad():
        trace = _trace(module, state.full_shape, Trace)
        graph = TangentGraph(trace, pools_first)
    own = state_storages(module)
    held = [step.unit.leaks for step in trace.units if step.unit is not None]
    held += [item for step in trace.steps if step.name != "view" for item in step.operands()]
    tensors = [item for item in held if isinstance(item, torch.Tensor)]
    lasting = all(storage_of(tensor) in own and not tensor.is_inference() for tensor in tensors)
    state.graph, state.signature = graph if lasting else None, signature
    return graph


def _swept_value(problem: Problem, state: _State, question: object, steps: int) -> torch.Tensor:
    graph = problem.graph
    widths = tuple(node.size for node in graph.nodes if isinstance(node.action, Activation))
    key = (question, widths, graph.outputs, graph.like.dtype, graph.like.device)
    iterations = state.iterations.pop(key, None)
    with torch.no_grad():
        if iterations is None:
            with _announced("solving the relaxation"):
                iterations = Iterations(problem)
                iterations.advance(problem, max(steps, _cold_steps(iterations.work)))
        else:
            iterations.advance(problem, steps)
    state.iterations = dict([*state.iterations.items(), (key, iterations)][-_MOST_QUESTIONS:])
    return iterations.value(problem)


def _first_look(module: torch.nn.Module, input_shape: tuple[int, ...] | None) -> _State:
    _, example = read_with_input(module, Calling(input_shape), two_layers=False)
    with torch.no_grad():
        trace = _trace(module, example.shape, Trace)
    for step in trace.steps:
        if step.kind is Kind.OTHER:
            raise InputError(f"lipschitz_bound does not take the operator '{step.name}'")
    convolutional = any(step.name.endswith("convolution") for step in trace.steps)
    return _State(input_shape, example.shape, not_two_layers(trace), convolutional)


def lipschitz_bound(
    module: torch.nn.Module,
    *,
    input_shape: tuple[int, ...] | None = None,
    domain: Ball | Box | str | None = None,
    norm: float | str = 2,
    input_scale: ArrayLike | None = None,
    output_scale: ArrayLike | None = None,
    steps: int | None = None,
    from_above: bool = False,
) -> torch.Tensor:
    """A differentiable estimate of the relaxation's bound on the module's Lipschitz constant.

    It is for the module in eval mode, without an output head. `domain`, `norm` and the scales are
    as in `kinkbound.certify`. Nothing is proved: call that after training.

    The first call for a module checks it as `kinkbound.load_graph` does, and solves the relaxation,
    or on a large module goes as far as about a second's work allows.
    Each later call takes `steps` steps from where the last one ended, and approaches the
    relaxation's value from below. The default is 1, or 3 for two dense layers.

    `from_above` is for two layers, in the 2-norm on R^d. The value is then an eigenvalue that is
    never under the constant, but for rounding. That costs O((inputs + outputs)^3).
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"lipschitz_bound takes a torch.nn.Module, not {type(module).__name__}")
    if steps is not None and (not isinstance(steps, int) or steps < 1):
        raise InputError(f"steps is {steps!r}, but must be a whole number of at least 1")
    if input_shape is not None and len(leaf_shapes(input_shape)) > 1:
        raise InputError("lipschitz_bound takes a module with one input: wrap this one in such")
    order = checked_norm(norm)
    differentiable = torch.is_grad_enabled()
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(differentiable),
        torch.autocast(first_weight(module).device.type, enabled=False),
    ):
        state = _states.get(uncompiled(module))
        if state is None or (input_shape is not None and input_shape != state.given_shape):
            with _announced("checking the module"):
                state = _states[uncompiled(module)] = _first_look(module, input_shape)
        scales = (input_scale is not None, output_scale is not None)
        plain = order == 2 and not any(scales) and domain in (None, "all")
        if from_above and (state.depth or not plain):
            raise InputError(
                "`from_above` needs two layers, the 2-norm, and no domain or scales"
                + (f", and the module {state.depth}" if state.depth else "")
            )
        if from_above or (plain and not state.depth and not state.convolutional):
            return _estimate(_relaxation(module, state.full_shape), state, steps or 3, from_above)
        graph = _tangent_graph(module, state, pools_first=domain in (None, "all"))
        region = checked_region(domain, graph.inputs, graph.like)
        inward = checked_scale(input_scale, "input_scale", graph.inputs, graph.like)
        outward = checked_scale(output_scale, "output_scale", graph.outputs, graph.like)
        if region is not None:
            inward = region.radius.sign() * (1 if inward is None else inward)
        trains = any(weight.requires_grad for weight in module.parameters())
        problem = Problem(graph, slope_ranges(graph, region), order, inward, outward, trains)
        return _swept_value(problem, state, (order, scales, region and region.ball), steps or 1)
