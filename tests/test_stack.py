"""No kernel overflows a thread's stack of 1 MB. An overflow kills the process, so each case has one of its own."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import casadi as ca
import numpy as np
import pytest

import saddlescope as ss
from saddlescope.engines import native
from saddlescope.engines.graph import GRAPH
from saddlescope.engines.sieve import RUNNING, Sieve, Trap

RANDOM = np.random.default_rng(0)


def check(step, expected, size, parameters, wide, optimised):
    """Two steps from three starts, each with its own parameters, against NumPy."""
    native._LONG = 0 if optimised else np.inf
    starts, p = RANDOM.uniform(-1, 1, (3, size)), RANDOM.uniform(0, 1, (3, parameters))
    found = GRAPH.iterator(step, size, parameters, wide)(starts, p, 1, 2)[:, 0]
    np.testing.assert_allclose(
        found, [expected(expected(w, q), q) for w, q in zip(starts, p, strict=True)], rtol=1e-9, atol=1e-12
    )


def long_program(wide, optimised):
    """Every term is alive until their sum is known."""
    a = RANDOM.normal(size=18_000)

    def step(w, _):
        terms = ca.DM(a) * w
        return ca.sum1(ca.fmax(terms, ca.sum1(terms) / len(a))) / len(a)

    check(step, lambda w, _: np.maximum(a * w, (a * w).mean()).mean(keepdims=True), 1, 0, wide, optimised)


def many_parameters(wide, optimised):
    """A short step has the most lanes."""
    check(lambda w, p: w * p[0] + p[4999], lambda w, p: w * p[0] + p[4999], 2, 5000, wide, optimised)


def many_parameters_in_a_loop(wide, optimised):
    def step(w, p):
        def body(u, _):
            return ca.vertcat(u[0] / 2 + ca.sum1(p * u[0] * u[0]) / 1e4, u[1] + 1), u[1] < 2

        return GRAPH.loop(body, ca.vertcat(w, 0), w)[0]

    def expected(w, p):
        for _ in range(3):
            w = w / 2 + p.sum() * w * w / 1e4
        return w

    check(step, expected, 1, 5000, wide, optimised)


def large_state(wide, optimised):
    check(lambda w, _: w[::-1] * w[0], lambda w, _: w[::-1] * w[0], 10_000 if wide else 70_000, 0, wide, optimised)


def large_solve(wide, optimised):
    n = 150

    def step(w, _):
        return GRAPH.solve(lambda u: u + w * ca.sum1(u) / (2 * n), w)

    check(step, lambda w, _: w / (1 + w.sum() / (2 * n)), n, 0, wide, optimised)


def large_trap():
    states = np.zeros((2, 200_000))
    states[1, -1] = 2
    labels = np.zeros(2, np.int64)
    sieve = Sieve([Trap(label=7, centres=states[:1].copy(), root=np.ones(200_000))], 200_000, 2, 1e6)
    assert sieve(states, np.zeros(2), np.arange(2), labels) == 1
    assert list(labels) == [7, RUNNING]


def basins_of_a_long_game():
    a, b = RANDOM.normal(size=(2, 500, 5))

    def loss(x, y):
        return x @ x / 2 - y @ y / 2 + np.sum(np.tanh(a @ x) * np.tanh(b @ y)) / len(a)

    found = ss.basins(ss.Game.from_function(loss, np.ones(5), np.ones(5)), ss.methods.EGM(0.3), samples=16)
    (attractor,) = found.attractors
    assert (attractor.fate, attractor.fraction) == ("converges", 1)
    np.testing.assert_allclose(attractor.point, 0, atol=1e-8)


KERNELS = ["long_program", "many_parameters_in_a_loop", "large_state", "large_solve"]
CASES = [f"{name}({wide=}, {optimised=})" for name in KERNELS for wide in (False, True) for optimised in (False, True)]
CASES += ["many_parameters(wide=True, optimised=True)", "large_trap()", "basins_of_a_long_game()"]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_on_a_small_stack(case):
    done = subprocess.run([sys.executable, __file__, case], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_threads_do_not_share_a_workspace():
    iterator = GRAPH.iterator(lambda w, p: ca.sin(w[::-1]) + p[-1] * ca.sum1(w) / 300, 300, 3000, True)
    jobs = [(RANDOM.normal(size=(8, 300)), RANDOM.uniform(size=3000), 1, 300) for _ in range(8)]
    alone = [iterator(*job) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda job: iterator(*job), jobs)), alone)


if __name__ == "__main__":
    threading.stack_size(2**20)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(eval, sys.argv[1], globals()).result()
