"""A point of a large game. Each answer comes from its projection on a few modes, and is checked on the whole game."""

import numpy as np

from ..errors import InputError
from ..games.constraints import Face
from ..numerics.arrays import Complexes, Floats
from ..numerics.iterative import SURE, leading, lowest, random_start, solve
from ..numerics.krylov import Product
from ..reasons import Reason
from ..systems import System
from ..systems.base import MAX_DENSE
from ..systems.linearisation import Dense
from ..systems.matrix_free import Krylov
from ..systems.stationarity import Stationary
from ..systems.subspace import Subspace
from .condition import Condition, Norm, Status, natural_norm
from .kinds import Kind, Sign, kind_from
from .local import Local
from .site import Site
from .steps import Interval, Stability, over_steps

_ZERO = 1e-12  # Of the spectrum's size: an eigenvalue this small, with its error, is zero to rounding.
_SINGULAR = 1e-9  # The same for J's own Ritz values, which come from one pass and so are less sharp.
_GOOD_END = 1e-3  # The relative error in an end of the stable steps at which the projection stops growing,
_USELESS_END = 0.25  # and beyond which they aren't reported.
_END_RESIDUAL = {True: 1e-4, False: 2e-2}  # For a map and for its ODE: the relative error that one check aims at.
_RESPONSE = 1e-4  # The residual to which y's response is solved, well inside the 5% that a sign needs.


def _krylov(local: Local) -> Krylov:
    assert isinstance(local.linearisation, Krylov)
    return local.linearisation


class ProjectedSite(Site):
    def __init__(self, system: System, point: Stationary) -> None:
        super().__init__(system, point)
        self._subspace = Subspace(system, point)

    def eigenvalues(self) -> tuple[Complexes, Floats]:
        return self._subspace.edge.values, self._subspace.edge.residuals

    def local(self, system: System) -> Local:
        point = self.point
        return Local(point, Krylov(system, point.z, point.error, point.face, subspace=self._subspace))

    def explicit(self, local: Local) -> Dense:
        self._subspace.add(_krylov(local).found.vector)
        return self._subspace.model(local.system)

    def kind(self) -> Kind:
        edge, product = self._subspace.edge, self._subspace.product
        sizes = np.abs(edge.values)
        if self.point.obstacle or (sizes + edge.residuals <= _SINGULAR * sizes.max()).any():
            return Kind("degenerate")
        faces = {
            player: Face(self.system.players.mask(player) & self.point.face.free) for player in self.system.players
        }
        signs: dict[str, Sign] = {}

        def own(player: str) -> Sign:
            signs[player] = _sign(product, faces[player], _ZERO * sizes.max())
            return signs[player]

        def with_response(v: Floats) -> Floats:
            y, image = faces["y"].confine, product(v)
            return image - product(solve(lambda u: u - y(u) + y(product(y(u))), y(image), _RESPONSE))

        def leader() -> Sign:
            # With A ⪰ 0 and C ≻ 0, the leader's Hessian is singular only if J is.
            if signs["x"] == 0 and (sizes * SURE > edge.residuals).all():
                return 1
            return _sign(with_response, faces["x"], _ZERO * sizes.max())

        return kind_from(self.system, own, leader)

    def steps(self, local: Local) -> Stability | None:
        """The small game's, with each end tried on the large game, which widens the subspace."""
        large = _krylov(local)
        small = self.explicit(local)
        for _ in range(3):
            steps = over_steps(small)
            ends = [end for interval in steps.intervals for end in interval if 0 < end < np.inf]
            error = max((self._end_error(large, small, end) for end in ends), default=0.0)
            if not large.system.discrete:
                break
            growing = [interval for interval in steps.intervals if self._grows_within(large, interval)]
            error = np.inf if growing else error
            if error <= _GOOD_END:
                break
            small = self._subspace.model(large.system)
        return steps if error <= _USELESS_END else None

    def _grows_within(self, large: Krylov, interval: Interval) -> bool:
        """A slowly growing mode shows at neither end of an interval, only within it."""
        low, high = interval
        there = large.system.with_step((low + high) / 2 if high < np.inf else 2 * low or 1.0)
        found = large.guided(large.product(there), self._subspace.model(there).matrix, large.score)
        return bool(large.score(found.values)[0] > found.error)

    def _end_error(self, large: Krylov, small: Dense, end: float) -> float:
        """Relative to the end."""
        there, sides = large.system.with_step(end), np.array([1 - _GOOD_END, 1 + _GOOD_END])
        beside = small.spectrum_at(small.system.with_step(end * sides))
        slope = abs(np.diff(beside.growth[:, 0])[0] / np.diff(sides)[0])
        tolerance = slope * _END_RESIDUAL[there.discrete]
        found = large.guided(large.product(there), self._subspace.model(there).matrix, large.score, tolerance)
        return float((abs(large.score(found.values)[0]) + found.error) / slope)

    def condition(self, ode: Local, norm: Floats | None) -> Condition:
        """From the lowest eigenvalue of M."""
        if norm is not None:
            raise InputError(f"A norm of your own needs a game of up to {MAX_DENSE} variables.")
        large, system = _krylov(ode), ode.system
        natural = natural_norm(system)
        name: Norm = "natural" if natural else "euclidean"

        def weigh(v: Floats) -> Floats:
            return self.point.face.confine(natural(self.point.z, system.p, v)) if natural else v

        if natural:
            least = large.guided(weigh, _norm_matrix(self._subspace.model(system)), lowest)
            if not least.values[0].real * SURE > least.error:
                return Condition(status="undecided", norm=name, reason=Reason("norm-not-known-definite"))
        small = self._subspace.model(system)  # The check may have widened the subspace.
        weighted = _norm_matrix(small) @ small.matrix
        forward, backward = large.product(), large.product(transposed=True)
        found = large.guided(
            lambda v: -(weigh(forward(v)) + backward(weigh(v))) / 2, -(weighted + weighted.T) / 2, lowest
        )
        margin = float(found.values[0].real)
        if abs(margin) + found.error <= _ZERO * np.abs(small.matrix).max():
            return Condition(status="boundary", margin=0.0, norm=name)
        if found.error > SURE * abs(margin):
            return Condition(status="undecided", norm=name, reason=Reason("margin-unconverged"))
        status: Status = "holds" if margin > 0 else "fails"
        return Condition(status=status, margin=margin, norm=name, residual=float(found.residuals[0]))


def _norm_matrix(small: Dense) -> Floats:
    natural, identity = natural_norm(small.system), np.eye(small.system.n)
    return natural(small.z, small.system.p, identity) if natural else identity


def _sign(product: Product, face: Face, zero: float) -> Sign:
    """Of the lowest eigenvalue of a symmetric matrix, restricted to a face."""
    if not face.dimension:
        return 1
    found = leading(lambda v: face.coordinates(product(face.embed(v))), random_start(face.dimension), lowest)
    least = found.values[0].real
    if found.error + zero <= SURE * abs(least):
        return int(np.sign(least))
    return 0 if abs(least) + found.error <= zero else None
