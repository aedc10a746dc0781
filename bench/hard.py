"""The gap that is left after 30 s on two threads, on the largest and hardest networks."""

import models
import table
from process import certify

TIME_LIMIT = 30
CASES = (
    ("diabetes-10x64x1", "all"),
    ("diabetes-10x64x1", "ball:0.5"),
    ("digits-64x128x10", "all"),
    ("noise-24x384x1", "all"),
    ("noise-24x384x1", "ball:1"),
    ("fashion-tops-784x256x1", "all"),
    ("fashion-784x256x10", "all"),
    ("fashion-784x1024x10", "all"),
)


def report(binary: str) -> None:
    table.header("Network", "Domain", "`--quick` gap", "Bracket", "Gap", "Nodes", "Time")
    for name, domain in CASES:
        model = models.stored(name)
        quick = certify(binary, model, "--domain", domain, "--quick", threads=2)
        flags = ("--domain", domain, "--gap", 1e-6, "--time-limit", TIME_LIMIT)
        answer = certify(binary, model, *flags, threads=2)
        table.row(
            name,
            domain,
            table.percent(quick.gap),
            f"[{answer.lower:.6g}, {answer.upper:.6g}]",
            table.percent(answer.gap),
            f"{answer.nodes:,}",
            table.seconds(answer.cost.wall),
        )
