"""Trained networks of the shape of ACAS Xu's: five inputs, six layers of 50, and five outputs."""

import tempfile
from pathlib import Path

import deep_models
import table
from process import certify, measure

WIDTHS = (5, *[50] * 6, 5)
QUESTIONS = (
    ("--domain", "box:-0.25,0.25"),
    ("--domain", "box:-1,1"),
    ("--domain", "box:-1,1", "--norm", "inf"),
    ("--domain", "box:-1,1", "--margin", "0,1"),
    ("--domain", "ball:1"),
)
TIME_LIMIT = ("--time-limit", 60)


def report_one(binary: str, model: Path, question: tuple[str, ...]) -> None:
    proof = model.with_suffix(".cert")
    one = certify(binary, model, *question, *TIME_LIMIT, "--certificate", proof)
    _, checked = measure(binary, "verify", model, proof, "--threads", 1)
    two = certify(binary, model, *question, *TIME_LIMIT, threads=2)
    table.row(
        f"`{' '.join(question)}`",
        table.percent(one.gap),
        f"{one.nodes:,}",
        table.seconds(one.cost.cpu),
        table.times(one.cost.wall / two.cost.wall),
        f"{table.figure(proof.stat().st_size / 1000)} kB",
        table.seconds(checked.cpu),
    )


def report(binary: str) -> None:
    table.header("Question", "Gap", "Nodes", "Time", "Two threads", "Certificate", "`verify`")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "waves.safetensors")
        deep_models.save(deep_models.trained_layers(WIDTHS), model)
        for question in QUESTIONS:
            report_one(binary, model, question)
