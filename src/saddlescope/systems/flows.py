"""A method's resolution ODE as a system."""

from __future__ import annotations

from copy import copy

from ..engines.base import Array, Compiled, Iterator
from ..errors import whole
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from .base import System
from .integrator import integrate
from .maps import Map
from .oracle import GameOracle
from .resolution import MAX_ORDER, Resolution, held


class Flow(System):
    """The method's resolution ODE of the given order."""

    model = "ode"

    def __init__(self, game: Game, method: Method, order: int) -> None:
        order = whole(order, "The order of the ODE", 0, MAX_ORDER)
        self.order = 0 if method.rule.continuous else order
        super().__init__(game, method, game.size, self.order)

    @property
    def resolution(self) -> Resolution:
        return self.cached("resolution", lambda: Resolution(self.game, self.method, self.order))

    def reversed(self) -> Flow:
        """The same orbits with time running backwards, to be run only."""
        other = copy(self)
        other.sense = -self.sense
        return other

    def step_series(self, z: Floats) -> list[Floats]:
        """The Jacobian of the method's increment on its full state, as a series in s, at a stationary z."""
        sizes = self.n * (1 + self.method.slots), self.p.shape[-1]

        def compiled(term: Compiled) -> Compiled:
            return self.engine.compile(
                lambda w, p: self.engine.jacobian(lambda t: term.trace(t, p), w), *sizes, matrix=True
            )

        terms = self.cached("series", lambda: [compiled(term) for term in self.resolution.full_increments])
        state = Map(self.game, self.method).at(self.p).rest(z)
        return [term(state, self.p) for term in terms]

    def on(self, game: Game) -> Flow:
        return Flow(game, self.method, self.order)

    def trace(self, w: Array, p: Array) -> Array:
        return self.resolution.velocity(w, p)

    def start(self, z: Floats) -> Floats:
        return z

    def trace_step(self, w: Array, p: Array) -> Array:
        """One advance of (z, clock), inside an iterator. The duration, the error floor and the sense follow p."""
        velocity, clip = self.engine.outline(self.compiled), GameOracle(self.game, p).clip
        count = self.p.shape[-1]

        def projected(z: Array) -> Array:
            return held(self.game, z, p[count + 2] * velocity(z, p[:count]))

        course = w[: self.n], p[count], w[self.n :], p[count + 1]
        z, clock = integrate(self.engine, projected, *course, settle=clip, jumps=not self.game.smooth)
        return self.engine.concat([z, clock])

    def iterator(self, wide: bool = False) -> Iterator:
        sizes = self.n + 2, self.p.shape[-1] + 3
        return self.cached(f"iterator {wide}", lambda: self.engine.iterator(self.trace_step, *sizes, wide))
