"""The modes of one training step on the subspace, each with an error and a cause, and the ceiling on the rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import norm

from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import growth_of
from ..numerics.tolerances import EPS
from ..stability.judge import FlowModes, causes
from .projection import Projection
from .trainer import Unreadable

Cause = Literal["overshoot", "rotation", "negative real part"]


@dataclass(frozen=True)
class Modes:
    """Fastest growing first, with one of each conjugate pair."""

    increments: Complexes
    """The multipliers, less 1."""
    growth: Floats
    error: Floats
    """Of the growth: a first-order bound, from rounding and from what leaves the subspace."""
    rounding: Floats
    """The part of the error that no more products would remove."""
    vectors: Complexes
    """The weights' part of each mode, as unit columns."""
    flows: Complexes
    """The eigenvalue of the small-rate flow that each mode comes from."""
    causes: Any

    @property
    def growing(self) -> Any:
        return self.growth > self.error

    @property
    def too_fast(self) -> Any:
        """The places of the modes that grow because the rates are too high."""
        return np.flatnonzero(self.growing & (self.causes != "negative real part"))


class Ceiling(NamedTuple):
    factor: float
    cause: Cause | None
    increment: complex | None
    """Of the mode that sets it, at that factor."""


class Model:
    def __init__(self, space: Projection) -> None:
        self.space, size = space, space.size
        self.exact = matrix = space.matrix()
        self._noise = 8 * space.at.trainer.eps * float(norm(matrix, 2))
        # First-order errors are infinite at an exactly defective eigenvalue, and right just beside it.
        self.matrix = matrix + np.random.default_rng(0).normal(size=matrix.shape) * self._noise / (16 * size**0.5)
        table = np.zeros((size, 5))
        for block, members in zip(space.blocks, space.members, strict=True):
            table[members] = (block.momentum, block.lag, block.shrink, *space.flow(block))
        self._momentum, self._lag, self._shrink, self.gain, shrink = table.T[..., None]
        self.flow = self.gain * self.matrix + np.diagflat(shrink)

    @cached_property
    def _leaks(self) -> list[Floats]:
        return self.space.leaks(self.exact)

    @cached_property
    def _flow_modes(self) -> FlowModes:
        values, vectors = np.linalg.eig(self.flow)
        sensitivity = norm(np.linalg.inv(vectors) * self.gain.T, axis=1)
        values = np.where(np.abs(values.real) <= sensitivity * self._noise, 1j * values.imag, values)
        return FlowModes(values, vectors, sensitivity * sum(norm(leak @ vectors, axis=0) for leak in self._leaks))

    def _step(self, factor: float) -> tuple[Floats, Floats, list[tuple[int, Floats, slice]]]:
        """The increment of (weights, buffers) over a step, built up without ever subtracting the identity.

        Also its response to an error in each gradient on the way, and for each gradient the block that uses it, the
        weights at which it is taken and its columns of the response.
        """
        size, buffered = self.space.size, np.flatnonzero(self._lag)
        moves = [
            [(i, rows) for i, rows in enumerate(self.space.members) if self.space.blocks[i].player in stage]
            for stage in self.space.at.stages
        ]
        states = column = size + len(buffered)
        width = states + sum(len(rows) for stage in moves for _, rows in stage)
        z, u = np.eye(size, width), np.zeros((size, width))
        u[buffered, size + np.arange(len(buffered))] = 1
        dz, du, reads = np.zeros_like(z), np.zeros_like(z), list[tuple[int, Floats, slice]]()
        for stage in moves:
            weights = z + dz
            for block, rows in stage:
                errors = slice(column, column := column + len(rows))
                gradient, buffer = self.matrix[rows] @ weights, u[rows] + du[rows]
                gradient[:, errors] += np.eye(len(rows))
                dz[rows] -= factor * (gradient + self._lag[rows] * buffer + self._shrink[rows] * weights[rows])
                du[rows] += gradient - (1 - self._momentum[rows]) * buffer
                reads.append((block, weights[:, :states], errors))
        whole = np.vstack([dz, du[buffered]])
        return whole[:, :states], whole, reads

    def reads(self, factor: float, near: complex | None) -> dict[int, Complexes]:
        """The weights at which each block last takes its gradient, in the mode whose increment is `near`.

        By default that is the fastest growing mode.
        """
        increment, _, reads = self._step(factor)
        values, vectors = np.linalg.eig(increment)
        chosen = np.argmax(growth_of(values, True) if near is None else -np.abs(values - near))
        return {block: weights @ vectors[:, chosen] for block, weights, _ in reads}

    def modes(self, factor: float = 1.0) -> Modes:
        increment, response, reads = self._step(factor)
        if not np.isfinite(increment).all():
            raise Unreadable("One step overflows: the learning rates are far too high for so many updates.")
        values, vectors = np.linalg.eig(increment)
        growth = growth_of(values.astype(complex), True)
        order = np.array([i for i in np.argsort(-growth) if values[i].imag >= 0])
        felt = np.linalg.inv(vectors)[order] @ response
        values, vectors, growth = values[order].astype(complex), vectors[:, order], growth[order]
        rounding, leak = np.full(len(order), 16 * EPS * np.abs(values).max()), np.zeros(len(order))
        for block, weights, errors in reads:
            sensitivity, read = norm(felt[:, errors], axis=1), weights @ vectors
            rounding += sensitivity * self._noise * norm(read, axis=0)
            leak += sensitivity * norm(self._leaks[block] @ read, axis=0)
        size = np.maximum(np.abs(1 + values), np.exp(growth))
        # The error is applied toward the unit circle, where it decides the sign.
        rounding, error = (
            np.where(growth > 0, -np.log1p(-np.minimum(e / size, 1 - EPS)), np.log1p(e / size))
            for e in (rounding, rounding + leak)
        )
        shapes = vectors[: self.space.size]
        shapes = shapes / np.maximum(norm(shapes, axis=0), 1e-300)
        return Modes(values, growth, error, rounding, shapes, *self._causes(values, shapes))

    def _causes(self, increments: Complexes, shapes: Complexes) -> tuple[Complexes, Any]:
        found, origins = causes(increments, shapes, self._flow_modes)
        return origins, np.where(found == "negative curvature", "negative real part", found)

    def ceiling(self, precision: float) -> Ceiling:
        """The factor on the rates, nearest to 1, at which a mode is first known to overshoot or spiral out."""
        low, factor, found = 0.0, 1.0, Ceiling(np.inf, None, None)
        reach = float(norm(self.flow, 2))
        # Beyond this, a mode that sets the limit would be lost in the rounding of J, or the step would overflow.
        farthest = min(0.01 / self.space.at.trainer.eps, 1e100 ** (1 / len(self.space.at.stages)))
        while found.factor - low > precision * low:
            if found.cause is None and factor > 1 and not 0 < factor * reach < farthest:
                break
            modes = self.modes(factor)
            if modes.too_fast.size:
                first = modes.too_fast[0]
                found = Ceiling(factor, modes.causes[first].item(), modes.increments[first])
                if found.cause == "rotation" and factor * reach < 1e-2 and not modes.flows[first].real:
                    return Ceiling(0.0, "rotation", None)  # Nothing damps this mode, so no rate is low enough.
            else:
                low = factor
            factor = 4 * low if found.cause is None else (low * found.factor) ** 0.5 or found.factor / 4
        return found
