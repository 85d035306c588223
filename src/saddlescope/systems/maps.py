"""The method itself as a system, and the small game on which its habits are learnt."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..engines.base import Array, Iterator
from ..errors import InputError
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from .base import System, shared
from .oracle import GameOracle, RunningOracle


class Map(System):
    """The method itself, on its full state: z, then its memory."""

    model = "map"

    def __init__(self, game: Game, method: Method) -> None:
        super().__init__(game, method, game.size * (1 + method.slots), None)

    def on(self, game: Game) -> Map:
        return Map(game, self.method)

    def _advance(self, oracle: GameOracle, w: Array) -> list[Array]:
        z, *state = (w[i : i + self.n] for i in range(0, self.size, self.n))
        after = oracle.advance(self.method, z, state)
        self.cached("solves", lambda: oracle.solves)
        return after

    @property
    def solves(self) -> bool:
        """Whether the step, once it has been traced, holds a solve that can fail."""
        return self.cached("solves", bool)

    def trace(self, w: Array, p: Array) -> Array:
        move, *state = self._advance(GameOracle(self.game, p), w)
        return self.engine.concat([move, self.engine.concat(state) - w[self.n :]]) if state else move

    def trace_step(self, w: Array, p: Array) -> Array:
        """The next state, inside an iterator."""
        return self.next_state(RunningOracle(self.game, p), w)

    def next_state(self, oracle: GameOracle, w: Array) -> Array:
        move, *state = self._advance(oracle, w)
        return self.engine.concat([oracle.clip(w[: self.n] + move), *state])

    def iterator(self, wide: bool = False) -> Iterator:
        sizes = self.size, self.p.shape[-1]
        return self.cached(f"iterator {wide}", lambda: self.engine.iterator(self.trace_step, *sizes, wide))

    def start(self, z: Floats) -> Floats:
        def first(z: Array, p: Array) -> Array:
            return self.engine.concat([z, *self.method.start(GameOracle(self.game, p), z)])

        if self.size == self.n:
            return z
        return self.cached("start", lambda: self.engine.compile(first, self.n, self.p.shape[-1]))(z, self.p)

    def rest(self, z: Floats) -> Floats:
        w, n, slots = self.start(z), self.n, self.method.slots
        for _ in range(4 if slots else 0):
            change = self.motion(w)[..., n:]
            if not change.any() or not np.isfinite(change).all():
                break
            w[..., n:] -= (np.linalg.pinv(self._memory()) @ change.reshape(*change.shape[:-1], slots, n)).reshape(
                change.shape
            )
        return w

    def _memory(self) -> Floats:
        """How the state's motion depends on the state. That is alike for every variable, so any game shows it."""
        small = Map(stage(self.game, self.method), self.method)
        small = small.at(self.p if small.game is self.game else self.p[..., self.step_index :])
        blocks = small.jacobian(small.start(np.full(small.n, 0.1)))
        return np.nan_to_num(blocks[..., small.n :: small.n, small.n :: small.n])

    @property
    def forgets(self) -> bool:
        """False where memory only accumulates, as a step counter or AdaGrad's sum does."""
        return not self.method.slots or bool(np.abs(np.linalg.eigvals(self._memory())).min() > 1e-12)


@cache
def generic_game() -> Game:
    """A small game with nothing special about it, on which to learn what holds of a method in general."""
    return Game.from_field(
        "exp(x1/2 - y1/3 + x2/5); sin(x2 + y2/2 - x1/3) + y1; cos(y1 - x1/2 + y2/4) + x2; exp(y2/2 + x2/3 - y1/5)"
    )


def stage(game: Game, method: Method) -> Game:
    """The generic game, unless the method holds arrays that fit only its own. An impure method is refused here."""

    def fits() -> bool:
        for candidate in (generic_game(), game):
            system, w = Map(candidate, method), np.full(candidate.size * (1 + method.slots), 0.3)
            try:
                first, second = (
                    candidate.engine.compile(system.trace, system.size, len(system.p))(w, system.p) for _ in "12"
                )
            except InputError:
                if candidate is game:
                    raise
                continue
            if not np.array_equal(first, second, equal_nan=True):
                raise InputError(
                    f"The method {method.name} gives a different step each time it is called. It is traced once, "
                    "so it can't draw random numbers or count calls; keep what it remembers in its state."
                )
            break
        return candidate is not game

    return generic_game() if shared(game, ("stage", method.shape), fits) else game
