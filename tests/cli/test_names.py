"""Names of inputs and outputs, ranges of inputs, and LIST files with named columns."""

import html
import math
import re
from pathlib import Path

import pytest

NAMES = ["--input-names", "speed,angle", "--output-names", "steer,brake"]


def test_inputs_and_outputs_are_chosen_by_name_or_range(kinkbound, model):
    def constant(*options):
        return pytest.approx(kinkbound.report("certify", model, *NAMES, *options)["upper"], 2e-3)

    assert constant("--output", "steer", "--input", "angle") == 4
    assert constant("--output", "steer", "--input", "0-1") == 5
    assert constant("--margin", "steer,brake") == math.sqrt(20)
    assert constant("--output", 0, "--input-scale", 2, "--output-scale", 5) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input", "1-0"], "must rise"),
        (["--input", "0-9999999999"], "counted from 0 to 1"),
        (["--input", "speed"], "--input-names"),
        ([*NAMES, "--output", "gas"], "'steer', 'brake'"),
        (["--input-names", "a"], "2 inputs"),
        (["--output-names", "a,a"], "'a' twice"),
    ],
)
def test_bad_names_and_ranges(kinkbound, model, options, cause):
    assert cause in kinkbound.refusal("certify", model, *options)


@pytest.fixture
def listed(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text)
        return path

    return write


@pytest.mark.parametrize("text", ["angle,speed\n2,1\n", ",0\nangle,2\nspeed,1\n", "scale\n1\n2\n"])
def test_named_columns_are_matched_by_name(kinkbound, model, listed, text):
    report = kinkbound.report("certify", model, *NAMES, "--input-scale", listed(text))
    assert report["input_scale"] == [1, 2]


def test_without_names_the_first_list_gives_the_order(kinkbound, model, listed):
    box = ["--lower", listed("speed,angle\n-1,-2\n"), "--upper", listed("angle,speed\n4,3\n")]
    report = kinkbound.report("certify", model, *box)
    assert (report["domain"]["lower"], report["domain"]["upper"]) == ([-1, -2], [3, 4])
    assert "'speed', 'angle' in that order" in report["assumptions"][-1]
    report = kinkbound.report("certify", model, "--input-scale", listed("x10,x9\n2,1\n"))
    assert report["input_scale"] == [1, 2]


def test_lists_that_do_not_fit_the_names_are_refused(kinkbound, model, listed):
    scale = ["certify", model, *NAMES, "--input-scale"]
    assert "no column for the input 'angle'" in kinkbound.refusal(*scale, listed("speed,x\n1,2\n"))
    assert "2 rows" in kinkbound.refusal(*scale, listed("speed,angle\n1,2\n3,4\n"))


def test_audit_matches_lists_to_the_data_and_the_data_to_the_model(kinkbound, model, listed):
    data = listed("angle,speed,class\n-1,1,0\n2,-1,0\n-3,-1,1\n")
    box = ["--lower", -5, "--upper", listed("speed,angle\n3,4\n"), "--task", "classification"]
    assert kinkbound.report("audit", model, data, *box)["domain"]["upper"] == [4, 3]
    assert kinkbound.report("audit", model, data, *box, *NAMES)["domain"]["upper"] == [3, 4]
    data = listed("angle,speed,steer,brake\n1,2,10,2\n2,0,8,0\n")
    assert kinkbound.report("audit", model, data, "--label", "steer,brake", *NAMES)["mse"] == 0
    assert kinkbound.report("audit", model, data, "--label", "brake,steer", *NAMES)["mse"] == 0


def test_words_that_name_the_outputs_give_the_classes_order(kinkbound, model, listed, tmp_path):
    data, page = listed("speed,angle,act\n1,1,steer\n2,1,steer\n-1,-1,brake\n"), tmp_path / "a.html"
    line = ["audit", model, data, *NAMES, "--input", "angle"]
    assert kinkbound.report(*line)["classifier"]["classes"] == ["steer", "brake"]
    for text in (kinkbound.run(*line, "--html", page).stdout, page.read_text()):
        assert " ".join(text.split()).count("changing only input angle") == 2


def test_tables_and_plots_show_the_names_as_text(kinkbound, model, save, listed, tmp_path):
    name, page = "<b>a long name & more", tmp_path / "gains.html"
    names = ["--input-names", f"{name},angle", *NAMES[2:]]
    table = kinkbound.run("gains", model, *names, "--html", page).stdout
    header, first, second = table.split("\n\n")[2].splitlines()
    assert header.split() == ["steer", "brake"] and first.startswith(f"  {name} ")
    assert header.index("steer") == first.index("[") == second.index("[")
    assert "<b>a" not in page.read_text()
    figure, rest = html.unescape(page.read_text()).split("</figure>")
    assert f"steer, {name}: [" in figure and f">{name}<" in figure and f">{name}<" in rest
    text = kinkbound.run("certify", model, *NAMES, "--margin", "0,1", "--input", 1).stdout
    assert "output steer minus output brake, in input angle" in text
    text = kinkbound.run("eval", model, *NAMES, "--inputs", listed("1,1\n")).stdout
    assert text.endswith("steer, brake\n7, 1\n")
    other = save([[1, 0], [0, 1]], [[3, 5], [1, 0]], name="other.safetensors")
    text = kinkbound.run("diff", model, other, *NAMES, code=1).stdout
    assert re.search(r"At x +speed = .*, angle = .*\nA\(x\) +steer = ", text)


def test_eval_matches_its_columns_by_name(kinkbound, model, listed):
    report = kinkbound.report("eval", model, *NAMES, "--inputs", listed("angle,speed\n1,2\n"))
    assert report["outputs"] == [[10, 2]]


def test_a_policy_names_the_parts_of_its_observation(kinkbound):
    policy = Path(__file__).resolve().parents[1] / "data/policies/ddpg_goal_2.zip"
    report = kinkbound.report("certify", policy, "--quick", "--input", "state[0]")
    assert report["input_names"][:3] == ["goal[0]", "goal[1]", "state[0]"]
    assert report["input"] == [2]
