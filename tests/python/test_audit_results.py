"""Audits of several models, PyTorch's data, frames and saved figures."""

from xml.etree import ElementTree

import kinkbound as kb
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

X, Y = np.array([[3.0, 1], [1, 3], [4, 1]]), np.array([0, 1, 1])


def network(gain):
    return kb.Network(np.eye(2), None, np.diag([1.0, gain]))


def test_frames_of_one_audit():
    result = kb.audit(network(1), (X, Y), norm="inf", radii=[2, 0.5])
    assert result.grid.tolist() == [0.5, 2]
    assert result.certified_accuracy.tolist() == result.attack_accuracy.tolist() == [2 / 3, 0]
    summary, rows, radii = (result.to_frame(of) for of in ("summary", "rows", "radii"))
    assert summary[["accuracy", "certified at 0.5"]].to_numpy().tolist() == [[2 / 3, 2 / 3]]
    assert rows["label"].tolist() == ["0", "1", "1"]
    assert rows["radius"].tolist() == pytest.approx([1, 1, 0], rel=1e-3)
    assert rows["attack_distance"].tolist() == pytest.approx([1, 1, 0], rel=1e-2)
    assert radii["certified_accuracy"].tolist() == [2 / 3, 0]
    with pytest.raises(kb.InputError, match="classifier"):
        kb.audit(network(1), (X, X)).to_frame("rows")


def test_several_models():
    result = kb.audit({"early": network(1), "late": network(2)}, (X, Y), radii=[1])
    frame = result.to_frame()
    assert frame["model"].tolist() == list(result.models) == ["early", "late"]
    assert frame["certified at 1"].tolist() == [2 / 3, 1 / 3]
    assert result.upper == pytest.approx([1, 2], rel=2e-3)
    regressions = kb.audit([network(1), network(2).to_torch()], (X, X))
    assert regressions.models == ("1: Network in memory", "2: Sequential in memory")
    assert regressions.to_frame()["mse"].tolist() == pytest.approx([0, 11 / 6])
    assert kb.audit([network(1)], (X, Y)).models == ("1: Network in memory",)
    # A list of weights is still one model.
    assert kb.audit([np.eye(2), None, np.eye(2)], (X, Y), activation="relu").accuracy == 2 / 3


def test_other_results_have_frames():
    frame = kb.certify(network(2)).to_frame()
    assert len(frame) == 1 and frame["lower"][0] <= 2 <= frame["upper"][0]


def test_a_saved_figure_stands_alone(tmp_path):
    name = "<b>&var(--c1)"
    result = kb.audit({name: network(1), "b": network(2)}, (X, Y))
    result.save_figure(tmp_path / "plot.svg")
    svg = ElementTree.parse(tmp_path / "plot.svg").getroot()
    assert svg.tag == "{http://www.w3.org/2000/svg}svg" and name in svg.itertext()
    assert not any("var(" in element.get("style", "") for element in svg.iter())
    result.save_figure(tmp_path / "page.html")
    assert "<table>" in (tmp_path / "page.html").read_text()
    for path, index, message in [("a.png", 0, ".svg or .html"), ("a.svg", 1, "0 to 0")]:
        with pytest.raises(kb.InputError, match=message):
            result.save_figure(tmp_path / path, index)


class Stream(IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


IMAGES = TensorDataset(torch.tensor(X).float().reshape(3, 1, 2), torch.tensor(Y))


@pytest.mark.parametrize(
    "data",
    [
        IMAGES,
        DataLoader(IMAGES, batch_size=2),
        DataLoader(IMAGES, batch_size=None),
        Stream([(x, int(y)) for x, y in zip(X, Y, strict=True)]),
        DataLoader(Stream([{"label": y, "image": x} for x, y in zip(X, Y, strict=True)]), 2),
    ],
)
def test_datasets_and_loaders_are_data(data):
    assert kb.load_data(data) == kb.load_data((X, Y))
    assert kb.audit(network(1), data).accuracy == 2 / 3


@pytest.mark.parametrize(
    ("items", "message"),
    [([], "no rows"), ([X[0]], "pair"), ([(X[0], 0), (X, 1)], "item 1"), ([([np.nan], 0)], "NaN")],
)
def test_bad_datasets(items, message):
    with pytest.raises(kb.InputError, match=message):
        kb.load_data(Stream(items))


def test_frames_of_a_comparison():
    result = kb.audit({"a": network(1), "b": network(2)}, (X, Y), norm="inf", radii=[0.5, 2])
    radii, rows = result.to_frame("radii"), result.to_frame("rows")
    assert radii["model"].tolist() == ["a", "a", "b", "b"]
    assert radii["radius"].tolist() == [0.5, 2, 0.5, 2]
    assert radii["certified_accuracy"].tolist() == [2 / 3, 0, 1 / 3, 0]
    assert rows["radius"].tolist() == pytest.approx([1, 1, 0, 1 / 3, 5 / 3, 0], rel=2e-3)
    with pytest.raises(kb.InputError, match="classifier"):
        kb.audit([network(1)], (X, X)).to_frame("radii")
