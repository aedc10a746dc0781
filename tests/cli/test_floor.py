import json
import math

import numpy as np
import pytest

DATA = ["--samples", 100000, "--dim", 1000]


def floor(kinkbound, samples, dim, kinks, mse=0, *more):
    args = ["--samples", samples, "--dim", dim, "--kinks", kinks, "--mse", mse, *more]
    return kinkbound.report("floor", *args)["floor"]


def sphere_data(samples, dim):
    random = np.random.default_rng(samples)
    inputs = random.normal(size=(samples, dim))
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    return inputs, random.choice([-1.0, 1.0], samples)


def test_floor_and_its_proof(kinkbound):
    report = kinkbound.report("floor", *DATA, "--width", 100, "--mse", 0)
    assert report["floor"] == pytest.approx(8.28207, abs=1e-5)
    assert report["fit_possible"]
    assert report["kinks"] == 100
    proof = report["proof"]
    assert proof["test"] == "A2"
    assert proof["exponent"] >= proof["entropy"] + proof["penalty"]
    text = kinkbound.run("floor", *DATA, "--width", 100, "--mse", 0).stdout
    assert "L >= 8.28207" in text
    assert "not bounds" in text


def test_rates_are_the_papers_expressions(kinkbound):
    n, d = 100000, 1000
    report = kinkbound.report("floor", *DATA, "--width", 2, "--mse", 0.5, "--noise", 0.6)
    rates = {rate["source"]: rate for rate in report["rates"]}
    kinked = 0.1 * math.sqrt(n / (3 * math.log(3 * n * d / 0.1)))
    assert {source: rate["value"] for source, rate in rates.items()} == pytest.approx(
        {
            "Conjecture 1.1": math.sqrt(n / 2),
            "Theorem 1.2": kinked,
            "Theorem 1.5": kinked,
            "Theorem 7.5": 0.1 * math.sqrt(n / (3 * math.log(math.e * 3 * d**3 * 12))),
            "Theorem 8.1": n ** (1 / 3) / math.sqrt(3),
            "Theorem 8.3": math.sqrt(d) / 3 * (n * n / (3 * d * math.log(n * d))) ** (1 / 3),
        }
    )
    missed = {s for s, rate in rates.items() if not all(c["met"] for c in rate["conditions"])}
    assert missed == {"Theorem 7.5", "Theorem 8.1", "Theorem 8.3"}


@pytest.mark.parametrize(
    ("args", "low", "high"),
    [
        ("--kinks 100 --inputs gaussian", 8.315, 8.316),
        ("--kinks 100 --inputs concentrated:4", 3.5, 8.315 / 2),
        ("--kinks 100 --noise 0.25", 3.460, 3.461),
        ("--kinks 100 --measured", 8.28196, 8.28197),
        ("--kinks 100 --outputs 10", 8.27, 8.282),
        ("--kinks 100 --delta 0.001", 8.27, 8.282),
        ("--width 100 --max-width 1000", 8.282, 8.28206),
        ("--width 5 --positions 10 --activation relu6", 8.28207, 8.28208),
        ("--width 2 --activation gelu", 183, 200),
    ],
)
def test_options(kinkbound, args, low, high):
    assert low < kinkbound.report("floor", *DATA, "--mse", 0, *args.split())["floor"] < high


def test_no_fit(kinkbound):
    args = ["floor", "--samples", 10**6, "--dim", 100, "--kinks", 100, "--mse", 0]
    report = json.loads(kinkbound.run(*args, "--json").stdout)
    assert report["floor"] is None
    assert report["fit_possible"] is False
    assert "no such network fits" in kinkbound.run(*args).stdout


@pytest.mark.parametrize("command", ["floor --kinks 5", "plan --lipschitz 2"])
@pytest.mark.parametrize(
    ("args", "name"),
    [("--dim 2 --mse 0", "dimension"), ("--dim 9 --mse 0.3 --noise 0.3", "below_noise")],
)
def test_failed_hypothesis_gives_no_number(kinkbound, command, args, name):
    line = f"{command} --samples 1000 {args}".split()
    report = kinkbound.report(*line)
    assert report["failed_hypothesis"]["name"] == name
    assert not {"floor", "least_width"} & set(report)
    assert report["failed_hypothesis"]["reason"] in kinkbound.run(*line).stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("floor --mse 0", "--kinks or --width"),
        ("floor --kinks 1", "--mse"),
        ("floor --mse 0 --kinks 1 --width 1", "--kinks or --width"),
        ("floor --mse 0 --kinks 1 --activation tanh", "--width"),
        ("floor --mse -1 --kinks 1", "negative"),
        ("floor --mse 0 --kinks 2000000000000", "1e12"),
        ("floor --mse 0 --kinks 1 --delta 1", "delta"),
        ("floor --mse 0 --kinks 1 --noise 2", "scale the labels"),
        ("floor --mse 0 --kinks 1 --inputs cube", "concentrated:CONSTANT"),
        ("floor --mse 0 --kinks 1 --inputs concentrated:0", "concentration"),
        ("floor --mse 0 --width 5 --max-width 4", "largest width"),
        ("floor --mse 0 --data table.csv", "--samples does not go with --data"),
        ("floor --mse 0 --kinks 1 --label y", "--label needs --data"),
        ("plan --mse 0", "--lipschitz"),
        ("plan --mse 0 --lipschitz 0", "wanted constant"),
        ("plan --mse 0 --lipschitz 1e-6", "every size"),
        ("plan --mse 0 --lipschitz 1 --activation identity", "affine"),
    ],
)
def test_refusals(kinkbound, args, cause):
    assert cause in kinkbound.refusal(*args.split(), *DATA)


def test_plan_agrees_with_floor(kinkbound):
    args = ["plan", *DATA, "--mse", 0.1, "--lipschitz", 2]
    report = kinkbound.report(*args)
    width = report["least_width"]
    assert report["at_width"]["floor"] == floor(kinkbound, 100000, 1000, width, 0.1) < 2
    assert report["narrower"]["floor"] == floor(kinkbound, 100000, 1000, width - 1, 0.1) >= 2
    assert f"at least {width}: necessary, not sufficient" in kinkbound.run(*args).stdout


@pytest.mark.parametrize(("samples", "dim"), [(50, 100), (100, 2000), (300, 1000)])
@pytest.mark.parametrize("mse", [0, 0.5])
def test_floor_is_below_a_least_norm_linear_fit(kinkbound, save, samples, dim, mse):
    inputs, labels = sphere_data(samples, dim)
    weights = inputs.T @ np.linalg.solve(inputs @ inputs.T, labels) * (1 - math.sqrt(mse))
    assert np.mean((inputs @ weights - labels) ** 2) <= mse + 1e-12
    model = save([weights], [[1]])
    upper = kinkbound.report("certify", model, "--activation", "identity", "--quick")["upper"]
    for law in ["sphere", f"concentrated:{dim / (dim - 1)}"]:
        assert 0.1 * upper < floor(kinkbound, samples, dim, 0, mse + 1e-12, "--inputs", law) < upper


def test_floor_is_below_the_cap_network(kinkbound, save):
    samples, dim = 30, 1200
    inputs, labels = sphere_data(samples, dim)
    bias = np.full(samples, -0.75)
    assert np.array_equal(np.round(np.maximum(inputs @ inputs.T + bias, 0) @ labels * 4, 9), labels)
    model = save(inputs, [4 * labels], bias)
    upper = kinkbound.report("certify", model, "--domain", "sphere", "--quick")["upper"]
    assert 0.2 < floor(kinkbound, samples, dim, samples, 1e-12) < min(upper, 2.72)


def test_printed_floor_is_rounded_down(kinkbound):
    text = kinkbound.run("floor", "--samples", 192, "--dim", 24, "--kinks", 24, "--mse", 0).stdout
    printed = float(text.split("L >= ")[1].split()[0])
    assert 0 <= floor(kinkbound, 192, 24, 24) - printed < 1e-6
