"""Each player on its own set. Whatever is asked of the whole is asked of each part, about its own variables."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..engines.base import Array, Engine
from ..numerics.arrays import Bools, Floats
from .constraints import Constraint
from .entropy import EntropicSimplex
from .faces import Face, ObliqueFace
from .shapes import Simplex


def _by_part(name: str) -> Callable[..., Any]:
    """The method of that name, for arrays that have an entry for each variable."""

    def method(self: Product, *arrays: Floats) -> Floats:
        return np.concatenate([getattr(part, name)(*(a[..., own] for a in arrays)) for own, part in self.parts], -1)

    return method


def _traced_by_part(name: str) -> Callable[..., Any]:
    def method(self: Product, engine: Engine, *arrays: Array) -> Array:
        return engine.concat([getattr(part, name)(engine, *(a[own] for a in arrays)) for own, part in self.parts])

    return method


class Product(Constraint):
    binds = True
    boxlike = False

    def __init__(self, parts: Sequence[tuple[slice, Constraint]]) -> None:
        self.parts = parts
        self.hull = np.hstack([part.hull for _, part in parts])
        self.mirror = any(part.mirror for _, part in parts)
        self.proximal = any(part.proximal for _, part in parts)
        self.smooth_faces = all(part.smooth_faces for _, part in parts)
        self.simplices = [own for own, part in parts if isinstance(part, Simplex)]

    def _with(self, parts: Iterable[Constraint]) -> Product:
        return Product([(own, part) for (own, _), part in zip(self.parts, parts, strict=True)])

    @property
    def key(self) -> Hashable:
        return tuple(part.key for _, part in self.parts)

    def mirrored(self) -> Constraint:
        return self._with(
            EntropicSimplex(own.stop - own.start) if own in self.simplices else p for own, p in self.parts
        )

    def resolvent(self, step: float) -> Constraint:
        return self._with(part.resolvent(step) for _, part in self.parts)

    def only_at(self, z: Floats, free: Bools) -> Constraint:
        return self._with(part.only_at(z[..., own], free[own]) for own, part in self.parts)

    def face(self, z: Floats, free: Bools) -> Face:
        along, normals = free.copy(), []
        for own, part in self.parts:
            if found := part.normal(z[..., own], free[own]):
                normals.append((own.start + found[0], found[1]))
                along[own.start + found[0]] = True
        return ObliqueFace.across(free, along, normals) if normals else Face(free)

    def released(self, free: Bools) -> Bools:
        return np.concatenate([free[own] | part.mirror for own, part in self.parts])

    def derivative(self, u: Floats) -> Floats:
        matrices = np.zeros((*u.shape, u.shape[-1]))
        for own, part in self.parts:
            matrices[..., own, own] = part.derivative(u[..., own])
        return matrices

    def normal_map_jacobian(self, u: Floats, jacobian: Floats, slope: float) -> Floats:
        derivative = self.derivative(u)
        return jacobian @ derivative + slope * (np.eye(u.shape[-1]) - derivative)

    def lifted(self, z: Floats, pushed: Floats) -> Floats:
        return pushed

    def draw(self, random: np.random.Generator, count: int, box: Floats) -> Floats:
        return np.hstack([part.draw(random, count, box[:, own]) for own, part in self.parts])

    def least(self, f: Floats) -> Floats:
        return np.sum([part.least(f[..., own]) for own, part in self.parts], axis=0)

    project = _by_part("project")
    admit = _by_part("admit")
    free = _by_part("free")
    inner = _by_part("inner")
    clearance = _by_part("clearance")
    blur = _by_part("blur")
    curvature = _by_part("curvature")
    depth = _by_part("depth")
    encoded = _by_part("encoded")
    decoded = _by_part("decoded")
    moved = _by_part("moved")
    offset = _by_part("offset")
    traced_projection = _traced_by_part("traced_projection")
    traced_move = _traced_by_part("traced_move")
    traced_landing = _traced_by_part("traced_landing")
    traced_prox = _traced_by_part("traced_prox")
    traced_velocity = _traced_by_part("traced_velocity")
    traced_series = _traced_by_part("traced_series")
    traced_chart = _traced_by_part("traced_chart")
    traced_point = _traced_by_part("traced_point")
    traced_rate = _traced_by_part("traced_rate")
