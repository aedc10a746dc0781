"""`range`, `sensitivity` and `diff` from Python, and their rows on a local Dask cluster."""

import kinkbound as kb
import numpy as np
import pandas as pd
import pytest

#: f(x, y) = (3 relu(x) + 4 relu(y), relu(x)).
MODEL = kb.Network(np.eye(2), None, [[3.0, 4], [1, 0]])
STATES = np.array([[-1.0, -1], [1, -1], [1, 1]])
CHANGES = np.array([[0, 0], [0.3, 0.1], [1.1, 0.1]])


def test_range():
    result = kb.range(MODEL, domain="box:-1,1", certificate=True, output_names=["sum", "first"])
    assert result.most == pytest.approx([7, 1])
    assert result.most_points[0] == pytest.approx([1, 1])
    assert list(result.to_frame()["output"]) == ["sum", "first"]
    checked = kb.verify(MODEL, result.certificate, within=(-1, 6))
    assert isinstance(checked, kb.RangeResult)
    assert (checked.status, checked.verdict) == ("accepted", "refuted")
    assert kb.gains(MODEL, within=(-1, 5)).verdict == "proved"


def test_sensitivity_matches_frames_and_series_by_name():
    frame = pd.DataFrame({"note": list("abc"), "y": STATES[:, 1], "t": 0, "x": STATES[:, 0]})
    noise = pd.Series({"y": 0.2, "x": 0.1})
    result = kb.sensitivity(MODEL, frame, noise=noise, input_names=["x", "y"], certificate=True)
    assert result.upper == pytest.approx(CHANGES, abs=1e-9)
    assert list(result.to_frame()["lower"]) == pytest.approx([0, 0.3, 1.1])
    assert "<svg" in result._repr_html_()
    checked = kb.verify(MODEL, result.certificate, states=STATES, noise=[0.1, 0.2], at_most=1.2)
    assert isinstance(checked, kb.SensitivityResult)
    assert checked.verdict == "proved"
    with pytest.raises(kb.CertificateRejected, match="other `states`"):
        kb.verify(MODEL, result.certificate, states=STATES[:2], noise=[0.1, 0.2])
    with pytest.raises(kb.InputError, match="3 values, but the network has 2"):
        kb.sensitivity(MODEL, np.ones((2, 3)), noise=1)


def test_diff_around_states():
    other = kb.Network(np.eye(2), None, [[3.0, 4.5], [1, 0]])
    result = kb.diff(MODEL, other, states=STATES, noise=0.2, at_most=0.61, certificate=True)
    assert (result.claim, result.point.row, result.lipschitz) == ("proved", 2, None)
    assert result.rows_upper == pytest.approx([0, 0, 0.6], abs=1e-6)
    assert kb.verify(MODEL, result.certificate, other=other, at_most=0.5).claim == "refuted"


def test_products_of_values():
    builder = kb.GraphBuilder(2)
    x, y = (builder.dense(builder.input(), row) for row in ([[1.0, 0]], [[0, 1.0]]))
    graph = builder.finish(builder.multiply(x, y))
    result = kb.range(graph, lower=[-1, 1], upper=[2, 3], time_limit=100)
    assert [*result.least, *result.most] == pytest.approx([-3, 6], abs=0.01)
    changes = kb.sensitivity(graph, [[2, 3]], noise=0.5, time_limit=100)
    assert changes.lower[0, 0] <= 2.75 <= changes.upper[0, 0] <= 2.79
    # The class is the sign of x y, so a row keeps it up to the nearest axis.
    rows = np.array([[1, 2], [-0.3, 2], [3, 0.6]]), np.array([1, 0, 1])
    audited = kb.audit(graph, rows, norm="inf", domain="box:-5,5", radii=[0.25, 0.5], time_limit=3)
    assert (audited.radii <= [1, 0.3, 0.6]).all()
    assert audited.certified_accuracy == pytest.approx([1, 2 / 3])


def test_a_cluster_shares_the_rows_of_sensitivity(client, tmp_path):
    np.save(tmp_path / "run.npy", STATES)
    result = kb.sensitivity(
        MODEL, tmp_path / "run.npy", noise=[0.1, 0.2], client=client, certificate=tmp_path / "proof"
    )
    assert result.status == "closed"
    assert result.upper == pytest.approx(CHANGES, abs=1e-9)
    assert result.worst_rows[0] == 2
    assert (kb.verify(MODEL, tmp_path / "proof").upper == result.upper).all()
    with pytest.raises(kb.InputError, match="3 values"):
        kb.sensitivity(MODEL, STATES, noise=[1, 2, 3], client=client)


def test_a_cluster_shares_the_rows_of_audit(client):
    # The class is the larger of relu(x) and relu(y), so the radius is half their distance.
    model = kb.Network(np.eye(2), None, np.eye(2))
    rows = np.array([[3, 2], [3, 3.4], [2, 4], [5, 1.0], [1, 2]]), np.array([0, 1, 1, 0, 0])
    result = kb.audit(model, rows, norm="inf", radii=[0.4], client=client, time_limit=30)
    assert result.radii == pytest.approx([0.5, 0.2, 1, 2, 0], rel=0.02)
    assert result.attack_distances == pytest.approx([0.5, 0.2, 1, 2, 0], rel=0.05)
    assert result.certified_accuracy == pytest.approx([0.6])
