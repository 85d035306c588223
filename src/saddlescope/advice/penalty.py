"""A point followed as an L2 penalty grows, and the penalties that make it attract."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..bifurcations.along import Along
from ..bifurcations.branches import Branch, branch_through
from ..bifurcations.family import Family
from ..engines.base import Array
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..stability.local import Local
from ..stability.steps import Interval
from ..systems import System, primary, shared
from ..systems.linear import field_jacobian
from ..systems.ranges import Range
from ..systems.stationarity import Stationary

_PENALTY = "L2 penalty"  # No formula can have a parameter of this name.
_SWAMPS = 4  # times ‖J‖: with such a penalty, little is left of the game
_NO_THRESHOLD = 1e-12  # Of the stable stretch: an edge this near zero is zero, to the rounding of its place.


def regularised(game: Game) -> Game:
    """The game with ρz added to F, as by (ρ/2)(‖x‖² − ‖y‖²), and ρ as its last parameter."""
    count = len(game.params)

    def field(z: Array, p: Array) -> Array:
        return game.raw_field.trace(z, p[:count]) + p[count] * z

    def losses(z: Array, p: Array) -> Array:
        assert game.losses
        squares = [own.T @ own for own in game.players.split(z)]
        if game.structure == "objective":
            squares = [squares[0] - squares[1], squares[1] - squares[0]]
        return game.losses(z, p[:count]) + p[count] / 2 * game.engine.concat(squares)

    compiled = shared(game, _PENALTY, lambda: game.engine.compile(field, game.size, count + 1))
    params = {**game.params, _PENALTY: 0.0}
    return replace(game, raw_field=compiled, symbolic=None, params=params, losses=losses if game.losses else None)


def penalty_branch(system: System, point: Stationary, box: Floats) -> Branch | None:
    """The point as the penalty grows from zero, until it folds away or the penalty swamps the game."""
    game = system.game
    size = np.linalg.norm(point.face.restrict(field_jacobian(game)(point.z, system.values)), 2)
    if point.degenerate or not size:
        return None
    penalised = system.on(regularised(game))
    family = Family(penalised, Range(_PENALTY, 0.0, _SWAMPS * float(size)), box, confined=False)
    branch = branch_through(family, family.seed(point.z, 0.0), forward=True)
    if branch is None:
        return None
    onward = np.cumprod([node.tangent[-1] > 0 for node in branch.nodes]).sum()
    return Branch(family, branch.nodes[: onward + 1])


class PenaltyPath:
    """One method along that branch."""

    def __init__(self, method: Method, branch: Branch) -> None:
        self._family = branch.family
        self._along = Along(method.name, primary(self._family.game, method), branch, leading=True)

    @cached_property
    def stable(self) -> Interval | None:
        """The first stretch of penalties with which the point attracts."""
        stretches = self._along.stable()
        if not stretches:
            return None
        edge, far = stretches[0]
        neutral_without = edge < _NO_THRESHOLD * far or self._along.scan.spectrum.critical[0, 0]
        return 0.0 if neutral_without else edge, far

    def at(self, penalty: float) -> Local | None:
        values, points, _ = self._along.samples(self._along.scan.places)
        rising = np.cumprod(np.r_[True, np.diff(values) > 0]).astype(bool)
        if penalty > values[rising][-1]:
            return None
        guess = np.array([np.interp(penalty, values[rising], column) for column in points[rising].T])
        point = self._family.at(self._family.span.place(penalty)).near(guess)
        return Local.of(self._along.system.changed(self._along.index, penalty), point) if point else None
