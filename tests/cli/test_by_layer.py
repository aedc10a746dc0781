import html

import numpy as np
import pytest

DEEP = "--activation", "relu"


@pytest.fixture
def scaled(tmp_path):
    """Three layers that multiply by 2, 3 and 0.5. The second input counts a tenth."""
    weights = np.diag([2, 0.2]), 3 * np.eye(2), 0.5 * np.eye(2)
    arrays = {f"{k}.weight": weight for k, weight in enumerate(weights)}
    np.savez(tmp_path / "scaled.npz", **arrays, **{f"{k}.bias": np.ones(2) for k in range(3)})
    return tmp_path / "scaled.npz"


def test_each_layer_has_its_own_bracket(kinkbound, scaled):
    report = kinkbound.report("certify", scaled, *DEEP, "--by-layer", "--output", 1)
    assert [(layer["depth"], layer["width"]) for layer in report["by_layer"]] == [(1, 2), (2, 2)]
    for part, constant in zip([*report["by_layer"], report], (2, 6, 0.3), strict=True):
        assert part["lower"] == pytest.approx(constant, rel=1e-3)
        assert part["upper"] == pytest.approx(constant, rel=2e-3)
    assert "by_layer" not in kinkbound.report("certify", scaled, *DEEP)


def test_the_table_shows_the_growth(kinkbound, scaled):
    lines = kinkbound.run("certify", scaled, *DEEP, "--by-layer").stdout.splitlines()
    assert [(line.split()[0], line.split()[5]) for line in lines[-3:]] == [
        ("1", "-"),
        ("2", "3"),
        ("output", "0.5"),
    ]


def test_the_page_names_the_input_that_the_witness_moves(kinkbound, scaled, tmp_path):
    page = tmp_path / "page.html"
    names = "--input-names", "<b>speed,angle"
    kinkbound.run("certify", scaled, *DEEP, *names, "--by-layer", "--html", page)
    text = page.read_text()
    assert "By layer" in text
    assert "<b>" not in text
    assert "<b>speed" in html.unescape(text).partition("At the value")[2].partition("100%")[0]


def test_the_page_cannot_replace_the_model(kinkbound, scaled):
    before = scaled.read_bytes()
    assert "--html" in kinkbound.run("certify", scaled, *DEEP, "--html", scaled, code=2).stderr
    assert scaled.read_bytes() == before
