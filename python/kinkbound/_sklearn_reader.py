"""Reads scikit-learn's multi-layer perceptrons, alone or after the scalers of a Pipeline."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._agreement import MERGED, ROUNDED, require_agreement, term_sizes
from ._arrays import Array, as_float64
from ._core import GraphModel, as_two_layers
from ._errors import InputError
from ._network import Network
from ._steps import Steps, floats

_ACTIVATIONS = {"identity": "identity", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}
_HEAD_NAMES = {"logistic": "sigmoid", "softmax": "softmax", "exp": "exp"}
_SCALES = np.repeat([0.01, 0.3, 1.0, 4.0, 100.0], 4)[:, np.newaxis]


@dataclass(frozen=True)
class _Affine:
    """x -> matrix @ (x - center) * factor / divisor + offset. None is the identity matrix."""

    center: Any = 0.0
    divisor: Any = 1.0
    factor: Any = 1.0
    offset: Any = 0.0
    matrix: Array | None = None

    def after(self, steps: Steps, x: int) -> int:
        x = steps.scale(x, 1.0, -floats(self.center))
        if self.matrix is not None:
            x = steps.builder.dense(x, floats(self.matrix), np.zeros(len(self.matrix)))
        return steps.scale(x, floats(self.factor) / floats(self.divisor), self.offset)

    def preimages(self, rows: Array) -> Array:
        rows = (rows - self.offset) * self.divisor / self.factor
        moved: Array = (rows if self.matrix is None else rows @ self.matrix) + self.center
        return moved


def _kind(estimator: object) -> str:
    """The class's name, if it is scikit-learn's own: a subclass may compute anything."""
    kind = type(estimator)
    own = kind.__module__.startswith("sklearn.")
    return kind.__name__ if own else f"{kind.__module__}.{kind.__name__}"


def _steps(estimator: Any) -> Iterator[Any]:
    if _kind(estimator) == "Pipeline":
        for _, step in estimator.steps:
            yield from _steps(step)
    elif estimator is not None and estimator != "passthrough":
        yield estimator


def _require_fitted(step: Any, attribute: str) -> None:
    if not hasattr(step, attribute):
        raise InputError(f"the {_kind(step)} is not fitted: call fit first")


def _principal_components(pca: Any) -> _Affine:
    variances = pca.explained_variance_
    spread = np.maximum(np.sqrt(variances), np.finfo(variances.dtype).eps) if pca.whiten else 1.0
    return _Affine(pca.mean_, spread, matrix=pca.components_)


_TRANSFORMERS: dict[str, Callable[[Any], _Affine]] = {
    "StandardScaler": lambda scaler: _Affine(
        scaler.mean_ if scaler.with_mean else 0.0, scaler.scale_ if scaler.with_std else 1.0
    ),
    "RobustScaler": lambda scaler: _Affine(
        scaler.center_ if scaler.with_centering else 0.0,
        scaler.scale_ if scaler.with_scaling else 1.0,
    ),
    "MinMaxScaler": lambda scaler: _Affine(factor=scaler.scale_, offset=scaler.min_),
    "MaxAbsScaler": lambda scaler: _Affine(divisor=scaler.scale_),
    "PCA": _principal_components,
}


def _affine(step: Any) -> _Affine:
    kind = _kind(step)
    if kind not in _TRANSFORMERS:
        raise InputError(
            f"the pipeline's {kind} is not one of {', '.join(_TRANSFORMERS)}: pass the steps after "
            "it, for a constant in terms of its outputs"
        )
    _require_fitted(step, "n_features_in_")
    return _TRANSFORMERS[kind](step)


def _perceptron(steps: list[Any]) -> Any:
    kind = _kind(steps[-1]) if steps else "an empty Pipeline"
    if kind not in ("MLPRegressor", "MLPClassifier"):
        hint = "its best_estimator_" if kind.endswith("SearchCV") else "one of those"
        raise InputError(
            f"kinkbound reads MLPRegressor and MLPClassifier, alone or last in a Pipeline, and not "
            f"{kind}: pass {hint}"
        )
    _require_fitted(steps[-1], "coefs_")
    return steps[-1]


def _probabilities(logits: Array, head: str) -> Array:
    if head == "softmax":
        powers = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def _compare(model: GraphModel, estimator: Any, mlp: Any, affines: list[_Affine]) -> None:
    # The rows are drawn where the perceptron sees them, so that its units are not all saturated.
    rows = _SCALES * np.random.default_rng(0).normal(size=(len(_SCALES), len(mlp.coefs_[0])))
    squares = rows**2
    for weight, bias in zip(mlp.coefs_, mlp.intercepts_, strict=True):
        squares = (squares + 1) @ floats(weight) ** 2 + floats(bias) ** 2
    for affine in reversed(affines):
        rows = floats(affine.preimages(rows))
    network = model.two_layer()
    sizes = np.sqrt(squares).max(axis=1) if network is None else term_sizes(network, rows)
    head = mlp.out_activation_
    classifies = _kind(mlp) == "MLPClassifier"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the rows have no feature names, and exp may overflow
        predicted = estimator.predict_proba(rows) if classifies else estimator.predict(rows)
    # A binary classifier's one logit is that of its second column.
    expected = np.asarray(predicted, float).reshape(len(rows), -1)[:, -mlp.n_outputs_ :]

    def finish(logits: Array) -> Array:
        if classifies:
            return _probabilities(logits, head)
        return np.exp(logits) if head == "exp" else logits

    types = [mlp.coefs_[0].dtype, *(np.asarray(affine.center).dtype for affine in affines)]
    tolerance = max(float(np.finfo(dtype).eps) for dtype in types) ** 0.5
    require_agreement(model, rows, expected, sizes, tolerance, "estimator", finish)


def _require_chained(scalers: list[Any], affines: list[_Affine], mlp: Any) -> None:
    taken = [*(step.n_features_in_ for step in scalers), len(mlp.coefs_[0])][1:]
    for step, affine, size in zip(scalers, affines, taken, strict=True):
        made = step.n_features_in_ if affine.matrix is None else len(affine.matrix)
        if made != size:
            raise InputError(
                f"the pipeline's {_kind(step)} makes {made} features, and the next step takes "
                f"{size}: fit the pipeline again"
            )


def _earlier_network(affines: list[_Affine], mlp: Any) -> Network:
    """As versions up to 0.2 multiplied it out, which their certificates name."""
    weight, bias = mlp.coefs_[0].T.astype(float), mlp.intercepts_[0].astype(float)
    for step in reversed(affines):
        bias = bias + (weight * step.offset).sum(axis=1)
        weight = weight * step.factor / step.divisor
        weight = weight if step.matrix is None else weight @ step.matrix
        bias = bias - (weight * step.center).sum(axis=1)
    last = mlp.coefs_[1].T.copy(), mlp.intercepts_[1].copy()
    return Network(weight, bias, *last, None, _ACTIVATIONS[mlp.activation])


def _any_depth(scalers: list[Any], affines: list[_Affine], mlp: Any) -> GraphModel:
    steps = Steps(scalers[0].n_features_in_ if scalers else len(mlp.coefs_[0]))
    x = 0
    for scaler, affine in zip(scalers, affines, strict=True):
        steps.builder.name(_kind(scaler))
        x = affine.after(steps, x)
        if getattr(scaler, "clip", False):
            low, high = map(float, getattr(scaler, "feature_range", (-1, 1)))
            x = steps.activate(x, [f"pwl:{low!r},{high!r}:0,1,0:{low!r}"])
    for layer, (weight, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        if layer > 0:
            x = steps.activate(x, [_ACTIVATIONS[mlp.activation]])
        steps.builder.name(f"layer {layer + 1}")
        x = steps.builder.dense(x, as_float64(weight.T, "coefs_"), as_float64(bias, "intercepts_"))
    return steps.builder.finish(x)


def read_estimator(estimator: Any, two_layers: bool) -> GraphModel:
    """The estimator before its head. With `two_layers`, any other network is refused."""
    steps = list(_steps(estimator))
    mlp, scalers = _perceptron(steps), steps[:-1]
    affines = [_affine(step) for step in scalers]
    _require_chained(scalers, affines, mlp)
    clipping = [_kind(step) for step in scalers if getattr(step, "clip", False)]
    hidden_layers = len(mlp.coefs_) - 1
    model, remark = _any_depth(scalers, affines, mlp), ROUNDED
    if hidden_layers == 1 and not clipping:
        earlier = _earlier_network(affines, mlp)
        model, remark = as_two_layers(model, two_layers, lambda: earlier), MERGED
    elif two_layers and clipping:
        raise InputError(
            f"the pipeline's {clipping[0]} clips, which is a further layer, but this needs two "
            "layers: use clip=False"
        )
    elif two_layers:
        raise InputError(
            f"the {_kind(mlp)} has {hidden_layers} hidden layers, but this needs two layers, of "
            "which one is hidden: load_graph reads any depth"
        )
    _compare(model, estimator, mlp, affines)
    head = [] if mlp.out_activation_ == "identity" else [_HEAD_NAMES[mlp.out_activation_]]
    return model.with_notes([remark] if affines else [], [], head, False, False)
