"""Inputs on which the verbs once contradicted each other."""

import pickle

import numpy as np
import pytest
from oracles import only
from pytest import approx

import saddlescope as ss
from saddlescope.methods import AGDA, BUILT_IN, EGM, GDA, OGDA, Lookahead

formula = ss.Game.from_formula
SQUARE = {"x": (0, 1), "y": (0, 1)}


def verdict(game, method, **options):
    (point,) = ss.analyze(game, method, **options).points
    return only(point.methods)


def run(game, method, start, **options):
    return only(ss.run(game, method, start=start, **options).runs)


@pytest.mark.slow
@pytest.mark.parametrize("weight", [0.1, 0.5])
def test_a_corner_that_is_approached_and_never_reached(weight):
    game, method = formula("x*y + x + y").with_bounds(SQUARE), Lookahead(0.1, weight=weight)
    found = verdict(game, method)
    assert (found.verdict, found.spectral_radius) == ("attracting", approx(1 - weight))
    orbit = run(game, method, (0.5, 0.5))
    assert (orbit.fate, list(orbit.point), orbit.rate) == ("converges", [0, 1], approx(np.log(1 - weight)))
    (end,) = ss.basins(game, method, resolution=8).attractors
    assert (end.fate, list(end.point), end.fraction) == ("converges", [0, 1], 1)


@pytest.mark.slow
def test_a_start_on_a_kink_that_repels():
    game = formula("a x^2 - abs(x) - y^2", {"a": 1})
    plane = ss.phase(game, GDA(), vary={"a": (1, 2), "step": (0.05, 0.1)}, start=(0, 1), resolution=4)
    assert plane.shares["gda"] == {"undecided": 1}
    assert not plane.cells["gda"].attracting.any()
    assert run(game, GDA(0.1), (0, 1)).reason.code == "stopped-on-singularity"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "fate"),
    [
        ("x y + 1e-11 a x^2", "converges"),
        ("x y + 1e-11 a (x^2 + x^4/100)", "converges"),
        ("x y - 1e-11 a x^2", "diverges"),
        ("x y - 1e-11 a (x^2 + x^4/100)", "undecided"),
        ("a x y", "cycles"),
    ],
)
def test_a_very_slow_spiral_is_no_cycle(text, fate):
    game, options = formula(text, {"a": 1}), {"start": (1, 1), "budget": 200_000}
    assert run(game, AGDA(0.1), **options).fate == fate
    plane = ss.phase(game, AGDA(), vary={"a": (1, 1.1), "step": (0.1, 0.11)}, resolution=2, **options)
    assert plane.shares["agda"] == {fate: 1}
    assert [end.fate for end in ss.basins(game, AGDA(0.1), box=(-1, 1), resolution=2, budget=4096).attractors] == [fate]


@ss.method
def normalised(game, z, step):
    f = game.field(z)
    return -step * f / game.dot(f, f) ** 0.5


@ss.method
def reciprocal(game, z, step):
    return -step / game.field(z)


@pytest.mark.slow
@pytest.mark.parametrize("rule", [normalised, reciprocal])
def test_a_step_that_is_not_defined_is_no_divergence(rule):
    game = formula("a x^2 - y^2", {"a": 1})
    orbit = run(game, rule(0.1), (0, 0))
    assert (orbit.fate, orbit.reason.code, orbit.steps) == ("undecided", "step-undefined", 0)
    assert verdict(game, rule(0.1)).reason.code == "step-not-finite"
    assert [end.fate for end in ss.basins(game, rule(0.1), resolution=1).attractors] == ["undecided"]
    plane = ss.phase(game, rule(), vary={"a": (1, 2), "step": (0.1, 0.2)}, start=(0, 0), resolution=2)
    assert plane.shares[rule.name] == {"undecided": 1}


@pytest.mark.parametrize(
    ("text", "bounds", "solution"),
    [
        ("x - log(x) + x*y - y^2", {"x": (0, np.inf)}, (3**0.5 - 1, (3**0.5 - 1) / 2)),
        ("x log(x) + (1 - x) log(1 - x) + (x - 0.5) y - y^2", {"x": (0, 1)}, (0.5, 0)),
        ("x log(x) - y log(y)", SQUARE, (1 / np.e, 1 / np.e)),
        ("x - 2 sqrt(x) - y^2", {"x": (0, np.inf)}, (1, 0)),
    ],
)
def test_a_barrier_at_a_bound(text, bounds, solution):
    game = formula(text).with_bounds(bounds)
    (point,) = ss.analyze(game, GDA(0.1)).points
    assert (point.point, point.methods["gda"].verdict) == (approx(solution), "attracting")
    orbit = run(game, GDA(0.1), (0.7, 0.7))
    assert (orbit.fate, orbit.point) == ("converges", approx(solution))


@pytest.mark.parametrize("method", [EGM(0.1), OGDA(0.1), Lookahead(0.1)])
def test_bounds_that_hold_nothing_change_no_stable_step(method):
    game = formula("x^2 + (x - 0.1)(y - 0.3)")
    free = verdict(game, method).stable_steps
    assert verdict(game.with_bounds({"x": (-1, 1), "y": (-1, 1)}), method).stable_steps == [approx(*free)]


@pytest.mark.slow
@pytest.mark.parametrize("text", ["-x1^2 x2^2 - y^2", "-x1^4 x2^4 - y^2", "-(x1^2 - x2^2)^2 - y^2"])
def test_crossing_lines_are_no_plane(text):
    points = ss.analyze(formula(text), GDA(0.1)).points
    assert {point.continuum for point in points} == {1}
    assert {point.methods["gda"].verdict for point in points} <= {"undecided", "unstable"}


def test_a_plane_is_one():
    (point,) = ss.analyze(formula("(x1 + x2 + x3)^2 - y^2"), GDA(0.1)).points
    assert (point.continuum, point.methods["gda"].reason.code) == (2, "drawn-to-continuum")


@pytest.mark.slow
@pytest.mark.parametrize("text", ["x^2 + abs(x)^1.5 - y^2", "x^2 + (x^2)^0.75 - y^2", "x^2 - y^2 - abs(y - x)^1.2"])
def test_an_infinite_curvature_is_undecided(text):
    found = ss.analyze(formula(text), GDA(0.1)).points[0].methods["gda"]
    assert (found.verdict, found.reason.code) == ("undecided", "kink")


@pytest.mark.parametrize("rule", [*BUILT_IN.values(), normalised], ids=lambda rule: rule.name)
def test_a_method_survives_pickling(rule):
    assert pickle.loads(pickle.dumps(rule(0.1))) == rule(0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("analyze", {}),
        ("run", {"ode": True}),
        ("basins", {"resolution": 8}),
        ("bifurcate", {"vary": {"alpha": (100, 200)}}),
        ("phase", {"vary": {"alpha": (100, 200), "step": (0.001, 0.002)}, "resolution": 2}),
        ("cycles", {"model": "ode", "vary": {"alpha": (100, 200)}, "start": (0, 0)}),
        ("ode", {}),
    ],
)
def test_a_result_survives_pickling(verb, options):
    result = getattr(ss, verb)(ss.Game.from_catalog("quartic-super").with_params(alpha=200), "egm,ogda", **options)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_dict(), str(copy)) == (result.to_dict(), str(result))


def test_an_orbit_that_only_rounding_moves_has_converged():
    game = formula("0.001 (x - 0.7)^2 + (x - 0.7)(y - 0.3)")
    assert run(game, AGDA(0.5), (0.7 + 1e-12, 0.3), budget=2**16).fate == "converges"


def test_memory_that_feeds_back_through_the_game_rests_at_a_solution():
    game = formula("x*y + 2*a*x + 2*a*y - 2*y^2 + 2*b*x*y^2", {"a": 1.54597, "b": 0.00110511})
    (point,) = ss.analyze(game, "alex(step=43.82)", start=(1825.54, -449.33), advice=False).points
    found = point.methods["alex"]
    assert found.reason is None
    assert found.spectral_radius > 1


@pytest.mark.slow
@pytest.mark.parametrize("method", [GDA(0.1), OGDA(0.1)], ids=str)
@pytest.mark.parametrize("span", [(-1, 2), (0, 1)])
def test_a_corner_is_a_boundary_event_whatever_the_range(method, span):
    game = formula("-a x^2/2 + x y - y^2/2 + 0.2x", {"a": 0}).with_bounds({"x": (-1, 1), "y": (-0.5, 0.5)})
    found = [e for e in ss.bifurcate(game, method, vary={"a": span}).bifurcations if e.model == "map"]
    assert [(e.type, e.value) for e in found] == [("boundary", approx(value)) for value in (0.3, 0.6, 0.7)]


def test_curves_of_a_point_beyond_the_default_box():
    game = formula("(x - 15)^2/2 + a (x - 15) y - y^2/2", {"a": 0})
    plane = ss.phase(game, GDA(), vary={"a": (0, 3), "step": (0.1, 1)}, resolution=1)
    ((a, step),) = [curve.values.T for curve in plane.curves if curve.model == "map"]
    assert step == approx(2 / (1 + a**2))


def test_a_curve_that_leaves_a_given_box_says_so():
    game = formula("x^2/2 + (x - 1)^4/40 - a x - y^2/2", {"a": 0})
    options = {"vary": {"a": (0, 300), "step": (0.05, 0.2)}, "resolution": 1}
    boxed, free = ss.phase(game, GDA(), box=(-10, 10), **options), ss.phase(game, GDA(), **options)
    assert "curve-stops" in [note.code for note in boxed.notes]
    (flip,) = [curve for curve in free.curves if curve.type == "flip"]
    assert flip.values[:, 1].min() == approx(0.05)


def test_an_attractor_that_no_start_reaches_is_named():
    game = formula("x^2/2 - 0.05 exp(-((x - 0.95)/0.01)^2) - y^2/2")
    (note,) = ss.basins(game, GDA(0.001), box=(-1, 1), resolution=8).notes
    assert note.details["points"] == [approx([0.94904, 0], abs=1e-5)]


def test_a_cycle_through_a_barrier_says_so():
    game = formula("x^2/2 - y^2/2 - 0.1 log(x) + 2x").with_bounds({"x": (0, 3)})
    assert run(game, GDA(0.1), (1, 0)).through_pole
    assert not run(formula("x y").with_bounds({"x": (-1, 1), "y": (-1, 1)}), GDA(0.5), (1, 0)).through_pole
