"""A game and a method as a dynamical system: the method's own Map, or a Flow.

Both have a `motion`, the increment of a map or the velocity of a flow, on a state w that begins with z.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cache
from threading import RLock
from typing import Any, ClassVar, Literal, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ..engines.base import Array, Compiled, Floats, Iterator
from ..errors import InputError, suggest, whole
from ..games.game import Game
from ..games.tokens import canonical
from ..methods.contract import Method
from .integrator import integrate
from .oracle import GameOracle, RunningOracle
from .resolution import MAX_ORDER, Resolution, held

T = TypeVar("T")
# Parameters are inputs of compiled code, so it is shared for as long as the game's field lives.
_COMPILED: WeakKeyDictionary[Compiled, dict[Any, Any]] = WeakKeyDictionary()
_BUILDING = RLock()  # CasADi builds graphs on one thread at a time.


def shared(game: Game, key: Any, build: Callable[[], T]) -> T:
    store = _COMPILED.setdefault(game.raw_field, {})
    key = key, game.bounds_key
    if key not in store:
        with _BUILDING:
            if key not in store:
                store[key] = build()
    return store[key]


class System(ABC):
    model: ClassVar[Literal["map", "ode"]]

    def __init__(self, game: Game, method: Method, size: int, key: Any) -> None:
        self.game, self.method, self.size, self._key = game, method, size, (self.model, method.shape, key)
        self.engine, self.n = game.engine, game.size
        self.p = np.array([*game.values, method.step or 1.0, method.ratio, *method.reals.values()])
        self.step_index = len(game.params)

    @abstractmethod
    def trace(self, w: Array, p: Array) -> Array:
        """The motion, inside a traced function."""

    @abstractmethod
    def start(self, z: Floats) -> Floats:
        """The state in which a run from z begins."""

    @abstractmethod
    def on(self, game: Game) -> System:
        """The same method on another game."""

    def rest(self, z: Floats) -> Floats:
        """The state that has settled while z is held still."""
        return z

    @property
    def values(self) -> Floats:
        """The game's own parameters."""
        return self.p[..., : self.step_index]

    def at(self, p: Floats) -> Self:
        """The same system at another parameter vector, or at a batch of them."""
        other = copy(self)
        other.p = p
        return other

    def changed(self, index: int, value: float | Floats) -> Self:
        p = np.tile(self.p, (*np.shape(value), 1)) if self.p.ndim == 1 else self.p.copy()
        p[..., index] = value
        return self.at(p)

    def index(self, name: str) -> int:
        """Where a parameter, `step`, `ratio` or a method's option stands in p."""
        own = ["step", "ratio", *self.method.reals]
        full = [*(f"game.{n}" for n in self.game.params), *(f"{self.method.name}.{n}" for n in own)]
        owner, _, short = name.strip().rpartition(".")
        wanted = f"{owner}.{canonical(short)}"
        found = [i for i, n in enumerate(full) if n == wanted or (not owner and n.endswith(wanted))]
        if not found and short == "s":
            found = [self.step_index]
        if len(found) > 1:
            raise InputError(f"{name} is ambiguous. Write {full[found[0]]} or {full[found[1]]}.")
        if not found:
            known = [*self.game.params, *own]
            raise InputError(f"Neither the game nor {self.method.name} has {name} to vary. {suggest(name, known)}")
        if found[0] == self.step_index and self.method.rule.continuous:
            raise InputError("The flow has no step to vary. Choose a method that takes steps.")
        return found[0]

    def cached(self, name: str, build: Callable[[], T]) -> T:
        return shared(self.game, (self._key, name), build)

    def derived(self, name: str, f: Callable[..., Array], vectors: int = 0, matrix: bool = False) -> Compiled:
        """f(w, p, *vectors), compiled once for all systems of this shape."""
        sizes = self.size, self.p.shape[-1], *[self.size] * vectors
        return self.cached(name, lambda: self.engine.compile(f, *sizes, matrix=matrix))

    @property
    def compiled(self) -> Compiled:
        return self.derived("motion", self.trace)

    @property
    def affine(self) -> bool:
        """Whether the motion is known to be affine. On a linear game it is, unless the method itself is nonlinear."""
        return self.game.raw_field.affine and self.compiled.affine

    def motion(self, w: Floats) -> Floats:
        return self.compiled(w, self.p)

    def jacobian(self, w: Floats) -> Floats:
        """Of the motion: for a map, the multipliers are 1 plus its eigenvalues."""

        if self.game.costly:  # A Jacobian's own graph would take longer to build than all its uses save.
            shape = np.broadcast_shapes(w.shape[:-1], self.p.shape[:-1])
            rows = [np.repeat(a, self.size, axis=0) if a.ndim == 2 else a for a in (w, self.p)]
            columns = self.directional(1)(*rows, np.tile(np.eye(self.size), (*(shape or (1,)), 1)))
            return np.swapaxes(columns.reshape(*shape, self.size, self.size), -1, -2)

        def jacobian(w: Array, p: Array) -> Array:
            return self.engine.jacobian(lambda t: self.compiled.trace(t, p), w)

        return self.derived("jacobian", jacobian, matrix=True)(w, self.p)

    def sensitivity(self, w: Floats) -> Floats:
        """The motion's derivatives with respect to p."""

        def jacobian(w: Array, p: Array) -> Array:
            return self.engine.jacobian(lambda q: self.compiled.trace(w, q), p)

        return self.derived("sensitivity", jacobian, matrix=True)(w, self.p)

    def directional(self, order: int) -> Compiled:
        """The motion's derivative of this order, as a function of (w, p) and that many directions."""

        def derivative(w: Array, p: Array, *directions: Array) -> Array:
            return self.engine.jvp(lambda t: lower.trace(t, p, *directions[1:]), w, directions[0])

        lower = self.directional(order - 1) if order > 1 else self.compiled
        return self.derived(f"derivative {order}", derivative, order)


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


class Flow(System):
    """The method's resolution ODE of the given order."""

    model = "ode"
    sense = 1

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


def primary(game: Game, method: Method) -> Map | Flow:
    """What the method really does."""
    stage(game, method)
    return Flow(game, method, 0) if method.rule.continuous else Map(game, method)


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


def ode_of(game: Game, method: Method, order: int) -> tuple[Flow | None, str | None]:
    """The method's ODE, or a sentence on why it has none."""
    flow, trial = Flow(game, method, order), Flow(stage(game, method), method, 0)
    obstacle = trial.resolution.obstacle(trial.p)
    if game.large and not obstacle and (method.slots or Map(trial.game, method).solves):
        return None, f"The ODE of {method.name} is left out: with memory or an inner solve, it needs a smaller game."
    return (None, f"{method.name} has no ODE: {obstacle}.") if obstacle else (flow, None)
