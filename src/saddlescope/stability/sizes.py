"""The choice between dense and matrix-free analysis, made once."""

from typing import Protocol

from ..games.game import Game
from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import Spectrum
from ..systems import System
from ..systems.linear import field_jacobian
from .condition import Condition, condition
from .local import Local, free_part
from .stationary import Kind, Search, Stationary, classify, find_points


def points_of(game: Game, box: Floats, guess: Floats | None, values: Floats | None = None, effort: float = 1) -> Search:
    """A large game has too many directions to search, so it gets the one point that its guess leads to."""
    values = game.values if values is None else values
    if not game.large:
        return find_points(game, values, box, guess, effort)
    from .solvers import newton_krylov

    point = newton_krylov(game, values, game.guess if guess is None else guess)
    return Search([point] if point else [], 0)


def local_at(system: System, point: Stationary) -> Local:
    """For a verdict alone."""
    if not system.game.large:
        return Local(system, point)
    from .matrix_free import KrylovLocal

    return KrylovLocal(system, point)


class Site(Protocol):
    """A stationary point, with what all methods there share."""

    def classify(self) -> tuple[Kind | None, bool]:
        """The kind, and whether the point is certainly not a local minimax."""

    def eigenvalues(self) -> tuple[Complexes, Floats | None]:
        """Of J, with their residuals if they were found by iteration."""

    def local(self, system: System) -> Local: ...

    def condition(self, ode: Local, norm: Floats | None) -> Condition: ...


class _Dense:
    def __init__(self, game: Game, point: Stationary) -> None:
        self.game, self.point = game, point

    def classify(self) -> tuple[Kind | None, bool]:
        return classify(self.game, self.game.values, self.point)

    def eigenvalues(self) -> tuple[Complexes, Floats | None]:
        jacobian = free_part(field_jacobian(self.game)(self.point.z, self.game.values), self.point.free)
        return -Spectrum.of(-jacobian, False).eigenvalues.conj() + 0, None

    def local(self, system: System) -> Local:
        return Local(system, self.point)

    def condition(self, ode: Local, norm: Floats | None) -> Condition:
        return condition(ode, norm)


def site_at(game: Game, point: Stationary) -> Site:
    if not game.large:
        return _Dense(game, point)
    from .matrix_free import KrylovSite

    return KrylovSite(game, game.values, point)
