"""Array-sized games: pytrees, matrix-free analysis and minibatches."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.integrate
from oracles import CASES, RandomGame, build, iterate, only
from pytest import approx

import saddlescope as ss
from saddlescope.games.gan import smoothed
from saddlescope.methods import AGDA, EGM, GDA


def large(seed, n, m, shift):
    """A random game with a few outlying modes, as real ones have, and the same game in JAX."""
    g, random = RandomGame(seed, n, m, 0.1 / n**0.5, shift=shift), np.random.default_rng(seed)
    g.B = 0.2 * g.B / n**0.5 + np.outer(random.normal(size=n), random.normal(size=m)) * 2 / n
    g.J = np.block([[g.A, g.B], [-g.B.T, g.C]])
    return g, ss.Game.from_jax(g.objective, np.full(n, 0.01), np.full(m, 0.01), {"rho": 0.0})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n", "m"), [("gda", 1100, 900), ("agda", 130, 170), ("egm", 170, 130), ("momentum", 130, 100)]
)
def test_matrix_free_results_against_dense_ones(name, n, m):
    (g, game), s = large(0, n, m, 0.4), 0.2
    (point,) = ss.analyze(game, build(name, s)).points
    found, values, eye = only(point.methods), np.linalg.eigvals(g.J), np.eye(n + m)
    lower = np.block([[0 * g.A, 0 * g.B], [-g.B.T, 0 * g.C]])

    def radius(s):
        if name == "agda":
            return np.abs(np.linalg.eigvals(eye - s * g.J + s * s * lower @ g.J)).max()
        if name == "momentum":
            return max(np.abs(np.roots([1, s * v - 1.5, 0.5])).max() for v in values)
        return np.abs(1 - s * values + (s * values) ** 2 * (name == "egm")).max()

    assert (point.kind, np.abs(point.point).max()) == ("nash", approx(0, abs=1e-12))
    assert found.verdict == ("attracting" if radius(s) < 1 else "unstable")
    assert found.spectral_radius == approx(radius(s), abs=max(3 * found.residual, 1e-12))
    assert found.residual < 0.05 * abs(np.log(radius(s)))
    assert radius(found.stable_steps[0][1]) == approx(1, abs=1e-3)
    if name in ("gda", "egm"):
        G = -g.J + (s / 2 if name == "egm" else -s / 2) * g.J @ g.J
        assert found.condition_margin == approx(np.linalg.eigvalsh(-(G + G.T) / 2)[0], rel=0.05)
        assert found.ode_rate == approx(np.linalg.eigvals(G).real.max(), rel=0.05)
    assert not jax.config.jax_enable_x64


@pytest.mark.slow
def test_an_eigenvalue_that_does_not_converge_is_undecided():
    # Rotations at thousands of speeds, barely damped, lie along the circle too densely to tell apart.
    speeds = np.linspace(0.1, 3, 3000)
    game = ss.Game.from_jax(lambda x, y: (speeds * x) @ y + 1e-9 * (x @ x), np.zeros(3000), np.zeros(3000))
    found = only(ss.analyze(game, AGDA(0.5)).points[0].methods)
    assert found.verdict == "undecided"
    assert "did not converge" in found.reason


@pytest.mark.slow
def test_a_matrix_free_bifurcation_is_that_of_the_small_game_inside():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(150, 150))).Q

    def objective(x, y, alpha):
        x, y = turn @ x, turn.T @ (y - alpha / 100)  # so the point moves with the parameter
        quartic = (x[0] ** 2 - 1) * (x[0] ** 2 - 9) + alpha * x[0] * y[0] - (y[0] ** 2 - 1) * (y[0] ** 2 - 9)
        return quartic + 50 * (x[1:] @ x[1:] - y[1:] @ y[1:])

    game = ss.Game.from_jax(objective, np.zeros(150), np.ones(150), {"alpha": 100})
    found = ss.bifurcate(game, EGM(0.002), vary={"alpha": (100, 200)}).bifurcations
    assert [e.type for e in found] == ["hopf", "neimark-sacker"]
    assert [(e.value, e.lyapunov) for e in found] == [
        approx((142.8285685709, -0.0436241103), rel=1e-7),
        approx((161.6816932594, -0.0172836031), rel=1e-7),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), CASES[:-1])
def test_every_method_runs_on_a_large_game(name, options):
    g, game = large(1, 110, 100, 1.0)
    start = np.random.default_rng(0).uniform(-0.3, 0.3, 210)
    run = only(ss.run(game, build(name, 0.05, **options), start=start, steps=3).runs)
    np.testing.assert_allclose(run.states, iterate(name, g, start, 0.05, 3, **options), atol=1e-9)


@pytest.mark.slow
def test_flax_and_equinox_parameters_as_they_are():
    generator, critic = nn.Dense(2), eqx.nn.MLP(2, "scalar", 3, 1, jnp.tanh, key=jax.random.key(0))
    weights, data = generator.init(jax.random.key(1), jnp.ones(2)), np.arange(8, dtype="float32").reshape(4, 2) / 8

    def objective(weights, critic, data):
        return jax.vmap(critic)(generator.apply(weights, data)).mean()

    game = ss.Game.from_jax(objective, weights, critic, data=data)
    down = jax.grad(objective)(weights, critic, data)
    up = eqx.filter_grad(lambda critic: -objective(weights, critic, data))(critic)
    assert game.field(game.defaults.start) == approx(
        np.concatenate([a.ravel() for a in jax.tree.leaves((down, up))]), abs=1e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize(("mean", "variance"), [(0.3, 1e-4), (-2, 0.49), (1, 0.51), (5, 400)])
def test_the_gans_expectation_over_its_noise(mean, variance):
    def weighted(t):
        return np.logaddexp(0, mean + variance**0.5 * t) * np.exp(-t * t / 2) / (2 * np.pi) ** 0.5

    with jax.enable_x64(True):
        found = float(smoothed(jnp.array(float(mean)), jnp.array(float(variance)))[0])
    assert found == approx(
        scipy.integrate.quad(weighted, -12, 12, points=[-0.25], epsabs=1e-13, limit=500)[0], rel=1e-11
    )


@pytest.mark.slow
def test_the_gan_against_its_two_by_two_blocks():
    images = np.random.default_rng(0).integers(0, 256, (300, 8, 8, 2), dtype=np.uint8)
    images[:, :4] = images[:, :1, :1, :1]
    game, s = ss.Game.from_catalog("gan-one-layer", images).with_params(scale=0.2), 0.2
    c = 0.2**2 * (np.linalg.eigvalsh(np.cov(images.reshape(300, -1).T / 255, bias=True)) + 1) / 4
    values = np.concatenate([np.roots([1, -k, 0.25]) for k in c])
    assert only(ss.analyze(game).points[0].methods).spectral_radius == approx(np.abs(1 - s * values).max(), abs=1e-6)
    (event,) = [e for e in ss.bifurcate(game, vary={"alpha": (0, 0.1)}).bifurcations if e.model == "map"]
    assert event.value == approx(np.roots([s, -(2 - s * c[0]), s / 4 - c[0]]).min(), rel=1e-4)


@pytest.mark.slow
def test_minibatch_runs_are_reproducible_and_average_to_the_fluid_limit():
    game = ss.Game.from_catalog("gan-one-layer", "gaussian:1,2")
    a, b, other = (only(ss.run(game, EGM(0.2), steps=10, batch=10, seed=seed).runs).states for seed in (1, 1, 2))
    assert (a == b).all()
    assert (a != other).any()
    big, fluid = (only(ss.run(game, EGM(0.2), steps=10, batch=batch).runs).states for batch in (200_000, None))
    np.testing.assert_allclose(big, fluid, atol=3e-3)


def noisy_quadratic(size, multiplicative=0.0):
    def objective(x, y, key, batch):
        noise = jax.random.normal(key, (batch, 2, size)).mean(axis=0)
        return (x @ x - y @ y) / 2 + x @ y + x @ noise[0] + multiplicative * (x * x) @ noise[1] / 2

    return ss.Game.from_jax(
        objective, np.ones(size), np.ones(size), expectation=lambda x, y: (x @ x - y @ y) / 2 + x @ y
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), CASES[:-1])
def test_every_method_takes_minibatches(name, options):
    game, method = noisy_quadratic(1), build(name, 0.05, **options)
    big, fluid = (only(ss.run(game, method, steps=5, batch=batch).runs).states for batch in (10_000, None))
    assert 0 < np.abs(big - fluid).max() < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("batch", [10, 100])
def test_the_predicted_cloud_against_simulation(batch):
    game = ss.Game.from_catalog("gan-one-layer", "gaussian:1,2").with_params(alpha=0.3)
    predicted, run = only(ss.cloud(game, batch=batch).clouds), only(ss.run(game, batch=batch).runs)
    assert (run.fate, run.cloud) == ("converges", approx(predicted.size, rel=0.1))


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 20])
def test_the_cloud_against_its_closed_form(size):
    s, batch, strength = 0.3, 4, 2.0
    step = np.eye(2) - s * np.array([[1, 1], [-1, 1]])
    squared = np.kron(step, step) + np.diag([(s * strength) ** 2 / batch, 0, 0, 0])
    expected = (size * np.linalg.solve(np.eye(4) - squared, [s * s / batch, 0, 0, 0])[[0, 3]].sum()) ** 0.5
    found = only(ss.cloud(noisy_quadratic(size, strength), GDA(s), batch=batch, accuracy=expected / 10).clouds)
    assert found.size == approx(expected, rel=0.05)
    assert 300 < found.batch_for_accuracy < 450


@pytest.mark.slow
def test_noise_in_the_jacobian_can_undo_an_attracting_point():
    found = only(ss.cloud(noisy_quadratic(1, 4.0), GDA(0.3), batch=1).clouds)
    assert (found.verdict, found.size) == ("attracting", None)
    assert "mean square grow" in found.reason


@pytest.mark.slow
def test_a_noisy_cycle_is_not_a_cloud():
    def quartic(x, y):
        return (x * x - 1) * (x * x - 9) + 100 * x * y - (y * y - 1) * (y * y - 9)

    def objective(x, y, key, batch):
        return quartic(x, y) + 30 * x * jax.random.normal(key, (batch,)).mean()

    game = ss.Game.from_jax(objective, 1.0, 1.0, expectation=quartic)
    assert only(ss.run(game, EGM(0.002), batch=10).runs).fate == "cycles"


@pytest.mark.slow
def test_noise_in_the_jacobian_counts_where_no_kick_points():
    def objective(x, y, data):
        return data.mean() * x[0] ** 2 / 2 + (x[1:] @ x[1:] - y @ y) / 2

    game = ss.Game.from_jax(objective, np.ones(20), np.ones(20), data=np.array([-4.0, 6.0]))
    assert "mean square grow" in only(ss.cloud(game, GDA(0.45), batch=1).clouds).reason


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 110])
def test_a_kink_in_a_jax_game_is_undecided(size):
    game = ss.Game.from_jax(lambda x, y: (x @ x - y @ y) / 2 - jax.nn.relu(x).sum(), np.zeros(size), np.zeros(size))
    assert only(ss.analyze(game, GDA(0.1), start=np.zeros(2 * size)).points[0].methods).verdict == "undecided"


@pytest.mark.slow
def test_newton_krylov_on_a_pure_rotation():
    speeds = np.linspace(0.01, 1, 110)
    game = ss.Game.from_jax(lambda x, y: x @ (speeds * y), np.full(110, 0.1), np.full(110, 0.1))
    assert np.abs(ss.analyze(game, GDA(0.1)).points[0].point).max() < 1e-10


@pytest.mark.slow
def test_a_jump_in_the_jacobian_is_undecided():
    game = ss.Game.from_jax(
        lambda x, y: 0.2 * x @ x - (jax.nn.relu(x) ** 2).sum() + 0.1 * x @ y - y @ y, np.zeros(110), np.zeros(110)
    )
    found = only(ss.analyze(game, GDA(0.1)).points[0].methods)
    assert (found.verdict, found.reason) == ("undecided", "the Jacobian jumps here")


@pytest.mark.slow
@pytest.mark.parametrize(("statistic", "fair"), [(jnp.mean, True), (jnp.std, False), (lambda a: a.sum() / 300, False)])
def test_no_cloud_is_predicted_from_biased_minibatches(statistic, fair):
    rows = 1 + np.random.default_rng(0).normal(size=300)
    game = ss.Game.from_jax(lambda x, y, data: (x - statistic(data)) ** 2 + x * y / 2 - y * y, 0.0, 0.0, data=rows)
    found = only(ss.cloud(game, GDA(0.002), batch=32).clouds)
    assert (found.size is not None, "biased" in (found.reason or "")) == (fair, not fair)
