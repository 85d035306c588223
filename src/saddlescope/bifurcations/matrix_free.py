"""One stationary point of a large game followed along a parameter, and where its leading mode crosses zero."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..engines.base import Array
from ..numerics.arrays import Complexes, Floats
from ..numerics.crossings import Crossing, Scan
from ..numerics.iterative import SURE, solve
from ..numerics.spectrum import Spectrum
from ..stability.local import Local
from ..systems import shared
from ..systems.linear import field_product
from ..systems.matrix_free import Krylov, price
from .branches import Family
from .events import Along, Bifurcation


class KrylovFamily(Family):
    """Its Jacobian is a product, and its bordered systems are solved by GMRES."""

    largest = 1 / 12

    def evaluate(self, u: Floats) -> tuple[Floats, Any]:
        game, values, z = self.game, self.values(u[-1]), self.point(u)
        slope = np.zeros(game.size)
        if self._index is not None:

            def change(z: Array, p: Array, v: Array) -> Array:
                return game.engine.jvp(lambda q: game.raw_field.trace(z, q), p, v)

            compiled = shared(game, "F_p", lambda: game.engine.compile(change, game.size, len(values), len(values)))
            slope = compiled(z, values, np.eye(len(values))[self._index]) * self.span.slope(u[-1])
        return game.raw_field(z, values), (lambda v: field_product(game)(z, values, v * self.scale), slope)

    def solve(self, jacobian: Any, border: Floats, right: Floats) -> Floats:
        product, slope = jacobian
        if not (slope.any() or right[:-1].any() or border[:-1].any()):  # The point stays where it is.
            return right / border[-1]
        columns = [solve(lambda v: np.append(product(v[:-1]) + slope * v[-1], border @ v), b, 1e-8) for b in right.T]
        return np.transpose(columns)


@dataclass(frozen=True)
class KrylovAlong(Along):
    _known: dict[float, Local] = field(default_factory=dict)
    _vectors: dict[float, Complexes] = field(default_factory=dict)

    def local(self, place: float) -> Local:
        if place not in self._known:
            plain = super().local(place)
            point = plain.point
            near = min(self._vectors, key=lambda other: abs(other - place), default=None)
            vector = None if near is None else self._vectors[near]
            krylov = Krylov(plain.system, point.z, point.error, point.face, near=vector, hasty=True)
            self._known[place], self._vectors[place] = Local(point, krylov), krylov.found.vector
        return self._known[place]

    def spectra(self, places: Floats) -> Spectrum:
        each = [self.local(float(place)).spectrum for place in places]
        values, growth, error = (
            np.array([getattr(s, name)[:1] for s in each]) for name in ("eigenvalues", "growth", "error")
        )
        return Spectrum(values, growth, error * SURE, each[0].discrete)

    @cached_property
    def scan(self) -> Scan:
        last = len(self.branch.nodes) - 1
        affordable = int(min(33, 3e7 / price(field_product(self.system.game), self.system.size)))
        count = max(5, last // 4, affordable)
        return Scan(self.spectra, np.linspace(0, last, count), leading=True, depth=2 + affordable // 8)

    def bifurcations(self) -> tuple[list[Bifurcation], list[str]]:
        found, notes = super().bifurcations()
        return found, [*notes, "The leading mode was sampled along the range, so a narrow window can be missed."]

    def _steady(self, crossing: Crossing, multiplicity: int) -> Bifurcation:
        before, after = self.branch.around(crossing.at).nodes
        return self._event(crossing, "fold" if before.tangent[-1] * after.tangent[-1] < 0 else "branch-point", 1)
