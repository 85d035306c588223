"""Damped Newton's method from many starts at once, and the error of what it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Bools, Floats, Ints
from .sampling import spread
from .tolerances import EPS

_SINGULAR = 1e13  # A condition number beyond which an inverse has under three digits.
_CONVERGED = 1e-14  # A step this small, in the equations' unit, changes nothing.
_STUCK = 1e-4  # A step damped this much has met a local minimum of the residual.
_RESTING = 1e-5  # Of the box: Newton's method creeps to a multiple zero, and may stop this far from it.
_RESTING_FAR_OUT = 1e-9  # The same, as a share of the point's own size.
_SAME_POINT = 1e-11  # Of the box: a zero this close can't be told from the point itself.
_LARGEST_ERROR = 1e-4  # Of the box: a cap for where the Jacobian is too close to singular to give a bound.
_UNCERTAIN_SLOPE = 0.25  # If the Jacobian changes by this share across a point's error, it may be singular there.
_LEAST_DEGENERATE_ERROR = 1e-12  # In the equations' unit. A residual of exactly 0 doesn't locate a multiple zero.
_NOISE_SPACING = 1e-7  # In the equations' unit: over this, a smooth function's sixth difference is far below rounding.
_SIXTH_DIFFERENCE_GAIN = 30  # √C(12, 6): what six differences do to independent errors.


@dataclass(frozen=True)
class Root:
    point: Floats
    error: Floats
    degenerate: bool
    """The Jacobian is singular, within the point's error."""
    dimension: int = 0
    """Of the continuum of zeros through the point, if there is one."""


@dataclass(frozen=True)
class Roots:
    """Those of some candidates that are zeros."""

    rows: Ints
    points: Floats
    errors: Floats
    degenerate: Bools

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, i: int) -> Root:
        return Root(point=self.points[i], error=self.errors[i], degenerate=bool(self.degenerate[i]))


def inverse(matrices: Floats) -> Floats:
    """Inverses, or pseudo-inverses of the singular ones. Rows are scaled first: players' scales can differ."""
    rows = np.abs(matrices).max(axis=-1, keepdims=True)
    rows[rows == 0] = 1
    scaled, result = matrices / rows, np.full_like(matrices, np.inf)
    regular = np.linalg.slogdet(scaled)[0] != 0
    result[regular] = np.linalg.inv(scaled[regular])
    singular = ~(np.abs(result).max(axis=(-1, -2)) < _SINGULAR)
    if singular.any():
        result[singular] = np.linalg.pinv(scaled[singular], rtol=1 / _SINGULAR)
    return result / np.swapaxes(rows, -1, -2)


def times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


class Equations:
    """f(u) = 0, for rows of u. The box sets the scale, and where starts are drawn."""

    affine = False
    """Whether f is known to be, so that its zeros form one flat set."""

    def __init__(self, box: Floats) -> None:
        self.box = box
        self.width = np.maximum(box[1] - box[0], EPS * np.abs(box[0]))  # Rounding can close a box that lies far out.
        self.unit = np.minimum(1.0, self.width / 20)
        """The length against which a change in u counts as small."""

    def f(self, u: Floats) -> Floats:
        raise NotImplementedError

    def jacobian(self, u: Floats) -> Floats:
        raise NotImplementedError

    def select(self, rows: Ints) -> Self:
        """The equations of these rows, where each row has its own."""
        return self

    @np.errstate(all="ignore")
    def newton(self, starts: Floats, iterations: int = 150) -> Floats:
        """Where each start ends up; NaN for those that don't come to rest."""
        u = starts.astype(float)
        step, inverses = np.zeros_like(u), np.zeros((*u.shape, u.shape[1]))
        length, damping = np.full(len(u), np.inf), np.ones(len(u))
        live = np.arange(len(u))
        for iteration in range(iterations):
            trial = u[live] + damping[live, None] * step[live]
            f = self.select(live).f(trial)
            # Deuflhard's natural monotonicity: a trial is judged by the Newton step that would follow it.
            following = (np.abs(times(inverses[live], f)) / self.width).max(axis=1)
            better = following < length[live] * (1 - damping[live] / 8)
            jacobian = self.select(live[better]).jacobian(trial[better])
            finite = np.isfinite(jacobian).all(axis=(1, 2))
            better[better] = finite

            moved = live[better]
            u[moved] = trial[better]
            inverses[moved] = inverse(jacobian[finite])
            step[moved] = -times(inverses[moved], f[better])
            length[moved] = (np.abs(step[moved]) / self.width).max(axis=1)
            # From flat ground a full step would leap far away, so steps are let grow only gradually.
            reach = 4.0**iteration * (1 + 2 * (np.abs(u[moved] - starts[moved]) / self.width).max(axis=1))
            damping[moved] = np.minimum(np.minimum(1, 4 * damping[moved]), reach / length[moved])
            damping[live[~better]] /= 4

            converged = (np.abs(step[live]) <= _CONVERGED * self.unit + 2 * EPS * np.abs(u[live])).all(axis=1)
            live = live[~converged & (damping[live] * np.maximum(length[live], 1) > _STUCK)]
            if not live.size:
                break
        resting = (np.abs(step) <= _RESTING * self.width + _RESTING_FAR_OUT * np.abs(u)).all(axis=1)
        return np.where((resting & np.isfinite(length))[:, None], u, np.nan)

    def _around(self, evaluate: str, u: Floats, offsets: Floats) -> Floats:
        """`f` or `jacobian` at each row of u plus each of its offsets."""
        rows, count, size = offsets.shape
        equations = self.select(np.arange(rows).repeat(count))
        values = getattr(equations, evaluate)((u[:, None] + offsets).reshape(-1, size))
        return values.reshape(rows, count, *values.shape[1:])

    def noise(self, u: Floats) -> Floats:
        """The rounding error of f near u: what is left of a short line of samples after six differences."""
        spacing = (_NOISE_SPACING * self.unit + 64 * EPS * np.abs(u)) * (0.5 + spread(1, u.shape[1], 1))
        samples = self._around("f", u, np.arange(-5, 6)[:, None] * spacing[:, None])
        # The line's points are rounded too; that part is not f's fault, but it is small.
        differences = np.abs(np.diff(samples, 6, axis=1)).max(axis=1)
        return np.nan_to_num(differences / _SIXTH_DIFFERENCE_GAIN, posinf=0)

    def _vanishes(self, u: Floats, f: Floats, jacobian: Floats, noise: Floats, error: Floats | float) -> Bools:
        reach = error + _SAME_POINT * self.width + 8 * EPS * np.abs(u)
        allowed = 8 * noise + times(np.abs(jacobian), reach)
        return np.asarray(np.isfinite(jacobian).all(axis=(1, 2)) & (np.abs(f) <= allowed).all(axis=1))

    @np.errstate(all="ignore")
    def vanishes(self, u: Floats, error: Floats | float = 0.0) -> Bools:
        """Whether f is no larger at each u than rounding, and an `error` in u, account for."""
        return self._vanishes(u, self.f(u), self.jacobian(u), self.noise(u), error)

    @np.errstate(all="ignore")
    def roots(self, candidates: Floats) -> Roots:
        """The candidates at which f vanishes, with their errors."""
        f, jacobian, noise = self.f(candidates), self.jacobian(candidates), self.noise(candidates)
        rows = np.flatnonzero(self._vanishes(candidates, f, jacobian, noise, 0.0))
        own, u = self.select(rows), candidates[rows]
        residual, jacobian, noise = np.abs(f[rows]), jacobian[rows], noise[rows]
        inverted = inverse(jacobian)
        error = np.minimum(times(np.abs(inverted), residual + 2 * noise), _LARGEST_ERROR * self.width) + EPS * np.abs(u)
        degenerate = own._degenerate(u, error, jacobian, inverted)
        error[degenerate] = 8 * error[degenerate] + _LEAST_DEGENERATE_ERROR * self.unit
        # A short decimal within the error is usually the exact answer, and is no worse in any case.
        for digits in (0, 3, 9):
            short = np.where(np.abs(u.round(digits) - u) <= 2 * error, u.round(digits) + 0.0, u)
            if (short != u).any():
                u = np.where((np.abs(own.f(short)) <= residual + noise).all(axis=1, keepdims=True), short, u)
        return Roots(rows=rows, points=u, errors=error, degenerate=degenerate)

    def _degenerate(self, u: Floats, error: Floats, jacobian: Floats, inverted: Floats) -> Bools:
        size = u.shape[1]
        singular = np.trace(inverted @ jacobian, axis1=1, axis2=2) < size - 0.5
        corners = np.where(spread(4, size, 1) < 0.5, -4.0, 4.0)
        nearby = self._around("jacobian", u, np.vstack([corners, -corners]) * error[:, None])
        changes = np.nan_to_num(inverted[:, None] @ (nearby - jacobian[:, None]))
        change = np.abs(changes).sum(axis=-1).max(axis=-1)
        # That norm bounds the spectral radius, which doesn't depend on units but costs far more.
        large = change >= _UNCERTAIN_SLOPE
        change[large] = np.abs(np.linalg.eigvals(changes[large])).max(axis=-1)
        return singular | ~(change.max(axis=1) < _UNCERTAIN_SLOPE)

    def root(self, candidate: Floats) -> Root | None:
        found = self.roots(candidate[None])
        return found[0] if found else None


class Functions(Equations):
    """Equations that are the same for every row."""

    def __init__(self, f: Callable[[Floats], Floats], jacobian: Callable[[Floats], Floats], box: Floats) -> None:
        super().__init__(box)
        self._f, self._jacobian = f, jacobian

    def f(self, u: Floats) -> Floats:
        return self._f(u)

    def jacobian(self, u: Floats) -> Floats:
        return self._jacobian(u)
