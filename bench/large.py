"""`certify --quick` on a network the size of a transformer's feed-forward block."""

import statistics
import tempfile
import timeit
from pathlib import Path

import models
import table
from dual import dual_value
from process import certify


def product_seconds(network: models.Network) -> float:
    """The time that NumPy takes to multiply the two weight matrices in float64."""
    runs = timeit.repeat(lambda: network.output @ network.hidden, number=1, repeat=9)
    return statistics.median(runs)


def report(binary: str) -> None:
    network = models.random_network(768, 3072, 768)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "block.safetensors")
        models.save(network, path)
        product = product_seconds(network)
        one = certify(binary, path, "--quick", repeats=3)
        two = certify(binary, path, "--quick", threads=2, repeats=3)
    memory = max(one.cost.megabytes, two.cost.megabytes)
    table.header("Random 768x3072x768", "Measured")
    table.row("Bracket", f"[{one.lower:.6g}, {one.upper:.6g}]")
    table.row("Gap", table.percent(one.gap))
    excess = one.upper / dual_value(network) - 1
    table.row("Upper end over the relaxation's optimum, at most", table.percent(excess))
    table.row("One thread", table.seconds(one.cost.wall))
    table.row("One NumPy product", table.seconds(product))
    table.row("Time in products", table.figure(one.cost.wall / product))
    table.row("Peak memory", f"{memory:.0f} MB")
    table.row("Speed-up on two threads", table.times(one.cost.wall / two.cost.wall))
