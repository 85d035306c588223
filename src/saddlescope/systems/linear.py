"""A system linearised at a stationary point of its game.

There, a smooth method sees the game only through J. So a game that is costly to differentiate is swapped for
the linear game with the same J, and an ODE of any order comes down to a power series of matrices.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..engines.base import Array, Compiled
from ..engines.graph import GRAPH
from ..engines.matrices import MATRICES
from ..games.game import Game
from ..numerics.arrays import Floats
from . import Flow, Map, System, shared, stage


def field_jacobian(game: Game, parameters: bool = False) -> Compiled:
    """J(z, values), or the derivatives of F with respect to the parameters."""

    def jacobian(z: Array, p: Array) -> Array:
        if parameters:
            return game.engine.jacobian(lambda q: game.raw_field.trace(z, q), p)
        return game.engine.jacobian(lambda t: game.raw_field.trace(t, p), z)

    sizes = game.size, len(game.params)
    return shared(game, ("J", parameters), lambda: game.engine.compile(jacobian, *sizes, matrix=True))


def field_product(game: Game) -> Compiled:
    """(z, values, v) → J v."""

    def product(z: Array, p: Array, v: Array) -> Array:
        return game.engine.jvp(lambda t: game.raw_field.trace(t, p), z, v)

    return shared(game, "Jv", lambda: game.engine.compile(product, game.size, len(game.params), game.size))


@cache
def linear_game(size: int, n_min: int) -> Game:
    """F = J(z − z*), whose parameters are z* and then the rows of J."""
    engine = GRAPH if size <= 8 else MATRICES

    def field(z: Array, p: Array) -> Array:
        return p[size:].reshape((size, size)).T @ (z - p[:size])

    params = dict.fromkeys(map(str, range(size + size**2)), 0.0)
    names = [f"z{i}" for i in range(size)]
    return Game("J z", "field", names, n_min, params, engine, engine.compile(field, size, len(params)))


def on_linear_game(system: System, z: Floats, jacobian: Floats, n_min: int) -> System:
    """The system's method on the game with this J at z. Any of them may be a batch."""
    size = z.shape[-1]
    parts = [z, jacobian.reshape(*jacobian.shape[:-2], size**2), system.p[..., system.step_index :]]
    batch = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    p = np.concatenate([np.broadcast_to(part, (*batch, part.shape[-1])) for part in parts], axis=-1)
    return system.on(linear_game(size, n_min)).at(p)


def linearised(system: System, z: Floats) -> Floats:
    """The motion's Jacobian at a stationary z. Rows and columns of variables on a bound mean nothing."""
    game = system.game
    if game.costly and sees_only_the_jacobian(system):
        free = ~(z[..., None, :] == game.limits).any(axis=-2)
        jacobian = field_jacobian(game)(z, system.values if z.ndim == 2 else np.atleast_2d(system.values)[0])
        jacobian = np.where(free[..., None] & free[..., None, :], jacobian, np.eye(game.size))
        system = on_linear_game(system, z, jacobian, game.n_min)
    return direct(system, z)


def direct(system: System, z: Floats) -> Floats:
    if isinstance(system, Map):
        return system.jacobian(system.rest(z))
    assert isinstance(system, Flow)
    steps, rest = system.p[..., system.step_index], np.delete(system.p, system.step_index, -1)
    # The series doesn't depend on the step, so a batch of steps needs only one.
    one = system.at(system.p[0]) if z.ndim == 1 and rest.ndim == 2 and (rest == rest[0]).all() else system
    terms = _logarithm(_slow_part(one.step_series(z), system.n))
    with np.errstate(all="ignore"):
        return np.asarray(sum(term * steps[..., None, None] ** i for i, term in enumerate(terms[1:])))


def sees_only_the_jacobian(system: System) -> bool:
    """False for a method that also looks at F far from the point, as one that smooths over a fixed radius does."""

    def test() -> bool:
        z = np.array([0.3, -0.2])
        game = Game.from_formula("exp(x - 0.3) - x + sin(x - 0.3) sinh(y + 0.2) - exp(y + 0.2) + y")
        real = system.on(game)
        real = real.at(np.r_[0.1, np.atleast_2d(system.p)[0, system.step_index + 1 :]])
        model = on_linear_game(real, z, field_jacobian(game)(z, game.values), 1)
        return bool(np.allclose(direct(real, z), direct(model, z), rtol=1e-6, atol=1e-9, equal_nan=True))

    return stage(system.game, system.method) is not system.game and system.cached("linear", test)


def _product(a: Sequence[Floats], b: Sequence[Floats]) -> list[Floats]:
    return [np.sum([a[j] @ b[k - j] for j in range(k + 1)], axis=0) for k in range(len(a))]


@np.errstate(all="ignore")
def _slow_part(series: list[Floats], n: int) -> list[Floats]:
    """The increment of z on the slow subspace, state = M z, from the series of the whole increment."""
    if series[0].shape[-1] == n:
        return series
    a, b, c, d = (
        [k[..., i, j] for k in series] for i in (slice(n), slice(n, None)) for j in (slice(n), slice(n, None))
    )
    try:
        manifold: list[Any] = [-np.linalg.solve(d[0], c[0]), *(0 * term for term in c[1:])]
        for k in range(1, len(series)):
            increment = [x + y for x, y in zip(a, _product(b, manifold), strict=True)]
            defect = c[k] + _product(d, manifold)[k] - _product(manifold, increment)[k]
            manifold[k] = np.linalg.solve(manifold[0] @ b[0] - d[0], defect)
    except np.linalg.LinAlgError:
        return [term * np.nan for term in a]
    return [x + y for x, y in zip(a, _product(b, manifold), strict=True)]


@np.errstate(all="ignore")
def _logarithm(series: list[Floats]) -> list[Floats]:
    """log(I + Z), for a series Z that vanishes at s = 0."""
    series = [0 * series[0], *series[1:]]
    total = power = series
    for k in range(2, len(series)):
        power = _product(power, series)
        total = [x - (-1) ** k * y / k for x, y in zip(total, power, strict=True)]
    return total
