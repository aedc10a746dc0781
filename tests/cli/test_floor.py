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
    assert report["floor"] == pytest.approx(14.0125, abs=1e-4)
    assert report["fit_possible"]
    assert report["kinks"] == 100
    proof = report["proof"]
    assert proof["test"] == "F"
    assert proof["exponent"] >= proof["entropy"] + proof["penalty"]
    text = kinkbound.run("floor", *DATA, "--width", 100, "--mse", 0).stdout
    assert "L >= 14.0125" in text
    assert "test F" in text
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
        ("--kinks 100 --noise 0.25", 4.93, 4.94),
        ("--kinks 100 --measured", 14.01, 14.0124),
        ("--kinks 100 --outputs 10", 14.01, 14.0124),
        ("--kinks 100 --delta 0.001", 14.0, 14.0124),
        ("--width 100 --max-width 1000", 14.012, 14.01248),
        ("--width 5 --positions 10 --activation relu6", 14.0125, 14.0126),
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
        ("floor --mse 0 --kinks 1 --task regression", "--task needs --data"),
        ("floor --mse 0 --hidden 5,5", "needs --norms"),
        ("floor --mse 0 --width 5 --norms 2", "goes with --hidden"),
        ("floor --mse 0 --hidden 5,5 --norms 2,2", "3 layers"),
        ("floor --mse 0 --hidden 5,0 --norms 2", "at least 1"),
        ("floor --mse 0 --hidden 5 --norms -2", "norm of a layer"),
        ("floor --mse 0 --hidden 5 --norms 2 --width 5", "either"),
        ("floor --mse 0 --hidden 5 --norms 2 --positions 5", "goes with --width"),
        ("plan --mse 0", "--lipschitz"),
        ("plan --mse 0 --lipschitz 0", "wanted constant"),
        ("plan --mse 0 --lipschitz 1e-6 --inputs gaussian", "every size"),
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


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_plan_says_when_no_function_has_the_constant(kinkbound, activation):
    args = ["plan", *DATA, "--mse", 0.01, "--activation", activation, "--lipschitz"]
    report = kinkbound.report(*args, 1.2)
    assert report["any_function"] == pytest.approx(0.9 * math.sqrt(2), rel=1e-3)
    assert "least_width" not in report
    assert "no function" in kinkbound.run(*args, 1.2).stdout
    assert "any_function" not in kinkbound.report(*args, 1.3)


def test_floor_of_a_deep_network(kinkbound):
    args = ["floor", *DATA, "--mse", 0, "--hidden", "50,20", "--norms"]
    report = kinkbound.report(*args, 4)
    assert report == kinkbound.report(*args, "4,4,4")
    assert [layer["width"] for layer in report["hidden"]] == [50, 20]
    assert report["proof"]["test"] == "D"
    assert math.sqrt(2) < kinkbound.report(*args, "4,4,400")["floor"] < report["floor"]
    uncovered = kinkbound.report(*args, 4, "--activation", "gelu")
    assert uncovered["failed_hypothesis"]["name"] == "activation"
    assert "floor" not in uncovered
    assert 1.41 < uncovered["any_function"] < math.sqrt(2)


@pytest.mark.parametrize(("samples", "dim", "width"), [(60, 3000, 1), (200, 3000, 6), (40, 40, 3)])
def test_floor_is_below_the_matching_network(kinkbound, tmp_path, samples, dim, width):
    size = ["--samples", samples, "--dim", dim, "--width", width, "--mse", 0.1]
    built = kinkbound.report("construct", "matching", *size, "-o", tmp_path / "matching.onnx")
    assert built["mse"] <= 0.1
    signs = kinkbound.report("floor", *size)["floor"]
    # Fair signs are also noisy labels, of variance 1.
    noisy = kinkbound.report("floor", *size, "--noise", 1)["floor"]
    assert max(signs, noisy) < built["slope_estimate"] <= built["upper"]
    assert dim == samples or width == 1 or built["upper"] < 5 * signs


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
    assert 0 <= floor(kinkbound, 192, 24, 24) - printed < 1e-5
