"""A flow's limit cycle by multiple shooting. The integrator adapts its steps, and the pieces split as needed."""

import numpy as np

from ..dynamics.systems import Flow
from ..dynamics.variational import Segments
from ..engines.base import Floats
from .continuation import Solution, correct, correct_together
from .inputs import Range
from .loops import TURN_WEIGHT, Cycle, Loop, geometries
from .spectrum import Complexes

_MAX_UNKNOWNS = 1200
_STRETCH = 300  # A piece that magnifies errors more than this is halved.


def _across(velocities: Floats, slopes: Floats) -> Floats:
    """Each piece's derivative at right angles to the flow, in bases given by Householder reflections."""
    n = velocities.shape[-1]
    mirror = velocities / np.sqrt((velocities * velocities).sum(axis=-1, keepdims=True))
    mirror[..., 0] += np.copysign(1, mirror[..., 0])
    bases = np.eye(n, n - 1, -1) - mirror[..., None] * (mirror[..., 1:] / np.abs(mirror[..., :1]))[..., None, :]
    return bases.swapaxes(-1, -2) @ slopes[..., :n] @ bases[..., np.arange(-1, bases.shape[-3] - 1), :, :]


class Shooting(Loop):
    system: Flow

    def __init__(self, label: str, system: Flow, span: Range | None, centre: Floats, scale: float) -> None:
        super().__init__(label, system, span, centre, scale)
        self._segments = Segments(system, self.index)
        self._samples = 128

    def first_count(self, turn: float) -> int:
        return 5

    def _pieces(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        return self.nodes(u), self.parameters(u), self.turns(u) / self.count

    def anchor(self, u: Floats) -> None:
        self._reference, self._turn = u[..., :-2], self.turns(u)
        phase = self._segments.velocities(self.nodes(u), self.parameters(u)).reshape(self._reference.shape)
        self._phase = phase / np.sqrt((phase * phase).sum(axis=-1, keepdims=True))
        rows = np.arange(u.shape[-1] - 2).reshape(self.count, -1)
        self._blocks, self._next = (..., rows[:, :, None], rows[:, None, :]), (rows.ravel() + self.system.n) % rows.size
        self._frame = np.zeros((*u.shape[:-1], rows.size + 1, rows.size + 2))
        self._frame[..., rows.ravel(), self._next], self._frame[..., -1, :-2] = -1, self._phase

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        (nodes, p, duration), n, flat = self._pieces(u), self.system.n, self._reference.shape
        # Where Newton's method has lost its way, the integration would be long.
        duration = np.where(duration * self.count > 4 * self._turn, np.nan, duration)
        ends, velocities, slopes = self._segments(nodes, p, duration)
        jacobian, residual = self._frame.copy(), np.empty(self._frame.shape[:-1])
        jacobian[self._blocks] = self._slopes = slopes[..., :n]
        jacobian[..., :-1, -2] = velocities.reshape(flat) * (duration[..., None] / (TURN_WEIGHT * self.unit))
        if self.span:
            jacobian[..., :-1, -1] = slopes[..., n].reshape(flat) * (self.span.slope(u[..., -1:]) / self.unit)
        residual[..., :-1] = (ends.reshape(flat) - nodes.reshape(flat)[..., self._next]) / self.unit
        residual[..., -1] = np.vecdot(self._phase, u[..., :-2] - self._reference)
        return residual, jacobian

    def accept(self, u: Floats, tangent: Floats) -> tuple[Floats, Floats] | None:
        if np.abs(self._slopes).max() < _STRETCH or 2 * len(u) > _MAX_UNKNOWNS:
            self.anchor(u)
            return u, tangent

        def halved(u: Floats) -> Floats:
            return np.roll(self._segments.path(*self._pieces(u), 2), 1, axis=0)

        ahead, here, beyond = halved(u + 1e-7 * tangent), halved(u), u + 1e-7 * tangent
        direction = self.packed(ahead, self.turn(beyond), beyond[-1])
        finer = self.packed(here, self.turn(u), u[-1])
        direction = (direction - finer) / np.linalg.norm(direction - finer)
        found = correct(self, finer, direction if self.span else np.eye(len(finer))[-1])
        return self.accept(found.u, found.tangent) if found else (finer, direction)

    def near(self, guesses: Floats, normals: Floats, like: Cycle) -> list[tuple[Solution, Cycle] | None]:
        self.count, self._samples = (guesses.shape[1] - 2) // self.system.n, len(like.shape)
        self.anchor(guesses)
        found = correct_together(self, guesses, normals)
        cycles = iter(self._describe(np.array([s.u for s in found if s])) if any(found) else ())
        return [(solution, next(cycles)) if solution else None for solution in found]

    def _multipliers(self, u: Floats, velocities: Floats, slopes: Floats) -> tuple[Complexes, Floats]:
        """Across the flow, whose own direction is taken out piece by piece; and their scale as a logarithm."""
        per_piece = 1
        while True:
            pieces = _across(velocities, slopes)
            sizes = np.abs(pieces).max(axis=(2, 3))
            # A piece that contracts strongly is known only to the integrator's absolute error, so it is cut up.
            if sizes.min() > 0.03 or velocities[0].size > 8192:
                break
            per_piece *= 8
            nodes, p, duration = self._pieces(u)
            starts = self._segments.path(nodes, p, duration, per_piece)
            _, velocities, slopes = self._segments(starts, p, duration / per_piece)
        scale, pieces = np.log(sizes).sum(axis=1), pieces / sizes[..., None, None]
        if self.system.n == 2:
            return pieces.prod(axis=1)[:, 0].astype(complex), scale
        product, *later = pieces.swapaxes(0, 1)
        for piece in later:
            product = piece @ product
            size = np.abs(product).max(axis=(1, 2))
            product, scale = product / size[:, None, None], scale + np.log(size)
        values = np.linalg.eigvals(np.nan_to_num(product)).astype(complex)
        return np.take_along_axis(values, np.argsort(-np.abs(values)), axis=1), scale

    def _shapes(self, nodes: Floats, p: Floats, duration: Floats) -> Floats:
        while True:
            shapes = self._segments.path(nodes, p, duration, -(-self._samples // self.count))
            # Fifth differences show how well five neighbouring points locate an extreme.
            rows = np.ascontiguousarray(shapes.swapaxes(1, 2))
            rough = np.abs(np.diff(rows, 5)).max(axis=(1, 2)) > 3e-5 * np.ptp(rows, axis=2).max(axis=1)
            if self._samples >= 2**16 or not rough.any():
                return np.ascontiguousarray(shapes)
            self._samples *= 2

    def _describe(self, u: Floats, **known: object) -> list[Cycle]:
        (nodes, p, duration), periods = self._pieces(u), self.turns(u)
        ends, velocities, slopes = self._segments(nodes, p, duration)
        gaps = np.abs(ends - nodes[:, np.arange(1 - self.count, 1)]).max(axis=(1, 2))
        residuals = gaps / (np.abs(velocities).max(axis=(1, 2)) * duration)
        values, scale = self._multipliers(u, velocities, slopes)
        growths = np.log(np.abs(values[:, 0]) + 1e-300) + scale
        multipliers = values * np.exp(np.minimum(scale, 700))[:, None]
        columns = np.array([periods, growths, residuals, p[:, self.system.step_index]]).T.tolist()

        def fields(period: float, growth: float, residual: float, step: float) -> dict[str, object]:
            return {
                "attracting": growth < 0 if abs(growth) > 1e-8 else None,
                "steps_per_turn": period / step if self.system.method.step else None,
                "period": period,
                "rate": growth / period,
                "residual": residual,
            }

        return [
            Cycle(self.label, "ode", multipliers=own, **measures | fields(*row) | known)  # type: ignore[arg-type]
            for own, measures, row in zip(
                multipliers, geometries(self._shapes(nodes, p, duration)), columns, strict=True
            )
        ]

    def describe(self, u: Floats, **known: object) -> Cycle:
        return self._describe(u[None], **known)[0]
