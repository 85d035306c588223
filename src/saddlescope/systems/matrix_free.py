"""Rest points and linearisations of a game too large to form J, from its products with vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..engines.base import Array, Compiled
from ..games.constraints import Face
from ..numerics.arrays import Bools, Complexes, Floats, Ints
from ..numerics.iterative import ROOM, SURE, Leading, Score, attempt, complexified, leading, random_start, solve
from ..numerics.krylov import Product
from ..numerics.spectrum import Spectrum, growth_of
from ..numerics.tolerances import EPS
from .algebra import Algebra
from .base import System
from .linear import field_product, sees_only_the_jacobian
from .linearisation import Dense, Linearisation
from .modal import modes_at
from .stationarity import RestPoints, Stationary
from .subspace import Subspace

_DIGITS = 1e-6  # The error aimed at in a method's own leading multiplier, for as long as that is cheap.
_WORK_FOR_DIGITS = 1e9  # operations
_CONVERGED = 1e-10  # Of the spectrum's size: an error this small is rounding, which no more products would remove.
_EIGENVECTOR = 1e-11  # The error aimed at in an eigenvector for a normal form, which takes its third power.
_APART = 1e-5  # Of the gap to the next eigenvalue: with a smaller error, an eigenvector is that of one mode.
_MOST_FORMED = 2000  # entries of the state, whose matrix's eigenvalues take seconds
_BESIDE = 1e-12  # Of a matrix's size: far enough from an eigenvalue for the shifted matrix to be regular.
_STAGNANT = 0.1  # GMRES that leaves this share of the residual would need hundreds of Newton steps.
_NEWTON_STEP = 1e-12  # Of the point's size: after a step this small, the error is rounding.
_FORCING = (1e-6, 1e-2)  # The range of relative residuals to which a Newton step is solved.


def price(product: Compiled, size: int) -> int:
    """Operations for one step of Arnoldi's method: the product, and its orthogonalisation against the basis."""
    return product.cost + 5 * ROOM * size


def _formable(system: System) -> bool:
    """Whether a whole matrix is affordable as a last resort. A formula's products are cheap, unlike a network's."""
    return system.game.vector_formula is not None and system.size <= _MOST_FORMED


def _matrix(product: Product, size: int) -> Floats:
    return np.column_stack([product(unit) for unit in np.eye(size)])


@dataclass(frozen=True, eq=False)
class Krylov(Linearisation):
    subspace: Subspace | None = None
    """Shared by the systems at one point, where more than a verdict is wanted."""
    near: Complexes | None = None
    """A vector close to the leading one, from a neighbouring parameter value."""
    hasty: bool = False
    """One of a series of neighbours, each of which carries on from the last: the sign is enough."""

    def _unconfined(self, system: System, transposed: bool = False) -> Product:
        if (self.subspace or system.constraint.binds) and sees_only_the_jacobian(system):
            if system.constraint.binds:
                system = system.on_face(self.z, self.face)
            elif self.subspace:
                system = system.on(self.subspace.tangent, system.values)

        def pulled(w: Array, p: Array, v: Array) -> Array:
            return system.engine.vjp(lambda t: system.compiled.trace(t, p), w, v)

        compiled = system.derived("transposed", pulled, 1) if transposed else system.directional(1)
        return lambda v: compiled(self.state, system.p, v)

    def product(self, system: System | None = None, transposed: bool = False) -> Product:
        product, confine = self._unconfined(system or self.system, transposed), self.moving.confine
        return lambda v: confine(product(confine(v)))

    @cached_property
    def moving(self) -> Face:
        free = self.face.with_memory(self.system.size)
        if free.whole or not self.system.discrete:
            return free
        probe = random_start(self.system.size)
        return Face(free.free | (probe + self._unconfined(self.system)(probe) != 0))

    def score(self, values: Complexes) -> Floats:
        return growth_of(values, self.system.discrete)

    def guided(self, product: Product, matrix: Floats, score: Score, tolerance: float | None = None) -> Leading:
        """The large game's leading mode, looked for near that of the small game's `matrix`, and kept.

        With a `tolerance`, the small game's mode itself will do if its residual is that small. It is then a true
        mode, though perhaps not the leading one, which is enough for the end of an outer estimate.
        """
        assert self.subspace is not None
        values, vectors = np.linalg.eig(matrix)
        first = np.lexsort((-values.imag, -score(values)))[0]
        value, vector = values[[first]].astype(complex), self.subspace.lift(vectors[:, first])
        residual = float(np.linalg.norm(complexified(product)(vector) - value * vector))
        if tolerance and residual <= tolerance:
            rounding = 64 * EPS * np.abs(values).max()
            return Leading(values=value, residuals=np.array([residual]), error=residual + rounding, vector=vector)
        start = self.moving.confine(random_start(len(vector), vector, 1.0))
        found = leading(product, start, score, tolerance or np.inf, insist=not tolerance)
        if np.isfinite(found.error):
            self.subspace.add(found.vector)
        return found

    @cached_property
    def found(self) -> Leading:
        system = self.system
        if self.subspace and system.actual is not system:
            return self.guided(self.product(), self.subspace.model(system).matrix, self.score)
        start = self.moving.confine(random_start(system.size, self.near))
        if self.hasty:
            return leading(self.product(), start, self.score, patience=ROOM, insist=False)
        affordable = _WORK_FOR_DIGITS / price(system.compiled, system.size)
        found = leading(self.product(), start, self.score, _DIGITS, int(np.clip(affordable, 2 * ROOM, 10 * ROOM)))
        unsure = SURE * abs(self.score(found.values)[0]) < found.error < np.inf
        return self._from_matrix() if unsure and _formable(system) else found

    def _from_matrix(self) -> Leading:
        """Where the eigenvalues are too crowded for Arnoldi's method."""
        matrix = self.moving.restrict(_matrix(self.product(), self.system.size))
        spectrum = Spectrum.of(matrix, self.system.discrete)
        value = spectrum.eigenvalues[0]
        error = float((spectrum.growth + spectrum.error).max() - spectrum.growth[0])
        # Beside an eigenvalue, one step of inverse iteration gives its vector.
        shifted = matrix - (value + _BESIDE * np.abs(matrix).max()) * np.eye(len(matrix))
        vector = np.linalg.solve(shifted, random_start(len(matrix)))
        vector = self.moving.embed(vector / np.linalg.norm(vector))
        values = spectrum.eigenvalues[:ROOM]
        return Leading(values=values, residuals=np.full(len(values), error), error=error, vector=vector)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The leading mode and its conjugate. The error is widened, so that only a sure sign counts as one."""
        values = self.found.values[: 2 if self.found.values[0].imag else 1]
        error = np.full(len(values), self.found.error / SURE)
        return Spectrum(eigenvalues=values, growth=self.score(values), error=error, discrete=self.system.discrete)

    @property
    def residual(self) -> float:
        return float(self.found.residuals[0])

    @property
    def finite(self) -> Bools:
        return np.array(np.isfinite(self.found.error))

    @property
    def resolved(self) -> Bools:
        return np.array(self.found.error <= _CONVERGED * np.abs(self.found.values).max())

    def eigenvectors(self, eigenvalue: complex) -> tuple[complex, Complexes, Complexes]:
        def sharp(transposed: bool) -> Leading:
            start = self.moving.confine(random_start(self.system.size, self.found.vector, 0.1 if transposed else 0))
            return leading(self.product(transposed=transposed), start, self.score, _EIGENVECTOR, insist=False)

        right = sharp(False)
        gaps = np.abs(right.values[2 if right.values[0].imag else 1 :] - right.values[0])
        # Among crowded eigenvalues no single mode can be picked out.
        allowed = _APART * gaps.min(initial=np.inf)
        left = sharp(True) if right.error <= allowed else right
        vector = right.vector if max(right.error, left.error) <= allowed else right.vector * np.nan
        return complex(right.values[0]), self.moving.coordinates(vector), self.moving.coordinates(left.vector)

    def response(self, shift: complex, forcing: Complexes) -> Complexes:
        if not np.isfinite(forcing).all():
            return forcing
        product = complexified(self.product())
        return self.moving.coordinates(solve(lambda v: shift * v - product(v), self.moving.embed(forcing + 0j)))


def _newton_krylov(system: System, guess: Floats) -> Stationary | None:
    """Damped Newton steps on the active face, each solved only as well as the distance from the point deserves."""
    constraint, multiply = system.constraint, field_product(system.game)

    def force(z: Floats) -> tuple[Floats, Face]:
        f = system.field(z)
        face = Face(constraint.inner(z) | constraint.free(z - f))
        return face.confine(f), face

    z = constraint.project(guess)
    first = None
    for _ in range(50):
        f, face = force(z)
        size = float(np.linalg.norm(f))
        if not np.isfinite(size):
            return None
        first = first or size or 1.0

        def product(v: Floats, z: Floats = z, face: Face = face) -> Floats:
            return v - face.confine(v) + face.confine(multiply(z, system.values, face.confine(v)))

        forcing = float(np.clip(size / first, *_FORCING))
        step = attempt(product, -f, forcing, restarts=3)[0]
        if _formable(system) and np.linalg.norm(product(step) + f) > _STAGNANT * size:
            step = np.linalg.lstsq(np.nan_to_num(_matrix(product, len(z))), -f)[0]
        small = np.abs(step).max() <= _NEWTON_STEP * max(1, np.abs(z).max())
        if small and (not size or np.linalg.norm(product(step) + f) <= size / 2):
            z = z + step
            # A point this close to the origin differs from it only by rounding.
            z = constraint.project(z if np.abs(z).max() > 4 * EPS else np.zeros_like(z))
            error = face.confine(np.abs(step) * _FORCING[1] + EPS * np.abs(z))
            return Stationary(z=z, error=error, face=face, obstacle=system.game.singularity(z, system.values))
        trials = (constraint.project(z + step / 2**halvings) for halvings in range(20))
        better = next((trial for trial in trials if np.linalg.norm(force(trial)[0]) < size), None)
        if better is None:
            return None
        z = better
    return None


def _solution(system: System, guess: Floats) -> Stationary | None:
    """A linear game's blocks give it directly, where GMRES would need as many steps as there are variables."""
    is_linear = system.game.raw_field.affine and not system.constraint.binds
    modes = modes_at(system, guess, np.zeros_like(guess)) if is_linear else None
    if modes is None:
        return _newton_krylov(system, guess)
    z = guess - modes.least_squares(system.field(guess))
    correction = modes.least_squares(system.field(z))
    z = z - correction
    reach = np.linalg.norm(z) + np.linalg.norm(guess)
    if np.abs(system.field(z)).max() > modes.error.max() * reach:  # J is singular, and F has a part outside its range.
        return None
    error = np.full(len(z), np.abs(correction).max() + EPS * np.abs(z).max())
    z = np.where(np.abs(z) > error, z, 0.0)
    return Stationary(z=z, error=error, face=Face.interior(len(z)), degenerate=modes.nullity > 0)


class _MatrixFree(Algebra):
    dense = False

    def solutions(self, system: System, guesses: Floats) -> RestPoints:
        ends = {row: _solution(system.select(row), guess) for row, guess in enumerate(guesses)}
        points = {row: point for row, point in ends.items() if point}
        shape = len(points), system.n
        return RestPoints(
            constraint=system.constraint,
            rows=np.array(list(points), int),
            z=np.reshape([point.z for point in points.values()], shape),
            error=np.reshape([point.error for point in points.values()], shape),
            free=np.reshape([point.face.free for point in points.values()], shape),
            degenerate=np.array([point.degenerate for point in points.values()], bool),
            smooth=np.array([point.obstacle is None for point in points.values()], bool),
            obstacles=[point.obstacle for point in points.values()],
            solution=np.ones(len(points), bool),
        )

    def rest_points(self, system: System, states: Floats) -> None:
        return None

    def linearise_whole(self, system: System, point: Stationary) -> Linearisation:
        kind = Dense if self.forms_matrices(system, point) else Krylov
        return kind(system, point.z, point.error, point.face, point.solution)

    def forms_matrices(self, system: System, point: Stationary) -> bool:
        """Where bounds hold every variable, Arnoldi's method has no direction to start from."""
        return not point.face.dimension and system.n <= _MOST_FORMED

    def linearise_all(self, system: System, points: RestPoints) -> Iterator[tuple[Ints, Linearisation]]:
        for i in range(len(points)):
            yield np.array([i]), self.linearise(system.select(i), points[i])

    def with_dimension(self, system: System, point: Stationary) -> Stationary:
        modes = self.modes(system, point) if point.degenerate else None
        return replace(point, dimension=modes.nullity) if modes else point


MATRIX_FREE = _MatrixFree()
