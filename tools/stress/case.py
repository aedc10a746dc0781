"""What one case is given, and what it reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

Choice = TypeVar("Choice")

#: The findings that fail a run. A stall and a refusal are only listed.
FAULTS = ("unsound", "fresh certificate rejected", "internal error", "crash", "hang", "test error")


class Unsound(Exception):
    """kinkbound claimed or accepted what the oracle shows to be false."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsound(otherwise)


class Dice(np.random.Generator):
    def pick(self, options: Sequence[Choice]) -> Choice:
        return options[self.below(len(options))]

    def below(self, limit: int) -> int:
        return int(self.integers(limit))

    def between(self, least: int, most: int) -> int:
        return int(self.integers(least, most + 1))

    def chance(self, probability: float) -> bool:
        return self.random() < probability


@dataclass(frozen=True)
class Settings:
    seed: int
    threads: int
    time_limit: float
    family: str | None
    check: str | None = None


@dataclass
class Outcome:
    number: int
    #: How often each kind of check was made, which shows that none has gone idle.
    tally: Counter[str] = field(default_factory=Counter)
    findings: list[tuple[str, str]] = field(default_factory=list)
    #: The network, the question and the answers, for whoever has to explain a finding.
    story: list[str] = field(default_factory=list)

    def find(self, kind: str, text: str) -> None:
        self.tally[kind] += 1
        self.findings.append((kind, text))


class Case:
    def __init__(self, settings: Settings, number: int) -> None:
        self.settings = settings
        self.dice = Dice(np.random.PCG64([settings.seed, number]))
        self.outcome = Outcome(number)

    def count(self, name: str, times: int = 1) -> None:
        self.outcome.tally[name] += int(times)

    def tell(self, line: str) -> None:
        self.outcome.story.append(" ".join(line.split())[:400])
