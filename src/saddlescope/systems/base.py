"""What maps and flows share: parameters, and derivatives compiled once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from threading import RLock
from typing import Any, ClassVar, Literal, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ..engines.base import Array, Compiled
from ..errors import InputError, suggest
from ..expressions.tokens import canonical
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats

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
    sense = 1
    """−1 where time runs backwards."""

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
