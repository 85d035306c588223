"""Proved lists of points and covers of curves, against exact answers and against searches that share no code."""

from dataclasses import replace
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy.optimize import brentq, fsolve

import saddlescope as ss
from saddlescope.engines.terms import Unprovable
from saddlescope.numerics import elementary
from saddlescope.numerics.intervals import Interval
from saddlescope.proofs import paving
from saddlescope.proofs.curves import cover_curves
from saddlescope.proofs.points import prove_points

formula = ss.Game.from_formula


def cube(game, low=-10.0, high=10.0):
    return np.outer([low, high], np.ones(game.size))


def census(game, **options):
    return prove_points(game, game.values, cube(game), **options)


def places(found):
    return np.array(sorted(tuple(zero.point) for zero in found.zeros))


@pytest.mark.parametrize(
    ("name", "exact", "sizes"),
    [
        ("exp", mpmath.exp, (-20, 2.8)),
        ("log", mpmath.log, (-300, 300)),
        ("log", mpmath.log, (-0.3, 0.3)),
        ("sin", mpmath.sin, (-20, 20)),
        ("cos", mpmath.cos, (-1, 2)),
        ("softplus", lambda t: mpmath.log1p(mpmath.exp(t)), (-5, 3)),
    ],
)
def test_series_hold_the_exact_value(name, exact, sizes):
    random = np.random.default_rng(0)
    x = 10 ** random.uniform(*sizes, 400) * (1 if name == "log" else random.choice([-1, 1], 400))
    found = getattr(elementary, name)(Interval(x))
    with mpmath.workdps(60):
        assert all(low <= exact(t) <= high for t, low, high in np.c_[x, found.low, found.high].tolist())
    assert (found.radius <= 2e-14 * np.maximum(np.abs(x), 1) * np.maximum(found.largest, 1)).all()


def test_a_sine_holds_its_crests():
    random = np.random.default_rng(0)
    low = random.uniform(-20, 20, 500)
    high = low + random.uniform(0, 7, 500)
    found, sampled = elementary.sin(Interval(low, high)), np.sin(np.linspace(low, high, 2000))
    assert (found.low <= sampled).all() and (sampled <= found.high).all()
    assert np.allclose([found.low, found.high], [sampled.min(axis=0), sampled.max(axis=0)], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "bounds", "points"),
    [
        ("x^4 - y^4", {}, [(0, 0)]),
        ("exp(-50 (x^2 + y^2))", {}, [(0, 0)]),
        ("x^3/3 - 1e-20 x - y^2", {}, [(-1e-10, 0), (1e-10, 0)]),
        ("(x - 10)^2 - (y + 10)^2", {}, [(10, -10)]),
        ("x + 1/x - y^2", {}, [(-1, 0), (1, 0)]),
        ("x log(x) - y^2", {}, [(np.exp(-1), 0)]),
        ("x - 2 sqrt(x) - y^2", {}, [(1, 0)]),
        ("0.3 x - x^0.3 - y^2", {"x": (0, np.inf)}, [(1, 0)]),
        ("x^2 + abs(x + y - 5) - y^2", {}, [(0.5, -0.5)]),
        ("x - log(x) + x y - y^2", {"x": (0, np.inf)}, [(3**0.5 - 1, (3**0.5 - 1) / 2)]),
        ("-log(x - 0.1) - log(0.7 - x) - y^2", {"x": (0.1, 0.7)}, [(0.4, 0)]),
        ("x log(x) + 59 x - y^2", {"x": (0, 1)}, [(np.exp(-60), 0)]),
        ("x^2 + x y - y^2", {"x": (0, np.inf)}, [(0, 0)]),
        ("x y + x + y", {"x": (0, 1), "y": (0, 1)}, [(0, 1)]),
        ("-x^2 - y^2", {"x": (-0.1, 0.3)}, [(-0.1, 0), (0, 0), (0.3, 0)]),
        ("abs(x - 1) - y^2", {}, [(1, 0)]),
        ("x^2/2 - abs(x) - abs(y - x)", {}, [(-1, -1), (0, 0), (1, 1)]),
        ("max(x + y, 1 - x) - y^2", {}, [(0.375, 0.25)]),
        ("x + y^2", {}, []),
        ("x^2 - y^2", {"x": (20, 30)}, []),
    ],
)
def test_known_lists_are_proved(text, bounds, points):
    found = census(formula(text).with_bounds(bounds))
    assert found.complete and len(found.zeros) == len(points)
    assert np.allclose(places(found), points, rtol=1e-12, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "bounds", "hidden"),
    [
        ("x^3 - y^2", {}, (0, 0)),
        ("x^2 x/x - y^2", {}, (0, 0)),
        ("sqrt(x) - y^2", {"x": (0, 1)}, (0, 0)),
        ("sqrt(x^2 + y^2)", {}, (0, 0)),
        ("(x^2 + y^2 - 4)^2", {}, (1.2, 1.6)),
        ("(x + 3)^sqrt(4) - y^2", {}, (-3, 0)),
        ("(x^3/3 - 4x)^a - y^2", {}, (2, 0)),
    ],
)
def test_a_point_that_is_not_proved_is_not_excluded(text, bounds, hidden):
    game = formula(text, {"a": 1.5} if "^a" in text else {}).with_bounds(bounds)
    found = prove_points(game, game.values + 0.5, cube(game), work=2e7)
    assert any(((gap.box[:, 0] <= hidden) & (hidden <= gap.box[:, 1])).all() for gap in found.gaps)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_point_that_scipy_finds_is_missing(seed):
    random = np.random.default_rng(seed)
    waves, centre = random.normal(size=(2, 2)).round(2), random.normal(size=2).round(2)

    def gradient(z):
        bump = -6 * (z - centre) * np.exp(-3 * ((z - centre) ** 2).sum())
        return z * [0.2, -0.2] + np.cos(waves @ z) @ waves + bump

    text = "x^2/10 - y^2/10 + exp(-3 ((x - {})^2 + (y - {})^2))".format(*centre)
    found = census(formula(text + "".join(f" + sin(({a}) x + ({b}) y)" for a, b in waves)))
    assert found.complete and max(np.abs(gradient(z)).max() for z in places(found)) < 1e-12
    ends = [fsolve(gradient, start, full_output=True)[0] for start in random.uniform(-8, 8, (150, 2))]
    ends = [z for z in ends if np.abs(gradient(z)).max() < 1e-9 and np.abs(z).max() < 10]
    assert ends and all(np.abs(places(found) - z).max(axis=1).min() < 1e-6 for z in ends)


def test_other_parameter_values_share_their_graphs():
    game = formula("x^3/3 - a x - y^2", {"a": 1})
    for a in 2, 0.1, 7:
        found = prove_points(game, np.array([a], dtype=float), cube(game))
        assert found.complete and len(found.zeros) == 2
        for zero in found.zeros:
            x, error = abs(Fraction(zero.point[0])), Fraction(zero.error[0])
            assert (x - error) ** 2 < Fraction(str(a)) < (x + error) ** 2 and error < 1e-13
    assert prove_points(game, np.array([-1.0]), cube(game)).zeros == []


@pytest.mark.slow
def test_a_linear_game_is_settled_at_any_size():
    random = np.random.default_rng(0)
    matrix, target = random.normal(size=(25, 25)), random.normal(size=25)
    found = census(ss.Game.from_function(lambda x, y: (x - target) @ matrix @ y, np.zeros(25), np.zeros(25)))
    assert found.complete and np.allclose(places(found), [np.r_[target, np.zeros(25)]], atol=1e-11)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("(x^2 + y^2 - 4)^2", "search-met-continuum"),
        (" + ".join(f"sin(x{i} y{i % 8 + 1} + x{i % 8 + 1})" for i in range(1, 9)), "search-stopped"),
    ],
)
def test_hopeless_searches_give_up_early(text, code, caplog):
    with caplog.at_level("DEBUG", paving.__name__):
        found = census(formula(text))
    assert found.gaps[0].reason.code == code and caplog.records[-1].args[-1] < paving.WORK / 10


def test_a_game_without_a_formula_is_refused_with_a_code():
    with pytest.raises(Unprovable) as caught:
        census(replace(formula("x y"), symbolic=None))
    assert caught.value.reason.code == "proof-needs-formula"


def covered(text, ends, bounds=None):
    game = ss.Game.from_field(text, {"a": 0}).with_bounds(bounds or {})
    return cover_curves(game, game.values, 0, ends, cube(game))


def test_a_small_closed_curve_is_found_beside_a_followed_one():
    cover = covered("x ((x - 3)^2 + (a - 3.3)^2 - 0.01); y - x", (0, 10))
    line = np.array([[0, 0, 0], [0, 0, 10.0]])
    angles = np.linspace(0, 2 * np.pi, 12)
    circle = np.c_[3 + 0.1 * np.cos(angles), 3 + 0.1 * np.cos(angles), 3.3 + 0.1 * np.sin(angles)]
    seeds = cover.without([line]).points
    assert not cover.gaps and len(seeds)
    assert np.allclose(np.hypot(seeds[:, 0] - 3, seeds[:, 2] - 3.3), 0.1, atol=1e-10)
    assert len(cover.without([line, circle[:6]]).points) and not len(cover.without([line, circle]).points)


def test_a_close_neighbour_is_not_taken_for_the_followed_curve():
    cover = covered("(x - a) (x - a - 0.01); y", (0, 1))
    seeds = cover.without([np.array([[0, 0, 0], [1, 0, 1.0]])]).points
    assert not cover.gaps and len(seeds) and np.allclose(seeds[:, 0] - seeds[:, 2], 0.01)


def test_only_the_crossing_of_a_pitchfork_is_left():
    (gap,) = covered("x^3 - (a - 0.3) x; y + x", (-1, 2)).gaps
    assert np.allclose(gap.box, [[0], [0], [0.3]], atol=1e-3) and gap.reason.code == "gap-degenerate"


def test_a_curve_is_covered_onto_a_bound():
    cover = covered("x + x^3 - a; y - x", (-3, 3), {"x": (-1, 1)})
    a = np.linspace(-3, 3, 31)
    x = np.clip([brentq(lambda t, b=b: t + t**3 - b, -2, 2) for b in a], -1, 1)
    assert not cover.gaps and len(cover.without([]).points) and not len(cover.without([np.c_[x, x, a]]).points)
