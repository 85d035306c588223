"""A large game near a point, projected on a few directions of each player: a small game that dense code can analyse."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from ..engines.arrays import JaxEngine
from ..games.game import Game
from ..numerics.arrays import Complexes, Floats
from ..numerics.krylov import Arnoldi, Product, Ritz
from ..systems.linear import field_product
from .solvers import ROOM, SURE, leading, random_start, solve
from .stationary import Kind, Stationary

_CORNERS = 6


class Subspace:
    """It begins with the modes at the edge of J's spectrum, and takes in whatever else turns out to matter."""

    def __init__(self, game: Game, values: Floats, point: Stationary) -> None:
        self.game, self._values, self.point = game, values, point
        self._parts = slice(game.n_min), slice(game.n_min, None)
        self._bases = [np.zeros((0, game.n_min)), np.zeros((0, game.size - game.n_min))]
        self._images = [np.zeros((0, game.size)), np.zeros((0, game.size))]

    @cached_property
    def tangent(self) -> Game:
        """The linear game with the same J, at full size."""
        assert isinstance(self.game.engine, JaxEngine)
        engine, field = self.game.engine.tangent(self.game.raw_field, self.point.z, self._values)
        return replace(self.game, engine=engine, raw_field=field)

    def product(self, v: Floats) -> Floats:
        return field_product(self.game)(self.point.z, self._values, v * self.point.free) * self.point.free

    @cached_property
    def edge(self) -> Ritz:
        """The Ritz values of J at the corners of their convex hull, which enter the subspace."""
        arnoldi = Arnoldi(self.product, random_start(self.game.size) * self.point.free, ROOM)
        arnoldi.extend(ROOM)
        ritz = arnoldi.ritz()
        values, upper = ritz.values, np.flatnonzero(ritz.values.imag >= 0)
        hull = ConvexHull(np.c_[values.real, values.imag] / (np.abs(values).max() or 1), qhull_options="QJ").vertices
        hull = np.array(sorted(set(hull) & set(upper), key=lambda i: np.angle(values[i] - values.real.mean())))
        # Besides the ends, the step is most often limited by the most nearly imaginary value, or by the smallest.
        telling = [
            values.real,
            -values.real,
            -np.abs(values),
            np.abs(values),
            values.real / (np.abs(values) ** 2 + 1e-300),
        ]
        chosen = sorted(
            {*hull[:: -(-len(hull) // _CORNERS)], *(upper[measure[upper].argmin()] for measure in telling)},
            key=lambda i: values[i].real,
        )
        for i in chosen:
            self.add(arnoldi.vectors(ritz.coordinates[:, [i]])[0])
        return Ritz(values[chosen], ritz.residuals[chosen], ritz.coordinates[:, chosen])

    def add(self, vector: Complexes) -> None:
        """The directions of a state's z part."""
        z = vector[: self.game.size] * self.point.free
        for k, part in enumerate(self._parts):
            basis, new = self._bases[k], np.array([z[part].real, z[part].imag]) / np.linalg.norm(z)
            for _ in range(2):
                new = new - new @ basis.T @ basis
            _, sizes, directions = np.linalg.svd(new, full_matrices=False)
            for direction in directions[sizes > 1e-8]:
                direction = direction - self._bases[k] @ direction @ self._bases[k]
                whole = np.zeros(self.game.size)
                whole[part] = direction / np.linalg.norm(direction)
                self._bases[k] = np.vstack([self._bases[k], whole[part]])
                self._images[k] = np.vstack([self._images[k], self.product(whole)])

    def reduced(self) -> tuple[Floats, int]:
        """J on the subspace, and how many of its variables are the minimiser's."""
        _ = self.edge
        rows = [
            np.hstack([basis @ images[:, part].T for images in self._images])
            for basis, part in zip(self._bases, self._parts, strict=True)
        ]
        return np.vstack(rows), len(self._bases[0])

    def lift(self, small: Complexes) -> Complexes:
        """A state of the small game, memory included, as one of the large."""
        count = len(self._bases[0])
        blocks = small.reshape(-1, count + len(self._bases[1]))

        def real(part: Floats) -> Floats:
            return np.hstack([part[:, :count] @ self._bases[0], part[:, count:] @ self._bases[1]]).ravel()

        return real(blocks.real) + 1j * real(blocks.imag)

    @property
    def degenerate(self) -> bool:
        sizes = np.abs(self.edge.values)
        return bool((sizes + self.edge.residuals <= 1e-9 * sizes.max()).any())

    def classify(self) -> tuple[Kind | None, bool]:
        """As for a small game, from the lowest eigenvalue of each player's Hessian; None if that didn't converge."""
        if self.degenerate:
            return "degenerate", False
        game, free, tiny = self.game, self.point.free, 1e-12 * np.abs(self.edge.values).max()
        x, y = ((np.arange(game.size) < game.n_min) == side for side in (True, False))

        def sign(product: Product, mask: Any) -> int | None:
            found = leading(
                lambda v: product(_placed(v, mask & free))[mask & free],
                random_start(int((mask & free).sum())),
                lambda m: -m.real,
            )
            lowest = found.values[0].real
            return (
                int(np.sign(lowest))
                if found.error + tiny <= SURE * abs(lowest)
                else 0
                if abs(lowest) + found.error <= tiny
                else None
            )

        def leader(v: Floats) -> Floats:
            image = self.product(v)
            return image - self.product(solve(lambda u: np.where(y & free, self.product(u * y), u), image * y, 1e-4))

        a, c = (sign(self.product, mask) if (mask & free).any() else 1 for mask in (x, y))
        if a == c == 1:
            return "nash", False
        if c != 1 or game.structure == "losses":
            return (None, False) if c is None or (c == 1 and a is None) else ("other", c == -1)
        # With A ⪰ 0 and C ≻ 0, the leader's Hessian is singular only if J is.
        b = 1 if a == 0 and (np.abs(self.edge.values) * SURE > self.edge.residuals).all() else sign(leader, x)
        return (None, False) if b is None else ("minimax", False) if b == 1 else ("other", b == -1)


def _placed(values: Floats, mask: Any) -> Floats:
    whole = np.zeros(len(mask))
    whole[mask] = values
    return whole
