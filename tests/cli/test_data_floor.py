import json

import numpy as np
import pytest


@pytest.fixture
def table(tmp_path):
    """Saves rows as CSV, and returns the arguments that read them."""

    def save_table(inputs, labels):
        names = [f"y{column}" for column in range(labels.shape[1])]
        header = ",".join([f"x{column}" for column in range(inputs.shape[1])] + names)
        path = tmp_path / "data.csv"
        np.savetxt(path, np.c_[inputs, labels], "%.17g", ",", header=header, comments="")
        return "floor", "--data", path, "--label", ",".join(names)

    return save_table


def barrier_optimum(inputs, labels, mse):
    """The least constant, by a log-barrier method on the squared constant and all pairs."""
    points, owner = np.unique(inputs, axis=0, return_inverse=True)
    spread = np.eye(len(points))[owner.ravel()]
    first, second = np.triu_indices(len(points), 1)
    distances = np.linalg.norm(points[first] - points[second], axis=1)
    slopes = (np.eye(len(points))[first] - np.eye(len(points))[second]) / distances[:, None]
    outputs = labels.shape[1]

    def slacks(z):
        fit = z[:-1].reshape(-1, outputs)
        error = ((spread @ fit - labels) ** 2).sum()
        return np.r_[z[-1] - ((slopes @ fit) ** 2).sum(1), labels.size * mse - error]

    fit = np.linalg.lstsq(spread, labels)[0]
    z = np.r_[fit.ravel(), 2 * ((slopes @ fit) ** 2).sum(1).max()]
    weight = 1 / z[-1]
    while len(first) / weight > 1e-6 * z[-1]:
        weight *= 4
        for _ in range(500):
            fit, slack = z[:-1].reshape(-1, outputs), slacks(z)
            pairs = (slopes[:, :, None] * (slopes @ fit)[:, None, :]).reshape(len(first), -1)
            error = (spread.T @ (spread @ fit - labels)).ravel()
            rows = np.c_[2 * np.vstack([pairs, error]), np.r_[-np.ones(len(first)), 0]]
            rows /= slack[:, None]
            gradient, hessian = rows.sum(0), rows.T @ rows
            gradient[-1] += weight
            curvature = slopes.T @ (slopes / slack[:-1, None]) + spread.T @ spread / slack[-1]
            hessian[:-1, :-1] += 2 * np.kron(curvature, np.eye(outputs))
            step = np.linalg.solve(hessian, gradient)
            decrement = np.sqrt(abs(step @ gradient))
            z -= step / (1 + decrement)
            if decrement < 0.1:
                break
    assert slacks(z).min() > 0
    return np.sqrt(z[-1])


@pytest.mark.parametrize("seed", range(12))
def test_floor_and_fit_enclose_the_optimum_of_an_interior_point_method(kinkbound, table, seed):
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(14, (1, 2, 9)[seed % 3]))
    labels = random.normal(size=(14, 1 + seed % 2))
    if seed >= 6:
        inputs[-3:] = inputs[[0, 0, 1]]
    limits = kinkbound.report(*table(inputs, labels), "--mse", 100)
    assert limits["label_variance"] == pytest.approx(labels.var(axis=0).mean())
    fraction = (0.02, 0.3, 0.6, 0.9)[seed // 2 % 4]
    mse = limits["least_mse"] + fraction * (limits["label_variance"] - limits["least_mse"])

    found = kinkbound.report(*table(inputs, labels), "--mse", mse)
    best = barrier_optimum(inputs, labels, mse)
    assert 0.995 * best <= found["data_floor"] <= best
    assert best * (1 - 1e-5) <= found["fit_constant"] <= 1.01 * found["data_floor"]
    assert found["fit_possible"]
    assert not found["cut_short"]


def test_names_the_steepest_pair(kinkbound, table):
    arguments = table(np.array([[9.0, 9], [0, 0], [3, 4]]), np.array([[10.0], [0], [10]]))
    found = kinkbound.report(*arguments, "--mse", 0)
    assert 2 - 1e-12 < found["data_floor"] <= 2
    assert found["pairs"] == [
        {"rows": [1, 2], "share": 1, "input_distance": 5, "label_distance": 10}
    ]
    text = kinkbound.run(*arguments, "--mse", 0).stdout
    assert "L >= 1.99999     proved" in text
    assert "1, 2" in text


def test_says_when_no_function_fits(kinkbound, table):
    arguments = table(np.array([[1.0], [1]]), np.array([[0.0], [1]]))
    found = json.loads(kinkbound.run(*arguments, "--mse", 0.2, "--json").stdout)
    assert (found["fit_possible"], found["data_floor"], found["least_mse"]) == (False, None, 0.25)
    assert "the least MSE is 0.25" in kinkbound.run(*arguments, "--mse", 0.2).stdout


def test_words_are_one_hot_labels(kinkbound, tmp_path):
    path = tmp_path / "animals.csv"
    path.write_text("size,kind\n0,ant\n1,ant\n3,bee\n")
    found = kinkbound.report("floor", "--data", path, "--mse", 0)
    assert found["data_floor"] == pytest.approx(np.sqrt(2) / 2)


def test_the_label_is_named_and_class_numbers_are_questioned(kinkbound, tmp_path):
    path = tmp_path / "animals.csv"
    path.write_text("size,kind\n0,0\n1,7\n3,2\n")
    line = "floor", "--data", path, "--mse", 0
    text = kinkbound.run(*line).stdout
    assert "label 'kind'" in text
    assert "only 3 whole numbers (--task)" in text
    stated = kinkbound.report(*line, "--task", "regression")
    assert (stated["label_names"], stated["assumptions"]) == (["kind"], [])
    assert stated["data_floor"] == pytest.approx(7)
    classes = "--task", "classification"
    assert kinkbound.report(*line, *classes)["data_floor"] == pytest.approx(np.sqrt(2))
    # Two classes are -1 and 1, as for `fit`.
    path.write_text("size,kind\n0,ant\n1,ant\n3,bee\n")
    assert kinkbound.report(*line, *classes)["data_floor"] == pytest.approx(1)
    assert "needs numbers" in kinkbound.refusal(*line, "--task", "regression")


def test_time_limit_leaves_a_valid_floor(kinkbound, table):
    random = np.random.default_rng(0)
    arguments = *table(random.normal(size=(600, 5)), random.normal(size=(600, 1))), "--mse", 0.2
    early = kinkbound.report(*arguments, "--time-limit", 0)
    assert early["cut_short"]
    assert 0 < early["data_floor"] < kinkbound.report(*arguments)["data_floor"]
    assert "raise --time-limit" in kinkbound.run(*arguments, "--time-limit", 0).stdout


def test_needs_an_error(kinkbound, table):
    arguments = table(np.eye(2), np.eye(2))
    assert "--mse" in kinkbound.refusal(*arguments)
    assert "--mse" in kinkbound.refusal(*arguments, "--mse", -1)
