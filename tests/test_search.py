"""`analyze`'s list of points is complete or says so, a default box hides nothing, and digits are earned."""

from dataclasses import replace
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy.optimize import brentq, fsolve

import saddlescope as ss
from saddlescope.verbs.inputs import box_for
from saddlescope.views.words import earned

formula, GDA = ss.Game.from_formula, ss.methods.GDA
WELL = "(x^2-y^2)/20 - exp(-5*((x-2)^2+(y-5)^2))"
ALL, MORE = "These are all the points in the box.", "There may be more points"


def analysed(game, **options):
    return ss.analyze(formula(game) if isinstance(game, str) else game, GDA(0.01), advice=False, order=0, **options)


def lead(result):
    return str(result).split("\n\n")[0]


def attracting(result):
    return sorted(tuple(p.point) for p in result.points if p.methods["gda"].verdict == "attracting")


def test_the_points_of_a_narrow_well_are_found(ask):
    answer = ask("analyze", WELL, "--method", "gda", "--step", 0.01)
    assert answer["complete"] is True and answer["not_excluded"] == [] and len(answer["points"]) == 3
    assert "all-points-in-box" in answer["note_codes"]
    result = analysed(WELL)
    assert np.allclose(attracting(result), [(0, 0), (1.788574, 5.670278)], atol=1e-6)
    assert ALL in str(result) and MORE not in str(result)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_wells_have_every_point_that_a_local_search_finds(seed):
    random = np.random.default_rng(seed)
    centres, sharpness = random.uniform(-7, 7, (3, 2)).round(2), random.integers(3, 40, 3)

    def gradient(z):
        wells = np.exp(-sharpness * ((z - centres) ** 2).sum(axis=1))
        return z * [0.1, -0.1] + 2 * (sharpness * wells) @ (z - centres)

    wells = "".join(f" - exp(-{k}*((x-({a}))^2+(y-({b}))^2))" for k, (a, b) in zip(sharpness, centres, strict=True))
    result = analysed("(x^2-y^2)/20" + wells)
    ends = [fsolve(gradient, z, full_output=True)[0] for c in centres for z in c + 0.3 * random.normal(size=(40, 2))]
    listed = np.array([p.point for p in result.points])
    assert result.complete and len(listed) == 7
    assert all(np.abs(listed - z).max(axis=1).min() < 1e-6 for z in ends if np.abs(gradient(z)).max() < 1e-10)


def test_without_a_formula_the_search_is_long_and_the_lead_warns():
    result = analysed(replace(formula(WELL), symbolic=None))
    assert not result.complete and len(result.points) == 3
    assert MORE in lead(result) and ALL not in str(result)


@pytest.mark.slow
@pytest.mark.parametrize("text", ["x^3 - y^2", "(x - y)^2", "sin(3x) + sin(3y)"], ids=["flat", "line", "too many"])
def test_an_unproved_or_shortened_list_is_not_complete(text):
    result = analysed(text, box=(-10, 10))
    assert result.points and not result.complete and MORE in lead(result) and ALL not in str(result)


def test_a_start_claims_nothing_of_the_box():
    result = analysed(WELL, start=(0, 0))
    assert not result.complete and not result.searched and ALL not in str(result)


def test_an_empty_box_is_proved_so():
    result = analysed("x + x^3 - y^2")
    assert result.complete and not result.points and lead(result) == "There is no stationary point in the box."


def test_a_point_on_a_kink_is_in_a_complete_list():
    result = analysed("abs(x + y - 1) + x^2/4 - y^2")
    assert result.complete and np.allclose([p.point for p in result.points], [(4 / 3, -1 / 3)])
    assert result.points[0].methods["gda"].verdict == "undecided"


def test_points_beyond_the_default_box_are_listed_and_marked():
    text = "-x^2/2 + x^4/900 + 0.1*x*y - y^2/2"
    result, x = analysed(text), (0.99 * 225) ** 0.5
    assert np.allclose(attracting(result), [(-x, -x / 10), (x, x / 10)])
    assert result.complete and [p.in_box for p in result.points] == [True, False, False]
    assert "beyond the default box. There may be others there" in str(result).replace("\n ", "")
    assert len(analysed(text, box=(-10, 10)).points) == 1


@pytest.mark.slow
@pytest.mark.parametrize("place", [11, -3000, 5e8])
@pytest.mark.parametrize("provable", [True, False])
def test_a_far_point_is_found(place, provable):
    game = formula(f"(x - ({place}))^2 + (x - ({place}))^4 - y^2")
    (point,) = analysed(game if provable else replace(game, symbolic=None)).points
    assert np.allclose(point.point, (place, 0)) and not point.in_box


def test_a_narrow_well_beyond_the_default_box_is_found():
    assert len(analysed("(x^2-y^2)/200 - exp(-5*((x-32)^2+(y-15)^2))").points) == 3


@pytest.mark.parametrize(
    ("bounds", "side"),
    [
        ((0, 100), (0, 100)),
        ((-1.5, np.inf), (-1.5, 10)),
        ((5, np.inf), (5, 15)),
        ((300, np.inf), (300, 600)),
        ((-np.inf, -300), (-600, -300)),
        ((-np.inf, 40), (-10, 40)),
        ((0, 1e300), (0, 10)),
    ],
)
def test_bounds_set_the_box(bounds, side):
    assert box_for(formula("x y").with_bounds({"x": bounds}), None).T.tolist() == [list(side), [-10, 10]]


def test_basins_cover_the_bounds():
    game = formula("x^2*(x-30)^2/400 - x/2 + 0.1*x*y - y^2").with_bounds({"x": (0, 100)})
    result = ss.basins(game, GDA(0.1), resolution=64)
    wells = [brentq(lambda x: x * (x - 30) * (x - 15) / 100 - 0.5 + x / 200, *ends) for ends in ((0, 5), (25, 35))]
    assert result.box.tolist() == [[0, 100], [-10, 10]]
    assert np.allclose(sorted(a.point[0] for a in result.attractors if a.fate == "converges"), wells)


@pytest.mark.slow
def test_a_report_on_bounds_far_from_the_origin():
    game = formula("(x-20)^2 - (y-30)^2").with_bounds({"x": (15, 25), "y": (25, 35)})
    result = ss.report(game, GDA(0.1))
    (everywhere,) = result.shares["gda"].attractors
    assert result.analysis.complete and everywhere.fraction == 1 and np.allclose(everywhere.point, (20, 30))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_errors_cover_the_exact_points(seed):
    """F is a polynomial with known rational zeros, multiplied out so that rounding has cancellation to work on."""
    random = np.random.default_rng(seed)
    roots = [Fraction(int(k), 7) for k in random.choice(np.arange(-60, 60), 4, replace=False)]
    roots += [roots[0] + Fraction(1, 1000)] if seed % 2 else [roots[0]] * (1 + seed // 4)
    coefficients = np.poly(np.array(roots, dtype=object))[::-1]
    field = " + ".join(f"({c.numerator}/{c.denominator}) x^{k}" for k, c in enumerate(map(Fraction, coefficients)))
    result = analysed(ss.Game.from_field(f"{field}; y - x/3"))
    assert result.complete == bool(seed % 2)
    for root in roots:
        misses = [max(abs(Fraction(p.point[0]) - root), abs(Fraction(p.point[1]) - root / 3)) for p in result.points]
        assert min(misses) <= result.points[np.argmin(misses)].error < 0.01


def test_errors_cover_a_transcendental_point():
    (point,) = analysed("exp(x) + x^2/2 - (y - x)^2/2").points
    with mpmath.workdps(40):
        assert max(abs(mpmath.mpf(v) + mpmath.lambertw(1)) for v in point.point) <= point.error < 1e-13


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (10000.001, 1e-11, "10000.001"),
        (0.1 + 0.2, 1e-15, "0.3"),
        (2**0.5, 1e-15, "1.414214"),
        (0.9999931, 1e-4, "1"),
        (1.2345678, 1e-4, "1.2346"),
        (3e-9, 1e-7, "0"),
        (8.756511e-27, 1e-40, "8.756511e-27"),
        (123456789.5, 0, "1.234568e+08"),
    ],
)
def test_digits_are_earned(value, error, text):
    assert earned(value, error) == text


def test_neighbours_are_told_apart():
    text = str(analysed(ss.Game.from_field("(x - 1.23456781) (x - 1.23456782); y")))
    assert "(1.23456781, 0)" in text and "(1.23456782, 0)" in text
    assert "(10000.001, 0)" in lead(analysed("(x - 10000.001)^2 - y^2"))
