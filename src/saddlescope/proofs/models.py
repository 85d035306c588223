"""A method's step and its ODE in exact terms, traced from the same step function as everything else."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..engines.base import Array, Function
from ..engines.enclosures import Enclosure
from ..engines.rational import identical, replaced, slopes, symbols, vector
from ..engines.terms import Term, Unprovable, derivatives
from ..errors import InputError
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.intervals import Interval
from ..reasons import Reason
from ..systems.oracle import GameOracle
from ..systems.resolution import Resolution
from .field import ExactField, Smooth, clipped


class _Oracle(GameOracle):
    def clip(self, z: Array) -> Array:
        return clipped(z, self._game.constraint.hull, 0 * z)

    def project(self, z: Array, move: Array) -> Array:
        return clipped(move, self._game.constraint.hull, z)

    def implicit(self, move: Function, z: Array) -> Array:
        raise Unprovable(Reason("proof-step-implicit"))


class _Resting(_Oracle):
    """The oracle at symbols z that stand for any stationary point strictly within the bounds."""

    def __init__(self, game: Game, p: Array, z: Array) -> None:
        super().__init__(game, p)
        self._z = z

    def _still(self, z: Array, move: Array) -> bool:
        return identical(z, self._z) and identical(move, 0 * z)

    def field(self, z: Array) -> Array:
        return 0 * z if identical(z, self._z) else super().field(z)

    def project(self, z: Array, move: Array) -> Array:
        return move if self._still(z, move) else super().project(z, move)

    def implicit(self, move: Function, z: Array) -> Array:
        return 0 * z if self._still(z, move(z)) else super().implicit(move, z)


def _traced(trace: Callable[[], Array]) -> Array:
    try:
        return vector(trace())
    except Unprovable:
        raise
    except (InputError, TypeError, AttributeError) as error:
        raise Unprovable(Reason("proof-step-inexact")) from error


class Model:
    """What the proofs need of one method. Each part is built when it is first used, and may raise Unprovable."""

    def __init__(self, field: ExactField, method: Method, order: int) -> None:
        self.method = method
        self.step = method.step or 1.0
        self._field = field
        self._game = field.as_game()
        self._order = 0 if method.rule.continuous else order
        # Symbols for the whole state, for its first part, which is the point, and for the step.
        self._w = symbols(field.game.size * (1 + len(method.memory)))
        self._z = self._w[: field.game.size]
        self._s = symbols(1)

    def _p(self, step: Term | float) -> Array:
        return vector([*self._game.values, step, self.method.ratio, *self.method.reals.values()])

    def _first(self, oracle: GameOracle) -> Array:
        return _traced(lambda: np.concatenate([self._z, *self.method.start(oracle, self._z)]))

    def _motion(self, oracle: GameOracle, w: Array) -> Array:
        z, *state = np.split(w, 1 + len(self.method.memory))
        return _traced(lambda: np.concatenate(oracle.advance(self.method, z, state))) - np.r_[0 * z, w[len(z) :]]

    @cached_property
    def _rest(self) -> Array:
        """The state at a stationary z, at any step.

        That the method stays there is shown by algebra. Intervals could only show that it stays very near.
        """
        if self.method.assumes:
            raise Unprovable(Reason("proof-step-not-smooth"))
        oracle = _Resting(self._game, self._p(self._s[0]), self._z)
        state = self._first(oracle)
        if not identical(self._motion(oracle, state), 0 * state):
            raise Unprovable(Reason("proof-step-not-zero"))
        return state

    @cached_property
    def rest(self) -> Enclosure:
        return Enclosure(self._z, replaced(self._rest, self._s, [self.step]))

    @cached_property
    def start(self) -> Smooth:
        """The state in which a run from z begins."""
        return Smooth(self._z, self._first(_Oracle(self._game, self._p(self.step))))

    @cached_property
    def increment(self) -> Smooth:
        return Smooth(self._w, self._motion(_Oracle(self._game, self._p(self.step)), self._w))

    @cached_property
    def _any_step(self) -> Array:
        """The increment's Jacobian, then the increment, at rest and as functions of (z, s)."""
        motion = self._motion(_Oracle(self._game, self._p(self._s[0])), self._w)
        return replaced(np.column_stack([slopes(motion, self._w), motion]), self._w, self._rest)

    @cached_property
    def by_step(self) -> Smooth:
        return Smooth(np.r_[self._z, self._s], self._any_step.ravel())

    @cached_property
    def starts_still(self) -> bool:
        """Whether the increment's Jacobian is exactly 0 at step 0."""
        return identical(replaced(self._any_step, self._s, [0]), 0 * self._any_step)

    @cached_property
    def _velocity(self) -> Array:
        """Each term of the ODE vanishes where the method rests at every step, as its recursion shows."""
        resolution = Resolution(self._field.as_game(interior=True), self.method, self._order)
        return _traced(lambda: resolution.velocity(self._z, self._p(self.step)))

    @cached_property
    def velocity(self) -> Smooth:
        return Smooth(self._z, self._velocity)

    def taylor(self, time: float) -> tuple[Smooth, Callable[[Interval], Interval]]:
        """The ODE's increment over this time to second order, and an enclosure of what that leaves out."""
        first = self._velocity * time
        second = vector(derivatives(list(first), dict(zip(self._z, first, strict=True))))
        third = vector(derivatives(list(second), dict(zip(self._z, first, strict=True))))
        speed = Enclosure(self._z, first)
        lagrange = Enclosure(self._z, np.stack([first, third / 6]))

        def remainder(boxes: Interval) -> Interval:
            # Picard: orbits stay in a trial box for the whole time if its fastest motion can't take them out.
            reach = speed(boxes) * Interval(0.0, 1.0)
            trial = boxes + reach + Interval.around(0.0, 0.4 * reach.largest.max(axis=1, keepdims=True))
            both = lagrange(trial)
            return both[:, 1].only((boxes + both[:, 0] * Interval(0.0, 1.0)).inside(trial)[:, None])

        return Smooth(self._z, first + second / 2), remainder
