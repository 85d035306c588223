"""The step at other rates, on a subspace: why its modes grow, and the ceiling on the rates.

Each update is linear in its rate, so D(c) is a polynomial in the factor c. A few values give it for every c.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.linalg import norm
from numpy.typing import NDArray

from ..numerics.arrays import Complexes, Floats
from ..numerics.krylov import orthogonalise
from ..numerics.tolerances import EPS, TINY
from ..stability.judge import FlowModes, causes
from .linearised import Linearised
from .modes import Modes, modes_at

Cause = Literal["overshoot", "rotation", "negative real part"]
"""The last is the judge's "negative curvature"."""
_NODES = np.array([0, 1, 0.5, 0.2, 0.83, 0.07, 0.66, 0.94, 0.33, 0.02, 0.75, 0.13, 0.42])
"""In Leja's order, so that any first few are well spread."""
_SKETCH = 256  # Sums of this many groups of entries, with random signs, give a vector's length to about 5%.
_NEW = 1e-4  # A direction that adds less than this share of its length to the subspace isn't worth a product.


class Ceiling(NamedTuple):
    factor: float
    cause: Cause | None


class Nodes:
    """Factors from 0 to `span`: as many as the polynomial needs, which is one more than the updates in a row."""

    def __init__(self, step: Linearised, probe: Floats, span: float, tolerance: float) -> None:
        images = [step.product(probe, factor) for factor in span * _NODES[:2]]
        for count in range(2, len(_NODES)):
            self.factors = span * _NODES[:count]
            factor = span * _NODES[count]
            images.append(step.product(probe, factor))
            weights = self.weights(factor)
            missed = float(norm(images[-1] - sum(w * image for w, image in zip(weights, images, strict=False))))
            self.noise = missed + step.noise * max(1.0, span)
            """Of a product at any node."""
            if missed <= tolerance + 4 * step.noise * max(1.0, span):
                break

    def weights(self, factor: float) -> Floats:
        """Lagrange's."""
        gaps = self.factors[:, None] - self.factors
        others = ~np.eye(len(gaps), dtype=bool)
        return np.prod((factor - self.factors) / np.where(others, gaps, 1), axis=1, where=others)

    @property
    def slopes(self) -> Floats:
        """The weights of the derivative at 0."""
        span = self.factors[1]
        return np.linalg.inv(np.vander(self.factors / span, increasing=True))[1] / span


class Family:
    def __init__(self, step: Linearised, nodes: Nodes, basis: Floats) -> None:
        """Each row of `basis` lies within the weights or within the memory."""
        self._step, self._nodes, self.basis = step, nodes, basis
        self._weights = np.flatnonzero(basis[:, : len(step.free)].any(axis=1))
        self._matrices = np.zeros((len(nodes.factors), len(basis), len(basis)))
        self._leaks = np.zeros((len(nodes.factors), min(_SKETCH, len(step)), len(basis)))
        signs = np.random.default_rng(0).integers(2, size=len(step), dtype=np.int8) * 2 - 1
        groups = self._leaks.shape[1]
        for node, factor in enumerate(nodes.factors):
            for column, direction in enumerate(basis):
                image = step.product(direction, factor).astype(basis.dtype, copy=False)
                self._matrices[node, :, column] = inside = basis @ image
                self._leaks[node, :, column] = _sketch((image - inside @ basis) * signs, groups)
        self._gain = np.array([step.gain[np.abs(row[: len(step.free)]).argmax()] for row in basis[self._weights]])

    def _noise(self, weights: Floats) -> float:
        """No rate moves nothing, so the product at 0 has only the noise of a difference."""
        return float(np.abs(weights[1:]).sum()) * self._nodes.noise + abs(weights[0]) * self._step.noise

    def modes(self, factor: float, doubt: float = 1.0) -> Modes:
        """`doubt` is how much of the leak counts toward the errors."""
        weights = self._nodes.weights(factor)
        matrix, leak = np.tensordot(weights, self._matrices, 1), np.tensordot(weights, self._leaks, 1)
        return modes_at(self._step, factor, matrix, doubt * leak, self._noise(weights))

    @cached_property
    def _flow(self) -> FlowModes:
        slopes, own, step = self._nodes.slopes, self._weights, self._step
        matrix = -self._gain[:, None] * np.tensordot(slopes, self._matrices, 1)[np.ix_(own, own)]
        leak = self._gain.max() * np.tensordot(slopes, self._leaks, 1)[:, own]
        noise = self._gain.max() * (self._noise(slopes) + 8 * step.eps * step.reach) + 8 * EPS * norm(matrix)
        shaken = matrix + np.random.default_rng(0).normal(size=matrix.shape) * noise / (16 * len(own) ** 0.5)
        values, vectors = np.linalg.eig(shaken)
        sensitivity = norm(np.linalg.inv(vectors), axis=1)
        values = np.where(np.abs(values.real) <= sensitivity * noise, 1j * values.imag, values)
        return FlowModes(values=values, vectors=vectors, error=sensitivity * norm(leak @ vectors, axis=0))

    def causes(
        self, increments: Complexes, coordinates: Complexes, factor: float
    ) -> tuple[NDArray[np.str_], Complexes]:
        """Of modes with these rows of coordinates; and the eigenvalues of the flow that they come from."""
        shapes = coordinates[:, self._weights].T
        flow = FlowModes(factor * self._flow.values, self._flow.vectors, factor * self._flow.error)
        found, origins = causes(increments, shapes / (norm(shapes, axis=0) + TINY), flow, short=0.5)
        return np.where(found == "negative curvature", "negative real part", found), origins

    def ceiling(self, known: Cause | None, precision: float, doubt: float = 1.0, near: float | None = None) -> Ceiling:
        """The factor, nearest to 1, at which a mode is first known to overshoot or spiral out.

        `known` is the cause of one that does so at the present rates. `near` is a factor to try first.
        """
        step, span = self._step, self._nodes.factors[1]
        low, found = (0.0, Ceiling(1.0, known)) if known else (1.0, Ceiling(np.inf, None))
        # Beyond these, a mode that sets the limit would be lost in the rounding of J, or the step would overflow.
        farthest = min(0.01 / (max(step.eps, step.noise) * step.reach + TINY), span * 1e8)
        while found.factor - low > precision * low:
            factor = 2 * low if found.cause is None else (low * found.factor) ** 0.5 or found.factor / 2
            if near and low < near < found.factor:
                factor, near = near, None
            if factor > farthest and found.cause is None:
                break
            modes = self.modes(factor, doubt)
            modes = modes[modes.growing]
            names, origins = self.causes(modes.increments, modes.coordinates, factor)
            if not (fast := np.flatnonzero(names != "negative real part")).size:
                low = factor
                continue
            found = Ceiling(float(factor), names[fast[0]].item())
            undamped = found.cause == "rotation" and not origins[fast[0]].real and abs(origins[fast[0]]) < 0.1
            if not low and (undamped or factor * step.reach < EPS**0.5):
                return Ceiling(0.0, found.cause)  # Nothing damps this mode, so no rate is low enough.
        return found


def _sketch(v: Floats, groups: int) -> Floats:
    whole = len(v) // groups * groups
    sums = v[:whole].reshape(-1, groups).sum(axis=0, dtype=float)
    sums[: len(v) - whole] += v[whole:]
    return sums


def split(step: Linearised, vectors: Complexes, room: int) -> tuple[Floats, int]:
    """A basis that holds the first of these modes, as many as fit; and how many that is.

    Each is split by player, and into weights and memory, since other rates mix those parts in other proportions.
    """
    memory = np.full(len(step) - len(step.free), -1)
    labels = np.concatenate([step.players, memory])
    blocks = [labels == label for label in np.unique(labels)]
    basis, size = np.zeros((room, len(step)), vectors.real.dtype), 0
    for count, vector in enumerate(vectors):
        before = size
        for part in (block * part for block in blocks for part in (vector.real, vector.imag)):
            whole = norm(part)
            length = orthogonalise(part, basis[:size])[1]
            if length <= _NEW * whole or whole <= _NEW**2:
                continue
            if size == room:
                return basis[: before or size], count or 1
            basis[size] = part / length
            size += 1
    return basis[:size], len(vectors)
