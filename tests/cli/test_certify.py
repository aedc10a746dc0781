import math
import re
from fractions import Fraction

import numpy as np
import pytest


def assert_closed_on(report, constant):
    assert report["lower"] <= constant * (1 + 1e-15)
    assert constant * (1 - 1e-15) <= report["upper"] <= report["lower"] * 1.001
    assert report["status"] == "closed"


@pytest.mark.parametrize(
    ("args", "constant"),
    [
        ("", math.sqrt(13 + math.sqrt(153))),
        ("--output 0", 5),
        ("--margin 0,1", math.sqrt(20)),
        ("--norm inf", 7),
        ("--norm 1", 4),
        ("--output 0 --domain box:-1,1", 5),
        ("--output 0 --domain box:-2,-1", 0),
        ("--output 0 --domain ball:2 --threads 2 --seed 7 --memory-limit 50", 5),
        ("--output 0 --domain sphere --metric geodesic", 4),
        ("--output 0 --domain box:-2,-1 --activation leaky_relu:0.5 --layers hidden,output", 2.5),
    ],
)
def test_options_choose_the_constant(kinkbound, model, args, constant):
    assert_closed_on(kinkbound.report("certify", model, *args.split()), constant)


def test_domains_from_files(kinkbound, model, tmp_path):
    center, box = tmp_path / "center.npy", tmp_path / "box.vnnlib"
    np.save(center, [5.0, -5.0])
    box.write_text(
        "(declare-const X_0 Real)\n(declare-const X_1 Real)\n"
        "(assert (>= X_0 1))\n(assert (<= X_0 1))\n(assert (>= X_1 -1))\n(assert (<= X_1 2))\n"
    )
    report = kinkbound.report("certify", model, "--output=0", "--domain=ball:1", "--center", center)
    assert_closed_on(report, 3)
    assert report["domain"] == {"kind": "ball", "radius": 1, "center": [5, -5]}
    report = kinkbound.report("certify", model, "--output=0", "--domain", box)
    assert_closed_on(report, 4)
    assert report["domain"] == {"kind": "box", "lower": [1, -1], "upper": [1, 2]}


def test_json_fields(kinkbound, model):
    report = kinkbound.report("certify", model, "--output", 0)
    shape = {"inputs": 2, "width": 2, "outputs": 2, "activation": "relu", "skip": False}
    assert report["network"] == shape | {"kinks": 2}
    assert (report["domain"], report["norm"], report["output"]) == ({"kind": "all"}, "2", 0)
    assert report["assumptions"] == []
    x, y = (np.array(report["witness"][point]) for point in "xy")
    rise = (np.maximum(x, 0) - np.maximum(y, 0)) @ [3, 4]
    assert abs(rise) / np.linalg.norm(x - y) >= report["lower"] * (1 - 1e-9)


def test_smooth_activations_have_no_kink_count(kinkbound, model):
    report = kinkbound.report("certify", model, "--output=0", "--activation=tanh", "--quick")
    assert "kinks" not in report["network"]
    assert report["lower"] <= 5 <= report["upper"]


def test_first_screen(kinkbound, example):
    done = kinkbound.run("certify", example, "--quick")
    lines = done.stdout.splitlines()
    assert lines[0] == f"{example}   64 -> 128 ReLU -> 10"
    assert lines[2] == "Lipschitz constant (L2, all outputs, on R^64)"
    assert re.fullmatch(r"  [\d.]+ <= L <= [\d.]+     proved, gap [\d.e-]+%, [\d.]+ s", lines[3])
    assert "Kinks     128 of 128 units" in lines
    assert done.stderr == ""


@pytest.mark.parametrize("scale", [1e-181, 0.1, 1e181])
def test_printed_bounds_round_outwards(kinkbound, save, scale):
    args = ("certify", save([[1, 1]], [[scale]]), "--quick", "--threads", 1)
    report = kinkbound.report(*args)
    printed = re.search(r"(\S+) <= L <= (\S+)", kinkbound.run(*args).stdout)
    lower, upper = map(Fraction, printed.groups())
    assert lower <= Fraction(report["lower"]) <= Fraction(report["upper"]) <= upper
    assert lower**2 <= 2 * Fraction(scale) ** 2 <= upper**2 <= lower**2 * Fraction("1.01")


@pytest.mark.parametrize(("limit", "code", "verdict"), [(5.1, 0, "proved"), (4.9, 1, "refuted")])
def test_at_most_is_a_gate(kinkbound, model, limit, code, verdict):
    args = ("certify", model, "--output", 0, "--at-most", limit)
    assert kinkbound.report(*args, code=code)["at_most"] == {"limit": limit, "verdict": verdict}
    assert f"L <= {limit} is {verdict}" in kinkbound.run(*args, code=code).stdout


def test_at_most_inside_the_bracket_is_undecided(kinkbound, hard_model):
    args = ("certify", hard_model, "--quick", "--threads", 1)
    first = kinkbound.report(*args)
    middle = (first["lower"] + first["upper"]) / 2
    assert kinkbound.report(*args, "--at-most", middle, code=3)["at_most"]["verdict"] == "undecided"


def test_an_open_gap_at_the_time_limit_is_an_answer(kinkbound, hard_model):
    report = kinkbound.report("certify", hard_model, "--time-limit", 0)
    assert report["status"] == "time_limit"
    assert report["gap"] == pytest.approx(report["upper"] / report["lower"] - 1)
