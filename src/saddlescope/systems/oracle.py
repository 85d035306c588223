"""The oracle that a method's step function is given, and the tracing of one step."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..engines.base import Array, Function
from ..engines.newton import newton_loop
from ..errors import InputError
from ..games.game import Game
from ..methods.contract import Method

MAX_EVALUATIONS = 5000
Residual = Callable[[Array, Array], Array]


class GameOracle:
    """The game at the parameter vector p = (the game's parameters, step, ratio, the method's real options)."""

    def __init__(self, game: Game, p: Array) -> None:
        self._game, self._engine, self._p = game, game.engine, p
        count = len(game.params)
        self._values, self.base_step, self._ratio = p[:count], p[count], p[count + 1]
        self.solves, self._evaluations = False, 0

    @cached_property
    def _is_x(self) -> Array:
        return self._engine.constant((np.arange(self._game.size) < self._game.n_min).astype(float)) > 0

    @property
    def step(self) -> Array:
        return self._engine.where(self._is_x, self.base_step, self.base_step * self._ratio)

    def advance(self, method: Method, z: Array, state: Sequence[Array]) -> list[Array]:
        """The increment of z, then the next state."""
        first = len(self._game.params) + 2
        reals = {name: self._p[first + i] for i, name in enumerate(method.reals)}
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # CasADi's, about NumPy calls
                return method.advance(self, z, self.step, *state, **reals)
        except InputError:
            raise
        except Exception as error:
            cause = re.sub(r"\S*casadi/\S* ?", "", " ".join(str(error).split()))[:200].rstrip(".")
            raise InputError(
                f"The method {method.name} failed: {cause}. "
                "A step uses arithmetic and the game's oracle (game.dot for u @ v), and never branches on a value."
            ) from error

    def clip(self, z: Array) -> Array:
        return self._engine.clip(z, *map(self._engine.constant, self._game.limits)) if self._game.bounds else z

    def field(self, z: Array) -> Array:
        self._evaluations += 1
        if self._evaluations > MAX_EVALUATIONS:
            raise InputError(f"One step evaluates F over {MAX_EVALUATIONS:,} times. Use fewer inner steps.")
        return self._game.raw_field.trace(self.clip(z), self._values)

    def x(self, v: Array) -> Array:
        return self._engine.where(self._is_x, v, 0.0)

    def y(self, v: Array) -> Array:
        return self._engine.where(self._is_x, 0.0, v)

    def dot(self, u: Array, v: Array) -> Array:
        return u.T @ v

    def jvp(self, z: Array, v: Array) -> Array:
        return self._engine.jvp(self.field, self.clip(z), v)

    def vjp(self, z: Array, v: Array) -> Array:
        return self._engine.vjp(self.field, self.clip(z), v)

    def solve(self, product: Function, b: Array) -> Array:
        self.solves = True
        return self._engine.solve(product, b)

    def implicit(self, move: Function, z: Array) -> Array:
        self.solves, size = True, self._engine.largest
        d = self._root(lambda d, z: d - move(z + d), z)
        solved = size(d - move(z + d)) <= 1e-9 * size(move(z)) + 1e-10 * size(z) + 1e-14
        return d * self._engine.where(solved, 1.0, np.nan)

    def _root(self, residual: Residual, z: Array) -> Array:
        return self._engine.root(residual, z)

    def project(self, z: Array, move: Array) -> Array:
        if not self._game.bounds:
            return move
        low, high = map(self._engine.constant, self._game.limits)
        return self._engine.clip(move, low - z, high - z)


class RunningOracle(GameOracle):
    """For iterators, where an implicit step is a loop that needs no derivative."""

    def _root(self, residual: Residual, z: Array) -> Array:
        return newton_loop(self._engine, residual, z)
