import casadi as ca
import numpy as np
import pytest
from oracles import CASES, RandomGame, build

from saddlescope.engines import native
from saddlescope.engines.graph import GRAPH
from saddlescope.engines.sieve import RUNNING, Sieve, Trap
from saddlescope.systems import Map


@pytest.mark.parametrize(
    "name", ["exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "sinh", "cosh", "atan", "asinh"]
)
def test_vectorised_functions_agree_with_numpy(name):
    random = np.random.default_rng(0)
    top = 9 if name in ("sin", "cos", "tan") else 300 if name in ("log", "log1p", "atan") else np.log10(700)
    x = np.r_[10 ** random.uniform(-top - 5, top, 20000), random.uniform(0, 3, 20000), 0, 5e-324, np.inf, np.nan]
    x = np.r_[x, -x, 1e4]
    found = GRAPH.iterator(lambda w, _: getattr(ca, name)(w), 1, 0, True)(x[:, None], np.zeros(0), 1, 1).ravel()
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, getattr(np, name)(x), rtol=1e-15, atol=1e-307)


def test_vectorised_powers():
    x, y = np.meshgrid([-2.5, -1, 0, 1e-3, 0.7, 1, 30], [-3, -0.5, 0, 1 / 3, 2, 5])
    found = GRAPH.iterator(lambda w, p: w**p, 1, 1, True)(x.reshape(-1, 1), y.reshape(-1, 1), 1, 1)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found.reshape(x.shape), x**y, rtol=2e-14)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), [*CASES, ("cgd", {"size": 5})])
def test_the_wide_kernel_takes_the_same_steps(name, options):
    size = options.get("size", 1)
    method = build(name, 0.05, 2.0, **{key: value for key, value in options.items() if key != "size"})
    system = Map(RandomGame(1, size, size + 1, shift=1.5).game(), method)
    starts = system.start(np.random.default_rng(0).uniform(-0.5, 0.5, (37, system.n)))
    narrow, wide = (system.iterator(wide)(starts, system.p, 3, 4) for wide in (False, True))
    np.testing.assert_allclose(wide, narrow, atol=1e-12)


@pytest.mark.slow
def test_a_large_step_rounds_alike_however_it_was_compiled():
    system = Map(RandomGame(0, 20, 20, shift=1.5).game(), build("egm", 0.01))
    iterator, start = system.iterator(), np.full((1, 40), 0.1)
    assert iterator.cost > native._SMALL
    hasty, careful = (iterator(start, system.p, samples, 1) for samples in (10, 2 * native._LONG))
    assert np.array_equal(hasty, careful[:, :10])


def test_a_flat_trap_takes_what_is_in_it_and_loses_nothing_else():
    sieve = Sieve([Trap(0, np.array([[0.2, -0.21]]), np.diag([10, 1e18]))], size=2, watched=2, far=1e15)
    states, labels = np.array([[0.25, -0.21], [0.25, 0.3], [1e10, -1e10]]), np.full(3, RUNNING)
    assert sieve(states, np.zeros(3), np.arange(3), labels) == 2
    assert labels.tolist() == [0, RUNNING, RUNNING]
