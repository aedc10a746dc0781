"""The gap that is left after 30 s on two threads, on the largest and hardest networks."""

import models
import table
from process import certify

TIME_LIMIT = 30
CASES = (
    ("diabetes-10x64x1", "all", 0.05),
    ("diabetes-10x64x1", "ball:0.5", 0.05),
    ("digits-64x128x10", "all", 0.001),
    ("noise-24x384x1", "all", 0.1),
    ("noise-24x384x1", "ball:1", 0.15),
    ("fashion-tops-784x256x1", "all", 0.001),
    ("fashion-784x256x10", "all", 0.005),
    ("fashion-784x1024x10", "all", 0.005),
)


def report(binary: str) -> None:
    table.header("Network", "Domain", "`--quick` gap", "Bracket", "Gap", "Target", "Nodes", "Time")
    met = 0
    for name, domain, target in CASES:
        model = models.stored(name)
        quick = certify(binary, model, "--domain", domain, "--quick", threads=2)
        flags = ("--domain", domain, "--gap", 1e-6, "--time-limit", TIME_LIMIT)
        answer = certify(binary, model, *flags, threads=2)
        met += answer.gap <= target
        table.row(
            name,
            domain,
            table.percent(quick.gap),
            f"[{answer.lower:.6g}, {answer.upper:.6g}]",
            table.percent(answer.gap),
            table.percent(target),
            f"{answer.nodes:,}",
            table.seconds(answer.cost.wall),
        )
    print(f"\n{met} of {len(CASES)} meet their target.")
