"""The trees behind a small game: its field, and where it is not smooth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import casadi as ca
import numpy as np

from ..engines.base import Array, Compiled
from ..engines.graph import GRAPH
from ..expressions.lowering import Hazard, Operations, hazards, inside_domain, lower, rounded
from ..expressions.stable import stabilise
from ..expressions.tree import Expr
from .layout import Layout

Structure = Literal["objective", "losses", "field"]


@dataclass(frozen=True)
class Symbolic:
    written: tuple[Expr, ...]
    structure: Structure
    variables: tuple[str, ...]
    players: Layout
    parameters: tuple[str, ...]

    def __reduce__(self) -> tuple[object, ...]:
        return Symbolic, (self.written, self.structure, self.variables, self.players, self.parameters)

    @cached_property
    def trees(self) -> list[Expr]:
        return stabilise(self.written)

    @cached_property
    def hazards(self) -> list[Hazard]:
        return hazards(self.trees)

    def _symbols(self, z: Array, p: Array) -> dict[str, Array]:
        return dict(zip(self.variables + self.parameters, ca.vertsplit(ca.vertcat(z, p)), strict=True))

    def _field(self, z: Array, p: Array, special: Operations | None = None) -> Array:
        return self.gradients(lower(self.trees, self._symbols(z, p), special), z)

    def gradients(self, values: list[Array], z: Array) -> Array:
        """F, from the lowered trees."""
        if self.structure == "field":
            return ca.vertcat(*values)
        slopes = [ca.gradient(value, z) for value in values]
        if self.structure == "objective":
            slopes.append(-slopes[0])
        return ca.vertcat(*(slope[self.players[name]] for name, slope in zip(self.players, slopes, strict=True)))

    def losses(self, z: Array, p: Array) -> Array:
        """What each player minimises, when traced."""
        values = lower(self.trees, self._symbols(z, ca.vec(p)))
        return ca.vertcat(values[0], -values[0]) if self.structure == "objective" else ca.vertcat(*values)

    def _compile(self, f: Array, *extra: int) -> Compiled:
        return GRAPH.compile(f, len(self.variables), len(self.parameters), *extra)

    @cached_property
    def field(self) -> Compiled:
        def guarded(z: Array, p: Array) -> Array:
            inside = inside_domain(self.trees, self._symbols(z, p))
            return self._field(z, p) if inside is None else self._field(z, p) * ca.if_else(inside, 1, np.nan)

        return self._compile(guarded)

    @cached_property
    def rounded_field(self) -> Compiled | None:
        """F(z, p, width) with its kinks rounded off, if it has any."""
        if not any(h.kind == "kink" for h in self.hazards):
            return None
        return self._compile(lambda z, p, width: self._field(z, p, rounded(width)), 1)

    @cached_property
    def gauges(self) -> Compiled:
        """Each hazard's gauge, and beside it the exponent if it is a power."""
        roots = [tree for h in self.hazards for tree in (h.gauge, h.node.args[-1])]
        return self._compile(lambda z, p: ca.vertcat(*lower(roots, self._symbols(z, p))))
