"""The cycles that are filled in between those that were followed, on a normal form with a fold of cycles."""

import numpy as np
import pytest

import saddlescope as ss

BAUTIN = "y - x(m + (x^2+y^2) - (x^2+y^2)^2); -x - y(m + (x^2+y^2) - (x^2+y^2)^2)"


def followed(method, model, resolution):
    game = ss.Game.from_field(BAUTIN, {"m": 0})
    cycles = ss.cycles(game, method, vary={"m": (-0.5, 0.5)}, start=(0, 0), model=model, resolution=resolution).cycles
    values, squares = np.array([(cycle.value, cycle.size**2) for cycle in cycles]).T
    assert len(cycles) >= resolution
    assert (np.diff(squares) > 0).all()
    return cycles, values + squares - squares**2, squares


@pytest.mark.slow
@pytest.mark.parametrize("resolution", [10, 150, 1000])
def test_limit_cycles_are_exact_and_in_order(resolution):
    cycles, growth, squares = followed(ss.methods.Flow(), "ode", resolution)
    np.testing.assert_allclose(growth, 0, atol=1e-8)
    np.testing.assert_allclose([cycle.period for cycle in cycles], 2 * np.pi, rtol=1e-9)
    np.testing.assert_allclose([cycle.rate for cycle in cycles], 2 * squares - 4 * squares**2, atol=1e-6)


def test_invariant_circles_are_exact_and_in_order():
    _, growth, _ = followed(ss.methods.GDA(0.05), "map", 120)
    np.testing.assert_allclose(np.hypot(1 + 0.05 * growth, 0.05), 1, atol=1e-9)
