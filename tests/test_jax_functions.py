"""However a JAX function is read, as scalars or by JAX itself, F is JAX's gradient and J is F's true slope."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import stop_gradient
from oracles import only

import saddlescope as ss
from saddlescope.systems.linear import field_jacobian

A = np.random.default_rng(0).normal(size=(3, 3))
NETWORK = eqx.nn.MLP(3, "scalar", 4, 2, jax.nn.softplus, key=jax.random.key(0))


@jax.custom_jvp
def rounded(t):
    return jnp.round(t)


@jax.custom_jvp
def relu(t):
    return jnp.sinh(t)


rounded.defjvp(lambda t, dt: (rounded(*t), dt[0]))
relu.defjvp(lambda t, dt: (relu(*t), jnp.cosh(*t) * dt[0]))

PLAIN = [
    lambda x, y: x @ A @ y + jnp.sum(x**4) / 3 - jnp.linalg.norm(y) ** 3 + jnp.einsum("i,ij,j", x, A[::-1], x),
    lambda x, y: jnp.mean(jax.nn.log_sigmoid(x * y) + jax.nn.sigmoid(x) * jnp.logaddexp(x, y) + jax.nn.gelu(y)),
    lambda x, y: jnp.stack([x, y]).T[1:, ::-1].prod() + jnp.concatenate([x, jnp.ones(2), y])[np.array([6, 0, 3])] @ y,
    lambda x, y: jnp.where(x > y, jnp.sin(x), x * y).sum() + jnp.max(jnp.outer(x, y)) + jax.nn.relu(x) @ jnp.abs(y),
    lambda x, y: jnp.where(np.array([True, False, True]), x, y**2) @ jnp.roll(y, 1) + jnp.pad(x, 1)[:3] @ jnp.exp(y),
    lambda x, y: NETWORK(x * y) + x @ jax.random.normal(jax.random.key(1), (3,), "float32") * jax.lax.rsqrt(1 + y @ y),
]
INTRICATE = [
    lambda x, y: jax.nn.logsumexp(x * y) + jax.nn.softmax(x) @ y,
    lambda x, y: jax.jit(lambda x, y: x @ stop_gradient(y * x))(x, y) + stop_gradient(x) @ y**2,
    lambda x, y: jax.lax.scan(lambda c, t: (jnp.tanh(c * t) + stop_gradient(c), None), y.sum(), x)[0],
    lambda x, y: (x + stop_gradient(jnp.round(x) - x)) ** 2 @ y,
    lambda x, y: relu(x) @ y,
    lambda x, y: (x[jnp.arange(3) + 1] ** 2) @ y,
    lambda x, y: jnp.linalg.slogdet(A + jnp.outer(x, y))[1] + jnp.cumsum(x) @ y,
    lambda x, y: x[:0].sum() + x @ y,
]


@pytest.mark.slow
@pytest.mark.parametrize("objective", PLAIN + INTRICATE, ids=range(len(PLAIN + INTRICATE)))
def test_the_field_and_its_slope(objective):
    game, z = ss.Game.from_jax(objective, np.ones(3), np.ones(3)), np.random.default_rng(1).normal(size=6)
    assert (game.symbolic is not None) == (objective in PLAIN)
    with jax.enable_x64(True):
        down, up = map(np.array, jax.grad(objective, (0, 1))(jnp.array(z[:3]), jnp.array(z[3:])))
    np.testing.assert_allclose(game.field(z), np.r_[down, -up], rtol=1e-12, atol=1e-14)
    slopes = [(game.field(z + h) - game.field(z - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(field_jacobian(game)(z, game.values), np.transpose(slopes), atol=1e-7)


@pytest.mark.slow
def test_stop_gradient_does_not_hide_the_rotation():
    game = ss.Game.from_jax(
        lambda x, y: (x * stop_gradient(y) + x * x / 20, y * y / 20 - stop_gradient(x) * y), 1.0, 1.0
    )
    found = only(ss.analyze(game, ss.methods.GDA(0.5), advice=False).points[0].methods)
    assert (found.verdict, found.spectral_radius) == ("unstable", pytest.approx(abs(1 - 0.5 * (0.1 + 1j))))


def test_a_custom_derivative_that_is_not_true_is_refused():
    with pytest.raises(ss.InputError, match="custom derivative of rounded"):
        ss.Game.from_jax(lambda x, y: rounded(x) ** 2 * y + x * x, 0.8, 1.0)


def test_a_small_game_gets_what_a_formula_gets():
    game = ss.Game.from_jax(lambda x, y, α: α * x * y + x**2 - y**2, 1.0, 1.0, {"α": 3})
    assert ss.ode(game, "flow").to_dict()["rhs"] == ["-alpha*y - 2*x", "alpha*x - 2*y"]
