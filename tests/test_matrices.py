"""Games whose matrices stay matrices, spectra taken block by block, and rates towards a continuum."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from oracles import only
from pytest import approx

import saddlescope as ss
from saddlescope.games import vector_formula
from saddlescope.methods import AGDA, BUILT_IN, EGM, GDA, OGDA
from saddlescope.systems import algebra, primary
from saddlescope.systems.orbits import Stepper


def matrix(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns)) / np.sqrt(columns)


def verdict(game, method, **options):
    (point,) = ss.analyze(game, method, advice=False, **options).points
    return point, only(point.methods)


def egm_radius(sizes, step):
    return np.sqrt(1 - (step * sizes) ** 2 + (step * sizes) ** 4).max()


def test_the_rate_and_the_steps_towards_a_line_of_solutions():
    game = ss.Game.from_formula("x1*y1 + 2x2*y2 + x3*y1")
    found = ss.analyze(game, [EGM(0.1), OGDA(0.1), GDA(0.1)]).to_dict()["points"][0]["methods"]
    assert found["egm"]["transverse_radius"] == approx(0.990152, abs=1e-6)
    assert found["egm"]["transverse_steps"] == [[0, approx(0.5)]]
    assert found["ogda"]["reason_code"] == "drawn-to-continuum"
    assert found["ogda"]["transverse_steps"] == [[0, approx(1 / (2 * np.sqrt(3)))]]
    assert found["gda"]["transverse_steps"] == []
    assert verdict(ss.Game.from_formula("x*y"), EGM(0.1))[1].transverse_radius is None


def test_a_mode_that_j_is_silent_on_has_no_steps():
    _, found = verdict(ss.Game.from_formula("x1^4 + 0*x2 - y^2"), GDA(0.1), start=[0, 0, 0])
    assert (found.verdict, found.transverse_steps) == ("undecided", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "columns", "rank"),
    [(40, 40, 40), (45, 30, 30), (30, 45, 20), pytest.param(130, 150, 130, marks=pytest.mark.slow)],
)
def test_bilinear_games_have_the_closed_forms(rows, columns, rank):
    a = matrix(rows, rank) @ matrix(rank, columns, 1)
    sizes = np.linalg.svd(a, compute_uv=False)[:rank]
    params = {"A": a, "b": a @ np.ones(columns) / 9, "c": a.T @ np.ones(rows) / 9}
    game = ss.Game.from_formula("x'Ay - b'x - c'y", params)
    point, egm = verdict(game, EGM(0.1))
    assert np.abs(game.field(point.point)).max() < 1e-12
    assert point.continuum == rows + columns - 2 * rank
    radius, steps = (
        (egm.transverse_radius, egm.transverse_steps) if point.continuum else (egm.spectral_radius, egm.stable_steps)
    )
    assert egm.verdict == ("neutral" if point.continuum else "attracting")
    assert 1 - radius == approx(1 - egm_radius(sizes, 0.1), rel=1e-5)
    assert steps == [(0, approx(1 / sizes[0]))]
    _, gda = verdict(game, GDA(0.1))
    assert (gda.verdict, gda.cause) == ("unstable", "rotation")
    assert gda.spectral_radius == approx(np.hypot(1, 0.1 * sizes[0]))
    assert verdict(game, AGDA(0.1))[1].verdict == "neutral"


@ss.method
def favours_the_first(game, z, step):
    return -step * game.field(z) * (1 + (np.arange(z.shape[0]) == 0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [AGDA(0.3, ratio=2), OGDA(0.2), BUILT_IN["ppm"](0.5), BUILT_IN["flow"](), favours_the_first(0.1)], ids=str
)
def test_blocks_agree_with_the_whole_matrix(method, monkeypatch):
    game = ss.Game.from_formula("x'Ay + 0.2norm(x)^2 - norm(A y)^2/9 + y'y/50", {"A": matrix(8, 10)})
    point, blocks = verdict(game, method)
    monkeypatch.setattr(algebra, "_MOST_UNSPLIT", 100)
    whole_point, whole = verdict(game, method)
    assert point.kind == whole_point.kind
    assert np.sort(point.eigenvalues.real) == approx(np.sort(whole_point.eigenvalues.real))
    for name in ("verdict", "cause", "ode_verdict", "condition"):
        assert getattr(blocks, name) == getattr(whole, name), name
    assert np.ravel(blocks.stable_steps or []) == approx(np.ravel(whole.stable_steps or []))
    for name in ("rate", "ode_rate", "condition_margin"):
        assert getattr(blocks, name) == approx(getattr(whole, name), abs=1e-10), name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flow", "agda", "ogda", "ppm", "adam", "consensus", "cgd"])
def test_whole_matrices_agree_with_their_entries(name, monkeypatch):
    text = "x'Ay + norm(x - b)^2 + sum(softplus(x)) - sum(y^4) - y'(t A'A - B/9)y + A[1,2] x1 log(2 + y2)"
    params = {"A": matrix(4, 3), "B": matrix(3, 3), "b": np.arange(4) / 9, "t": 0.5}
    scalars = ss.Game.from_formula(text, params)
    monkeypatch.setattr(vector_formula, "MAX_WRITTEN_OUT", 0)
    whole = pickle.loads(pickle.dumps(ss.Game.from_formula(text, params)))
    assert whole.symbolic is None
    assert np.isnan(whole.field(np.full(7, -3))).all()
    method, z = BUILT_IN[name](0.05), np.linspace(-0.3, 0.4, 7)
    w = primary(scalars, method).start(z)
    assert primary(whole, method).jacobian(w) == approx(primary(scalars, method).jacobian(w), rel=1e-9, abs=1e-12)
    ends = [Stepper(primary(game, method), z).path(w, 5) for game in (whole, scalars)]
    assert ends[0] == approx(ends[1], abs=1e-10)


@pytest.mark.slow
def test_a_large_game_needs_no_jax():
    script = """
import sys, numpy as np, saddlescope as ss
random = np.random.default_rng(0)
a, p = random.normal(size=(2, 110, 110)) / 11
game = ss.Game.from_formula("x'Ay + norm(P x)^2/2 + x'x/2 - y'y/2", {"A": a, "P": p})
found = ss.analyze(game, ss.methods.GDA(0.1)).points[0].methods["gda"]
jacobian = np.block([[p.T @ p + np.eye(110), a], [-a.T, np.eye(110)]])
assert abs(found.spectral_radius - np.abs(1 - 0.1 * np.linalg.eigvals(jacobian)).max()) < 1e-4
assert ss.run(game, ss.methods.GDA(0.1), start=np.ones(220)).runs["gda"].fate == "converges"
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_regular_linear_game_is_proved_to_have_one_point():
    a = matrix(30, 30)

    def complete(text, **params):
        return ss.analyze(ss.Game.from_formula(text, {"A": a, **params}), EGM(0.1), advice=False).complete

    assert complete("x'Ay - t*norm(x)^2/2", t=0.3)
    # Floating point sees a regular J in both, but the first has exactly none, and the second has other points.
    assert not complete("(t + u - v) x'Ay", t=0.1, u=0.2, v=0.3)
    assert not complete("x'Ay + x1^3 y1", t=0.3)


@pytest.mark.slow
def test_a_crowded_spectrum_without_blocks_is_decided():
    a, b = matrix(105, 105), np.linspace(-1, 1, 105)
    game = ss.Game.from_formula("x'Ay + x1^2 + b'x", {"A": a, "b": b})
    jacobian = np.block([[2 * np.diag(np.eye(105)[0]), a], [-a.T, 0 * a]])
    point, found = verdict(game, EGM(0.1))
    steps = 0.1 * np.linalg.eigvals(jacobian)
    assert point.point == approx(np.linalg.solve(jacobian, -np.r_[b, 0 * b]), abs=1e-8)
    assert found.verdict == "attracting"
    assert found.rate == approx(np.log(np.abs(1 - steps + steps**2).max()), rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("bounds", [{"x": (0.1, 1)}, {"x": (5, 6), "y": (-1e-4, 1e-4)}], ids=["some held", "all held"])
def test_a_large_game_on_its_bounds(bounds):
    game = ss.Game.from_formula("x'Ay + norm(x)^2/5 - norm(y)^2/5", {"A": matrix(110, 100)}).with_bounds(bounds)
    point, found = verdict(game, GDA(0.1))
    assert (point.kind, found.verdict) == ("nash", "attracting")


@pytest.mark.slow
def test_a_prox_term_counts_in_a_game_that_has_blocks(cli, tmp_path):
    a = matrix(9, 9)
    np.save(tmp_path / "a.npy", a)
    options = ["--set", f"A={tmp_path / 'a.npy'}", "--prox", "x=x^2", "--method", "gda", "--step", "0.1", "--json"]
    (point,) = json.loads(cli("analyze", "x'Ay - y'y", *options)[1])["points"]
    step = np.block([[np.eye(9) / 1.2, -0.1 * a / 1.2], [0.1 * a.T, 0.8 * np.eye(9)]])
    assert point["methods"]["gda"]["spectral_radius"] == approx(np.abs(np.linalg.eigvals(step)).max())
