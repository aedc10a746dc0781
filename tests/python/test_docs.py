"""The manual's examples print what it shows, its links lead somewhere, and its tests exist."""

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
from shown_output import first_difference

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
#: Indented or blank lines, up to the next prompt.
OUTPUT = r"(?:(?:    (?!\$ ).*)?\n)*"


def python_blocks(page):
    """Each block, with the indented text straight after it."""
    return re.findall(rf"^```python\n((?s:.*?))^```\n({OUTPUT})", page.read_text(), re.M)


def shell_lines(page):
    """Each command, with its output if it has a prompt, and its exit code if `echo $?` follows."""
    line = r"(?:.*\\\n)*.*"
    prompted = rf"\$ ({line})\n({OUTPUT})(?:    \$ echo \$\?\n    (\d+))?"
    found = re.findall(rf"^    (?:{prompted}|(kinkbound {line}))", page.read_text(), re.M)
    return [
        (command or plain, output, int(code or 0))
        for command, output, code, plain in found
        if "[OPTIONS]" not in plain
    ]


def pages_with(examples):
    pages = [page for page in PAGES if examples(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def assert_shown(shown, printed):
    if shown.strip():
        fault = first_difference(shown, printed)
        assert not fault, f"{fault}. The page shows\n{shown}\nbut the output is\n{printed}"


@pytest.fixture
def folder(tmp_path, examples):
    """The bundled examples, and stand-ins for the reader's own files."""
    shutil.copytree(examples, tmp_path / "examples")
    network = kinkbound.load(examples / "digits-64x128x10.safetensors")
    network.save(tmp_path / "model.onnx")
    kinkbound.certify(tmp_path / "model.onnx", quick=True, certificate=tmp_path / "model.cert")
    rounded = replace(network, hidden_weight=np.round(network.hidden_weight * 64) / 64)
    rounded.save(tmp_path / "rounded.safetensors")
    for name in ("batch.npy", "rows.npy"):
        np.save(tmp_path / name, np.zeros((2, 64)))
    block = {"h.0.mlp.c_fc.weight": np.ones((3, 2)), "h.0.mlp.c_proj.weight": np.ones((1, 3))}
    with (tmp_path / "model.safetensors").open("wb") as file:
        np.savez(file, **block)
    return tmp_path


@pages_with(python_blocks)
def test_python_examples_print_what_is_shown(page, folder, python):
    blocks = python_blocks(page)
    (folder / "page.py").write_text('print(end="\\f")\n'.join(code for code, _ in blocks))
    # PyTorch's threads only wait for each other on networks this small.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    program = "import runpy; runpy.run_path('page.py', run_name='__main__')"
    done = python(program, cwd=folder, env=environment)
    for (_, shown), printed in zip(blocks, done.stdout.decode().split("\f"), strict=False):
        assert_shown(shown, printed)


@pages_with(shell_lines)
def test_commands_print_what_is_shown(page, folder):
    environment = os.environ | {"PATH": f"{Path(BINARY).parent}{os.pathsep}{os.environ['PATH']}"}
    for line, shown, code in shell_lines(page):
        done = subprocess.run(
            line, shell=True, cwd=folder, env=environment, capture_output=True, timeout=600
        )
        assert done.returncode == code, (line, done.stderr)
        assert_shown(shown, (done.stdout + done.stderr).decode())


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("2.51 <= L <= 2.6  proved, gap 3.6%, 1,200 nodes, 1.5 s\nKinks 3\nSaved a.onnx", True),
        ("2.5 <= L <= 2.6 proved, gap 4%, 0.1 s\nSaved a.onnx", True),
        ("2.4 <= L <= 2.6 proved, gap 4%, 0.1 s\nSaved a.onnx", False),
        ("2.5 <= L <= 2.6 estimated, gap 4%, 0.1 s\nSaved a.onnx", False),
        ("2.5 <= L <= 2.6 proved, gap 4%, 0.1 s\nSaved a.onnx\nAssumed ReLU", False),
        ("Error\n2.5 <= L <= 2.6 proved, gap 4%, 0.1 s\nSaved a.onnx", False),
        ("", False),
    ],
)
def test_outputs_are_compared_by_words_and_numbers(printed, agrees):
    shown = "2.5 <= L <= 2.6  proved, gap 4%, 7 nodes, 0.1 s\n...\nSaved a.onnx"
    assert (first_difference(shown, printed) is None) == agrees


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    for page in ROOT.glob("docs/**/*.md"):
        assert page.name == "README.md" or f"({page.relative_to(ROOT / 'docs')})" in index


def test_the_version_is_the_same_everywhere():
    assert f"\nversion: {kinkbound.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {kinkbound.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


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
