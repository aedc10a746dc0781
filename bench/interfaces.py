"""Every command and Python function, on a tiny and a large input, beside the least work needed."""

import functools
import importlib
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import models
import numpy as np
import table
from process import measure

#: A measurement is repeated for this many CPU seconds, and the best time counts.
SECONDS = 0.15


@dataclass(frozen=True)
class Size:
    inputs: int
    width: int
    outputs: int
    rows: int


TINY, LARGE = Size(3, 8, 2, 20), Size(300, 1500, 12, 4000)


@dataclass(frozen=True)
class Job:
    """`words` are the command's, and `options` go to both it and `function`. Either may be None."""

    name: str
    words: tuple[object, ...] | None
    function: Callable[..., object] | None
    least_name: str = ""
    least: Callable[[], object] | None = None
    options: dict[str, object] = field(default_factory=dict)


class Inputs:
    """A random ReLU network and rows that it labels, in memory and in files."""

    def __init__(self, kb: Any, size: Size, folder: Path) -> None:
        random = np.random.default_rng(size.rows)
        self.size, self.folder = size, folder
        self.weights = w = models.random_network(size.inputs, size.width, size.outputs)
        self.network = kb.Network(w.hidden, w.bias, w.output)
        self.twin = kb.Network(w.hidden[::-1], w.bias[::-1], w.output[:, ::-1])
        self.x = random.normal(size=(size.rows, size.inputs))
        self.y = self.forward(self.x).argmax(axis=1)
        self.products = np.ones((size.rows, size.rows), np.float32)
        self.signs = random.choice([-1.0, 1.0], size.rows)
        self.model, self.twin_file = folder / "model.safetensors", folder / "twin.safetensors"
        self.network.save(self.model)
        self.twin.save(self.twin_file)
        np.save(folder / "x.npy", self.x)
        np.save(folder / "classes.npy", np.c_[self.x, self.y])
        np.save(folder / "signs.npy", np.c_[self.x, self.signs])
        np.savetxt(folder / "signs.csv", np.c_[self.x, self.signs], "%.6g", ",")

    def forward(self, x: models.Array) -> models.Array:
        w = self.weights
        return np.maximum(x @ w.hidden.T + w.bias, 0) @ w.output.T

    def factorise(self) -> None:
        np.linalg.cholesky(self.weights.hidden.T @ self.weights.hidden)

    def pair_products(self) -> object:
        x = self.x.astype(np.float32)
        return np.matmul(x, x.T, out=self.products)

    def training_products(self, width: int, steps: int) -> None:
        x = self.x[:512].astype(np.float32)
        hidden = np.ones((self.size.inputs, width), np.float32)
        for _ in range(steps):
            x.T @ (x @ hidden)


def proof_jobs(kb: Any, given: Inputs) -> Iterator[Job]:
    net, file, w, bind = given.network, given.model, given.weights, functools.partial
    one: dict[str, object] = {"threads": 1}
    quick = one | {"quick": True}
    proof = kb.certify(net, certificate=given.folder / "model.cert", **quick).certificate
    factor = "One Gram matrix and its factor", given.factorise
    yield Job("`certify --quick`", ("certify", file), bind(kb.certify, net), *factor, quick)
    words: tuple[object, ...] = "verify", file, given.folder / "model.cert"
    yield Job("`verify`", words, bind(kb.verify, net, proof), *factor, one)
    ends = (
        "Two products of the layers",
        lambda: (w.output @ w.hidden, abs(w.output) @ abs(w.hidden)),
    )
    yield Job("`gains --quick`", ("gains", file), bind(kb.gains, net), *ends, quick)
    order = "Sorting the scaled rows", lambda: np.unique(w.hidden / w.hidden[:, :1], axis=0)
    words = "canon", file, "-o", given.folder / "out.safetensors"
    yield Job("`canon`", words, bind(kb.canon, net), *order, one)
    words = "diff", file, given.twin_file
    yield Job("`diff`, equal networks", words, bind(kb.diff, net, given.twin), *order, one)
    yield Job(
        "`audit --time-limit 0`",
        ("audit", file, given.folder / "classes.npy"),
        bind(kb.audit, net, (given.x, given.y)),
        "A pass, and all pairs of rows",
        lambda: (given.forward(given.x), given.pair_products()),
        one | {"time_limit": 0},
    )


def value_jobs(kb: Any, given: Inputs) -> Iterator[Job]:
    net, file, w, bind = given.network, given.model, given.weights, functools.partial
    quick: dict[str, object] = {"threads": 1, "quick": True}

    def linear_bounds(rows: int) -> None:
        for _ in range(rows):
            np.concatenate([w.output, -w.output]) @ w.hidden

    least = "A linear bound on each side"
    box = quick | {"domain": "box:-0.1,0.1"}
    one_box = bind(linear_bounds, 1)
    yield Job("`range --quick`", ("range", file), bind(kb.range, net), least, one_box, box)
    states = given.x[:20]
    np.save(given.folder / "states.npy", states)
    yield Job(
        "`sensitivity --quick`",
        ("sensitivity", file, given.folder / "states.npy"),
        bind(kb.sensitivity, net, states),
        least,
        bind(linear_bounds, len(states)),
        quick | {"noise": 0.01},
    )


def law_jobs(kb: Any, given: Inputs) -> Iterator[Job]:
    size, folder, bind = given.size, given.folder, functools.partial
    one: dict[str, object] = {"threads": 1}
    law: dict[str, object] = {"samples": 1000 * size.rows, "dim": 10 * size.inputs, "mse": 0.1}
    yield Job("`floor`", ("floor",), kb.floor, options=law | {"width": size.width})
    yield Job("`plan`", ("plan",), kb.plan, options=law | {"lipschitz": 3})
    data, file = (given.x, given.signs), folder / "signs.npy"
    pairs = "All pairs of rows", given.pair_products
    on_rows = bind(kb.floor, data=data)
    yield Job("`floor --data`", ("floor", "--data", file), on_rows, *pairs, one | {"mse": 0})
    near = one | {"mse": 0.3}
    yield Job("The same, inexact", ("floor", "--data", file), on_rows, *pairs, near)
    width, steps = size.width // 4, 200
    training: dict[str, object] = {"width": width, "mse": 0.9, "steps": steps}
    products = "Two products a step", bind(given.training_products, width, steps)
    words: tuple[object, ...] = "fit", file, "-o", folder / "out.safetensors"
    yield Job("`fit`", words, bind(kb.fit, data), *products, one | training | {"time_limit": 0})
    spec = training | {"samples": size.rows, "dim": size.inputs}
    (folder / "spec.json").write_text(json.dumps(spec))
    results = folder / "out.jsonl"
    words = "sweep", folder / "spec.json", "-o", results
    yield Job("`sweep`, one cell", words, bind(kb.sweep, spec, results), *products, one)
    drawn = one | {"samples": size.rows, "dim": size.inputs}
    normals = "Normal draws", lambda: np.random.default_rng(0).normal(size=given.x.shape)
    yield Job("`sample`", ("sample", "-o", folder / "out.npy"), kb.sample, *normals, drawn)
    words = "construct", "caps", "-o", folder / "out.safetensors"
    yield Job("`construct caps`", words, bind(kb.construct, "caps"), *pairs, drawn)
    only = "circle" if size == TINY else "caps"
    yield Job("`reproduce`, one check", ("reproduce",), None, options=one | {"only": only})


def file_jobs(kb: Any, given: Inputs) -> Iterator[Job]:
    net, file, w, folder = given.network, given.model, given.weights, given.folder
    bind, graph, row = functools.partial, kb.load_graph(file), given.x[:1]
    words = "eval", file, "--inputs", folder / "x.npy"
    forward = bind(given.forward, given.x)
    yield Job("`eval`", words, bind(kb.evaluate, net, given.x), "The pass", forward)
    for name, model in (("Network", net), ("Graph", graph)):
        least = bind(given.forward, row)
        yield Job(f"A `{name}` on one row", None, bind(model, row), "The pass", least)
    reading = "Reading the bytes", file.read_bytes
    yield Job("`load`", None, bind(kb.load, file), *reading)
    yield Job("`load_graph`", None, bind(kb.load_graph, file), *reading)
    text = folder / "signs.csv"
    parsing = "`numpy.loadtxt`", bind(np.loadtxt, text, delimiter=",")
    yield Job("`load_data`, CSV", None, bind(kb.load_data, text), *parsing)
    writing = "Writing the bytes", bind(np.save, folder / "out.npy", w.hidden)
    yield Job("`Network.save`", None, bind(net.save, folder / "out.safetensors"), *writing)

    def build() -> object:
        builder = kb.GraphBuilder(given.size.inputs)
        hidden = builder.activate(builder.dense(builder.input(), w.hidden, w.bias), "relu")
        return builder.finish(builder.dense(hidden, w.output))

    yield Job("`GraphBuilder`", None, build, "A copy of the weights", w.hidden.copy)


def best_time(work: Callable[[], float], folder: Path, repeats: int = 200) -> float:
    """`work` returns its own CPU seconds. Results are removed, since a sweep would resume them."""
    times: list[float] = []
    while sum(times) < SECONDS and len(times) < repeats:
        (folder / "out.jsonl").unlink(missing_ok=True)
        times.append(work())
    return min(times)


def in_process(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def timed(binary: str, job: Job, folder: Path) -> list[float | None]:
    """The seconds of the command, of the function and of the least work."""
    flags: list[object] = []
    for key, value in job.options.items():
        flags += ["--" + key.replace("_", "-"), *([] if value is True else [value])]
    times: list[float | None] = [None]
    if job.words:
        line = binary, *job.words, *flags, "--json"
        times[0] = best_time(lambda: measure(*line)[1].cpu, folder, repeats=5)
    function = job.function and functools.partial(job.function, **job.options)
    for work in (function, job.least):
        times.append(best_time(functools.partial(in_process, work), folder) if work else None)
    return times


def report(binary: str) -> None:
    sys.path.insert(0, str(Path(binary).resolve().parents[1] / "python"))
    kb = importlib.import_module("kinkbound")
    sizes = [f"{size}: {side}" for size in ("Tiny", "Large") for side in ("command", "Python")]
    table.header("Job", *sizes, "The least work", "Its time", "Ratio")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        both = Inputs(kb, TINY, Path(small)), Inputs(kb, LARGE, Path(large))
        for group in (proof_jobs, value_jobs, law_jobs, file_jobs):
            for tiny_job, job in zip(*(group(kb, given) for given in both), strict=True):
                *tiny, _ = timed(binary, tiny_job, Path(small))
                command, python, least = timed(binary, job, Path(large))
                cells = [table.seconds(t) if t else "" for t in (*tiny, command, python, least)]
                ratio = table.times(python / least) if python and least else ""
                table.row(job.name, *cells[:4], job.least_name, cells[4], ratio)
