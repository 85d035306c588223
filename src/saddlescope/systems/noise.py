"""A method on minibatches, or with noise added to F. Its fluid limit is the same method's Map."""

from collections.abc import Callable

import numpy as np

from ..engines.base import Array, Compiled, Function
from ..errors import InputError, finite, whole
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from . import Map
from .gaussian import gaussian
from .oracle import GameOracle, RunningOracle


class MinibatchOracle(GameOracle):
    """Each evaluation has its own batch, named by the seed, the step's number and its place in the step."""

    def __init__(self, fluid: Map, p: Array, batch: int, noise: float | None, seed: Array, count: Array) -> None:
        super().__init__(fluid.game, p, fluid.constraint)
        self._noise = noise
        self._batch, self._name, self._calls = batch, (seed, count), 0

    def field(self, z: Array) -> Array:
        self._calls += 1
        if self._noise is not None:
            size = self._game.size
            places = self._engine.constant(size * self._calls + np.arange(float(size)))
            return super().field(z) + self._noise / self._batch**0.5 * gaussian(self._engine, *self._name, places)
        assert self._game.sampler is not None
        self.evaluations += 1
        return self._game.sampler(self.clip(z), self._values, self._batch, *self._name, self._calls)

    def _steady(self, f: Function) -> Function:
        """An equation keeps its batches while it is being solved."""
        first = self._calls

        def steady(u: Array) -> Array:
            self._calls = first
            return f(u)

        return steady

    def solve(self, product: Function, b: Array) -> Array:
        return super().solve(self._steady(product), b)

    def implicit(self, move: Function, z: Array) -> Array:
        return super().implicit(self._steady(move), z)


class _RunningOracle(MinibatchOracle, RunningOracle):
    pass


def biased(game: Game, z: Floats) -> bool:
    """Whether minibatch gradients at z miss F on average, as they do unless the loss is a mean over rows."""
    count, sampler = int(np.clip(2**21 // game.size, 64, 4096)), game.sampler
    assert sampler is not None
    batch = 2  # The smallest that has a spread, and bias is largest in small batches.
    draw = game.engine.compile(lambda z, p, k: sampler(z, p, batch, k[0]), game.size, len(game.params), 1)
    errors = draw(z, game.values, np.c_[np.arange(count)]) - game.raw_field(z, game.values)
    chance = 25 * errors.var(axis=0).sum() * (1 / count + 1 / game.draws) + (1e-10 * (1 + np.abs(z).max())) ** 2
    return bool((errors.mean(axis=0) ** 2).sum() > chance)


class Minibatches:
    """The state is the Map's, followed by the seed and the step's number."""

    def __init__(self, game: Game, method: Method, batch: int, noise: float | None = None) -> None:
        """With `noise`, a sample is F plus Gaussian noise of that standard deviation, and a batch is their mean."""
        self.noise = None if noise is None else finite(noise, "The noise")
        if self.noise is not None and self.noise < 0:
            raise InputError(f"The noise is a standard deviation, so it can't be negative, as {self.noise:g} is.")
        if noise is None and game.sampler is None:
            raise InputError(
                "This game has no minibatches. Add noise to it with --noise, or give Game.from_jax data or a key."
            )
        if method.rule.continuous:
            raise InputError("The flow takes no minibatches or noise. Choose a method that takes steps.")
        self.fluid, self.batch = Map(game, method), whole(batch, "The batch size", 1, max(1, 2**28 // game.size))
        self._sizes = self.fluid.size + 2, len(self.fluid.p)

    def _oracle(self, w: Array, p: Array) -> MinibatchOracle:
        return MinibatchOracle(self.fluid, p, self.batch, self.noise, w[-2], w[-1])

    def _after(self, oracle: MinibatchOracle, w: Array) -> Array:
        return self.fluid.engine.concat([self.fluid.next_state(oracle, w[:-2]), w[-2], w[-1] + 1])

    def _step(self, w: Array, p: Array) -> Array:
        return self._after(self._oracle(w, p), w)

    def _running_step(self, w: Array, p: Array) -> Array:
        return self._after(_RunningOracle(self.fluid, p, self.batch, self.noise, w[-2], w[-1]), w)

    @property
    def _name(self) -> str:
        return f"batch {self.batch}, noise {self.noise!r}"

    def _compiled(self, name: str, f: Callable[..., Array], *sizes: int) -> Compiled:
        return self.fluid.cached(f"{name}, {self._name}", lambda: self.fluid.engine.compile(f, *sizes))

    def start(self, z: Floats, seed: int) -> Floats:
        def first(w: Array, p: Array) -> Array:
            return self.fluid.engine.concat([self.fluid.first_state(self._oracle(w, p), w[:-2]), w[-2:]])

        return self._compiled("start", first, self.fluid.n + 2, self._sizes[1])(np.r_[z, seed, 0], self.fluid.p)

    @property
    def step(self) -> Compiled:
        return self._compiled("step", self._step, *self._sizes)

    @property
    def product(self) -> Compiled:
        """(w, p, v) → D v, for the Jacobian D of one random step."""

        def product(w: Array, p: Array, v: Array) -> Array:
            engine = self.fluid.engine
            return engine.jvp(lambda t: self._step(engine.concat([t, w[-2:]]), p)[:-2], w[:-2], v)

        return self._compiled("product", product, *self._sizes, self.fluid.size)

    def run(self, w: Floats, samples: int, stride: int) -> Floats:
        iterator = self.fluid.cached(
            f"iterator, {self._name}", lambda: self.fluid.engine.iterator(self._running_step, *self._sizes, False)
        )
        return iterator(w[None], self.fluid.p, samples, stride)[0]
