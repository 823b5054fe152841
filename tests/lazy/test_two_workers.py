"""A real cluster of two processes: the answer, what travels, and the loss of a worker."""

import os
import pickle
import signal

import dask.dataframe as dd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import leastsurprise as ls
from leastsurprise.distributions.lazy import cluster as on_dask

FACTS = ls.Margins({"school": {"Degree": 0.45, "HS;Some": 0.55}}), "mean(income) = 28000"


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture
def prior(people, client):
    return ls.Discrete(dd.from_pandas(people.to_pandas(), npartitions=4), "base")


def test_only_sums_leave_the_workers(people, prior, weights_of, monkeypatch):
    sizes, merged = [], on_dask._merged

    def watched(tasks, merge):
        sizes.append(len(pickle.dumps(found := merged(tasks, merge))))
        return found

    monkeypatch.setattr(on_dask, "_merged", watched)
    result = prior.update(*FACTS)
    assert len(sizes) > 4 and max(sizes) < 1000
    assert_allclose(weights_of(result), ls.Discrete(people, "base").update(*FACTS).weights, 1e-6)


def test_killing_a_worker_in_mid_solve_changes_nothing(prior, client, weights_of, monkeypatch):
    expected, fold, passes = prior.update(*FACTS), on_dask._Persisted.fold, []
    before = client.run(os.getpid)

    def fold_after_a_kill(self, function, merge):
        passes.append(function)
        if len(passes) == 2:
            holder = next(iter(client.who_has(client.futures_of(self._kept)).values()))[0]
            os.kill(before[holder], signal.SIGKILL)
        return fold(self, function, merge)

    monkeypatch.setattr(on_dask._Persisted, "fold", fold_after_a_kill)
    found = prior.update(*FACTS)
    assert len(set(before) - set(client.scheduler_info()["workers"])) == 1
    assert found.facts == expected.facts
    assert_array_equal(weights_of(found), weights_of(expected))
