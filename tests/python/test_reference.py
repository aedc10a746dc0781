"""The examples in docs/reference/python.md."""

import re


def test_the_examples_run(examples, monkeypatch, capsys):
    monkeypatch.chdir(examples.parent)
    page = (examples.parent / "docs/reference/python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    assert "proved" in capsys.readouterr().out
