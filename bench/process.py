"""Whole processes, timed from the outside."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


class BenchmarkError(Exception):
    """A program failed, or two answers contradict each other."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


@dataclass(frozen=True)
class Answer:
    """What `kinkbound certify` printed, and what the whole process cost."""

    lower: float
    upper: float
    nodes: int
    seconds: float
    cost: Cost

    @property
    def gap(self) -> float:
        return self.upper / self.lower - 1 if self.lower > 0 else float("inf")


def measure(*command: object) -> tuple[str, Cost]:
    """The command's standard output and its cost."""
    words = [str(word) for word in command]
    if shutil.which(words[0]) is None:
        raise BenchmarkError(f"{words[0]} is not installed: ./dev bench installs it")
    stopwatch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]
    done = subprocess.run(stopwatch + words, capture_output=True, text=True, check=False)
    messages, _, figures = done.stderr.rstrip().rpartition("\n")
    if done.returncode != 0:
        reason = (messages.strip() or done.stdout.strip())[-300:]
        raise BenchmarkError(f"{' '.join(words)} ended with code {done.returncode}: {reason}")
    wall, cpu, peak = map(float, figures.split())
    return done.stdout, Cost(wall, cpu, peak / 1e6)


def certify(binary: str, model: Path, *flags: object, threads: int = 1, repeats: int = 1) -> Answer:
    """Of `repeats` runs, the one with the median wall time."""
    answers = []
    for _ in range(repeats):
        output, cost = measure(binary, "certify", model, *flags, "--threads", threads, "--json")
        found = json.loads(output)
        answers.append(
            Answer(found["lower"], found["upper"], found["nodes"], found["seconds"], cost)
        )
    return sorted(answers, key=lambda answer: answer.cost.wall)[repeats // 2]
