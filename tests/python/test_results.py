"""What every result does: pickle, print, stay as it is, and show in a notebook."""

import dataclasses
import html.parser
import pickle
import typing

import kinkbound as kb
import numpy as np
import pytest

MARKUP = "<script>alert(1)</script>"
NETWORK = kb.Network([[1, 0], [1, 2]], [0, 1], [[3, 4], [1, -9]], assumptions=(MARKUP,))
DATA = np.random.default_rng(0).normal(size=(12, 2)), [MARKUP, "b"] * 6
CALLS = {
    "certify": lambda: kb.certify(NETWORK, domain=kb.Box(-1, [1, 2]), certificate=True),
    "verify": lambda: kb.verify(NETWORK, kb.certify(NETWORK, certificate=True).certificate),
    "canon": lambda: kb.canon(NETWORK),
    "diff": lambda: kb.diff(NETWORK, kb.Network(np.eye(2), None, np.eye(2)), domain="ball:1"),
    "range": lambda: kb.range(NETWORK, domain="ball:1"),
    "sensitivity": lambda: kb.sensitivity(NETWORK, DATA[0], noise=0.1),
    "floor": lambda: kb.floor(samples=60000, dim=784, width=10, mse=0),
    "data_floor": lambda: kb.floor(data=DATA, mse=0),
    "plan": lambda: kb.plan(samples=60000, dim=784, lipschitz=2, mse=0),
    "audit": lambda: kb.audit(NETWORK, DATA),
    "fit": lambda: kb.fit(DATA, width=2, lipschitz=1, steps=20),
    "sample": lambda: kb.sample(samples=3, teacher=NETWORK),
    "construct": lambda: kb.construct("caps", samples=3, dim=50),
}


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif dataclasses.is_dataclass(value):
        for part in vars(value).values():
            yield from arrays_in(part)
    else:
        assert not isinstance(value, list | dict)


class Page(html.parser.HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", CALLS)
def test_a_result_is_an_immutable_value(name):
    result = CALLS[name]()
    copy = pickle.loads(pickle.dumps(result, protocol=4))
    assert copy == result
    assert (str(copy), copy.to_dict()) == (str(result), result.to_dict())
    assert not any(array.flags.writeable for array in [*arrays_in(result), *arrays_in(copy)])
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.upper = 0
    result.to_dict().clear()
    assert result.to_dict()["schema"] == 1
    assert repr(result).startswith(f"<{type(result).__name__} ")
    assert len(repr(result)) < 100
    for field in dataclasses.fields(result):
        assert getattr(result, field.name) is not None or type(None) in typing.get_args(field.type)


@pytest.mark.parametrize("name", CALLS)
def test_a_notebook_shows_users_text_as_text(name):
    result = CALLS[name]()
    page = Page(result._repr_html_())
    assert "script" not in page.tags
    assert (MARKUP in page.text) == (MARKUP in str(result))
    plotted = ("certify", "canon", "audit", "fit", "diff", "range", "sensitivity")
    assert ("svg" in page.tags) == (name in plotted)


@pytest.mark.parametrize("scale", [0, 1e-160, 1e150])
def test_extreme_brackets_have_a_plot(scale):
    result = kb.certify(kb.Network([[scale]], None, [scale]))
    assert result.lower <= scale * scale <= result.upper
    assert "svg" in Page(result._repr_html_()).tags
