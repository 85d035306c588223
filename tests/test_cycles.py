import numpy as np
import pytest
from oracles import RandomGame
from pytest import approx
from scipy.integrate import solve_ivp

import saddlescope as ss
from saddlescope.methods import AGDA, GDA, Flow, Momentum

field, catalog = ss.Game.from_field, ss.Game.from_catalog
BAUTIN = "-(m x - y + n x(x^2+y^2) - x(x^2+y^2)^2); -(x + m y + n y(x^2+y^2) - y(x^2+y^2)^2)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "alpha", "attracting", "radius", "turn"),
    [
        ("quartic-super", 50, True, (2.335656, 2.468996), 62.768797),
        ("quartic-super", 100, True, (1.833717, 1.865659), 30.101080),
        ("quartic-super", 150, True, (0.792653, 0.794421), 19.193760),
        ("quartic-super", 160, True, (0.298803, 0.298893), 17.825697),
        ("quartic-super", 500, True, (5**0.5, 5**0.5), 4),
        ("gan-2d", 0.175, True, (1.128649, 2.218976), 217.872235),
        ("gan-2d", 0.25, True, (0.573090, 1.022075), 86.130837),
        ("quartic-sub", 100, False, (1.804435, 1.834570), 31.229826),
        ("quartic-sub", 125, False, (1.169835, 1.176451), 24.868451),
    ],
)
def test_invariant_circles(name, alpha, attracting, radius, turn):
    (cycle,) = ss.cycles(catalog(name).with_params(alpha=alpha), model="map", box=(-4, 4)).cycles
    assert cycle.attracting is attracting
    assert (*cycle.radius, cycle.steps_per_turn) == approx((*radius, turn), abs=6e-7)
    assert cycle.residual < 1e-9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alpha", "period", "reach", "multiplier"),
    [
        (140, 0.043215563308, 0.4974149, 0.933340),
        (125, 0.048758356908, 1.2215715, 0.631829),
        (100, 0.061646037531, 1.8166025, 0.288756),
    ],
)
def test_the_odes_cycles(alpha, period, reach, multiplier):
    (cycle,) = ss.cycles(catalog("quartic-super").with_params(alpha=alpha), model="ode", box=(-4, 4)).cycles
    assert cycle.period == approx(period, rel=1e-9)
    assert (cycle.high[0], *cycle.multipliers) == approx((reach, multiplier), abs=6e-7)


@pytest.mark.slow
def test_cycles_that_no_bifurcation_leads_to():
    inner, outer = ss.cycles(catalog("polar")).cycles
    assert (inner.attracting, *inner.radius, outer.attracting, *outer.radius) == approx((False, 0.75, 0.75, True, 1, 1))
    # The radius obeys ṙ = −r(r² − 1)(16r² − 9)/16, whose slopes at the two cycles are the rates.
    assert (inner.rate, outer.rate) == approx((63 / 128, -7 / 8), rel=1e-8)
    found = ss.cycles(catalog("forsaken"), model="map", box=(-2, 2)).cycles
    assert [c.attracting for c in found] == [False, True]
    assert found[1].radius == approx((1.215272, 1.796250), abs=6e-7)


@pytest.mark.slow
def test_neutral_orbits_are_not_limit_cycles():
    result = ss.cycles(ss.Game.from_formula("x y"), AGDA(0.1), model="map")
    assert not result.cycles
    assert "neutral" in result.notes[0]


@pytest.mark.slow
def test_a_stiff_cycle_against_an_implicit_integrator():
    (cycle,) = ss.cycles(field("-y; x - 20(1 - x^2) y"), Flow()).cycles

    def velocity(_, w):
        return [w[1], 20 * (1 - w[0] ** 2) * w[1] - w[0], 20 * (1 - w[0] ** 2)]

    run = solve_ivp(velocity, (0, 90), [2, 0, 0], "LSODA", events=lambda _, w: w[0], rtol=1e-12, atol=1e-12)
    period = run.t_events[0][-1] - run.t_events[0][-3]
    assert cycle.period == approx(period, rel=1e-8)
    assert cycle.rate == approx((run.y_events[0][-1, 2] - run.y_events[0][-3, 2]) / period, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", [GDA(0.1), Momentum(0.05, beta=0.3)])
def test_the_normal_rate_in_five_dimensions_against_simulation(method):
    game = RandomGame(1, 2, 3, curvature=0.15, nonlinear=0.2).game(rho=0)
    events = ss.bifurcate(game, method, vary={"rho": (0, 1.5)}, start=np.zeros(5)).bifurcations
    (event,) = [e for e in events if e.model == "map" and e.stable_side]
    near = game.with_params(rho=event.value - 0.005)
    (cycle,) = ss.cycles(near, method, model="map", box=(-1, 1)).cycles
    (run,) = ss.run(near, method, start=np.full(5, 0.01)).runs.values()
    assert (*cycle.radius, cycle.steps_per_turn) == approx((*run.radius, run.steps_per_turn), rel=1e-6)
    # Close to its birth, a circle attracts twice as fast as its point repels.
    (verdict,) = ss.analyze(near, method, start=np.zeros(5), advice=False).points[0].methods.values()
    assert cycle.rate == approx(-2 * verdict.rate, rel=0.05)


@pytest.mark.slow
def test_a_branch_goes_round_a_fold_of_cycles():
    result = ss.cycles(field(BAUTIN, {"m": 0, "n": 1}), Flow(), vary={"m": (-0.5, 0.5)}, start=(0, 0))
    (branch,) = result.branches
    assert (branch.start.type, branch.end.type) == ("hopf", "range")
    assert [(e.type, e.value) for e in branch.events] == [("fold", approx(-0.25, abs=1e-9))]
    for cycle in result.cycles:
        r = cycle.radius[0]
        assert cycle.value + r**2 - r**4 == approx(0, abs=1e-8)
        assert cycle.attracting in (None, r**2 > 0.5)


@pytest.mark.slow
def test_the_gans_cycle_from_its_birth_to_its_end():
    result = ss.cycles(catalog("gan-2d"), vary={"alpha": (0.1, 0.4)}, start=(0, 0))
    assert [(b.start.type, b.end.type) for b in result.branches] == [
        ("neimark-sacker", "saddle-node-on-cycle"),
        ("hopf", "saddle-node-on-cycle"),
    ]
    for branch in result.branches:
        assert (branch.end.value, *np.abs(branch.end.point)) == approx((0.15211825, 1.587665, 2.019988), abs=6e-7)


@pytest.mark.slow
def test_other_ends_are_named():
    (locked,) = ss.cycles(catalog("quartic-super"), vary={"alpha": (440, 500)}, start=(0, 0), model="map").branches
    assert locked.end.type == "locking"
    assert "1:4" in locked.end.reason
    # Strogatz, Nonlinear Dynamics and Chaos, section 8.4, gives μ ≈ −0.8645.
    game = field("-y; -(m y + x - x^2 + x y)", {"m": 0})
    (loop,) = ss.cycles(game, Flow(), vary={"m": (-1.2, -0.5)}, start=(1, 0)).branches
    assert (loop.end.type, loop.end.value) == ("homoclinic", approx(-0.8645, abs=1e-4))


@pytest.mark.slow
def test_a_cycle_that_returns_to_the_point_is_one_branch():
    game = field("-((1 - m^2) x - y - x(x^2+y^2)); -(x + (1 - m^2) y - y(x^2+y^2))", {"m": 0})
    (branch,) = ss.cycles(game, Flow(), vary={"m": (-2, 2)}).branches
    assert (branch.start.value, branch.end.type, branch.end.value) == approx((-1, "hopf", 1))


@pytest.mark.slow
def test_a_cycle_under_bounds_stays_inside_them():
    game = ss.Game.from_formula("x^4/4 - 0.77x^2/2 + x y").with_bounds({"x": (-0.5, 0.5)})
    (cycle,) = ss.cycles(game, Flow(), box=(-1, 1)).cycles
    z, crossings, h = np.array([0.1, 0.0]), [], 1e-3
    for k in range(60_000):
        before, z = z, np.clip(z - h * np.array([z[0] ** 3 - 0.77 * z[0] + z[1], -z[0]]), [-0.5, -9], [0.5, 9])
        crossings += [k * h] * bool(before[0] < 0 <= z[0])
    assert (cycle.period, cycle.high[0]) == approx((crossings[-1] - crossings[-2], 0.5), rel=2e-3)


def two_oscillators(coupling):
    game = ss.Game.from_formula(f"x1^4/4 - x1^2/2 + x1 y1 + x2^4/4 - x2^2/2 + {coupling} x2 y2")
    return ss.run(game, ss.methods.EGM(0.05), start=(1, 0.3, 0.2, 1)).runs["egm"]


def test_unlike_oscillators_fill_a_torus():
    run = two_oscillators(1.7)
    assert (run.fate, run.attracting, run.steps_per_turn) == ("cycles", True, None)


def test_identical_oscillators_keep_their_offset_so_their_cycle_does_not_attract():
    assert not two_oscillators(1).attracting


@pytest.mark.slow
def test_a_strongly_repelling_cycle_is_the_attracting_one_run_backwards():
    (forward,), (backward,) = (ss.cycles(field(f"-y; x - ({mu})(1 - x^2) y"), Flow()).cycles for mu in (20, -20))
    assert (forward.attracting, backward.attracting) == (True, False)
    assert (backward.period, -backward.rate, *backward.high) == approx(
        (forward.period, forward.rate, *forward.high), rel=1e-7
    )
    # Its points are in the order in which the flow passes them, which is clockwise.
    x, y = backward.shape.T
    assert (x * np.roll(y, -1) - y * np.roll(x, -1)).sum() < 0


@pytest.mark.slow
def test_a_relaxation_cycles_spike_and_rate():
    game = field("(b + 1) x - 1 - x^2 y; x^2 y - b x", {"b": 1.5})
    cycle = ss.cycles(game, Flow(), vary={"b": (1.5, 30)}, start=(1, 1.5), box=(-300, 300)).cycles[-1]

    def velocity(_, w):
        x, y = w[:2]
        return [1 - 31 * x + x * x * y, 30 * x - x * x * y, 2 * x * y - 31 - x * x, y]

    run = solve_ivp(
        velocity, (0, cycle.period), [*cycle.shape[0], 0, 0], "DOP853", events=lambda t, w: velocity(t, w)[0],
        t_eval=[*cycle.phases[1:] * cycle.period, cycle.period], rtol=1e-12, atol=1e-13,
    )  # fmt: skip
    assert cycle.value == 30
    assert (*run.y[:2, -1], *run.y[2:, -1] / cycle.period, run.y_events[0][:, 0].max()) == approx(
        (*cycle.shape[0], cycle.rate, cycle.centre[1], cycle.high[0]), rel=1e-7
    )
    assert np.median(np.abs(run.y[:2, :-1].T - cycle.shape[1:])) < 1e-3


@pytest.mark.slow
def test_a_stiff_mode_that_the_cycle_does_not_excite_is_stable():
    game = field("x2 - x1(m - x1^2 - x2^2); -x1 - x2(m - x1^2 - x2^2); 3000 x3", {"m": 0})
    cycle = ss.cycles(game, Flow(), vary={"m": (-1, 1)}, start=(0, 0, 0), resolution=4).cycles[-1]
    assert (cycle.attracting, cycle.rate) == (True, approx(-2))


@pytest.mark.slow
def test_a_rate_that_rounding_decides_is_withheld():
    planar = "(b + 1) x1 - 1 - x1^2 x2; x1^2 x2 - b x1"
    sweep = {"vary": {"b": (1.5, 8)}, "box": (-30, 30), "resolution": 4}
    driven = ss.cycles(field(f"{planar}; 30(x3 - x1)", {"b": 1.5}), Flow(), start=(1, 1.5, 1), **sweep).cycles
    own = ss.cycles(field(planar, {"b": 1.5}), Flow(), start=(1, 1.5), **sweep).cycles[-1]
    assert all(cycle.attracting for cycle in driven)
    assert driven[0].rate < 0
    assert driven[-1].rate in (None, approx(own.rate, rel=1e-3))


@pytest.mark.slow
def test_a_cycle_that_crosses_a_kink():
    """On each side of x = 0 it is a damped oscillator whose rest lies on that line, so half a turn is known."""
    (cycle,) = ss.cycles(ss.Game.from_formula("x y - abs(x)/2 + x^2/2"), Flow(), box=(-3, 3)).cycles
    omega = 3**0.5 / 2
    assert (cycle.period, cycle.rate) == approx((2 * np.pi / omega, -0.5), rel=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_a_branch_does_not_depend_on_a_variables_unit(unit):
    game = field(f"y/{unit} - x(m - x^2 - (y/{unit})^2); -{unit} x - y(m - x^2 - (y/{unit})^2)", {"m": 0})
    last = ss.cycles(game, Flow(), vary={"m": (-1, 4)}, start=(0, 0), box=(-5000, 5000)).cycles[-1]
    assert (last.value, last.rate, *last.high) == approx((4, -8, 2, 2 * unit), rel=1e-7)


@pytest.mark.slow
def test_a_branch_passes_through_canards():
    game = field("x^3/3 - x + y - c; 0.08(0.8y - x - 0.7)", {"c": 0})
    (branch,) = ss.cycles(game, Flow(), vary={"c": (0, 2)}, start=(-1.2, -0.6)).branches
    assert [mark.type for mark in (branch.start, *branch.events, branch.end)] == ["hopf", "fold", "fold", "hopf"]
    # FitzHugh and Nagumo's model is symmetric about c = 7/8.
    assert (branch.start.value + branch.end.value, sum(e.value for e in branch.events)) == approx(
        (1.75, 1.75), abs=1e-8
    )


@pytest.mark.slow
def test_lorenzs_repelling_cycle_ends_in_the_homoclinic_explosion():
    game = field("10(x1 - x2); x2 + x1 x3 - r x1; (8/3) x3 - x1 x2", {"r": 20})
    (branch,) = ss.cycles(game, Flow(), vary={"r": (10, 30)}, start=(7, 7, 19), box=(-50, 50)).branches
    assert (branch.start.value, branch.end.type) == (approx(470 / 19), "homoclinic")

    def side(r):
        """The origin's unstable manifold changes sides after its first loop."""

        def velocity(_, w):
            return [10 * (w[1] - w[0]), r * w[0] - w[1] - w[0] * w[2], w[0] * w[1] - 8 / 3 * w[2]]

        return np.sign(solve_ivp(velocity, (0, 6), [1e-8, 1e-8, 0], "DOP853", rtol=1e-11, atol=1e-20).y[0, -1])

    assert (side(branch.end.value - 1e-4), side(branch.end.value + 1e-4)) == (1, -1)


@pytest.mark.slow
def test_a_branch_ends_where_its_cycle_touches_a_bound():
    game = field("y - x(m - x^2 - y^2); -x - y(m - x^2 - y^2)", {"m": 0}).with_bounds({"x": (-0.7, 0.7)})
    (branch,) = ss.cycles(game, Flow(), vary={"m": (-1, 1)}, start=(0, 0)).branches
    assert (branch.end.type, branch.end.value) == ("bound", approx(0.49))


@pytest.mark.slow
def test_an_isolated_branch_closes():
    growth = "(1 - m^2 - (x^2 + y^2 - 2)^2)"
    game = field(f"y - x{growth}; -x - y{growth}", {"m": 0})
    (branch,) = ss.cycles(game, Flow(), vary={"m": (-2, 2)}, box=(-3, 3)).branches
    assert (branch.end.type, sorted(e.value for e in branch.events)) == ("closed", approx([-1, 1]))


def test_the_orbit_that_leaves_a_flip():
    result = ss.cycles(field("x - r x(1 - x)", {"r": 2.5}), GDA(1), vary={"r": (2.5, 3.5)}, box=(0.1, 1), model="map")
    branch, _ = result.branches
    assert [(mark.type, mark.value) for mark in (branch.start, *branch.events, branch.end)] == [
        ("flip", approx(3)),
        ("flip", approx(1 + 6**0.5)),
        ("range", 3.5),
    ]
    followed = [cycle for cycle in result.cycles if cycle.branch == 0]
    assert len(followed) >= 24
    for cycle in followed:
        r = cycle.value
        points = (r + 1 + np.array([-1, 1]) * ((r - 3) * (r + 1)) ** 0.5) / (2 * r)
        assert (*cycle.radius, *cycle.multipliers, cycle.steps_per_turn) == approx((*points, 4 + 2 * r - r * r, 2))
    assert {(cycle.branch, cycle.period) for cycle in result.cycles} == {(0, 2), (1, 4)}


@pytest.mark.slow
@pytest.mark.parametrize("reach", [1.1, 1.3, 1.4, 2])
def test_an_orbit_between_two_flips_is_one_branch(reach):
    # At m = 0 its multiplier touches 1, where other branches cross it.
    game = field("(3 - m^2) x - x^3", {"m": 0})
    (branch,) = ss.cycles(game, GDA(1), vary={"m": (-reach, reach)}, start=(0,), model="map").branches
    assert (branch.start.value, branch.end.type, branch.end.value) == approx((-1, "flip", 1))


@pytest.mark.slow
def test_the_cycle_of_projected_gda():
    game = ss.Game.from_formula("x y").with_bounds({"x": (-1, 1), "y": (-1, 1)})
    (cycle,) = ss.cycles(game, GDA(0.1), box=(-1, 1), model="map").cycles
    z, path = np.array([0.5, 0.0]), []
    for _ in range(20_000):
        path.append(z := np.clip(z - 0.1 * np.array([z[1], -z[0]]), -1, 1))
    radii = np.linalg.norm(path[10_000:], axis=1)
    assert cycle.attracting
    assert (*cycle.radius, *cycle.high) == approx((radii.min(), radii.max(), 1, 1), rel=1e-6)


@pytest.mark.slow
def test_a_strongly_repelling_cycle_between_two_attracting_ones():
    growth = "(x^2 + y^2 - 1)(x^2 + y^2 - 4)(x^2 + y^2 - 9)/50"
    found = ss.cycles(ss.Game.from_field(f"x {growth} - y; y {growth} + x"), box=(-4, 4)).cycles
    assert [(c.attracting, c.radius[0]) for c in found] == [(r != 2, pytest.approx(r)) for r in (1, 2, 3)]


@pytest.mark.slow
def test_a_closed_branch_in_the_middle_of_a_range_from_zero():
    growth = "(0.04 - (m - 0.37)^2 - (x^2 + y^2 - 1)^2)"
    result = ss.cycles(field(f"y - x{growth}; -x - y{growth}", {"m": 0}), Flow(), vary={"m": (0, 0.74)}, box=(-2, 2))
    (branch,) = result.branches
    assert sorted((e.value, e.type) for e in branch.events) == [(approx(0.17), "fold"), (approx(0.57), "fold")]
