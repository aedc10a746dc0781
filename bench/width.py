"""How time and memory grow at ten times the width."""

import subprocess
import tempfile
from pathlib import Path

import models
import table
from process import BenchmarkError, certify

INPUTS, OUTPUTS = 256, 64
WIDTHS = (2048, 20480)


def step_seconds(binary: str, model: Path) -> float:
    timer = Path(binary).with_name("step_time")
    if not timer.exists():
        raise BenchmarkError(f"{timer} is missing: build the target step_time")
    return float(subprocess.check_output([timer, model]))


def report(binary: str) -> None:
    table.header("Random network", "One step", "Peak memory", "Whole run")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for width in WIDTHS:
            path = Path(folder, "wide.safetensors")
            models.save(models.random_network(INPUTS, width, OUTPUTS), path)
            step = step_seconds(binary, path)
            cost = certify(binary, path, "--quick", repeats=3).cost
            rows.append((step, cost.megabytes, cost.cpu))
            table.row(
                f"{INPUTS}x{width}x{OUTPUTS}",
                table.seconds(step),
                f"{cost.megabytes:.0f} MB",
                table.seconds(cost.cpu),
            )
    table.row("Growth", *(table.times(wide / narrow) for narrow, wide in zip(*rows, strict=True)))
