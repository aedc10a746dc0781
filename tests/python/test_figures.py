import re
import sys
from xml.etree import ElementTree

import kinkbound as kb
import numpy as np
import pytest

NETWORK = kb.Network([[1, 1], [1, -1]], None, [[3, -4]])
NAMES = ["$a_1 <b>", "a name that is too long to lie flat above its cell"]


def sweep(tmp_path):
    spec = {"samples": [8, 16], "dim": 32, "width": [1, 2], "mse": 0.5, "steps": 40}
    return kb.sweep(spec, tmp_path / "sweep.jsonl", activation=["relu", "tanh"])


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda _: kb.certify(NETWORK), "Proved bracket"),
        (lambda _: kb.gains(NETWORK, input_names=NAMES), NAMES[0]),
        (sweep, "m = 2"),
    ],
)
def test_a_pdf_draws_what_the_svg_has(tmp_path, monkeypatch, make, word):
    from matplotlib.figure import Figure

    drawn, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (drawn.append(f), save(f, *a, **k)))
    result = make(tmp_path)
    result.save_figure(tmp_path / "plot.svg")
    result.save_figure(tmp_path / "plot.pdf")
    svg = ElementTree.parse(tmp_path / "plot.svg").getroot()
    texts = [element.text or "" for element in svg.iterfind(".//{*}text")]
    (axes,) = drawn[0].axes
    assert word in texts and texts == [text.get_text() for text in axes.texts]
    assert not re.search(r"var\(|color-mix", (tmp_path / "plot.svg").read_text())
    page = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", (tmp_path / "plot.pdf").read_bytes())
    size = [float(svg.get("width")), float(svg.get("height"))]
    assert list(map(float, page.groups())) == pytest.approx(size)
    places = np.array([text.get_position() for text in axes.texts])
    assert (places >= 0).all() and (places <= size).all()


def test_a_pdf_without_matplotlib_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "kinkbound._figures_pdf", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ModuleNotFoundError, match="pip install matplotlib"):
        kb.certify(NETWORK).save_figure(tmp_path / "plot.pdf")
    assert not (tmp_path / "plot.pdf").exists()


def test_pages_show_no_type_in_brackets_and_no_backtick(tmp_path):
    rows = np.random.default_rng(0).normal(size=(12, 2))
    data = rows, np.sign(rows[:, 0])
    audit = kb.audit(NETWORK, data, html=tmp_path / "page.html", time_limit=0.1)
    fit = kb.fit(data, width=0, mse=0.01, steps=5)
    assert "try more width= or steps=" in fit._repr_html_() and "data in memory" in str(audit)
    for page in (audit._repr_html_(), fit._repr_html_(), (tmp_path / "page.html").read_text()):
        assert not re.search(r"`|&#60;\w+&#62;", page)


def test_a_network_that_was_called_still_pickles_and_compares():
    import copy
    import pickle

    assert NETWORK([1, 2]).tolist() == [9]
    for twin in (pickle.loads(pickle.dumps(NETWORK)), copy.deepcopy(NETWORK)):
        assert twin == NETWORK == twin and twin([1, 2]).tolist() == [9]
