"""Resolution ODEs of any order, derived from a method's step function alone.

For a step z⁺ = z + Σ gⱼ(z) sʲ, the ODE ż = Σ fᵢ(z) sⁱ of order r misses z⁺ by O(s^(r+2)) in time s (Lu, 2022).
A method with memory is first reduced to its slow manifold, where the state is a series in s over z.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..engines.base import Array, Compiled, Function
from ..engines.graph import GRAPH
from ..errors import InputError
from ..games.constraints import Constraint
from ..games.game import Game
from ..games.layout import Layout
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..reasons import Reason
from .oracle import GameOracle, constraint_for
from .parameters import parameter_layout

MAX_ORDER = 8
MAX_OPERATIONS = 500_000
_FADING = 1e-9  # Memory that loses less than this in a step keeps all of it, within rounding.
_IDENTITY = 1e-12  # A move this small at step 0, at points of size one, is rounding.


class SeriesOracle(GameOracle):
    """An oracle that is right as a power series in s, through `terms` terms.

    An equation is solved by chord iterations with its Jacobian at s = 0, each of which gains one order.
    That Jacobian comes from `at_zero`, an oracle that has been through the same step at s = 0.
    """

    def __init__(
        self, game: Game, p: Array, constraint: Constraint, terms: int, at_zero: "SeriesOracle | None" = None
    ) -> None:
        super().__init__(game, p, constraint)
        self._terms, self._at_zero = terms, at_zero
        self._residuals: list[Function] = []

    def _chord(self, residual: Function, u: Array) -> Array:
        self._residuals.append(residual)
        frozen = (self._at_zero or self)._residuals[len(self._residuals) - 1]
        origin = u
        for _ in range(self._terms):
            u = u - self._engine.solve(lambda v: self._engine.jvp(frozen, origin, v), residual(u))
        return u

    def solve(self, product: Function, b: Array) -> Array:
        return self._chord(lambda u: product(u) - b, 0 * b)

    def implicit(self, move: Function, z: Array) -> Array:
        return self._chord(lambda d: d - move(z + d), 0 * z)

    def clip(self, z: Array) -> Array:
        return z

    def project(self, z: Array, move: Array) -> Array:
        return self._constraint.traced_series(self._engine, z, move)

    def field(self, z: Array) -> Array:
        """A variable pressed against its bound feels no force, so the ODE is that of the free variables."""
        return -self._constraint.traced_velocity(self._engine, z, -super().field(z))


class Resolution:
    """The terms fᵢ(z, p) of a method's ODE. None of them depends on the step in p."""

    def __init__(self, game: Game, method: Method, order: int, constraint: Constraint | None = None) -> None:
        self.game, self.method, self.order = game, method, order
        self._constraint = constraint or constraint_for(game, method)
        self._engine, self._n = game.engine, game.size
        self._parameters = parameter_layout(len(game.params), len(method.reals))
        self._count = self._parameters.size
        self._along_step = self._parameters.mask("step").astype(float)
        self._memory = Layout.of(dict.fromkeys(method.memory, game.size))

    def _compile(self, f: Callable[[Array, Array], Array], size: int = 0) -> Compiled:
        return self._engine.compile(f, size or self._n, self._count)

    def _at_zero(self, p: Array) -> Array:
        return p * self._engine.constant(1 - self._along_step)

    def _series(self, terms: list[Compiled], z: Array, p: Array) -> Array:
        total = terms[-1].trace(z, p)
        for term in reversed(terms[:-1]):
            total = term.trace(z, p) + p[self._parameters.index("step")] * total
        return total

    def _taylor(self, f: Callable[[Array, Array], Array], last: int, first: int = 0, size: int = 0) -> list[Compiled]:
        """The coefficients of s^first to s^last in f(z, p)."""
        direction = self._along_step

        def derivative(g: Compiled) -> Compiled:
            return self._compile(
                lambda z, p: self._engine.jvp(lambda q: g.trace(z, q), p, self._engine.constant(direction)), size
            )

        def coefficient(g: Compiled, j: int) -> Compiled:
            return self._compile(lambda z, p: g.trace(z, self._at_zero(p)) / math.factorial(j), size)

        derivatives = [self._compile(f, size)]
        for _ in range(last):
            derivatives.append(derivative(derivatives[-1]))
        return [coefficient(derivatives[j], j) for j in range(first, last + 1)]

    def _step(self, z: Array, memory: Array, p: Array, terms: int) -> tuple[Array, Array]:
        """The increment and the next state, right through `terms` terms in s."""
        state = self._memory.split(memory)
        at_zero = SeriesOracle(self.game, self._at_zero(p), self._constraint, 1)
        at_zero.advance(self.method, z, state)
        move, *after = SeriesOracle(self.game, p, self._constraint, terms, at_zero).advance(self.method, z, state)
        return move, self._engine.concat(after) if after else None

    @cached_property
    def _resting_state(self) -> Compiled:
        """The state that a zero step leaves alone: one Newton step from the method's first state."""

        def rest(z: Array, p: Array) -> Array:
            def change(m: Array) -> Array:
                return self._step(z, m, self._at_zero(p), 1)[1] - m

            oracle = SeriesOracle(self.game, self._at_zero(p), self._constraint, 1)
            first = self._engine.concat(self.method.start(oracle, z))
            return first - self._engine.solve(lambda v: self._engine.jvp(change, first, v), change(first))

        return self._compile(rest)

    def _defect(self, z: Array, p: Array, memory: Array, manifold: list[Compiled], terms: int) -> Array:
        """How far one step from this state lands off the manifold."""
        move, after = self._step(z, memory, p, terms)
        return after - self._series(manifold, z + move, p)

    def _next_term(self, manifold: list[Compiled]) -> Compiled:
        k, engine = len(manifold), self._engine
        (defect,) = self._taylor(lambda z, p: self._defect(z, p, self._series(manifold, z, p), manifold, k + 1), k, k)
        return self._compile(lambda z, p: engine.solve(lambda v: v - self._fast(z, p, v), defect.trace(z, p)))

    def _fast(self, z: Array, p: Array, v: Array) -> Array:
        """What a zero step does to a departure v from the slow manifold."""
        rest = self._resting_state
        return self._engine.jvp(lambda m: self._defect(z, self._at_zero(p), m, [rest], 1), rest.trace(z, p), v)

    @cached_property
    def _increments(self) -> list[Compiled]:
        """g₀ to g_(r+1)."""
        manifold = [self._resting_state] if self.method.memory else []
        while 0 < len(manifold) < self.order + 2:
            manifold.append(self._next_term(manifold[:]))

        def increment(z: Array, p: Array) -> Array:
            return self._step(z, self._series(manifold, z, p) if manifold else None, p, self.order + 2)[0]

        return self._taylor(increment, self.order + 1)

    @cached_property
    def full_increments(self) -> list[Compiled]:
        """The same series for z and its state together, as functions of both."""

        def increment(w: Array, p: Array) -> Array:
            move, after = self._step(w[: self._n], w[self._n :], p, self.order + 2)
            return self._engine.concat([move, after - w[self._n :]]) if self.method.memory else move

        return self._taylor(increment, self.order + 1, size=self._n + self._memory.size)

    @cached_property
    def operations(self) -> float:
        """About how many the ODE has, without building it: each order multiplies them by much the same factor."""
        if self.order <= 2:
            return self.terms[-1].cost
        _, first, second = (term.cost for term in Resolution(self.game, self.method, 2, self._constraint).terms)
        return second * max(second / first, 1) ** (self.order - 2)

    @cached_property
    def terms(self) -> list[Compiled]:
        """fᵢ = gᵢ₊₁ − Σ h[l, i+1−l]/l!, where h[1, i] = fᵢ and h[l+1, i] = Σⱼ ∇h[l, j] fᵢ₋ⱼ."""
        if self.order > 3 and self._engine is GRAPH and self.operations > MAX_OPERATIONS:
            raise InputError(f"This ODE would have over {MAX_OPERATIONS:,} operations. Lower its order.")
        h: dict[tuple[int, int], Compiled] = {}

        def along_flow(level: int, i: int) -> Compiled:
            def total(z: Array, p: Array) -> Array:
                def part(j: int) -> Array:
                    return self._engine.jvp(lambda t: h[level, j].trace(t, p), z, h[1, i - j].trace(z, p))

                return sum(part(j) for j in range(i + 1))

            return self._compile(total)

        def term(i: int) -> Compiled:
            return self._compile(
                lambda z, p: (
                    self._increments[i + 1].trace(z, p)
                    - sum(h[k, i + 1 - k].trace(z, p) / math.factorial(k) for k in range(2, i + 2))
                )
            )

        for i in range(self.order + 1):
            for level in range(2, i + 2):
                h[level, i + 1 - level] = along_flow(level - 1, i + 1 - level)
            h[1, i] = term(i)
        return [h[1, i] for i in range(self.order + 1)]

    def velocity(self, z: Array, p: Array) -> Array:
        return self._series(self.terms, z, p)

    def obstacle(self, p: Floats) -> Reason | None:
        """Why the method has no ODE, judged at seeded points; None if it has one."""
        if self.method.assumes:
            return Reason("no-ode-not-smooth", method=self.method.name)
        points = np.random.default_rng(0).normal(size=(4, self._n))
        if self.method.memory:
            fast = self._fast_part(points[0], p, np.eye(self._memory.size))
            if not np.isfinite(fast).all() or np.abs(np.linalg.eigvals(fast)).max() >= 1 - _FADING:
                return Reason("no-ode-memory", method=self.method.name)
        at_zero, first = (g(points, p) for g in self._increments[:2])
        if (np.abs(at_zero) > _IDENTITY).any():
            return Reason("no-ode-not-identity", method=self.method.name)
        return None if np.isfinite(first).all() else Reason("no-ode-no-series", method=self.method.name)

    @cached_property
    def _fast_part(self) -> Compiled:
        return self._engine.compile(self._fast, self._n, self._count, self._memory.size)
