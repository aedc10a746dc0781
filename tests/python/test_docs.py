"""The manual's examples run, its links lead somewhere, and the tests that it names exist."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import kinkbound
import numpy as np
import pytest
from conftest import BINARY, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("examples/README.md")]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)


def shell_lines(page):
    lines = re.findall(r"^    (?:\$ (.*)|(kinkbound .*))", page.read_text(), re.M)
    return [shown or plain for shown, plain in lines if "[OPTIONS]" not in plain]


def pages_with(examples):
    pages = [page for page in PAGES if examples(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, examples):
    """The bundled examples, and stand-ins for the reader's own files."""
    shutil.copytree(examples, tmp_path / "examples")
    network = kinkbound.load(examples / "digits-64x128x10.safetensors")
    network.save(tmp_path / "model.onnx")
    rounded = replace(network, hidden_weight=np.round(network.hidden_weight * 64) / 64)
    rounded.save(tmp_path / "int8.safetensors")
    for name in ("batch.npy", "rows.npy"):
        np.save(tmp_path / name, np.zeros((2, 64)))
    block = {"h.0.mlp.c_fc.weight": np.ones((3, 2)), "h.0.mlp.c_proj.weight": np.ones((1, 3))}
    with (tmp_path / "model.safetensors").open("wb") as file:
        np.savez(file, **block)
    return tmp_path


@pages_with(python_blocks)
def test_python_examples_run(page, folder, python):
    script = folder / "page.py"
    script.write_text("\n".join(python_blocks(page)))
    python("import runpy; runpy.run_path('page.py', run_name='__main__')", cwd=folder)


@pages_with(shell_lines)
def test_commands_run(page, folder):
    environment = os.environ | {"PATH": f"{Path(BINARY).parent}{os.pathsep}{os.environ['PATH']}"}
    for line in shell_lines(page):
        done = subprocess.run(
            line, shell=True, cwd=folder, env=environment, capture_output=True, timeout=600
        )
        assert done.returncode == int(line.startswith("kinkbound diff")), (line, done.stderr)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)


def test_the_papers_table_names_real_tests():
    table = (ROOT / "docs/theory/paper.md").read_text()
    rows = re.findall(r"^\|.*\|.*\| (`.*`) \| `(\w+)` \|$", table, re.M)
    assert len(rows) > 20
    for names, module in rows:
        sources = "".join(path.read_text() for path in (ROOT / "tests" / module).glob("*.cpp"))
        for suite, name in re.findall(r"`(\w+)\.(\w+)`", names):
            assert f"({suite}, {name})" in sources
