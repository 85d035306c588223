"""Coordinates in which an ellipsoid about a point is a ball, and the ball in which the dynamics contract."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg

from ..engines.terms import Unprovable
from ..numerics.arrays import Floats
from ..numerics.intervals import Interval, down, inverse, length, lowest, up
from ..reasons import Reason
from .field import Smooth

_MOST_OF_RATE = 0.9  # The Euclidean norm is kept if it shows this share of the best rate.
_NEEDLE = 30  # the condition number of the modes beyond which their ellipsoid is too thin to be of use


@dataclass(frozen=True)
class Frame:
    """w = centre + axes·v, exactly."""

    centre: Floats
    axes: Floats

    @classmethod
    def of(cls, centre: Floats, metric: Floats) -> "Frame":
        """|v|² is about (w − centre)ᵀ metric (w − centre)."""
        return cls(centre, np.linalg.inv(np.linalg.cholesky(metric)).T)

    @cached_property
    def inverse(self) -> Interval:
        return inverse(self.axes)

    def outer(self, v: Interval) -> Interval:
        return v @ self.axes.T + self.centre

    def inner(self, w: Interval) -> Interval:
        return (w - self.centre) @ self.inverse.T

    def covering(self, reach: Floats) -> float:
        """About the radius of a ball that holds all offsets up to `reach` in the first variables."""
        return float(length(np.abs(self.inverse.middle[:, : len(reach)]) @ reach))

    def motion(self, f: Smooth, boxes: Interval) -> tuple[Interval, Interval]:
        """An increment or a velocity, and its Jacobian, in these coordinates."""
        values, slopes = f(self.outer(boxes))
        return values @ self.inverse.T, self.inverse @ slopes @ self.axes

    def value(self, f: Smooth, points: Floats) -> Interval:
        return f.value(self.outer(Interval(points))) @ self.inverse.T

    def ellipsoid(self, radius: float) -> tuple[Floats, float]:
        """A matrix and a level for an ellipsoid inside this ball, whether they are read as floats or as decimals."""
        matrix = self.inverse.middle.T @ self.inverse.middle
        matrix = (matrix + matrix.T) / 2
        matrix = matrix / np.linalg.eigvalsh(matrix)[-1]
        rounding = 1e-14 * np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
        matrix = np.where(np.abs(matrix) < rounding, 0.0, matrix)
        shift = length(self.inner(Interval.around(self.centre, 0.0)).largest)
        scale = lowest(self.axes.T @ Interval.around(matrix, 0.0) @ self.axes)
        level = (Interval(np.maximum(down(radius - shift), 0.0)) ** 2 * scale).low
        return matrix, float(down(level)) if level > 0 and scale > 0 else 0.0


def decay(slopes: Floats, discrete: bool) -> Floats:
    """In floating point, the best margin that any norm could show; −∞ for a matrix that is not finite."""
    finite = np.asarray(np.isfinite(slopes).all(axis=(-1, -2)))
    values = np.linalg.eigvals(np.where(finite[..., None, None], slopes, 0.0))
    return np.where(finite, -(2 * values.real + discrete * np.abs(values) ** 2).max(axis=-1), -np.inf)


def margin(slopes: Interval, discrete: bool) -> Floats:
    """A lower bound on 1 − ‖I + D‖² for a map, and on −λmax(D + Dᵀ) for a flow. Small steps lose nothing to the 1."""
    growth = slopes + slopes.T
    return lowest(-(growth + slopes.T @ slopes if discrete else growth))


def metric_for(slopes: Floats, discrete: bool) -> Floats:
    """A norm in which a stable linearisation contracts: the plainest that shows most of its rate."""
    best = float(decay(slopes, discrete))
    eye = np.eye(len(slopes))
    if np.linalg.eigvalsh(-(slopes + slopes.T + discrete * slopes.T @ slopes))[0] > _MOST_OF_RATE * best:
        return eye
    balanced, (scale, _) = scipy.linalg.matrix_balance(slopes, permute=False, separate=True)
    modes = np.linalg.eig(balanced).eigenvectors
    if np.linalg.cond(modes) < _NEEDLE:
        metric = np.linalg.inv((modes @ modes.conj().T).real)
    else:  # Nearly parallel modes would give a needle, so solve Lyapunov's equation for half of the rate.
        if discrete:  # Cayley's transform, written so that small steps lose nothing.
            rate = np.sqrt(1 - best / 2)
            shifted = balanced + best / 2 / (1 + rate) * eye
            shifted = np.linalg.solve(shifted + 2 * rate * eye, shifted)
        else:
            shifted = balanced + best / 4 * eye
        metric = scipy.linalg.solve_continuous_lyapunov(shifted.T, -eye)
    metric = (metric + metric.T) / np.outer(scale, scale)
    return metric / np.abs(metric).max()


@dataclass(frozen=True)
class Core:
    """From within `radius` of the frame's centre, the distance to the exact point falls at `rate` for ever."""

    frame: Frame
    radius: float
    rate: float
    """A factor for each step of a map; an exponent for a flow."""
    speed: float
    """Roughly the norm of the Jacobian."""


def contracting(f: Smooth, rest: Interval, centre: Floats, discrete: bool, reach: Floats) -> Core:
    """The largest ball on a ladder that keeps half of the contraction at the point, which `rest` encloses."""
    slopes = f(rest[None])[1][0]
    if not np.isfinite(slopes.radius).all():
        raise Unprovable(Reason("proof-dynamics-not-smooth"))
    best = decay(slopes.middle, discrete)
    doubt = 4 * (slopes.radius.sum() + 1e-15 * np.abs(slopes.middle).sum())
    if not best > doubt:
        raise Unprovable(Reason("proof-unstable" if best < -doubt else "proof-neutral"))
    try:
        frame = Frame.of(centre, metric_for(slopes.middle, discrete))
    except np.linalg.LinAlgError:
        raise Unprovable(Reason("proof-ill-conditioned")) from None
    error = length(frame.inner(rest).largest)
    widest = 1.01 * frame.covering(reach)
    radii = widest * 2.0 ** -np.arange(0, 64 + max(np.log2(widest), 0), 0.5)
    radii = radii[radii > 4 * error]
    boxes = Interval.around(frame.centre, up(np.outer(radii, length(frame.axes))))
    margins = margin(frame.inverse @ f(boxes)[1] @ frame.axes, discrete)
    if not margins.max(initial=0.0) > 0:
        raise Unprovable(Reason("proof-weak-contraction"))
    chosen = int(np.argmax(margins >= margins.max() / 2))
    rate = up(np.sqrt(up(1 - margins[chosen]))) if discrete else down(margins[chosen] / 2)
    # The ball about the exact point that fits in the tested one is invariant, and holds this one.
    radius = float(down(radii[chosen] - 2 * error))
    speed = float(np.linalg.norm(frame.inverse.middle @ slopes.middle @ frame.axes, 2))
    return Core(frame=frame, radius=radius, rate=float(rate), speed=speed)
