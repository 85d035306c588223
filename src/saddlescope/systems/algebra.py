"""How a system finds and linearises its rest points: with dense matrices, or from products alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..numerics import continua
from ..numerics.arrays import Floats, Ints
from ..numerics.decoupling import Decoupled
from ..numerics.newton import Root
from .base import System
from .linearisation import Dense, Linearisation
from .stationarity import Rest, RestPoints, Stationarity, Stationary

_REACH = 10.0  # Half the side of the box that sets the scale of a search from a guess.
_MOST_UNSPLIT = 16  # variables, up to which whole matrices are as quick as their blocks


class Algebra(ABC):
    dense: bool
    """Whether matrices are formed. Searches of a box, remedies, curves and cycles need them."""

    @abstractmethod
    def solutions(self, system: System, guesses: Floats) -> RestPoints:
        """Those that Newton's method reaches from rows of z."""

    @abstractmethod
    def rest_points(self, system: System, states: Floats) -> RestPoints | None:
        """The same for points that the system leaves alone, whether or not F vanishes; None if it can't look."""

    @abstractmethod
    def linearise_whole(self, system: System, point: Stationary) -> Linearisation: ...

    def linearise(self, system: System, point: Stationary) -> Linearisation:
        """Block by block where the game and the method allow it."""
        if modes := self.modes(system, point):
            from .modal import Modal

            return Modal.of(system, point, modes) or self.linearise_whole(system, point)
        return self.linearise_whole(system, point)

    def forms_matrices(self, system: System, point: Stationary) -> bool:
        """Whether `linearise_whole` does."""
        return self.dense

    def modes(self, system: System, point: Stationary) -> Decoupled | None:
        """J's blocks, at a solution that nothing holds."""
        is_free = point.solution and point.face.whole and system.constraint.boxlike and not point.obstacle
        if system.n <= _MOST_UNSPLIT or system.p.ndim > 1 or not is_free:
            return None
        from .modal import modes_at

        return modes_at(system, point.z, point.error)

    @abstractmethod
    def linearise_all(self, system: System, points: RestPoints) -> Iterator[tuple[Ints, Linearisation]]:
        """In groups, each with its places among the points. The system has a row for each point."""

    def with_dimension(self, system: System, point: Stationary) -> Stationary:
        """The point, with any continuum that it lies on measured."""
        return point


def _scale(system: System, size: int) -> Floats:
    centre = np.zeros(size)
    centre[: system.n] = system.constraint.project(centre[: system.n])
    return np.array([centre - _REACH, centre + _REACH])


class _Dense(Algebra):
    dense = True

    def solutions(self, system: System, guesses: Floats) -> RestPoints:
        return Stationarity(system, _scale(system, system.n)).reached(guesses)

    def rest_points(self, system: System, states: Floats) -> RestPoints:
        return Rest(system, _scale(system, system.size)).reached(states)

    def linearise_whole(self, system: System, point: Stationary) -> Dense:
        return Dense(system, point.z, point.error, point.face, point.solution)

    def linearise_all(self, system: System, points: RestPoints) -> Iterator[tuple[Ints, Linearisation]]:
        for solution in (True, False):
            alike = np.flatnonzero(points.solution == solution)
            for rows, face in system.constraint.faces(points.z[alike], points.free[alike]):
                group = alike[rows]
                yield group, Dense(system.select(group), points.z[group], points.error[group], face, solution)

    def with_dimension(self, system: System, point: Stationary) -> Stationary:
        if point.solution:
            return Stationarity(system, _scale(system, system.n)).with_dimension(point)
        if not (point.degenerate and system.method.seeks):
            return point
        root = Root(point=system.rest(point.z), error=np.resize(point.error, system.size), degenerate=True)
        return replace(point, dimension=continua.dimension(Rest(system, _scale(system, system.size)), root))


DENSE = _Dense()
