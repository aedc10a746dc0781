"""scikit-learn's perceptrons are read as the function that they compute, or refused."""

import numpy as np
import pandas as pd
import pytest
from kinkbound import InputError, audit, load_graph
from kinkbound import load as read_estimator
from sklearn import preprocessing as scalers
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(40, 4)) * [1, 30, 0.01, 2] + [0, 500, -1, 3]
Y = np.sin(X[:, :2])


def regressor(layers=(5,), **options):
    return MLPRegressor(hidden_layer_sizes=layers, max_iter=3, random_state=0, **options)


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_weights_are_exact(activation, dtype):
    mlp = regressor(activation=activation).fit(X.astype(dtype), Y.astype(dtype))
    network = read_estimator(mlp)
    assert np.array_equal(network.hidden_weight, mlp.coefs_[0].T)
    assert network.assumptions == ()
    np.testing.assert_allclose(network(X), mlp.predict(X), rtol=1e-10)


@pytest.mark.parametrize(
    "steps",
    [
        [scalers.StandardScaler()],
        [scalers.StandardScaler(with_mean=False), "passthrough"],
        [scalers.StandardScaler(with_std=False)],
        [scalers.MinMaxScaler((-2, 5))],
        [scalers.MaxAbsScaler()],
        [scalers.RobustScaler()],
        [scalers.RobustScaler(with_centering=False, unit_variance=True)],
        [PCA(3)],
        [make_pipeline(scalers.MinMaxScaler(), PCA(2, whiten=True)), scalers.MaxAbsScaler()],
    ],
    ids=str,
)
def test_pipelines(steps):
    pipeline = make_pipeline(*steps, regressor()).fit(X, Y[:, 0])
    network = read_estimator(pipeline)
    assert "multiplied out" in network.assumptions[0]
    np.testing.assert_allclose(network(3 * X)[:, 0], pipeline.predict(3 * X), rtol=1e-9)
    deep = make_pipeline(*steps, regressor((5, 4, 3), activation="tanh")).fit(X, Y)
    np.testing.assert_allclose(load_graph(deep)(3 * X), deep.predict(3 * X), rtol=1e-9)


@pytest.mark.parametrize(("layers", "depth"), [((), 1), ((5,), 2), ((4, 4, 4), 4)])
def test_a_scaler_that_clips_is_a_layer(layers, depth):
    pipeline = make_pipeline(scalers.MinMaxScaler((-1, 2), clip=True), regressor(layers)).fit(X, Y)
    graph = load_graph(pipeline)
    assert graph.depth == depth
    np.testing.assert_allclose(graph(3 * X), pipeline.predict(3 * X), rtol=1e-9)


def test_a_kept_head_gives_probabilities():
    mlp = MLPClassifier((4, 3), max_iter=3, random_state=0).fit(X / 500, Y[:, 0] > 0)
    np.testing.assert_allclose(load_graph(mlp, head="keep")(X), mlp.predict_proba(X)[:, 1:])


def test_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(scalers.StandardScaler(), regressor()).fit(frame, Y[:, 0])
    error = np.mean((pipeline.predict(frame) - Y[:, 0]) ** 2)
    table = frame.assign(y=Y[:, 0])
    table[list("dcaby")].to_csv(tmp_path / "table.csv", index=False)
    for data in (table[list("dycab")], (frame[list("badc")], Y[:, 0]), tmp_path / "table.csv"):
        result = audit(pipeline, data, time_limit=0)
        assert result.mse == pytest.approx(error)
        assert any("by name" in line for line in result.assumptions)
    assert any("by position" in line for line in audit(pipeline, (X, Y[:, 0])).assumptions)
    with pytest.raises(InputError, match="named 'b'"):
        audit(pipeline, table.rename(columns={"b": "e"}))


@pytest.mark.parametrize(
    ("labels", "outputs", "head"),
    [(Y[:, 0] > 0, 1, "sigmoid"), (np.arange(40) % 3, 3, "softmax"), (Y > 0, 2, "sigmoid")],
)
def test_classifiers_give_logits(labels, outputs, head):
    mlp = MLPClassifier((5,), max_iter=3, random_state=0)
    pipeline = make_pipeline(scalers.StandardScaler(), mlp).fit(X, labels)
    network = read_estimator(pipeline, head="drop")
    assert network.outputs == outputs
    assert f"trailing {head} left out" in network.assumptions[0]
    powers = np.exp(network(X))
    total = powers.sum(1, keepdims=True) if head == "softmax" else 1 + powers
    np.testing.assert_allclose(powers / total, pipeline.predict_proba(X)[:, -outputs:])


def test_poisson_regression_gives_the_logarithm():
    pipeline = make_pipeline(scalers.StandardScaler(), regressor(loss="poisson")).fit(X, Y + 1)
    network = read_estimator(pipeline, head="drop")
    assert "trailing exp left out" in network.assumptions[0]
    np.testing.assert_allclose(network(X), np.log(pipeline.predict(X)))


class Capped(MLPRegressor):
    def predict(self, X):
        return np.minimum(super().predict(X), 1e9)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (regressor((3, 3)), "2 hidden layers"),
        (Ridge(), "not Ridge"),
        (Capped(max_iter=1), "Capped"),
        (GridSearchCV(regressor(), {}, cv=2), "best_estimator_"),
        (make_pipeline(scalers.Normalizer(), regressor()), "Normalizer"),
        (make_pipeline(scalers.MinMaxScaler(clip=True), regressor()), "clips"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(InputError, match=message):
        read_estimator(estimator.fit(X, Y))


def test_unfitted_and_mismatched_steps():
    mlp = regressor().fit(X, Y)
    for estimator in (regressor(), make_pipeline(PCA(), mlp)):
        with pytest.raises(InputError, match="not fitted"):
            read_estimator(estimator)
    with pytest.raises(InputError, match="makes 2 features"):
        read_estimator(make_pipeline(PCA(2).fit(X), mlp))


def test_other_predictions_are_caught():
    mlp = regressor().fit(X, Y)
    mlp.predict = lambda rows: 1.001 * MLPRegressor.predict(mlp, rows)
    with pytest.raises(InputError, match="differs by"):
        read_estimator(mlp)
