"""The oracle that a method's step function is given, and the tracing of one step."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..engines.base import Array, Function
from ..engines.newton import newton_loop
from ..errors import InputError
from ..games.constraints import Constraint
from ..games.game import Game
from ..methods.contract import Method
from .parameters import parameter_layout

MAX_EVALUATIONS = 5000
_SOLVED = 1e-9  # Of an implicit step: Newton's method ends far below this residual, or fails far above it.
_SOLVED_AT_ZERO = 1e-14  # The same where z and the step both vanish, and only rounding in F is left.
Residual = Callable[[Array, Array], Array]


class GameOracle:
    """The game at the parameter vector p, within its own constraint unless another is given."""

    def __init__(self, game: Game, p: Array, constraint: Constraint | None = None) -> None:
        self._game, self._engine = game, game.engine
        self._constraint = constraint or game.constraint
        layout = parameter_layout(len(game.params))
        self._values = p[layout["game"]]
        self.base_step = p[layout.index("step")]
        self._ratio = p[layout.index("ratio")]
        self._p, self._first_option = p, layout.index("options")
        self.solves = False
        self._evaluations = 0

    @cached_property
    def _is_x(self) -> Array:
        return self._engine.constant(self._game.players.mask("x").astype(float)) > 0

    @property
    def step(self) -> Array:
        return self._engine.where(self._is_x, self.base_step, self.base_step * self._ratio)

    def advance(self, method: Method, z: Array, state: Sequence[Array]) -> list[Array]:
        """The increment of z, then the next state."""
        reals = {name: self._p[self._first_option + i] for i, name in enumerate(method.reals)}
        try:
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
        return self._constraint.traced_projection(self._engine, z)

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
        self.solves = True
        size = self._engine.largest
        d = self._root(lambda d, z: d - move(z + d), z)
        solved = size(d - move(z + d)) <= _SOLVED * (size(move(z)) + size(z) / 10) + _SOLVED_AT_ZERO
        return d * self._engine.where(solved, 1.0, np.nan)

    def _root(self, residual: Residual, z: Array) -> Array:
        return self._engine.root(residual, z)

    def project(self, z: Array, move: Array) -> Array:
        return self._constraint.traced_move(self._engine, z, move)


class RunningOracle(GameOracle):
    """For iterators, where an implicit step is a loop that needs no derivative."""

    def _root(self, residual: Residual, z: Array) -> Array:
        return newton_loop(self._engine, residual, z)
