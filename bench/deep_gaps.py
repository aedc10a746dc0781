"""The gap that is left on deep networks after 10 s on two threads."""

import tempfile
from pathlib import Path

import deep_models
import models
import table
from process import certify

TIME_LIMIT = 10
BOX = "box:-1,1"
TUNED_ON = (
    ("steering-4x64x64x2", BOX),
    ("steering-tanh-4x64x64x2", BOX),
    ("diabetes-10x24x24x1", "all"),
    ("fashion-784x128x128x10", "all"),
)
UNSEEN = (
    ((3, 32, 32, 32, 2), "relu", BOX),
    ((6, 32, 32, 2), "relu", BOX),
    ((5, 24, 24, 1), "relu", "all"),
    ((12, 64, 64, 4), "relu", BOX),
    ((4, 64, 64, 2), "tanh", BOX),
    ((11, 64, 64, 3), "tanh", BOX),
)


def report_one(binary: str, path: Path, domain: str) -> None:
    quick = certify(binary, path, "--domain", domain, "--quick")
    answer = certify(binary, path, "--domain", domain, "--time-limit", TIME_LIMIT, threads=2)
    table.row(
        path.stem,
        domain,
        table.percent(quick.gap),
        table.percent(answer.gap),
        f"{answer.nodes:,}",
        table.seconds(answer.cost.wall),
    )


def report(binary: str) -> None:
    table.header("Network", "Domain", "`--quick` gap", "Gap", "Nodes", "Time")
    for name, domain in TUNED_ON:
        report_one(binary, models.stored(name), domain)
    with tempfile.TemporaryDirectory() as folder:
        for widths, activation, domain in UNSEEN:
            path = Path(folder, f"waves-{activation}-{'x'.join(map(str, widths))}.safetensors")
            deep_models.save(deep_models.trained_layers(widths, activation), path, activation)
            report_one(binary, path, domain)
