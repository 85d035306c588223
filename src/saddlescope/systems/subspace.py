"""A large game near a point, projected on a few directions of each player: a small game that dense code can analyse."""

from dataclasses import replace
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.spatial import ConvexHull

from ..engines.base import Compiled, Engine
from ..games.constraints import Face
from ..games.game import Game
from ..games.layout import Layout
from ..numerics.arrays import Complexes, Floats
from ..numerics.iterative import ROOM, random_start
from ..numerics.krylov import Arnoldi, Ritz
from ..numerics.tolerances import TINY
from .base import System
from .linear import field_product, on_linear_game
from .linearisation import Dense
from .stationarity import Stationary

_CORNERS = 6  # of the spectrum's convex hull, whose modes are taken in
_NEW = 1e-8  # Of a unit vector: a smaller part outside the subspace is mostly the error of its eigenvector.


@runtime_checkable
class _Linearising(Protocol):
    def tangent(self, f: Compiled, z: Floats, p: Floats) -> tuple[Engine, Compiled]: ...


class Subspace:
    """It begins with the modes at the edge of J's spectrum, and takes in whatever else turns out to matter."""

    def __init__(self, system: System, point: Stationary) -> None:
        self._game, self._values, self._players = system.game, system.values, system.players
        self.point = point
        self._bases = {player: np.zeros((0, self._players.length(player))) for player in self._players}
        self._images = {player: np.zeros((0, system.n)) for player in self._players}

    @cached_property
    def tangent(self) -> Game:
        """The linear game with the same J, at full size."""
        assert isinstance(self._game.engine, _Linearising)
        engine, field = self._game.engine.tangent(self._game.raw_field, self.point.z, self._values)
        return replace(self._game, engine=engine, raw_field=field)

    def product(self, v: Floats) -> Floats:
        """J v, on the point's face."""
        confine = self.point.face.confine
        return confine(field_product(self._game)(self.point.z, self._values, confine(v)))

    @cached_property
    def edge(self) -> Ritz:
        """The Ritz values of J at the corners of their convex hull, which enter the subspace."""
        face = self.point.face  # In its coordinates, so that a restart can't take in a held variable's zero.
        start = face.coordinates(random_start(self._game.size))
        arnoldi = Arnoldi(lambda v: face.coordinates(self.product(face.embed(v))), start, ROOM)
        arnoldi.extend(ROOM)
        ritz = arnoldi.ritz()
        values = ritz.values
        upper = np.flatnonzero(values.imag >= 0)
        hull = ConvexHull(np.c_[values.real, values.imag] / (np.abs(values).max() or 1), qhull_options="QJ").vertices
        corners = sorted(set(hull) & set(upper), key=lambda i: np.angle(values[i] - values.real.mean()))
        # Besides the ends, the step is most often limited by the most nearly imaginary value, or by the smallest.
        sizes = np.abs(values)
        telling = [values.real, -values.real, -sizes, sizes, values.real / (sizes**2 + TINY)]
        extremes = {upper[measure[upper].argmin()] for measure in telling}
        chosen = sorted({*corners[:: -(-len(corners) // _CORNERS)], *extremes}, key=lambda i: values[i].real)
        for i in chosen:
            self.add(face.embed(arnoldi.vectors(ritz.coordinates[:, [i]])[0]))
        return Ritz(values=values[chosen], residuals=ritz.residuals[chosen], coordinates=ritz.coordinates[:, chosen])

    def add(self, vector: Complexes) -> None:
        """The directions of a state's z part."""
        z = self.point.face.confine(vector[: self._game.size])
        z = z / (np.linalg.norm(z) or 1)
        for player in self._players:
            basis, part = self._bases[player], z[self._players[player]]
            new = np.array([part.real, part.imag])
            for _ in range(2):  # A second pass undoes cancellation.
                new = new - new @ basis.T @ basis
            _, sizes, directions = np.linalg.svd(new, full_matrices=False)
            for direction in directions[sizes > _NEW]:
                self._include(player, direction)

    def _include(self, player: str, direction: Floats) -> None:
        basis, part = self._bases[player], self._players[player]
        direction = direction - basis @ direction @ basis
        whole = np.zeros(self._game.size)
        whole[part] = direction / np.linalg.norm(direction)
        self._bases[player] = np.vstack([basis, whole[part]])
        self._images[player] = np.vstack([self._images[player], self.product(whole)])

    @property
    def players(self) -> Layout:
        """Of the small game."""
        return Layout.of({player: len(basis) for player, basis in self._bases.items()})

    def model(self, system: System) -> Dense:
        """The system on the subspace."""
        _ = self.edge
        images = np.vstack(list(self._images.values()))
        jacobian = np.vstack([basis @ images[:, self._players[player]].T for player, basis in self._bases.items()])
        origin = np.zeros(len(jacobian))
        small = on_linear_game(system, origin, jacobian, self.players)
        return Dense(small, z=origin, error=origin, face=Face.interior(len(origin)))

    def lift(self, small: Complexes) -> Complexes:
        """A state of the small game, memory included, as one of the large."""
        players = self.players
        vectors = small.reshape(-1, players.size)

        def real(part: Floats) -> Floats:
            return np.hstack([players.take(part, player) @ basis for player, basis in self._bases.items()]).ravel()

        return real(vectors.real) + 1j * real(vectors.imag)
