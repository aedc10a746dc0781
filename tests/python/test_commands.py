"""Each function against the command of the same name, and against closed forms."""

import inspect
import json
import math
import re

import kinkbound as kb
import numpy as np
import pytest


def timeless(report):
    if not isinstance(report, dict):
        return report
    return {name: timeless(value) for name, value in report.items() if name != "seconds"}


@pytest.fixture
def model(tmp_path, weights):
    kb.Network(*weights).save(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def table(tmp_path, weights):
    inputs = np.random.default_rng(0).normal(size=(40, 3))
    classes = np.array(["no", "yes"])[kb.Network(*weights)(inputs).argmax(axis=1)]
    rows = [",".join([*map(repr, x), y]) for x, y in zip(inputs.tolist(), classes, strict=True)]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,c,answer", *rows]) + "\n")
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"domain": "ball:0.3", "output": 1, "gap": 1e-6},
        {"domain": "box:-1,0.1", "norm": math.inf, "margin": (1, 0), "seed": 5},
        {"domain": "sphere", "metric": "geodesic", "quick": True},
        {"norm": 1, "at_most": 0.1, "memory_limit": 64, "time_limit": 30},
    ],
)
def test_certify_equals_the_command(command, model, keywords):
    result = kb.certify(model, threads=1, **keywords)
    expected = command("certify", model, threads=1, **keywords)
    assert timeless(result.to_dict()) == timeless(expected)
    assert (result.lower, result.upper) == (expected["lower"], expected["upper"])


@pytest.mark.parametrize(("norm", "constant"), [(2, 10), ("inf", 14), (np.inf, 14), (1, 8)])
def test_one_unit_has_its_closed_form(norm, constant):
    network = kb.Network([[3, -4]], [1], [2])
    result = kb.certify(network, norm=norm)
    assert constant * 0.999 <= result.lower <= constant <= result.upper <= constant * 1.001
    x, y = result.witness.x, result.witness.y
    slope = abs(network(x) - network(y))[0] / np.linalg.norm(x - y, float(norm))
    assert slope == pytest.approx(result.lower)
    assert kb.certify(network, norm=norm, at_most=constant + 1).verdict == "proved"
    assert kb.certify(network, norm=norm, at_most=constant - 1).verdict == "refuted"


def test_arrays_place_balls_and_boxes(tmp_path):
    network = kb.Network(np.eye(2), None, [3, 4])
    np.save(tmp_path / "center.npy", [5.0, -5.0])
    for keywords, constant in [
        ({"domain": kb.Ball(1, [[5], [-5]])}, 3),
        ({"domain": "ball:1", "center": np.float32([-5, 5])}, 4),
        ({"domain": kb.Ball(1), "center": tmp_path / "center.npy"}, 3),
        ({"domain": kb.Ball(1)}, 5),
        ({"domain": kb.Box(-2, [1, -1])}, 3),
        ({"domain": kb.Box(-2, -1)}, 0),
    ]:
        result = kb.certify(network, **keywords)
        assert result.lower <= constant <= result.upper <= constant * 1.001 + 1e-12
        assert kb.certify(network, domain=result.domain).domain == result.domain


def test_certificates_pass_between_python_and_the_command(command, model, weights, tmp_path):
    path = tmp_path / "proof.cert"
    result = kb.certify(weights, activation="relu", certificate=path, domain="ball:2")
    assert path.read_bytes() == result.certificate
    assert kb.verify(model, path).to_dict() == command("verify", model, path)
    checked = kb.verify(weights, result.certificate)
    assert (checked.lower, checked.upper) == (result.lower, result.upper)
    assert checked.domain == kb.Ball(2, np.zeros(3))
    with pytest.raises(kb.CertificateRejected):
        kb.verify((2 * weights[0], *weights[1:]), result.certificate)
    assert kb.certify(model).certificate is None


def test_canon_and_diff_equal_the_commands(command, model, tmp_path):
    out = tmp_path / "small.safetensors"
    keywords = {"domain": "box:0,0.5", "tolerance": 1e-3, "out": out}
    result = kb.canon(model, **keywords)
    assert np.array_equal(kb.load(out).hidden_weight, result.network.hidden_weight)
    assert result.to_dict() == command("canon", model, **keywords)
    assert f"{result}\n" == command("canon", model, text=True, **keywords)
    for keywords in [{"domain": "box:0,0.5"}, {"domain": "ball:3", "output": 0, "norm": 1}]:
        expected = command("diff", model, out, threads=1, **keywords)
        assert timeless(kb.diff(model, out, threads=1, **keywords).to_dict()) == timeless(expected)


def test_canon_and_diff_on_a_doubled_unit():
    doubled = kb.Network([[1.0], [2.0]], None, [1, 1])
    result = kb.canon(doubled)
    assert (result.fates, result.kinks[0].units, result.exact) == (("merged",) * 2, (0, 1), True)
    assert result.network([[2], [-1]]).tolist() == [[6], [0]]
    assert kb.diff(doubled, result.network).verdict == "equal"
    other = kb.diff(doubled, kb.Network([[1.0]], None, [1]), domain="box:-1,1")
    assert other.verdict == "different"
    assert other.largest.lower <= 2 <= other.largest.upper
    assert other.lipschitz.lower <= 2 <= other.lipschitz.upper
    assert other.point.difference == pytest.approx(2 * other.point.x)
    assert kb.canon(doubled, domain="box:-2,-1").network.width == 0


@pytest.mark.parametrize(
    "keywords",
    [
        {"width": 100, "mse": 0},
        {"kinks": 87, "noise": 0.25, "mse": 0.031, "measured": True, "delta": 0.1},
        {
            "width": 9,
            "mse": 0.1,
            "activation": "relu6",
            "positions": 2,
            "max_width": 20,
            "inputs": "gaussian",
        },
        {"width": 9, "mse": 2, "outputs": 3},
        {"hidden": (50, 20), "norms": (4, 2.5, 8), "mse": 0.1, "activation": "tanh"},
        {"hidden": 50, "norms": 4, "mse": 0.1, "activation": "gelu"},
    ],
)
def test_floor_equals_the_command(command, keywords):
    result = kb.floor(samples=6e4, dim=784, **keywords)
    expected = command("floor", samples=60000, dim=784, **keywords)
    assert result.to_dict() == expected
    assert result.floor == expected.get("floor")
    assert result.test == expected.get("proof", {}).get("test")
    assert (result.failed_hypothesis is None) == ("failed_hypothesis" not in expected)


def test_plan_equals_the_command(command):
    keywords = {"samples": 60000, "dim": 784, "lipschitz": 2, "mse": 0.01}
    expected = command("plan", **keywords)
    assert kb.plan(**keywords).to_dict() == expected
    assert kb.plan(**keywords).least_width == expected["least_width"]
    impossible = kb.plan(**keywords | {"lipschitz": 1})
    assert impossible.least_width is None and impossible.any_function > 1


def test_data_floor(command, table):
    expected = command("floor", data=table, mse=0.01, threads=1)
    assert timeless(kb.floor(data=table, mse=0.01, threads=1).to_dict()) == timeless(expected)
    result = kb.floor(data=([0, 2, 10], [0, 6, 7]), mse=0)
    assert 2.999 < result.floor <= 3
    assert 0.999 < kb.floor(data=([0, 2], [0, 6]), mse=0, task="classification").floor <= 1
    assert result.pairs[0].rows == (0, 1)
    assert kb.floor(data=([1, 1], [0, 1]), mse=0).floor == math.inf


def test_audit_equals_the_command(command, model, table, tmp_path):
    keywords = {"norm": "inf", "classes": ("no", "yes"), "label": "answer", "threads": 1}
    result = kb.audit(model, table, html=tmp_path / "page.html", **keywords)
    expected = command("audit", model, table, **keywords)
    with_flags = json.loads(re.sub(r"`(\w+)`", r"--\1", json.dumps(result.to_dict())))
    assert timeless(with_flags) == timeless(expected)
    assert result.radii.tolist() == expected["classifier"]["radii"]
    assert result.accuracy == 1
    assert result.data_floor == expected["data_floor"]["floor"]
    assert "<svg" in (tmp_path / "page.html").read_text()
    assert kb.audit(model, table, classes=["yes", "no"]).accuracy == 0


def test_fit_equals_the_command(command, table, tmp_path):
    keywords = {"width": 4, "lipschitz": 2, "steps": 100, "time_limit": 0, "threads": 1}
    keywords |= {"out": tmp_path / "fit.onnx", "penalty": "path-norm", "batch": 16, "seed": 2}
    result = kb.fit(table, **keywords)
    assert timeless(result.to_dict()) == timeless(command("fit", table, **keywords))
    data = kb.load_data(table)
    error = np.mean((result.network(data.inputs) - (2 * data.labels - 1)) ** 2)
    assert result.mse == pytest.approx(error)
    assert result.upper <= 2


@pytest.mark.parametrize(
    "keywords", [{"dim": 4}, {"dim": 2, "teacher": "random", "inputs": "gaussian", "seed": 3}]
)
def test_sample_equals_the_command(command, tmp_path, keywords):
    out = tmp_path / "rows.csv"
    result = kb.sample(samples=9, out=out, **keywords)
    saved = out.read_bytes()
    assert result.to_dict() == command("sample", samples=9, out=out, **keywords)
    assert saved == out.read_bytes()
    table = np.loadtxt(out, delimiter=",", skiprows=1)
    assert np.array_equal(np.hstack([result.inputs, result.labels]), table)
    assert kb.load_data(result) is result.data


def test_a_teacher_gives_the_labels():
    result = kb.sample(samples=9, teacher=([[0.5, 0]], None, [1]), activation="abs")
    assert result.labels[:, 0] == pytest.approx(0.5 * abs(result.inputs[:, 0]))


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        ("caps", {"samples": 5, "dim": 300, "seed": 2}),
        ("matching", {"samples": 5, "dim": 30, "width": 3, "mse": 0.1, "seed": 2}),
        ("circle", {}),
        ("circle", {"ratio": 100, "jump": 2}),
        ("planted", {}),
        ("planted", {"dim": 3, "width": 2, "cancelling": 9, "near_parallel": 7, "spacing": 0.1}),
        ("finite-difference", {"activation": "gelu", "step": 1e-5, "dim": 2, "seed": 4}),
    ],
)
def test_construct_equals_the_command(command, tmp_path, kind, keywords):
    out = tmp_path / "built.safetensors"
    result = kb.construct(kind, out=out, **keywords)
    assert kb.load(out) == kb.load(result)
    assert result.to_dict() == command("construct", kind, out=out, **keywords)


def test_caps_fit_the_given_rows():
    result = kb.construct("caps", data=(np.eye(3), [1, -1, 0.5]))
    assert result.separation.verdict == "holds"
    assert "kinkbound certify" not in str(result)
    assert result.network(np.eye(3))[:, 0].tolist() == [1, -1, 0.5]


COMMANDS = [name for name in kb.__all__ if name.islower() and not name.startswith("load")]


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("sweep", "evaluate")])
def test_keywords_and_defaults_are_those_of_the_help(command, name):
    parameters = dict(inspect.signature(getattr(kb, name)).parameters)
    if "reading" in parameters:
        parameters |= inspect.signature(kb.load).parameters
        names = ("input_names", "output_names", "state", "steps")  # which a Network does not have
        parameters |= dict.fromkeys(names, parameters["activation"])
    options = re.findall(r"^ +(?:-\w, )?--([\w-]+)(.*)", command(name, "--help", text=True), re.M)
    assert options
    for option, text in options:
        if option not in ("json", "help"):
            default = parameters[option.replace("-", "_")].default
            if (stated := re.search(r"\(default: ([\d.]+)\)", text)) and default is not None:
                assert default == float(stated[1])


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"gap": -1}, "`gap` is -1"),
        ({"time_limit": math.nan}, "`time_limit` needs a finite number"),
        ({"threads": 10**30}, "`threads` needs a whole number"),
        ({"seed": 1.5}, "`seed` needs a whole number"),
        ({"output": True}, "`output` cannot be True"),
        ({"output": [0, 1]}, "one output"),
        ({"output": 2}, "output"),
        ({"margin": (0, 1, 1)}, "two values"),
        ({"norm": 3}, "`norm` is '3'"),
        ({"gap": 1j}, "complex"),
        ({"quick": "no"}, "True or False"),
        ({"domain": (0, 1)}, "kinkbound.Box"),
        ({"domain": "cube"}, "`domain` is 'cube'"),
        ({"domain": kb.Ball(-1)}, "radius"),
        ({"domain": kb.Box([0, 0], [1, 1])}, "3"),
        ({"domain": kb.Box([0, 2, 0], 1)}, "bound"),
        ({"center": [0, 0, 0]}, "moves a ball"),
        ({"certificate": "/missing/folder/file"}, "cannot write"),
        ({"certificate": "a\0b"}, "null character"),
        ({"certificate": 1}, "text or a path"),
        ({"progress": "yes"}, "`progress`"),
    ],
)
def test_bad_keywords_are_named(weights, keywords, words):
    with pytest.raises(kb.InputError, match=words):
        kb.certify(kb.Network(*weights), **keywords)


def test_keywords_that_do_not_go_together(model):
    for call, words in [
        (lambda: kb.floor(mse=0, samples=9, dim=9), "either `kinks` or `width`"),
        (lambda: kb.floor(mse=0, dim=9, width=1), "`samples` is required"),
        (lambda: kb.floor(mse=0, samples=9, dim=9, kinks=1, positions=2), "goes with `width`"),
        (lambda: kb.floor(mse=0, samples=9, dim=9, kinks=1, label=0), "needs `data`"),
        (lambda: kb.floor(data=([0, 1], [0, 1]), mse=None), "`mse` is required"),
        (lambda: kb.floor(data=([0, 1], [0, 1]), mse=0, delta=0.5), "`delta` does not go"),
        (lambda: kb.canon(model, out=model), "also the file given"),
        (lambda: kb.construct("cube"), "no construction"),
        (lambda: kb.construct("circle", dim=2), "`dim` does not belong"),
        (lambda: kb.construct("caps", dim=2), "need rows"),
        (lambda: kb.verify(model, None), "certificate=True"),
        (lambda: kb.verify(model, b""), "certificate"),
    ]:
        with pytest.raises(kb.InputError, match=words):
            call()
    with pytest.raises(TypeError, match="'timelimit'"):
        kb.certify(model, timelimit=1)


def test_a_certificate_written_out_field_by_field_verifies():
    certificate = b"KINKCERT" + bytes.fromhex(
        "01000000 6bb7b996"  # version 1, and the fingerprint
        "000000000000f03f 980000000000f03f"  # the lower and the upper end
        "00 00 00 00"  # R^d, the 2-norm, chords, all outputs
        "01 0000000000800e40 01 000000000000f33f"  # the witness: 3.8125 and 1.1875
        "00"  # no cone level
        "11 980000000000d03f 00"  # a triangle claim of a quarter of the upper end, no multipliers
        "9da86b5e"  # the checksum
    )
    result = kb.verify(kb.Network([[1], [1]], [0, -1], [[1, -2]]), certificate)
    assert (result.lower, result.upper) == (1, 1.0000000000000338)
