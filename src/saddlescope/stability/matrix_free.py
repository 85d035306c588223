"""One system at one stationary point of a large game."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engines.base import Array
from ..numerics.arrays import Complexes, Floats
from ..numerics.krylov import Product
from ..numerics.spectrum import Spectrum, Verdict, growth_of
from ..systems import System
from ..systems.linear import on_linear_game, sees_only_the_jacobian
from .condition import Condition, Norm, natural_norm
from .local import Interval, Local, Stability
from .solvers import ROOM, SURE, Leading, Score, complexified, leading, random_start, solve
from .stationary import Stationary
from .subspace import Subspace

DIGITS = 1e-6
"""The error aimed at in a method's own leading multiplier, for as long as that is cheap."""


@dataclass(frozen=True)
class KrylovLocal(Local):
    subspace: Subspace | None = None
    """Shared by the systems at one point. Without it, only the verdict is available."""
    near: Complexes | None = None
    """A vector close to the leading one, from a neighbouring parameter value."""
    hasty: bool = False
    """One of a series of neighbours, each of which carries on from the last: the sign is enough."""

    def product(self, system: System | None = None, transposed: bool = False) -> Product:
        own, state = system or self.system, self.state
        if self.subspace and not own.game.bounds and sees_only_the_jacobian(own):
            own = own.on(self.subspace.tangent).at(own.p)

        def pulled(w: Array, p: Array, v: Array) -> Array:
            return own.engine.vjp(lambda t: own.compiled.trace(t, p), w, v)

        compiled = own.derived("transposed", pulled, 1) if transposed else own.directional(1)
        if self.free.all():
            return lambda v: compiled(state, own.p, v)
        return lambda v: compiled(state, own.p, v * self.free) * self.free

    def _score(self, values: Complexes) -> Floats:
        return growth_of(values, self.system.model == "map")

    def small(self, system: System | None = None) -> Local:
        """The same system on the subspace."""
        assert self.subspace is not None
        jacobian, n_min = self.subspace.reduced()
        origin = np.zeros(len(jacobian))
        return Local(
            on_linear_game(system or self.system, origin, jacobian, n_min), Stationary(origin, origin, origin == 0)
        )

    def _checked(self, product: Product, matrix: Floats, score: Score, tolerance: float | None = None) -> Leading:
        """The large game's leading mode, looked for near the small game's, and kept.

        With a `tolerance`, the small game's mode itself will do if its residual is that small. It is then a true
        mode, though perhaps not the leading one, which is enough for the end of an outer estimate.
        """
        assert self.subspace is not None
        values, vectors = np.linalg.eig(matrix)
        first = np.lexsort((-values.imag, -score(values)))[0]
        value, vector = values[[first]].astype(complex), self.subspace.lift(vectors[:, first])
        residual = float(np.linalg.norm(complexified(product)(vector) - value * vector))
        if tolerance and residual <= tolerance:
            return Leading(value, np.array([residual]), residual + 1e-14 * np.abs(values).max(), vector, 2)
        found = leading(
            product,
            random_start(len(vector), vector, 1.0) * self.free,
            score,
            tolerance or np.inf,
            insist=not tolerance,
        )
        if np.isfinite(found.error):
            self.subspace.add(found.vector)
        return found

    @cached_property
    def found(self) -> Leading:
        if self.subspace and self.system.model == "ode" and self.system.method.step is not None:
            return self._checked(self.product(), self.small().matrix, self._score)
        start = random_start(self.system.size, self.near) * self.free
        if self.hasty:
            return leading(self.product(), start, self._score, patience=ROOM, insist=False)
        affordable = 1e9 / (self.system.compiled.cost + 300 * self.system.size)
        return leading(self.product(), start, self._score, DIGITS, int(np.clip(affordable, 2 * ROOM, 10 * ROOM)))

    @cached_property
    def spectrum(self) -> Spectrum:
        """The leading mode and its conjugate. The error is widened, so that only a sure sign counts as one."""
        values = self.found.values[: 2 if self.found.values[0].imag and len(self.found.values) > 1 else 1]
        return Spectrum(
            values, self._score(values), np.full(len(values), self.found.error / SURE), self.system.model == "map"
        )

    @property
    def residual(self) -> float:
        return float(self.found.residuals[0])

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.found.error))

    @cached_property
    def judgement(self) -> tuple[Verdict, str | None]:
        if self.finite and self.rests and not self.spectrum.signs[0]:
            if self.found.error > 1e-10 * np.abs(self.found.values).max():
                return "undecided", f"the leading eigenvalue did not converge: its residual is {self.residual:.1e}"
            if self.spectrum.still:
                return "undecided", "a mode is still to within rounding, so the linearisation doesn't decide"
            return "neutral", "this holds to first order; higher-order terms may slowly attract or repel"
        return super().judgement

    @cached_property
    def steps(self) -> Stability:
        return self._steps[0]

    @property
    def steps_error(self) -> float:
        return self._steps[1]

    @cached_property
    def _steps(self) -> tuple[Stability, float]:
        """The small game's, with each end tried on the large game; and the largest relative error of an end."""
        assert self.subspace is not None
        self.subspace.add(self.found.vector)
        for _ in range(3):
            small = self.small()
            errors = [self._end_error(small, end) for pair in small.steps.intervals for end in pair if 0 < end < np.inf]
            errors += [self._middle_error(pair) for pair in small.steps.intervals if self.system.model == "map"]
            if max(errors, default=0) <= 1e-3 or self.system.model == "ode":
                break
        return small.steps, max(errors, default=0)

    def _middle_error(self, interval: Interval) -> float:
        """A slowly growing mode shows at neither end of an interval, only within it."""
        low, high = interval
        there = self.system.changed(self.system.step_index, (low + high) / 2 if high < np.inf else 2 * low or 1.0)
        found = self._checked(self.product(there), self.small(there).matrix, self._score)
        return np.inf if self._score(found.values)[0] > found.error else 0.0

    def _end_error(self, small: Local, end: float) -> float:
        there = self.system.changed(self.system.step_index, end)
        beside = small.spectrum_at(small.system.changed(small.system.step_index, end * np.array([0.999, 1.001])))
        slope = abs(np.diff(beside.growth[:, 0])[0]) / 0.002
        found = self._checked(
            self.product(there), self.small(there).matrix, self._score, slope * (1e-4 if there.model == "map" else 2e-2)
        )
        return float((abs(self._score(found.values)[0]) + found.error) / slope)

    def eigenvectors(self, eigenvalue: complex) -> tuple[complex, Complexes, Complexes]:
        def sharp(transposed: bool) -> Leading:
            start = random_start(self.system.size, self.found.vector, 0 if not transposed else 0.1)
            return leading(
                self.product(transposed=transposed), start * self.free, self._score, 1e-11, 2 * ROOM, insist=False
            )

        right = sharp(False)
        others = np.abs(right.values[2 if right.values[0].imag else 1 :] - right.values[0])
        # Among crowded eigenvalues no single mode can be picked out.
        allowed = 1e-5 * others.min(initial=np.inf)
        left = sharp(True) if right.error <= allowed else right
        apart = max(right.error, left.error) <= allowed
        return complex(right.values[0]), right.vector[self.free] * (1 if apart else np.nan), left.vector[self.free]

    def response(self, shift: complex, forcing: Complexes) -> Complexes:
        product, whole = complexified(self.product()), np.zeros(self.system.size, complex)
        whole[self.free] = forcing
        return solve(lambda v: shift * v - product(v), whole)[self.free] if np.isfinite(whole).all() else forcing

    def condition(self) -> Condition:
        """The paper's condition for this ODE, from the lowest eigenvalue of M."""
        natural, forward, backward = natural_norm(self.system), self.product(), self.product(transposed=True)
        name: Norm = "natural" if natural else "euclidean"

        def reduced_norm() -> Floats:
            small = self.small()
            own, identity = natural_norm(small.system), np.eye(small.system.n)
            return own(small.point.z, small.system.p, identity) if own else identity

        def weigh(v: Floats) -> Floats:
            return natural(self.point.z, self.system.p, v) * self.free if natural else v

        if natural:
            lowest = self._checked(weigh, reduced_norm(), lambda m: -m.real)
            if not lowest.values[0].real * SURE > lowest.error:
                return Condition("undecided", None, name, "the method's own norm is not known to be positive definite")
        small, norm = self.small(), reduced_norm()  # The check may have widened the subspace.
        matrix = -(norm @ small.matrix + small.matrix.T @ norm) / 2
        found = self._checked(lambda v: -(weigh(forward(v)) + backward(weigh(v))) / 2, matrix, lambda m: -m.real)
        margin = float(found.values[0].real)
        if abs(margin) + found.error <= 1e-12 * np.abs(small.matrix).max():
            return Condition("boundary", 0.0, name)
        if found.error > SURE * abs(margin):
            return Condition("undecided", None, name, "the lowest eigenvalue of M did not converge")
        return Condition("holds" if margin > 0 else "fails", margin, name, residual=float(found.residuals[0]))


class KrylovSite(Subspace):
    def eigenvalues(self) -> tuple[Complexes, Floats | None]:
        return self.edge.values, self.edge.residuals

    def local(self, system: System) -> Local:
        return KrylovLocal(system, self.point, self)

    def condition(self, ode: Local, norm: Floats | None) -> Condition:
        assert isinstance(ode, KrylovLocal)
        return ode.condition()
