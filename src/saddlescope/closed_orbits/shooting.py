"""A flow's limit cycle by multiple shooting.

Each node keeps to a plane across the flow, and each piece's share of the period is unknown, so nodes don't slide
into a fast part of the cycle as it changes. With negative shares the cycle is run backwards.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.continuation import Solution, correct, correct_all, length
from ..systems import Flow
from ..systems.ranges import Range
from ..systems.variational import Ends, Segments
from .arcs import DEGREE, Arcs, cut, roughness
from .floquet import multipliers
from .layout import FEWEST, joined, layout, plainly_good
from .loops import TURN_WEIGHT, WINDINGS, Cycle, Loop

_SHARE_WEIGHT = 0.25
_ARCS = 3  # into which a piece, or an arc that is too rough, is cut


class Shooting(Loop):
    system: Flow
    _ends: Ends
    """Of the pieces that were last evaluated."""
    batched, extras, largest, last_step = True, 1, 1 / 8, 1e-6

    def __init__(self, label: str, system: Flow, span: Range | None, outline: Floats, scale: float) -> None:
        super().__init__(label, system, span, outline, scale)
        # Angles and stretches are judged where the outline is round, so that the variables' units don't matter.
        squares, axes = np.linalg.eigh(np.nan_to_num(np.cov(outline.T)))
        widths = np.sqrt(squares.clip(max(squares[-2], 1e-16 * squares[-1]) + 1e-300))
        self._round, self._back = (axes / widths).T, axes * widths
        self._segments = Segments(system, self.index)

    def counts(self, needed: int) -> Sequence[int]:
        return FEWEST, 4 * FEWEST, 16 * FEWEST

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

    def _normals(self, velocities: Floats) -> Floats:
        normals = velocities @ self._round.T @ self._round
        return normals / length(normals)[..., None]

    def anchor(self, u: Floats) -> None:
        self._guess = u

    def _fix_planes(self, nodes: Floats, p: Floats, durations: Floats) -> None:
        """They pass through the guess. They and the sum of the shares are the linear equations."""
        u, (count, n), before = self._guess, nodes.shape[-2:], np.arange(-1, nodes.shape[-2] - 1)
        own, arriving = self._segments.velocities(nodes, p), self._ends.velocities[..., before, :]
        # Just off a stiff cycle the flow points at it, not along it. The piece that arrives there knows better.
        close = length(self._ends.points[..., before, :] - nodes) < 0.3 * length(nodes - nodes[..., before, :])
        velocities = np.where((close & (length(arriving) < 2 * length(own)))[..., None], arriving, own)
        rows, pieces = np.arange(count * n).reshape(count, n), count * n + np.arange(count)[:, None]
        self._blocks, self._shares = (..., rows[:, :, None], rows[:, None, :]), (..., rows, pieces)
        self._frame = frame = np.zeros((*u.shape[:-1], u.shape[-1] - 1, u.shape[-1]))
        frame[..., rows, (rows + n) % rows.size], frame[..., -1, pieces] = -1, 1
        frame[..., pieces, rows] = self._normals(velocities)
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
        total = durations.sum(axis=-1, keepdims=True) if u is self._guess else self._total
        # Where Newton's method has lost its way, the integration would be long.
        ends = self._ends = self._segments(nodes, p, np.where(np.abs(durations / total - 2) < 2, durations, np.nan))
        if u is self._guess:
            self._fix_planes(nodes, p, durations)
        jacobian, unit, size = self._frame.copy(), self.unit(nodes.shape[-2]), nodes.shape[-2] * n
        jacobian[self._blocks] = ends.slopes[..., :n]
        jacobian[self._shares] = ends.velocities * (self.turns(u)[..., None, None] / (_SHARE_WEIGHT * unit))
        jacobian[..., :size, -2] = (ends.velocities * (durations[..., None] / (TURN_WEIGHT * unit))).reshape(flat)
        if self.span:
            jacobian[..., :size, -1] = ends.slopes[..., n].reshape(flat) * (self.span.slope(u[..., -1:]) / unit)
        return self._gaps(u, ends.points), jacobian

    def accept(self, found: Solution, tidy: bool = True) -> Solution | None:
        """It comes with new pieces wherever the present ones make Newton's method fragile or slow."""
        u, count = found.u, self.count(found.u)
        slopes = self._round @ self._ends.slopes[..., : self.system.n] @ self._back
        if plainly_good(slopes, np.abs(u[-2 - count : -2]) / _SHARE_WEIGHT):
            return found
        rows = np.array([u, u + 1e-7 * found.tangent])  # The second row carries the tangent over.
        nodes, p, durations = self._pieces(rows)
        if self._ends.swelling.sum() > 3:  # In the plane, a cycle that repels attracts in reversed time.
            nodes, durations = np.roll(nodes[:, ::-1], 1, axis=1), -durations[:, ::-1]
        else:
            middles = self._segments.path(nodes, p, durations / 2, 1)[0][:, :, 1]
            views = nodes[0], self._ends.velocities, self._segments.velocities(middles[0], p[0])
            points, arrivals, midway = (view @ self._round.T for view in views)
            pace = self.span.slope(u[-1]) if self.span else 0
            pushes = pace * self._round @ self._ends.slopes[..., self.system.n :]
            kept = layout(points, arrivals, midway, slopes, pushes, np.abs(durations[0]), tidy)
            if kept[:, 0].all() and not kept[:, 1].any():
                return found
            nodes, durations = np.stack([nodes, middles], axis=2)[:, kept], joined(durations, kept)
        better = self._moved(nodes, p, durations, rows[:, -1])
        return self.accept(better, tidy=False) if better else found

    def _moved(self, nodes: Floats, p: Floats, durations: Floats, t: Floats) -> Solution | None:
        """The solution on the first row of new pieces, with its tangent towards the second."""
        # New nodes slide along the cycle from one row to the next, which the planes don't allow.
        velocities = self._segments.velocities(nodes[0], p[0])
        normals = self._normals(velocities)
        slides = np.vecdot(nodes[1] - nodes[0], normals) / np.vecdot(velocities, normals)
        here = self._packed(nodes[0], durations[0], t[0])
        ahead = self._packed(nodes[1] - slides[:, None] * velocities, durations[1] + slides - np.roll(slides, -1), t[1])
        return correct(self, here, (ahead - here) / length(ahead - here))

    def near(self, guesses: Floats, normals: Floats) -> list[Solution | None]:
        return correct_all(self, guesses, normals)

    def doubled(self, u: Floats) -> Floats:
        nodes, _, durations = self._pieces(u)
        return self._packed(np.tile(nodes, (2, 1)), np.tile(durations, 2), u[-1])

    def halved(self, u: Floats) -> Floats:
        nodes, _, durations = self._pieces(u)
        starts = np.cumsum(durations) - durations
        early = starts / durations.sum() < 0.499
        return self._packed(nodes[early], np.diff(starts[early], append=durations.sum() / 2), u[-1])

    def misses(self, u: Floats) -> Floats:
        nodes, p, durations = self._pieces(u)
        starts, times = np.cumsum(durations) - durations, durations.sum() / WINDINGS
        pieces = np.searchsorted(np.abs(starts), np.abs(times)) - 1
        later = self._segments.path(nodes[pieces], p, times - starts[pieces], 1)[0][:, 1]
        return np.abs(later - nodes[0]).max(axis=1) / np.ptp(nodes, axis=0).max()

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
            points, durations, owners = points.repeat(parts, 0), (durations / parts).repeat(parts), owners.repeat(parts)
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
        values, scale, sure = np.ones((len(u), 1), complex), swelling.sum(axis=1), np.ones(len(u), bool)
        if self.system.n > 2 or np.isnan(scale).any():
            values, scale, sure = multipliers(self._segments, nodes, p, durations)
        sizes = np.abs(values[:, :1]) + 1e-300
        growths = (np.log(sizes[:, 0]) + scale) * np.sign(durations[:, 0])
        values = values / sizes * np.exp(np.minimum(growths, 700))[:, None]
        columns = np.array([periods, growths, sure, residuals, self.system.parameters.take(p[:, 0], "step")]).T.tolist()
        stepped = self.system.method.step is not None
        return [
            self.cycle(
                row, growth, 1e-8, steps_per_turn=period / step if stepped else None, period=period,
                rate=growth / period if known else None, multipliers=own, residual=residual, **measures,
            )
            for row, own, measures, (period, growth, known, residual, step) in zip(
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
