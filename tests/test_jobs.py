"""Tiles on threads, and on a cluster of this machine's own."""

import time

import numpy as np
import pytest
from distributed import Client, Future, LocalCluster

import saddlescope as ss
from saddlescope.fates import jobs


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


def slow_square():
    """A closure, which is sent whole: workers can't import this file."""
    return lambda tile, _: time.sleep(0.1) or tile**2


def test_overflow_on_a_thread_is_no_warning():
    kept = {}
    jobs.run(lambda tile, _: np.exp(np.float64(tile)), [1000], kept.__setitem__)
    assert kept == {1000: np.inf}


@pytest.mark.slow
def test_a_client_that_is_not_the_default(client):
    problem = ss.Game.from_catalog("forsaken")
    there, here = (ss.basins(problem, box=(-2, 2), resolution=256, client=c) for c in (client, None))
    assert there.to_xarray().identical(here.to_xarray())


@pytest.mark.slow
def test_a_cancelled_tile_loses_no_other(client, monkeypatch):
    submit = client.map

    def cancelling(*arguments, **options):
        futures = submit(*arguments, **options)
        Future.cancel(futures[3])
        return futures

    monkeypatch.setattr(client, "map", cancelling)
    kept = {}
    with pytest.raises(jobs.Abandoned):
        jobs.run(slow_square(), range(6), kept.__setitem__, client)
    assert kept == {tile: tile**2 for tile in (0, 1, 2, 4, 5)}


@pytest.mark.slow
def test_a_cancelled_map_is_an_interrupted_result(client, monkeypatch):
    submit = client.map

    def cancelling(*arguments, **options):
        futures = submit(*arguments, **options)
        Future.cancel(futures[-1])
        return futures

    monkeypatch.setattr(client, "map", cancelling)
    result = ss.basins(ss.Game.from_formula("x^2 - y^2"), ss.methods.GDA(0.1), resolution=512, client=client)
    shares = {attractor.fate: attractor.fraction for attractor in result.attractors}
    assert result.interrupted
    assert 0 < shares["undecided"] < 0.5 < shares["converges"]


@pytest.mark.slow
@pytest.mark.parametrize("event", ["close", "restart"])
def test_a_client_that_goes_away_keeps_what_was_finished(client, event):
    kept = {}

    def keep(tile, result):
        kept[tile] = result
        if len(kept) == 2:
            getattr(client, event)()

    with pytest.raises(jobs.Abandoned):
        jobs.run(slow_square(), range(20), keep, client)
    assert len(kept) == 2
