import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import CASES, RandomGame, build, iterate, only

import saddlescope as ss

START = np.array([0.3, -0.2, 0.1, 0.4, -0.3])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), CASES)
def test_each_method_matches_a_hand_written_iteration(name, options):
    game = RandomGame(1, shift=1.5)
    run = only(ss.run(game.game(), build(name, 0.03, 2.5, **options), start=START, steps=25).runs)
    np.testing.assert_allclose(run.states, iterate(name, game, START, 0.03, 25, 2.5, **options), atol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppm", "cgd", "ridge"])
def test_large_solves(name):
    game, start = RandomGame(2, 9, 11, 0.2, shift=1.5), np.linspace(-0.3, 0.3, 20)
    run = only(ss.run(game.game(), build(name, 0.05), start=start, steps=10).runs)
    np.testing.assert_allclose(run.states, iterate(name, game, start, 0.05, 10), atol=1e-11)
    verdict = only(ss.analyze(game.game(), build(name, 0.05), start=0 * start, advice=False).points[0].methods)
    step = np.array(
        [iterate(name, game, d, 0.05, 1)[1] - iterate(name, game, -d, 0.05, 1)[1] for d in 1e-5 * np.eye(20)]
    )
    assert verdict.spectral_radius == pytest.approx(np.abs(np.linalg.eigvals(step / 2e-5)).max(), rel=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), [case for case in CASES if case[0] not in ("adam", "rmsprop")])
def test_the_spectral_radius_is_the_growth_of_a_hand_written_iteration(name, options):
    game = RandomGame(3, nonlinear=0, shift=0.3)
    verdict = only(ss.analyze(game.game(), build(name, 0.2, 1.5, **options), advice=False).points[0].methods)
    path = iterate(name, game, START, 0.2, 12, 1.5, **options)
    # The iterates obey a linear recurrence in the last two points, whose roots are the multipliers.
    pairs = np.hstack([path[1:], path[:-1]]) if name in ("ogda", "momentum") else path
    recurrence = np.linalg.lstsq(pairs[:-1], pairs[1:], rcond=1e-15)[0]
    assert verdict.spectral_radius == pytest.approx(np.abs(np.linalg.eigvals(recurrence)).max(), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flow", "gda", "agda", "egm", "momentum", "ppm", "cgd"])
def test_methods_run_unchanged_on_a_jax_game(name):
    def objective(x, y, alpha, key):  # With a key, even a small game stays on JAX.
        return jnp.sum(jnp.log(jnp.cosh(x["w"]))) + alpha * x["w"].sum() * y - y**2 / 2 + x["w"][0] ** 2

    arrays = ss.Game.from_jax(objective, {"w": jnp.array([0.5, -0.25])}, 0.125, {"alpha": 0.7})
    assert arrays.symbolic is None
    formula = ss.Game.from_formula("log(cosh(x1)) + log(cosh(x2)) + 0.7(x1 + x2) y - y^2/2 + x1^2")
    method = build(name, 0.1, 2.0)
    ours, theirs = (only(ss.run(g, method, start=(0.5, -0.25, 0.125), steps=20).runs) for g in (formula, arrays))
    np.testing.assert_allclose(theirs.states, ours.states, atol=1e-11)
    ours, theirs = (
        only(ss.analyze(g, method, start=(0, 0, 0), advice=False).points[0].methods) for g in (formula, arrays)
    )
    assert (theirs.verdict, theirs.ode_verdict) == ("attracting", "attracting")
    assert (theirs.rate, theirs.condition_margin) == pytest.approx((ours.rate, ours.condition_margin), rel=1e-10)
    assert not jax.config.jax_enable_x64


def test_a_failed_inner_solve_is_reported():
    run = only(ss.run(ss.Game.from_formula("-x^3/3 - y^2/2"), ss.methods.PPM(1), start=(1, 1)).runs)
    assert run.fate == "undecided"
    assert "inner solve" in run.reason
    verdict = only(ss.analyze(ss.Game.from_formula("x y"), ss.methods.Ridge(0.1)).points[0].methods)
    assert verdict.verdict == "undecided"


def test_adam_states_what_its_verdict_assumes():
    game = ss.Game.from_formula("x^2/2 - y^2/2")
    verdict = only(ss.analyze(game, ss.methods.RMSprop(0.01, eps=0.1)).points[0].methods)
    assert verdict.stable_steps == [(0, pytest.approx(0.2))]
    assert verdict.ode_verdict is None
    assert any("assumes" in note for note in verdict.notes)


def test_a_users_method_gets_every_analysis():
    @ss.method
    def heun(game, z, step):
        first = game.field(z)
        return -step * (first + game.field(z - step * first)) / 2

    game = ss.Game.from_catalog("quartic-sub")
    verdict = ss.analyze(game, heun(step=0.002)).points[0].methods["heun"]
    mu = 0.002 * (20 + 125j)
    assert verdict.spectral_radius == pytest.approx(abs(1 - mu + mu**2 / 2))
    assert ss.ode(game, heun(step=0.002))((1, 2)) == pytest.approx(-game.field((1, 2)))
    (event,) = [e for e in ss.bifurcate(game, heun(0.002), vary={"alpha": (100, 600)}).bifurcations if e.model == "map"]
    mu = 0.002 * (20 + 1j * event.value)
    assert abs(1 - mu + mu**2 / 2) == pytest.approx(1, abs=1e-12)


def test_a_method_that_moves_at_step_zero_is_told_why_it_has_no_ode():
    @ss.method
    def newtonish(game, z, step):
        return -(0.5 + step) * game.field(z)

    result = ss.analyze(ss.Game.from_formula("x^2/2 - y^2/2"), newtonish(0.1))
    verdict = result.points[0].methods["newtonish"]
    assert (verdict.verdict, verdict.ode_verdict, verdict.spectral_radius) == ("attracting", None, pytest.approx(0.4))
    assert "not the identity" in " ".join(result.notes)


def test_a_method_that_branches_is_refused():
    @ss.method
    def picky(game, z, step):
        return -step * game.field(z) if z[0] > 0 else z

    with pytest.raises(ss.InputError, match="never branches"):
        ss.run(ss.Game.from_formula("x y"), picky(0.1), start=(1, 1))
