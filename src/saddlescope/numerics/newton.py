"""The zeros of a vector function in a box: Newton's method from many starts at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .tolerances import EPS


@dataclass(frozen=True)
class Root:
    point: Floats
    error: Floats
    degenerate: bool
    """The Jacobian is singular, within the point's error."""
    dimension: int = 0
    """Of the continuum of zeros through the point, if there is one."""


def inverse(matrices: Floats) -> Floats:
    """Inverses, or pseudo-inverses of the singular ones. Rows are scaled first: players' scales can differ."""
    rows = np.abs(matrices).max(axis=-1, keepdims=True)
    rows[rows == 0] = 1
    scaled, result = matrices / rows, np.full_like(matrices, np.inf)
    regular = np.linalg.slogdet(scaled)[0] != 0
    result[regular] = np.linalg.inv(scaled[regular])
    singular = ~(np.abs(result).max(axis=(-1, -2)) < 1e13)
    if singular.any():
        result[singular] = np.linalg.pinv(scaled[singular], rtol=1e-13)
    return result / np.swapaxes(rows, -1, -2)


def spread(count: int, size: int, skip: int = 0) -> Floats:
    """Evenly spread points of the unit cube (the additive recurrence of the generalised golden ratio)."""
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (size + 1))
    steps = ratio ** -np.arange(1.0, size + 1) if size < 6 else np.random.default_rng(0).random(size)
    return np.asarray((0.5 + np.arange(skip, skip + count)[:, None] * steps) % 1, dtype=float)


class Equations:
    """f(u) = 0, where `f` and its `jacobian` take batches. The box sets the scale, and where starts are drawn."""

    def __init__(self, f: Callable[[Floats], Floats], jacobian: Callable[[Floats], Floats], box: Floats) -> None:
        self.f, self.jacobian, self.box = f, jacobian, box
        self.width = np.maximum(box[1] - box[0], EPS * np.abs(box[0]))  # Rounding can close a box that lies far out.
        self.unit = np.minimum(1.0, self.width / 20)

    @np.errstate(all="ignore")
    def newton(self, starts: Floats, iterations: int = 150) -> Floats:
        """Where each start ends up; NaN for those that don't come to rest."""
        u, count = starts.astype(float), len(starts)
        step, inverses = np.zeros_like(u), np.zeros((*u.shape, u.shape[1]))
        length, damping = np.full(count, np.inf), np.ones(count)
        live = np.arange(count)
        for iteration in range(iterations):
            trial = u[live] + damping[live, None] * step[live]
            f = self.f(trial)
            # A trial is judged by the Newton step that would follow, which no scaling of f can change.
            following = (np.abs(inverses[live] @ f[..., None])[..., 0] / self.width).max(axis=1)
            better = following < length[live] * (1 - damping[live] / 8)
            jacobian = self.jacobian(trial[better])
            finite = np.isfinite(jacobian).all(axis=(1, 2))
            better[better] = finite
            moved = live[better]
            u[moved], inverses[moved] = trial[better], inverse(jacobian[finite])
            step[moved] = -(inverses[moved] @ f[better][..., None])[..., 0]
            length[moved] = (np.abs(step[moved]) / self.width).max(axis=1)
            reach = 1 + 2 * (np.abs(u[moved] - self.box.mean(axis=0)) / self.width).max(axis=1)
            damping[moved] = np.minimum(np.minimum(1, 4 * damping[moved]), 4**iteration * reach / length[moved])
            damping[live[~better]] /= 4
            tiny = (np.abs(step[live]) <= 1e-14 * self.unit + 2 * EPS * np.abs(u[live])).all(axis=1)
            live = live[~tiny & (damping[live] * np.maximum(length[live], 1) > 1e-4)]
            if not live.size:
                break
        resting = (np.abs(step) <= 1e-5 * self.width + 1e-9 * np.abs(u)).all(axis=1) & np.isfinite(length)
        return np.where(resting[:, None], u, np.nan)

    def noise(self, u: Floats) -> Floats:
        """The rounding error of f near u: what is left of a short line of samples after six differences."""
        direction = (1e-7 * self.unit + 64 * EPS * np.abs(u)) * (0.5 + spread(1, len(u), 1)[0])
        samples = self.f(u + np.arange(-5, 6)[:, None] * direction)
        # The line's points are rounded too; that part is not f's fault, but it is small.
        return np.nan_to_num(np.abs(np.diff(samples, 6, axis=0)).max(axis=0) / 30, posinf=0)

    @np.errstate(all="ignore")
    def examine(self, u: Floats) -> Root | None:
        """u with its error, if it is a zero as far as rounding can tell."""
        f, jacobian, noise = self.f(u[None])[0], self.jacobian(u[None]), self.noise(u)
        reach = 1e-11 * self.width + 8 * EPS * np.abs(u)
        if not (np.isfinite(jacobian).all() and (np.abs(f) <= 8 * noise + np.abs(jacobian[0]) @ reach).all()):
            return None
        inverted = inverse(jacobian)[0]
        error = np.minimum(np.abs(inverted) @ (np.abs(f) + 2 * noise), 1e-4 * self.width) + EPS * np.abs(u)
        signs = np.where(spread(4, len(u), 1) < 0.5, -4.0, 4.0)
        changes = inverted @ (self.jacobian(u + np.vstack([signs, -signs]) * error) - jacobian)
        singular = np.trace(inverted @ jacobian[0]) < len(u) - 0.5
        degenerate = bool(singular or not np.abs(np.linalg.eigvals(np.nan_to_num(changes))).max() < 0.25)
        error = 8 * error + 1e-12 * self.unit if degenerate else error
        # A short decimal within the error is usually the exact answer, and is no worse in any case.
        for digits in (0, 3, 9):
            short = np.where(np.abs(u.round(digits) - u) <= 2 * error, u.round(digits) + 0.0, u)
            if (short != u).any() and (np.abs(self.f(short[None])[0]) <= np.abs(f) + noise).all():
                u = short
        return Root(u, error, degenerate)

    def continuum(self, root: Root) -> int:
        """In how many directions a degenerate zero extends: nudged along them, Newton's method doesn't return."""
        jacobian = self.jacobian(root.point[None])[0] * self.unit
        _, values, directions = np.linalg.svd(np.nan_to_num(jacobian))
        flat = directions[values <= max(1e-7 * values[0], values[-1])]
        random = np.random.default_rng(0).normal(size=(2 * len(flat) + 2, len(flat)))
        nudges = np.vstack([flat, -flat, random @ flat / np.linalg.norm(random, axis=1, keepdims=True)])
        ends = self.newton(root.point + 0.03 * self.unit * nudges)
        offsets = np.nan_to_num((ends - root.point) / (0.03 * self.unit))
        distances = np.linalg.norm(offsets, axis=1)
        away = [o for o, d in zip(offsets, distances, strict=True) if 0.3 < d < 3]
        away = [o for o in away if self.examine(root.point + 0.03 * self.unit * o)]
        return int(np.linalg.matrix_rank(np.array(away), tol=0.2)) if away else 0

    def connected(self, a: Floats, b: Floats) -> bool:
        """Whether a path of zeros joins two zeros: the segment between them falls onto it without a tear."""
        for _ in range(3):  # A tear keeps its width when the widest gap is looked at more closely.
            path = self.newton(a + np.linspace(0, 1, 9)[:, None] * (b - a), 60)
            gaps = np.linalg.norm(np.diff(path, axis=0) / self.width, axis=1)
            if not gaps.max() <= np.linalg.norm((b - a) / self.width) / 2:
                return False
            a, b = path[gaps.argmax() :][:2]
        return True

    def starts(self, count: int, skip: int) -> Floats:
        """Half spread over the box, half drawn in towards the origin, where points crowd at smaller scales."""
        points = self.box[0] + self.width * spread(count, len(self.width), skip)
        centre = np.clip(0.0, *self.box)
        shrink = np.where(np.arange(count) % 2, 1, 10 ** (-3 * spread(count, 1, skip)[:, 0] ** 2))
        return np.vstack([centre, centre + shrink[:, None] * (points - centre)])

    def search(
        self, inside: Callable[[Floats], bool], guesses: Floats, budget: int, most: int
    ) -> tuple[list[Root], int]:
        """Distinct zeros, and the starts used: rounds double until one finds nothing new or the budget ends."""
        roots: list[Root] = []
        used, flat = 0, 0
        while used < budget and len(roots) <= most:
            count = min(max(used, 128), budget - used)
            ends = self.newton(np.vstack([guesses, self.starts(count, used)]))
            ends = ends[np.isfinite(ends).all(axis=1)]
            known, before, first = len(roots), len(roots) - flat, not used
            used += count
            for root in roots:
                ends = ends[~self._same(ends, root)]
            while len(ends) and len(roots) <= most:
                # Samples of a continuum are all distinct, so only so many are kept.
                found = self.examine(ends[0]) if inside(ends[0]) else None
                if found and not any(self._same(found.point[None], r)[0] for r in roots):
                    if not found.degenerate or flat < 40:
                        roots.append(found)
                    flat += found.degenerate and flat < 40
                    most += found.degenerate and flat < 40
                ends = ends[1:][~self._same(ends[1:], found or Root(ends[0], 1e-9 * self.unit, False))]
            if len(roots) - flat == before and not first:
                break
            guesses = self._around([root.point for root in roots[known:][:8] if not root.degenerate])
        return roots, used

    def _around(self, points: list[Floats]) -> Floats:
        """Zeros come in close pairs, as on the flank of a narrow well, and evenly spread starts can miss one."""
        size = len(self.width)
        offsets = np.geomspace(3e-4, 0.05, 12)[:, None] * self.width * np.sign(spread(12, size, 1) - 0.5)
        offsets = np.vstack([offsets, -offsets])[:: 1 + size // 10]
        return (np.reshape(points, (-1, 1, size)) + offsets).reshape(-1, size)

    def _same(self, points: Floats, root: Root) -> NDArray[np.bool_]:
        reach = 8 * root.error + (1e-4 if root.degenerate else 1e-11) * self.unit
        return (np.abs(points - root.point) <= reach).all(axis=1)
