"""A flow's limit cycle by multiple shooting. The integrator adapts its steps, and the pieces split as needed."""

import numpy as np

from ..dynamics.systems import Flow
from ..dynamics.variational import Segments
from ..engines.base import Floats
from .continuation import correct
from .inputs import Range
from .loops import TURN_WEIGHT, Cycle, Loop, geometry
from .spectrum import Complexes

_MAX_UNKNOWNS = 1200
_STRETCH = 300  # A piece that magnifies errors more than this is halved.


def _complements(vectors: Floats) -> Floats:
    """For each row, an orthonormal basis of what is at right angles to it, by a Householder reflection."""
    mirror = vectors / np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
    mirror[:, 0] += np.copysign(1, mirror[:, 0])
    return (np.eye(mirror.shape[1]) - mirror[:, :, None] * mirror[:, None] / np.abs(mirror[:, :1, None]))[..., 1:]


class Shooting(Loop):
    system: Flow

    def __init__(self, label: str, system: Flow, span: Range | None, centre: Floats, scale: float) -> None:
        super().__init__(label, system, span, centre, scale)
        self._segments = Segments(system, self.index)
        self._samples = 128

    def first_count(self, turn: float) -> int:
        return 5

    def anchor(self, u: Floats) -> None:
        velocities = self.system.compiled(self.nodes(u), self.parameters(u)).ravel()
        self._phase, self._reference, self._turn = velocities / np.linalg.norm(velocities), u[:-2], self.turn(u)
        rows = np.arange(len(u) - 2).reshape(self.count, -1)
        self._blocks, self._next = (rows[:, :, None], rows[:, None, :]), np.roll(rows, -1, axis=0).ravel()
        self._frame = np.zeros((len(u) - 1, len(u)))
        self._frame[rows.ravel(), self._next], self._frame[-1, :-2] = -1, self._phase

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        nodes, p, duration, n = self.nodes(u), self.parameters(u), self.turn(u) / self.count, self.system.n
        if self.turn(u) > 4 * self._turn:  # Newton's method has lost its way, and the integration would be long.
            duration = np.nan
        ends, slopes = self._segments(nodes, p, duration)
        self._slopes, self._velocities = slopes[..., :n], self.system.compiled(ends, p)
        jacobian, residual = self._frame.copy(), np.empty(len(u) - 1)
        jacobian[self._blocks] = self._slopes
        jacobian[:-1, -2] = self._velocities.ravel() * (duration / TURN_WEIGHT / self.unit)
        if self.span:
            jacobian[:-1, -1] = slopes[..., n].ravel() * (self.span.slope(u[-1]) / self.unit)
        residual[:-1] = (ends.ravel() - nodes.ravel()[self._next]) / self.unit
        residual[-1] = self._phase @ (u[:-2] - self._reference)
        return residual, jacobian

    def accept(self, u: Floats, tangent: Floats) -> tuple[Floats, Floats] | None:
        if np.abs(self._slopes).max() < _STRETCH or 2 * len(u) > _MAX_UNKNOWNS:
            self.anchor(u)
            return u, tangent

        def halved(u: Floats) -> Floats:
            path = self._segments.path(self.nodes(u), self.parameters(u), self.turn(u) / self.count, 2)
            return np.roll(path, 1, axis=0)

        ahead, here, beyond = halved(u + 1e-7 * tangent), halved(u), u + 1e-7 * tangent
        direction = self.packed(ahead, self.turn(beyond), beyond[-1])
        finer = self.packed(here, self.turn(u), u[-1])
        direction = (direction - finer) / np.linalg.norm(direction - finer)
        found = correct(self, finer, direction if self.span else np.eye(len(finer))[-1])
        return self.accept(found.u, found.tangent) if found else (finer, direction)

    def _multipliers(self, u: Floats) -> tuple[Complexes, float]:
        """Across the flow, whose own direction is taken out piece by piece; and their scale as a logarithm."""
        slopes, velocities, p, per_piece = self._slopes, self._velocities, self.parameters(u), 1
        while True:
            across = _complements(velocities)
            pieces = across.swapaxes(1, 2) @ slopes @ across[np.arange(-1, len(across) - 1)]
            sizes = np.abs(pieces).max(axis=(1, 2))
            # A piece that contracts strongly is known only to the integrator's absolute error, so it is cut up.
            if sizes.min() > 0.03 or len(pieces) * self.system.n > 8192:
                break
            per_piece *= 8
            duration = self.turn(u) / self.count
            starts = self._segments.path(self.nodes(u), p, duration, per_piece)
            ends, slopes = self._segments(starts, p, duration / per_piece)
            slopes, velocities = slopes[..., : self.system.n], self.system.compiled(ends, p)
        scale = float(np.log(sizes).sum())
        pieces = pieces / sizes[:, None, None]
        if pieces.shape[1] == 1:
            return pieces.prod(axis=0)[0].astype(complex), scale
        product = pieces[0]
        for piece in pieces[1:]:
            product = piece @ product
            size = np.abs(product).max()
            product, scale = product / size, scale + np.log(size)
        values = np.linalg.eigvals(np.nan_to_num(product)).astype(complex)
        return values[np.argsort(-np.abs(values))], scale

    def _shape(self, u: Floats) -> Floats:
        while True:
            per_piece = -(-self._samples // self.count)
            shape = self._segments.path(self.nodes(u), self.parameters(u), self.turn(u) / self.count, per_piece)
            # Fifth differences show how well five neighbouring points locate an extreme.
            if (
                self._samples >= 2**16
                or not np.abs(np.diff(shape, 5, axis=0)).max() > 3e-5 * np.ptp(shape, axis=0).max()
            ):
                return shape
            self._samples *= 2

    def describe(self, u: Floats, **known: object) -> Cycle:
        period, p = self.turn(u), self.parameters(u)
        residual = float(np.abs(self.evaluate(u)[0][:-1]).max() * self.unit)
        (values, scale), measures = self._multipliers(u), geometry(self._shape(u))
        growth = float(np.log(abs(values[0]) + 1e-300) + scale)
        fields = {
            "attracting": bool(growth < 0) if abs(growth) > 1e-8 else None,
            "steps_per_turn": period / p[self.system.step_index] if self.system.method.step else None,
            "period": period,
            "rate": growth / period,
            "multipliers": values * np.exp(min(scale, 700)),
            "residual": residual / float(np.abs(self._velocities).max() * period / self.count),
        }
        return Cycle(self.label, "ode", **measures | fields | known)  # type: ignore[arg-type]
