"""The options of `./dev stress`, and its report."""

import argparse
import sys
from collections import Counter

from .case import FAULTS, Settings
from .families import CHECKS, FAMILIES
from .runner import outcomes


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev stress",
        description="Checks proofs and forged certificates on hostile networks.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--cases", type=int, default=2000, help="how many cases to run")
    add("--seed", type=int, default=0, help="with a case's number, it fixes that case")
    add("--threads", type=int, default=1, help="for each call of kinkbound")
    add("--case", type=int, metavar="N", help="run only case N, and describe it")
    add("--family", choices=FAMILIES, help="draw every network from this family")
    add("--check", choices=CHECKS, help="make only this check")
    add("--time-limit", type=float, default=0.1, help="seconds for each search")
    add("--patience", type=float, default=300, help="seconds after which a case counts as hung")
    options = parser.parse_args()
    if options.cases < 1 or options.threads < 1 or min(options.seed, options.case or 0) < 0:
        parser.error("--cases and --threads start at 1, and --seed and --case at 0")
    return options


def repeating_command(settings: Settings, number: int) -> str:
    family = f" --family {settings.family}" if settings.family else ""
    check = f" --check {settings.check}" if settings.check else ""
    return (
        f"./dev stress --seed {settings.seed} --case {number} --threads {settings.threads}"
        f" --time-limit {settings.time_limit}{family}{check}"
    )


def main() -> int:
    options = parse_options()
    settings = Settings(
        options.seed, options.threads, options.time_limit, options.family, options.check
    )
    numbers = (
        range(options.cases) if options.case is None else range(options.case, options.case + 1)
    )
    tally: Counter[str] = Counter()
    for outcome in outcomes(settings, numbers, options.patience):
        tally.update(outcome.tally)
        if outcome.findings or options.case is not None:
            lines = [f"{kind}: {text}" for kind, text in outcome.findings] + outcome.story
            lines.append(repeating_command(settings, outcome.number))
            print(f"Case {outcome.number}", *lines, sep="\n  ", flush=True)
    print(f"{len(numbers)} cases")
    for name in [*FAULTS, *sorted(tally.keys() - set(FAULTS))]:
        print(f"{tally[name]:8}  {name}")
    return int(any(tally[name] for name in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
