"""Branching on one and two threads, and checking a certificate beside finding it."""

import tempfile
from pathlib import Path

import models
import table
from process import certify, measure

SEARCHES = ("diabetes-10x64x1", "noise-24x384x1", "diabetes-10x24x24x1")
SEARCH_SECONDS = 5
PROOFS = (
    "diabetes-10x32x1",
    "cancer-30x64x1",
    "noise-24x96x1",
    "steering-4x500x2",
    "steering-4x64x64x2",
)


def node_rate(binary: str, name: str, threads: int) -> float:
    flags = ("--gap", 1e-6, "--time-limit", SEARCH_SECONDS)
    answer = certify(binary, models.stored(name), *flags, threads=threads)
    return answer.nodes / answer.seconds


def report_rates(binary: str) -> None:
    table.header("Network", "Nodes a second, one thread", "Two threads", "Ratio")
    for name in SEARCHES:
        one, two = node_rate(binary, name, 1), node_rate(binary, name, 2)
        table.row(name, table.figure(one), table.figure(two), table.times(two / one))


def report_checks(binary: str) -> None:
    table.header("Network", "Nodes", "Certificate", "`certify`", "`verify`", "Ratio")
    for name in PROOFS:
        model = models.stored(name)
        with tempfile.TemporaryDirectory() as folder:
            proof = Path(folder, "certificate")
            found = certify(binary, model, "--certificate", proof)
            _, checked = measure(binary, "verify", model, proof, "--threads", 1)
            size = proof.stat().st_size
        table.row(
            name,
            f"{found.nodes:,}",
            f"{table.figure(size / 1000)} kB",
            table.seconds(found.cost.cpu),
            table.seconds(checked.cpu),
            table.times(found.cost.cpu / checked.cpu),
        )


def report(binary: str) -> None:
    report_rates(binary)
    print()
    report_checks(binary)
