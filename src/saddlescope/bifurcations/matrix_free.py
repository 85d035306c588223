"""One stationary point of a large game followed along a parameter, and where its leading mode crosses zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..engines.base import Array
from ..errors import InputError
from ..numerics.arrays import Complexes, Floats
from ..numerics.continuation import Solution, Solver, axis
from ..numerics.crossings import Crossing, Scan
from ..numerics.iterative import SURE, solve
from ..numerics.spectrum import Spectrum
from ..numerics.tolerances import TINY
from ..reasons import Reason
from ..stability.local import Local
from ..systems import System, shared
from ..systems.base import MAX_DENSE
from ..systems.linear import field_product
from ..systems.matrix_free import Krylov, price
from ..systems.ranges import Range
from .along import Along
from .family import Family

_FORCING = 1e-8  # The relative residual of each Newton step: two such steps reach rounding.
_SCAN_WORK = 3e7  # Operations in one Arnoldi step at all of the samples together.
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 33


class KrylovFamily(Family):
    """Its Jacobian is a product, and its bordered systems are solved by GMRES."""

    largest = 1 / 12
    batched = False
    leaps = False
    switches = False

    def __init__(self, system: System, span: Range, box: Floats, confined: bool = True) -> None:
        if system.constraint.binds:
            raise InputError(f"With bounds, a point can be followed only in a game of up to {MAX_DENSE} variables.")
        super().__init__(system, span, box, confined)
        self.scale = self.scale * (system.n / MAX_DENSE) ** 0.5  # So that a step of each variable stays a fair one.

    def _sensitivity(self, z: Floats, values: Floats) -> Floats:
        """The derivative of F by the parameter."""
        game, count = self.game, len(values)
        if self.index is None:
            return np.zeros(game.size)

        def change(z: Array, p: Array, v: Array) -> Array:
            return game.engine.jvp(lambda q: game.raw_field.trace(z, q), p, v)

        compiled = shared(game, "F_p", lambda: game.engine.compile(change, game.size, count, count))
        return compiled(z, values, np.eye(count)[self.index])

    def linearised(self, u: Floats) -> tuple[Floats, Solver]:
        system, z = self.system_at(u[-1]), self.point(u)
        slope = self._sensitivity(z, system.values) * self.span.slope(u[-1])
        product = field_product(self.game)

        def solver(border: Floats, right: Floats) -> Floats:
            def bordered(v: Floats) -> Floats:
                return np.append(product(z, system.values, v[:-1] * self.scale) + slope * v[-1], border @ v)

            if not (slope.any() or right[:-1].any() or border[:-1].any()):  # The point stays where it is.
                return right / border[-1]
            return np.transpose([solve(bordered, column, _FORCING) for column in right.T])

        return system.field(z), solver

    def vanishes(self, u: Floats) -> bool:
        """That test needs the Jacobian itself."""
        return True

    def heading(self, u: Floats) -> Floats:
        return axis(u)

    def orientations(self, solutions: Sequence[Solution]) -> Floats:
        """Products give no determinant."""
        return np.zeros(len(solutions))


@dataclass(frozen=True)
class KrylovAlong(Along):
    _known: dict[float, Local] = field(default_factory=dict)
    _vectors: dict[float, Complexes] = field(default_factory=dict)

    @property
    def caveats(self) -> list[Reason]:
        return [Reason("leading-mode-sampled")]

    def local(self, place: float) -> Local:
        """Its leading mode is looked for from that of the nearest place that is known."""
        if place not in self._known:
            plain = super().local(place)
            point = plain.point
            nearest = min(self._vectors, key=lambda other: abs(other - place), default=None)
            near = None if nearest is None else self._vectors[nearest]
            krylov = Krylov(plain.system, point.z, point.error, point.face, near=near, hasty=True)
            self._known[place] = Local(point, krylov)
            self._vectors[place] = krylov.found.vector
        return self._known[place]

    def spectra(self, places: Floats) -> Spectrum:
        each = [self.local(float(place)).spectrum for place in places]
        return Spectrum(
            eigenvalues=np.array([spectrum.eigenvalues[:1] for spectrum in each]),
            growth=np.array([spectrum.growth[:1] for spectrum in each]),
            error=np.array([spectrum.error[:1] for spectrum in each]) * SURE,
            discrete=self.system.discrete,
        )

    @cached_property
    def scan(self) -> Scan:
        """The cheaper a product is, the more closely the range is sampled."""
        last = len(self.branch.nodes) - 1
        affordable = int(min(_MOST_SAMPLES, _SCAN_WORK / price(field_product(self.system.game), self.system.size)))
        count = max(_FEWEST_SAMPLES, last // 4, affordable)
        # Nodes crowd where the parameter is near zero, so half of the samples go by its value.
        nodes = np.arange(last + 1.0)
        moves = np.abs(np.diff(self.samples(nodes).values))
        measure = nodes / last + np.r_[0, np.cumsum(moves)] / (moves.sum() + TINY)
        places = np.interp(np.linspace(0, measure[-1], count), measure, nodes)
        return Scan(self.spectra, places, leading=True, depth=2 + affordable // 8)

    def widened(self, crossing: Crossing) -> tuple[Crossing, float]:
        """The iteration's own error, which the crossing allows for, is far above rounding."""
        return crossing, 0.0

    def meeting_error(self, crossing: Crossing) -> float:
        return 0.0

    def sharpened(self, crossing: Crossing) -> tuple[Along, Crossing]:
        return self, crossing
