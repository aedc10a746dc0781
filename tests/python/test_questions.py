"""Boxes, scales, gains and gates from Python."""

import pickle

import kinkbound
import numpy as np
import pytest
from conftest import ROOT
from kinkbound import Box

# f(x, y) = (3 relu(x) + 4 relu(y), relu(x))
MODEL = kinkbound.Network(np.eye(2), None, [[3, 4], [1, 0]])


@pytest.mark.parametrize(
    ("keywords", "constant"),
    [
        (dict(lower=np.array([-2, -2]), upper=(-1, 3)), 4),
        (dict(domain=Box(-1, 1), center=[-0.5, 0.5], clip=(-2, 0.25), output=1), 1),
        (dict(norm=np.inf, output_norm=1), 8),
        (dict(input=1), 4),
        (dict(input_scale=[2, 0.5], output_scale=np.array([4, 0.25]), norm="inf"), 8),
        (dict(domain=[Box([1, -2], [2, -1]), Box([-2, 1], [-1, 2])]), 4),
    ],
)
def test_questions_and_gates(keywords, constant):
    result = kinkbound.certify(MODEL, certificate=True, **keywords)
    assert result.lower <= constant <= result.upper <= constant * 1.002
    for limit, verdict in ((constant * 1.01, "proved"), (constant * 0.99, "refuted")):
        checked = kinkbound.verify(MODEL, result.certificate, at_most=limit, **keywords)
        assert (checked.verdict, checked.domain) == (verdict, result.domain)
    with pytest.raises(kinkbound.CertificateRejected, match="another question"):
        kinkbound.verify(MODEL, result.certificate, norm=2)


def test_gains():
    result = kinkbound.gains(MODEL, lower=[1, -1], upper=[2, 1], certificate=True)
    np.testing.assert_allclose(result.least, [[3, 0], [1, 0]])
    np.testing.assert_allclose(result.most, [[3, 4], [1, 0]])
    assert result.monotone.tolist() == [[1, 1], [1, 0]]
    assert "output 0, input 1" in result._repr_html_()
    assert np.array_equal(kinkbound.verify(MODEL, result.certificate).most, result.most)


def test_a_policys_box_survives_pickling():
    graph = pickle.loads(pickle.dumps(kinkbound.load_graph(ROOT / "tests/data/policies/dqn_2.zip")))
    with pytest.raises(kinkbound.InputError, match="input 0 unbounded"):
        kinkbound.certify(graph, domain="model")
    result = kinkbound.certify(graph, domain="model", clip=(-1, 2), quick=True)
    assert result.domain == Box([-1] * 3, [2] * 3)


def test_messages_name_keywords_and_no_flag(hard_weights):
    with pytest.raises(kinkbound.InputError, match="`input_scale` has 3 values"):
        kinkbound.certify(MODEL, input_scale=[1, 2, 3])
    report = str(kinkbound.certify(hard_weights, quick=True))
    assert "`quick`" in report and "--" not in report


def test_a_frame_of_gains_has_the_names():
    network = kinkbound.Network([[1, 0], [0, 1]], None, [3, 4])
    result = kinkbound.gains(network, input_names=["speed", "angle"], output_names="steer")
    frame = result.to_frame().set_index(["output", "input"])
    assert frame.loc[("steer", "angle"), "most"] == pytest.approx(4)


def test_a_series_is_matched_by_name():
    pandas = pytest.importorskip("pandas")
    network = kinkbound.Network([[1, 0], [0, 1]], None, [3, 4])
    scale = pandas.Series({"angle": 2, "speed": 1})
    result = kinkbound.certify(network, input_names="speed,angle", input_scale=scale)
    assert result.input_scale == (1, 2)
