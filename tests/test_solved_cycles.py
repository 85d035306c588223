"""Flows that are stiff, badly scaled or kinked, and cycles that are solved for instead of waited for."""

import numpy as np
import pytest
from oracles import only
from scipy.integrate import solve_ivp

import saddlescope as ss
from saddlescope.systems import primary
from saddlescope.systems.orbits import Stepper

field = ss.Game.from_field
PREDATOR_PREY = "-(0.8*x*(1-x/15) - 2.5*x*y/(x+1)); -(1.25*x*y/(x+1) - 0.4*y)"


def van_der_pol(mu):
    return field("-y; x - mu*(1-x^2)*y", {"mu": mu})


def after(game, start, time):
    """The flow's state, and the substeps that it took."""
    start = np.array(start, float)
    stepper = Stepper(primary(game, ss.methods.Flow()), start)
    return stepper(start, 1, time / stepper.tick)[0], stepper.spent


def test_a_tiny_coordinate_keeps_its_digits():
    # x = 1e-12 exp(sin(20 t)) beside a coordinate that is large and easy.
    (x, _), _ = after(field("-20*x*cos(20*y); -1"), (1e-12, 0), 3)
    assert x == pytest.approx(1e-12 * np.exp(np.sin(60)), rel=1e-9, abs=0)


def test_a_coordinate_that_is_lost_in_rounding_costs_nothing():
    game = field("(1 + x)^2 - 1; -z; y", min="x,y,z")
    (_, y, _), substeps = after(game, (1, 1, 0), 100)
    assert y == pytest.approx(np.cos(100), abs=1e-9)
    assert substeps < 2000


def test_a_stiff_flow_takes_few_steps():
    (x, _), substeps = after(field("1e7*(x - cos(y)); -1"), (0, 0), 10)
    assert x == pytest.approx(np.cos(10) + 1e-7 * np.sin(10), abs=1e-9)
    assert substeps < 20_000  # An explicit rule needs twenty million.


@pytest.mark.parametrize(
    ("force", "period"),
    [("sign(x)", 4 * 2**0.5), ("x + 3*max(x, 0)", 1.5 * np.pi), ("2.5*x + 1.5*abs(x)", 1.5 * np.pi)],
)
def test_kinks_and_jumps_are_landed_on(force, period):
    state, _ = after(field(f"-y; {force}"), (1, 0), 20 * period)
    assert state == pytest.approx([1, 0], abs=2e-8)


@pytest.mark.slow
@pytest.mark.parametrize(("mu", "period"), [(11, 20.6143097), (100, 162.837071), (1000, 1614.401125)])
def test_a_relaxation_cycle_is_decided(mu, period):
    run = only(ss.run(van_der_pol(mu), start=(2, 0)).runs)
    assert (run.fate, run.attracting, run.reason.code) == ("cycles", True, "solved-cycle")
    assert run.period == pytest.approx(period, rel=5e-9)
    assert run.time < 10 * period


def test_a_spike_is_measured_to_its_tip():
    def motion(t, z):
        return z[1], 100 * (1 - z[0] ** 2) * z[1] - z[0]

    def farthest(t, z):
        return np.dot(z, motion(t, z))

    turns = solve_ivp(motion, (0, 250), (2, 0), "LSODA", rtol=1e-12, atol=1e-13, events=farthest).y_events[0]
    run = only(ss.run(van_der_pol(100), start=(2, 0)).runs)
    assert run.radius[1] == pytest.approx(np.linalg.norm(turns, axis=1).max(), rel=1e-7)


@pytest.mark.slow
def test_a_cycle_that_grazes_the_axes_in_every_verb():
    game = field(PREDATOR_PREY)
    run = only(ss.run(game, start=(1, 1)).runs)
    (cycle,) = ss.cycles(game, box=(0, 15)).cycles
    (attractor,) = ss.basins(game, box=(0, 15), resolution=16).attractors
    for found in (run, cycle, attractor):
        assert found.period == pytest.approx(83.582660, abs=1e-6)
        assert found.radius[0] == pytest.approx(2.18229e-6, rel=1e-4)


@pytest.mark.slow
def test_basins_and_phase_decide_relaxation_cycles():
    (attractor,) = ss.basins(van_der_pol(11), resolution=16).attractors
    assert (attractor.fate, attractor.fraction) == ("cycles", 1)
    game = field("-y; k*x - mu*(1-x^2)*y", {"mu": 1, "k": 1})
    result = ss.phase(game, vary={"mu": (10, 60), "k": (1, 2)}, start=(2, 0), resolution=4)
    assert result.shares["flow"]["cycles"] == 1


@pytest.mark.parametrize(("c", "period"), [(2.8, 5.768), (2.9, 11.54), (4.0, 23.18)])
def test_the_period_is_the_least_one(c, period):
    game = field("y+z; -x-0.2*y; -0.2-z*(x-c)", {"c": c}, min="x,y,z")
    assert only(ss.run(game, start=(1, 1, 0)).runs).period == pytest.approx(period, rel=2e-3)


@pytest.mark.parametrize(("start", "fate"), [(0.985, "converges"), (0.995, "cycles"), (1.05, "cycles")])
def test_an_orbit_just_inside_a_repelling_twin_is_not_given_to_the_attracting_one(start, fate):
    # r' = −r (r² − 0.98)(r² − 1.02): the circles are 0.02 apart.
    growth = "(x^2+y^2-0.98)*(x^2+y^2-1.02)"
    assert only(ss.run(field(f"x*{growth} + y; y*{growth} - x"), start=(start, 0)).runs).fate == fate


def test_the_ghost_of_a_fold_of_cycles_is_no_cycle():
    growth = "((x^2+y^2-1)^2 + 1e-5)"
    assert only(ss.run(field(f"x*{growth} + y; y*{growth} - x"), start=(1.1, 0)).runs).fate == "converges"


def test_a_forced_system_says_that_only_its_time_grows():
    game = field("-v; -(0.05*cos(0.7*t) - 0.1*v - q + q^3); -1", min="q,v,t")
    result = ss.run(game, start=(0.1, 0, 0))
    assert only(result.runs).reason.code == "partial-growth"
    assert "only t grows" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "method", "least"),
    [
        (ss.Game.from_catalog("forsaken"), None, 5),
        (ss.Game.from_catalog("forsaken"), ss.methods.EGM(0.012), 2),
        (ss.Game.from_catalog("quartic-super"), None, 1),
        (ss.Game.from_formula("cos(x) + x^2/50 + x y/10 - cos(y) - y^2/50"), ss.methods.GDA(2.2), 2),
    ],
)
def test_cycles_lists_every_attracting_cycle_that_basins_finds(game, method, least):
    attractors = [a for a in ss.basins(game, method).attractors if a.fate == "cycles" and a.attracting]
    listed = [c for c in ss.cycles(game, method, model="map").cycles if c.attracting]
    assert len(attractors) >= least
    for attractor in attractors:
        gaps = [np.abs(c.centre - attractor.centre).max() + abs(c.size - attractor.size) for c in listed]
        assert min(gaps) < 1e-3 * attractor.size
