"""How the time and memory of `certify --quick` grow at ten times the width."""

import tempfile
from pathlib import Path

import models
import table
from process import Cost, certify

INPUTS, OUTPUTS = 256, 64
NARROW, WIDE = 2048, 20480


def quick_cost(binary: str, width: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wide.safetensors")
        models.save(models.random_network(INPUTS, width, OUTPUTS), path)
        return certify(binary, path, "--quick", repeats=3).cost


def report(binary: str) -> None:
    narrow, wide = quick_cost(binary, NARROW), quick_cost(binary, WIDE)
    table.header("Random network", "Time", "Peak memory")
    for width, cost in ((NARROW, narrow), (WIDE, wide)):
        table.row(
            f"{INPUTS}x{width}x{OUTPUTS}", table.seconds(cost.cpu), f"{cost.megabytes:.0f} MB"
        )
    table.row(
        "Growth (target: about 10x)",
        table.times(wide.cpu / narrow.cpu),
        table.times(wide.megabytes / narrow.megabytes),
    )
