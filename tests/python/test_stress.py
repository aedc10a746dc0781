"""`./dev stress` notices what it is there to notice."""

import subprocess
import sys

import pytest
from conftest import ROOT

# Each script is a process of its own, since the runner forks.
START = """
import os, signal, kinkbound
from tools.stress.case import Settings
from tools.stress.runner import outcomes

def report(found):
    for outcome in found:
        print(outcome.number, *(f"{kind}: {text}" for kind, text in outcome.findings))

def falsify(command, field, change):
    true = getattr(kinkbound, command)
    def false(*arguments, **keywords):
        result = true(*arguments, **keywords)
        object.__setattr__(result, field, change(getattr(result, field)))
        return result
    setattr(kinkbound, command, false)

settings = Settings(seed=0, threads=1, time_limit=0, family="chain")
"""


def printed(script):
    done = subprocess.run(
        [sys.executable, "-c", START + script], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_crash_costs_only_its_own_case():
    script = """
def check(case):
    if case.outcome.number % 2:
        os.kill(os.getpid(), signal.SIGKILL)
report(outcomes(settings, range(4), 600, check))
"""
    assert printed(script).splitlines() == ["0", "1 crash: SIGKILL", "2", "3 crash: SIGKILL"]


def test_a_hang_is_ended():
    script = "report(outcomes(settings, range(2), 0.01, lambda case: signal.pause()))"
    assert printed(script).count("hang") == 2


@pytest.mark.parametrize(
    ("lie", "finding"),
    [
        ("'certify', 'lower', lambda lower: lower * 1.001", "the witness's slope"),
        ("'gains', 'most', lambda most: most - abs(most) * 0.9", "the gain"),
        ("'audit', 'radii', lambda radii: radii * 1000", "another class"),
    ],
)
def test_false_answers_are_found(lie, finding):
    lines = printed(f"falsify({lie})\nreport(outcomes(settings, range(40), 600))").splitlines()
    assert any("unsound" in line and finding in line for line in lines)


@pytest.mark.parametrize(
    ("lie", "finding"),
    [
        ("'range', 'most', lambda most: most - 1e-3", "the range has"),
        ("'range', 'least_attained', lambda least: least - 1e-3", "the lower end has"),
        ("'sensitivity', 'upper', lambda upper: upper * 0.9", "the upper end has"),
        ("'diff', 'verdict', lambda verdict: 'equal'", "the verdict equal has"),
    ],
)
def test_false_values_are_found(lie, finding):
    settings = f"Settings(0, 1, 0, 'chain', check={lie.split(',')[0]})"
    lines = printed(f"falsify({lie})\nreport(outcomes({settings}, range(10), 600))").splitlines()
    assert any("unsound" in line and finding in line for line in lines)
