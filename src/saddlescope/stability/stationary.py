"""A game's stationary points, on the boundary too, and what kind each is."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..engines.graph import GRAPH
from ..games.game import Game
from ..numerics.arrays import Floats
from ..numerics.newton import Equations, Root, spread
from ..numerics.tolerances import EPS
from ..systems.linear import field_jacobian

Kind = Literal["nash", "minimax", "other", "degenerate"]


@dataclass(frozen=True)
class Stationary:
    z: Floats
    error: Floats
    free: NDArray[np.bool_]
    """The variables that no bound holds."""
    degenerate: bool = False
    dimension: int = 0
    obstacle: str | None = None
    """Why derivatives can't decide anything here."""
    spurious: bool = False
    """A method rests here although F ≠ 0."""


class Stationarity(Equations):
    """F(z) = 0; under bounds, Robinson's normal map F(z) + c(u − z) = 0 with z the projection of u."""

    def __init__(self, game: Game, values: Floats, box: Floats) -> None:
        self.game, self.values, self._region = game, values, box
        self._slope = 1.0
        if game.bounds:
            # Starts beyond a bound are the ones that look for points on it.
            feasible = np.clip(box, *game.limits)
            box = np.where(feasible[0] < feasible[1], feasible, box)
            box = box + (box == game.limits) * np.array([[-0.5], [0.5]]) * (box[1] - box[0])
        super().__init__(self._residual, self._jacobian, box)
        if game.bounds:
            sizes = np.abs(field_jacobian(game)(self.project(self.starts(8, 0)), values)).max(axis=(1, 2))
            self._slope = float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0

    def project(self, u: Floats) -> Floats:
        return np.clip(u, *self.game.limits) if self.game.bounds else u

    def lift(self, z: Floats) -> Floats:
        """The u of a stationary point z."""
        on_bound = (z == self.game.limits).any(axis=0)
        return z - on_bound * np.nan_to_num(self.game.raw_field(z, self.values)) / self._slope

    def _residual(self, u: Floats) -> Floats:
        z = self.project(u)
        f = self.game.raw_field(z, self.values)
        return f + self._slope * (u - z) if self.game.bounds else f

    def _jacobian(self, u: Floats) -> Floats:
        z = self.project(u)
        jacobian = field_jacobian(self.game)(z, self.values)
        if not self.game.bounds:
            return jacobian
        return np.where((z == u)[..., None, :], jacobian, self._slope * np.eye(self.game.size))

    def inside(self, u: Floats) -> bool:
        z, slack = self.project(u), 1e-9 * self.width
        return bool(((self._region[0] - slack <= z) & (z <= self._region[1] + slack)).all())

    def describe(self, root: Root) -> Stationary:
        z, game = self.project(root.point), self.game
        obstacle = game.singularity(z, self.values, 4 * root.error, flat=root.degenerate)
        touching = (np.abs(root.point - game.limits) <= 4 * root.error + 1e-13 * self.unit).any(axis=0)
        if touching.any() and not obstacle:
            name = game.variables[int(np.argmax(touching))]
            obstacle = f"{name} is on its bound with zero gradient, so the active set is degenerate"
        free = z == root.point
        return Stationary(z, root.error * free, free, root.degenerate, root.dimension, obstacle)

    def near(self, guess: Floats) -> Stationary | None:
        """The point that Newton's method reaches from a guess."""
        (end,) = self.newton(self.lift(guess)[None])
        root = self.examine(end) if np.isfinite(end).all() else None
        if root and root.degenerate:
            root = replace(root, dimension=self.continuum(root))
        return self.describe(root) if root else None

    def singular_points(self, guesses: Floats) -> list[Stationary]:
        """Stationary points on kinks, found as the limits of those of a game with its kinks rounded off."""
        game, n = self.game, self.game.size
        rounded = game.symbolic and game.symbolic.rounded_field
        if not rounded:
            return []
        slope = GRAPH.compile(
            lambda z, p, w: GRAPH.jacobian(lambda t: rounded.trace(t, p, w), z),
            n,
            len(self.values),
            1,
            matrix=True,
        )
        points, width = np.vstack([guesses, self.starts(max(8, 128 // n), 0)]), np.zeros(1)
        smooth = Equations(lambda z: rounded(z, self.values, width), lambda z: slope(z, self.values, width), self.box)
        for width[0] in self.unit.min() * np.logspace(0, -9, 19):
            points = smooth.newton(points, 40)
            points = points[np.isfinite(points).all(axis=1)]
        error, found = 1e-6 * self.unit, list[Stationary]()
        for z in np.unique(points.round(6 - int(np.log10(self.unit.min()))) + 0.0, axis=0):
            reason = game.singularity(z, self.values, error)
            if reason and self.inside(z) and (z == self.project(z)).all():
                found.append(Stationary(z, error, np.ones(n, bool), obstacle=reason))
        return found[:8]


@dataclass(frozen=True)
class Search:
    points: list[Stationary]
    starts: int
    """How many starts were tried; 0 where one solve settles the matter."""
    truncated: bool = False


def find_points(game: Game, values: Floats, box: Floats, guess: Floats | None = None, effort: float = 1) -> Search:
    """The points in the box, nearest the origin first; or with a guess, the one point nearest to it."""
    equations = Stationarity(game, values, box)
    if guess is not None:
        if reason := game.singularity(guess, values):
            return Search([Stationary(guess, 0 * guess, np.ones(game.size, bool), obstacle=reason)], 0)
        if point := equations.near(guess):
            return Search([point], 0)
        points = find_points(game, values, guess + np.outer([-1, 1], equations.width / 2)).points
        return Search(sorted(points, key=lambda p: float(np.linalg.norm(p.z - guess)))[:1], 0)
    linear = game.raw_field.affine and not game.bounds
    guesses = np.reshape([] if game.defaults.start is None else game.defaults.start, (-1, game.size))
    if game.bounds:  # A point in a corner draws Newton's method in from only a small part of the box.
        sides = spread(int(effort * 2048 / game.size**2), game.size) < 0.5
        corners = np.unique(equations.project(np.where(sides, box[0], box[1])), axis=0)
        guesses = np.vstack([guesses, *map(equations.lift, corners)])
    cost = field_jacobian(game).cost + game.size**3 // 20 + 300
    budget = 1 if linear else int(np.clip(effort * 6e6 / cost, 16, effort * 8192))
    most = max(12, 400 // game.size)
    roots, starts = equations.search(equations.inside, guesses, budget, most)
    centre = np.clip(0.0, *box)
    roots.sort(key=lambda r: (round(float(np.linalg.norm(equations.project(r.point) - centre)), 9), *r.point))
    points = [equations.describe(root) for root in _one_for_each_continuum(equations, roots)]
    for extra in equations.singular_points(guesses):
        points = [p for p in points if (np.abs(p.z - extra.z) > 2 * extra.error).any()] + [extra]
    return Search(points[:most], 0 if linear else starts, len(points) > most)


def _one_for_each_continuum(equations: Stationarity, roots: list[Root]) -> list[Root]:
    """Keep one sample of each connected continuum, and one more wherever its stability changes."""
    kept = [root for root in roots if not root.degenerate]
    waiting = [root for root in roots if root.degenerate]
    while waiting:
        first = replace(waiting[0], dimension=equations.continuum(waiting.pop(0)))
        group = [first]
        untried = [(a, b) for a in group for b in waiting] if first.dimension else []
        while untried:  # Grow the group through its nearest neighbours, so that it can follow a curve.
            untried.sort(key=lambda pair: -float(np.linalg.norm(pair[0].point - pair[1].point)))
            a, b = untried.pop()
            untried = [pair for pair in untried if pair[1] is not b]
            if equations.connected(a.point, b.point):
                group.append(b)
                waiting = [root for root in waiting if root is not b]
                untried += [(b, other) for other in waiting]
        group.sort(key=lambda root: (root is not first, float(np.linalg.norm(root.point))))
        by_signs = {_signs(equations, root): root for root in reversed(group)}
        kept += [replace(root, dimension=first.dimension) for root in by_signs.values()]
    order = {root.point.tobytes(): i for i, root in enumerate(roots)}
    return sorted(kept, key=lambda root: order[root.point.tobytes()])


def _signs(equations: Stationarity, root: Root) -> tuple[int, int]:
    jacobian = equations.jacobian(root.point[None])[0]
    real, small = np.linalg.eigvals(jacobian).real, 1e-7 * np.abs(jacobian).max()
    return int((real > small).sum()), int((real < -small).sum())


def classify(game: Game, values: Floats, point: Stationary) -> tuple[Kind | None, bool]:
    """The point's kind on its free variables, and whether it is certainly not a local minimax."""
    if point.degenerate or point.obstacle:
        return "degenerate", False
    if game.structure == "field":
        return None, False
    here, there = field_jacobian(game)(np.array([point.z, point.z + point.error]), values)
    is_x = np.arange(game.size) < game.n_min
    x, y = np.flatnonzero(point.free & is_x), np.flatnonzero(point.free & ~is_x)
    slack = 4 * np.abs(there - here) + 32 * EPS * np.abs(here)
    # An entry that cancels to rounding is judged against the coupling between the players.
    coupling = np.abs(here[np.ix_(x, y)] * here[np.ix_(y, x)].T).max(initial=0) ** 0.5

    def sign(block: Floats, error: float) -> int:
        lowest = np.linalg.eigvalsh((block + block.T) / 2).min(initial=np.inf)
        return int(lowest > error) - int(lowest < -error)

    a, c = here[np.ix_(x, x)], here[np.ix_(y, y)]
    error_a, error_c = (slack[np.ix_(i, i)].sum(axis=1).max(initial=0) + 8 * EPS * coupling for i in (x, y))
    sign_a, sign_c = sign(a, error_a), sign(c, error_c)
    if sign_a > 0 and sign_c > 0:
        return "nash", False
    if game.structure == "losses" or sign_c <= 0:
        return "other", sign_c < 0
    response = -here[np.ix_(x, y)] @ np.linalg.solve(c, here[np.ix_(y, x)])
    relative = error_c / np.linalg.eigvalsh(c).min(initial=np.inf) + 32 * EPS
    sign_leader = sign(a + response, error_a + relative * np.abs(response).sum(axis=1).max(initial=0))
    return ("minimax", False) if sign_leader > 0 else ("other", sign_leader < 0)
