"""Noise on a formula, and what a run averages and counts."""

import subprocess
import sys

import numpy as np
import pytest
from oracles import only

import saddlescope as ss
from saddlescope.methods import AGDA, EGM, GDA, OGDA, PPM, Flow

XY, SPIRAL = ss.Game.from_formula("x y"), ss.Game.from_formula("x^2/2 + 2 x y - y^2/2")


def run(game, method, start=(1, 1), **options):
    return only(ss.run(game, method, start=start, **options).runs)


def test_the_noise_is_gaussian_independent_and_seeded():
    def draws(seed):  # A unit step on F = z leaves only the noise.
        return run(ss.Game.from_field("x1; x2"), GDA(1), noise=2, seed=seed, steps=2**16).states[1:] / 2

    first, second = draws(0), draws(1)
    columns = np.hstack([first[1:], first[:-1], second[1:]])
    error = 4 / len(columns) ** 0.5
    assert np.cov(columns.T) == pytest.approx(np.eye(6), abs=error * 2**0.5)
    assert columns.mean(axis=0) == pytest.approx(0, abs=error)
    assert (first**4).mean() == pytest.approx(3, abs=error * 48**0.5)
    assert np.array_equal(first, draws(0))


@pytest.mark.slow
def test_the_cloud_of_gda():
    exact = np.sqrt(2 * 0.1**2 / (1 - 0.9**2 - 0.2**2))
    found = only(ss.cloud(SPIRAL, GDA(0.1), noise=1, accuracy=0.1).clouds)
    assert exact == pytest.approx(0.365148, abs=1e-6)
    assert abs(found.size - exact) < 4 * found.error < 2e-3
    assert found.batch_for_accuracy == 14
    assert run(SPIRAL, GDA(0.1), noise=1).cloud == pytest.approx(exact, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("method", [EGM(0.1), PPM(0.1), OGDA(0.1)], ids=repr)
def test_runs_fill_the_predicted_cloud(method):
    predicted = only(ss.cloud(SPIRAL, method, noise=0.5, batch=4).clouds).size
    assert run(SPIRAL, method, noise=0.5, batch=4).cloud == pytest.approx(predicted, rel=0.05)


def test_vanishing_steps_shrink_the_cloud():
    found = run(SPIRAL, GDA("1/k"), noise=1)
    assert (found.fate, found.reason.code) == ("converges", "cloud-shrinks") and found.cloud < 0.02


@pytest.mark.parametrize("noise", [-1, np.nan, "loud"])
def test_bad_noise_is_refused(noise):
    with pytest.raises(ss.InputError, match="The noise"):
        run(XY, GDA(0.1), noise=noise)


@pytest.mark.slow
def test_noise_needs_no_jax():
    script = (
        "import sys, saddlescope as ss; game = ss.Game.from_formula('x^2 - y^2'); method = ss.methods.GDA(0.1);"
        "ss.run(game, method, start=(1, 1), noise=1); ss.cloud(game, method, noise=1); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "options"), [(AGDA(0.1), {}), (EGM(0.1), {"noise": 1}), (GDA([0.01, 0.002]), {})])
def test_the_average_is_of_every_iterate_although_few_are_kept(method, options):
    game = XY if options else ss.Game.from_catalog("forsaken")
    thinned = run(game, method, **options)
    whole = run(game, method, steps=thinned.steps, **options)
    assert len(thinned.states) < len(whole.states)
    assert thinned.average == pytest.approx(whole.states[1:].mean(axis=0), abs=1e-12)


def test_a_flow_averages_over_time():
    found = run(ss.Game.from_field("x"), Flow(), [1])
    assert found.average == pytest.approx([1 / found.time], rel=1e-3)


def test_evaluations_are_counted():
    methods = [GDA(0.1), EGM([0.1, 0.2]), OGDA(0.1), PPM(0.1), Flow()]
    runs = ss.run(XY, methods, start=(1, 1), steps=7).runs
    assert [found.evaluations for found in runs.values()] == [7, 14, 7, None, None]
