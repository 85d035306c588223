"""A flow's limit cycle by multiple shooting.

Each node keeps to a plane across the flow, and each piece's share of the period is unknown, so nodes don't slide
into a fast part of the cycle as it changes. With negative shares the cycle is run backwards.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..dynamics.systems import Flow
from ..dynamics.variational import Segments
from ..engines.base import Floats
from .arcs import DEGREE, Arcs, cut, roughness
from .continuation import Solution, correct, correct_all
from .floquet import across, multipliers
from .inputs import Range
from .loops import TURN_WEIGHT, Cycle, Loop

_MAX_UNKNOWNS = 1200
_STRETCH = 100  # A piece that magnifies errors more than this is halved.
_SHARE_WEIGHT = 0.25
_ARCS = 3  # into which a piece, or an arc that is too rough, is cut


class Shooting(Loop):
    system: Flow
    batched, extras, largest = True, 1, 1 / 8

    def __init__(self, label: str, system: Flow, span: Range | None, centre: Floats, scale: float) -> None:
        super().__init__(label, system, span, centre, scale)
        self._segments = Segments(system, self.index)

    def counts(self, needed: int) -> Sequence[int]:
        return 4, 16, 64

    def packed(self, nodes: Floats, turn: float, t: float) -> Floats:
        """With a negative `turn`, the nodes go round against the flow."""
        return self._packed(nodes, np.full(len(nodes), turn / len(nodes)), t)

    def _packed(self, nodes: Floats, durations: Floats, t: float) -> Floats:
        turn = abs(durations.sum())
        return np.insert(super().packed(nodes, turn, t), nodes.size, _SHARE_WEIGHT / turn * durations)

    def _pieces(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """Their starts, parameters and durations."""
        durations = u[..., -2 - self.count(u) : -2] * (self.turns(u)[..., None] / _SHARE_WEIGHT)
        return self.nodes(u), self.parameters(u)[..., None, :], durations

    def anchor(self, u: Floats) -> None:
        """The planes pass through these nodes. They and the sum of the shares are the linear equations."""
        nodes, p, durations = self._pieces(u)
        (count, n), velocities = nodes.shape[-2:], self._segments.velocities(nodes, p)
        rows, pieces = np.arange(count * n).reshape(count, n), count * n + np.arange(count)[:, None]
        self._blocks, self._shares = (..., rows[:, :, None], rows[:, None, :]), (..., rows, pieces)
        self._frame = frame = np.zeros((*u.shape[:-1], u.shape[-1] - 1, u.shape[-1]))
        frame[..., rows, (rows + n) % rows.size], frame[..., -1, pieces] = -1, 1
        frame[..., pieces, rows] = velocities / np.sqrt(np.vecdot(velocities, velocities))[..., None]
        self._level = (frame @ u[..., None])[..., 0]
        self._total = durations.sum(axis=-1, keepdims=True)
        self._level[..., : rows.size], self._level[..., -1:] = 0, _SHARE_WEIGHT * np.sign(self._total)

    def _gaps(self, u: Floats, ends: Floats) -> Floats:
        residual, offsets = (self._frame @ u[..., None])[..., 0] - self._level, ends - self.centre
        residual[..., : self.count(u) * self.system.n] += offsets.reshape(*u.shape[:-1], -1) / self.unit(self.count(u))
        return residual

    def residual(self, u: Floats) -> Floats | None:
        return self._gaps(u, self._segments.path(*self._pieces(u), 1)[0][..., 1, :]) if self.system.n > 2 else None

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        (nodes, p, durations), n, flat = self._pieces(u), self.system.n, (*u.shape[:-1], -1)
        # Where Newton's method has lost its way, the integration would be long.
        durations[~(np.abs(durations / self._total - 2) < 2)] = np.nan
        ends = self._ends = self._segments(nodes, p, durations)
        jacobian, unit, size = self._frame.copy(), self.unit(nodes.shape[-2]), nodes.shape[-2] * n
        jacobian[self._blocks] = ends.slopes[..., :n]
        jacobian[self._shares] = ends.velocities * (self.turns(u)[..., None, None] / (_SHARE_WEIGHT * unit))
        jacobian[..., :size, -2] = (ends.velocities * (durations[..., None] / (TURN_WEIGHT * unit))).reshape(flat)
        if self.span:
            jacobian[..., :size, -1] = ends.slopes[..., n].reshape(flat) * (self.span.slope(u[..., -1:]) / unit)
        return self._gaps(u, ends.points), jacobian

    def accept(self, found: Solution, moves: bool = True) -> Solution | None:
        """It comes with new pieces wherever the present ones make Newton's method fragile."""
        u, ends = found.u, self._ends
        if np.abs(ends.slopes[..., : self.system.n]).max() < 10:
            return found
        rows = np.array([u, u + 1e-7 * found.tangent])
        pieces = self._better_pieces(*self._pieces(rows), moves)
        if pieces is None:
            return found
        here, ahead = map(self._packed, *pieces, rows[:, -1])
        normal = ahead - here
        normal[-2 - self.count(here) : -2] = 0  # Shares change as new nodes slide along the cycle.
        better = correct(self, here, normal / np.linalg.norm(normal))
        return self.accept(better, moves=False) if better else found

    def _better_pieces(self, nodes: Floats, p: Floats, durations: Floats, moves: bool) -> tuple[Floats, Floats] | None:
        """Nodes and durations for each row, as the first requires."""
        ends, count = self._ends, nodes.shape[1]
        if ends.swelling.sum() > 3:  # In the plane, a cycle that repels attracts in reversed time.
            return np.roll(nodes[:, ::-1], 1, axis=1), -durations[:, ::-1]
        stretch = np.abs(across(ends.velocities, ends.slopes)).max(axis=(1, 2))
        wild = (stretch > _STRETCH) & (count * (self.system.n + 1) < _MAX_UNKNOWNS / 2)
        # A long piece that ends in a fast part misses by far if it is slightly late.
        speeds = np.linalg.norm(ends.velocities, axis=1)
        hasty = moves & (speeds * np.abs(durations[0]) > 6 * np.ptp(nodes[0], axis=0).max())
        hasty &= np.maximum(stretch, 1) * np.roll(stretch, -1) < _STRETCH / 3
        if not (wild | hasty).any():
            return None
        middles = self._segments.path(nodes, p, durations / 2, 1)[0][:, :, 1]
        hasty &= np.linalg.norm(self._segments.velocities(middles[0], p[0]), axis=1) < speeds / 3
        if not (wild | hasty).any():
            return None
        kept = np.column_stack([~np.roll(hasty, 1), wild | hasty]).ravel()
        times = np.cumsum(np.repeat(durations / 2, 2, axis=1), axis=1)
        starts = (times - np.repeat(durations / 2, 2, axis=1))[:, kept]
        points = np.stack([nodes, middles], axis=2).reshape(len(nodes), 2 * count, -1)
        return points[:, kept], np.diff(starts, append=starts[:, :1] + times[:, -1:])

    def near(self, guesses: Floats, normals: Floats) -> list[Solution | None]:
        return correct_all(self, guesses, normals)

    def winds_once(self, u: Floats) -> bool:
        nodes, p, durations = self._pieces(u)
        starts, times = np.cumsum(durations) - durations, durations.sum() / np.array([2, 3, 5, 7])
        pieces = np.searchsorted(np.abs(starts), np.abs(times)) - 1
        later = self._segments.path(nodes[pieces], p, times - starts[pieces], 1)[0][:, 1]
        return bool(np.abs(later - nodes[0]).max(axis=1).min() > 1e-6 * np.ptp(nodes, axis=0).max())

    def _arcs(self, paths: Floats, p: Floats, durations: Floats) -> Arcs:
        """Those of the paths, by cycle and piece, cut up until each is a polynomial to eight digits."""
        extents = np.ptp(np.ascontiguousarray(paths.reshape(len(paths), -1, self.system.n).swapaxes(1, 2)), axis=2)
        allowed = 2e-8 * extents.max(axis=1) + 1e-13 * np.abs(paths[:, 0, 0]).max(axis=1)
        points, durations = cut(paths), durations.repeat(_ARCS) / _ARCS
        owners = np.arange(len(paths)).repeat(len(points) // len(paths))
        fresh = np.arange(len(points))
        for _ in range(14):
            rough = fresh[roughness(points[fresh]) > allowed[owners[fresh]]]
            if not rough.size or len(points) > 2**12 * len(paths):
                break
            finer = self._segments.path(points[rough, :, 0], p[owners[rough], 0], durations[rough], _ARCS * DEGREE)[0]
            parts = np.ones(len(points), int)
            parts[rough] = _ARCS
            points, durations, owners = (a.repeat(parts, axis=0) for a in (points, durations / parts, owners))
            fresh = np.flatnonzero(parts.repeat(parts) > 1)
            points[fresh] = cut(finer)
        if durations[0] < 0:
            order = np.lexsort((-np.arange(len(owners)), owners))
            return Arcs(points[order, :, ::-1], -durations[order], owners)
        return Arcs(points, durations, owners)

    def _describe(self, u: Floats) -> list[Cycle]:
        (nodes, p, durations), periods = self._pieces(u), self.turns(u)
        paths, swelling = self._segments.path(nodes, p, durations, _ARCS * DEGREE)
        gaps = np.abs(paths[:, :, -1] - np.roll(nodes, -1, axis=1)).max(axis=(1, 2))
        residuals = gaps / np.abs(self._segments.velocities(nodes, p) * durations[..., None]).max(axis=(1, 2))
        if self.system.n == 2 and self._segments.jumps:
            swelling = self._segments(nodes, p, durations).swelling
        # In the plane nothing grows along the cycle, so all of the change in area is across it.
        values, scale = np.ones((len(u), 1), complex), swelling.sum(axis=1)
        if self.system.n > 2 or np.isnan(scale).any():
            values, scale = multipliers(self._segments, nodes, p, durations)
        sizes = np.abs(values[:, :1]) + 1e-300
        growths = (np.log(sizes[:, 0]) + scale) * np.sign(durations[:, 0])
        values = values / sizes * np.exp(np.minimum(growths, 700))[:, None]
        columns = np.array([periods, growths, residuals, p[:, 0, self.system.step_index]]).T.tolist()
        stepped = self.system.method.step is not None
        return [
            self.cycle(
                row, growth, 1e-8, steps_per_turn=period / step if stepped else None, period=period,
                rate=growth / period, multipliers=own, residual=residual, **measures,
            )
            for row, own, measures, (period, growth, residual, step) in zip(
                u, values, self._arcs(paths, p, durations).geometries(), columns, strict=True
            )
        ]  # fmt: skip

    def describe_all(self, solutions: Sequence[Solution]) -> list[Cycle]:
        cycles = []
        for (size, _), alike in groupby((s.u for s in solutions), lambda u: (len(u), u[-3] > 0)):
            rows = np.array(list(alike))
            for part in np.array_split(rows, min(len(rows), 1 + len(rows) * size * self.system.n // 2**15)):
                cycles += self._describe(part)
        return cycles

    def describe(self, u: Floats) -> Cycle:
        return self._describe(u[None])[0]
