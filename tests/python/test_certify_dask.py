"""`certify` with the workers of a local Dask cluster."""

import os
from itertools import pairwise

import kinkbound
import numpy as np
import pytest
from kinkbound import _certify_dask


def chain(*widths):
    random = np.random.default_rng(len(widths))
    weights = {}
    for number, (a, b) in enumerate(pairwise(widths)):
        weights[f"{number}.weight"] = random.normal(size=(b, a)) / a**0.5
        weights[f"{number}.bias"] = random.normal(size=b) / 4
    return kinkbound.load_graph(weights, activation="relu")


@pytest.fixture
def results(monkeypatch):
    """What has come back from the workers."""
    seen, collect = [], _certify_dask.RegionRun.collect

    def recording(run):
        arrived = collect(run)
        seen.extend(result for _, result in arrived)
        return arrived

    monkeypatch.setattr(_certify_dask.RegionRun, "collect", recording)
    return seen


def until(condition):
    """A progress callback that interrupts the search."""

    def progress(line):
        if condition():
            raise KeyboardInterrupt

    return progress


def assert_verifies(graph, result):
    checked = kinkbound.verify(graph, result.certificate)
    assert (checked.lower, checked.upper) == (result.lower, result.upper)


@pytest.mark.parametrize(
    ("widths", "method"),
    [((6, 40, 40, 40, 2), "cells"), ((12, 20, 20, 2), "ellipsoids"), ((16, 90, 1), "two_layer")],
)
def test_workers_grow_one_certificate_for_each_method(client, results, widths, method):
    graph, question = chain(*widths), {"domain": "box:-1,1", "time_limit": 300, "threads": 1}
    with pytest.raises(kinkbound.Interrupted) as stopped:
        kinkbound.certify(
            graph,
            client=client,
            certificate=True,
            progress=until(lambda: len(results) > 8),
            **question,
        )
    result = stopped.value.result
    assert result.to_dict()["method"] == method and all(results)
    assert_verifies(graph, result)


def test_a_worker_that_dies_loses_no_region(client, monkeypatch):
    graph, question = chain(5, 40, 40, 40, 2), {"domain": "box:-1,1", "time_limit": 300}
    alone, submit = kinkbound.certify(graph, **question), _certify_dask.RegionRun.submit
    victims = list(client.run(os.getpid).values())[:1]

    def submit_and_kill(run, ticket, job):
        submit(run, ticket, job)
        if ticket == 6:
            os.kill(victims.pop(), 9)

    monkeypatch.setattr(_certify_dask.RegionRun, "submit", submit_and_kill)
    result = kinkbound.certify(graph, client=client, threads=1, certificate=True, **question)
    assert not victims and result.status == "closed"
    assert result.lower <= alone.upper and alone.lower <= result.upper
    assert_verifies(graph, result)


def test_jobs_that_dask_gives_up_come_back(client, results, monkeypatch):
    take = _certify_dask.RegionRun._result
    lost = iter([True, False] * 3)
    monkeypatch.setattr(
        _certify_dask.RegionRun,
        "_result",
        lambda *given: None if next(lost, False) else take(*given),
    )
    graph = chain(5, 40, 40, 40, 2)
    result = kinkbound.certify(
        graph, domain="box:-1,1", client=client, threads=1, certificate=True, time_limit=300
    )
    assert None in results and result.status == "closed"
    assert_verifies(graph, result)


def test_what_is_no_client_is_refused():
    with pytest.raises(kinkbound.InputError, match="must be a dask.distributed.Client"):
        kinkbound.certify(chain(2, 3, 3, 1), client="tcp://127.0.0.1:1")
