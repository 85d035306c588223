"""Floquet multipliers of a flow's cycle, without the trivial one: the eigenvalues of its monodromy across the flow."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Complexes, Floats
from ..numerics.tolerances import TINY
from ..systems.variational import Segments

_CONTRACTS = 0.01  # A piece that contracts more is known only to the integrator's absolute error, so it is cut up,
_CUTS = 8  # into so many,
_MOST_NUMBERS = 8192  # while a cycle's nodes hold no more than this.
_TINY_GROWTH = -10  # The logarithm of a multiplier below which the integrator's error may be most of it.
_PIECE_ERROR = 1e-9  # Of each piece's derivative.
_SURE = 1e-4  # The relative change of that logarithm, under such an error, up to which it is given.


class Multipliers(NamedTuple):
    """A row for each cycle."""

    scaled: Complexes
    """The largest first."""
    log_scale: Floats
    """The logarithm of a factor that was taken out of them, since they can be far beyond the range of doubles."""
    sure: Bools
    """Whether the largest has sure digits."""

    @property
    def growth(self) -> Floats:
        return np.log(np.abs(self.scaled[:, 0]) + TINY) + self.log_scale


def normal_bases(velocities: Floats) -> Floats:
    """Orthonormal columns at right angles to each velocity, by a Householder reflection."""
    n = velocities.shape[-1]
    mirror = velocities / np.sqrt(np.vecdot(velocities, velocities))[..., None]
    mirror[..., 0] += np.copysign(1, mirror[..., 0])
    return np.eye(n, n - 1, -1) - mirror[..., None] * (mirror[..., 1:] / np.abs(mirror[..., :1]))[..., None, :]


def across(velocities: Floats, slopes: Floats) -> Floats:
    """Each piece's derivative at right angles to the flow, given the velocity at its end."""
    bases = normal_bases(velocities)
    return bases.swapaxes(-1, -2) @ slopes[..., : velocities.shape[-1]] @ np.roll(bases, 1, axis=-3)


def by_liouville(divergence: Floats) -> Multipliers:
    """In the plane nothing grows along the cycle, so all of the change in area is across it."""
    count = len(divergence)
    return Multipliers(scaled=np.ones((count, 1), complex), log_scale=divergence.sum(axis=1), sure=np.ones(count, bool))


def _of_monodromy(pieces: Floats) -> Multipliers:
    """The monodromy is the product of the pieces, taken in pairs and rescaled at each level."""
    log_scale = np.zeros(len(pieces))
    while True:
        sizes = np.abs(pieces).max(axis=(2, 3))
        pieces = pieces / sizes[..., None, None]
        log_scale += np.log(sizes).sum(axis=1)
        if (count := pieces.shape[1]) == 1:
            break
        pieces = np.concatenate([pieces[:, 1::2] @ pieces[:, :-1:2], pieces[:, count - count % 2 :]], axis=1)
    values = np.linalg.eigvals(np.nan_to_num(pieces[:, 0])).astype(complex)
    values = np.take_along_axis(values, np.argsort(-np.abs(values)), axis=1)
    return Multipliers(scaled=values, log_scale=log_scale, sure=np.ones(len(pieces), bool))


def by_monodromy(segments: Segments, nodes: Floats, p: Floats, durations: Floats) -> Multipliers:
    ends = segments(nodes, p, durations)
    pieces = across(ends.velocities, ends.slopes)
    if np.abs(pieces).max(axis=(2, 3)).min() < _CONTRACTS and nodes[0].size <= _MOST_NUMBERS:
        starts = segments.path(nodes, p, durations, _CUTS).points[:, :, :-1].reshape(len(nodes), -1, nodes.shape[2])
        return by_monodromy(segments, starts, p, durations.repeat(_CUTS, axis=1) / _CUTS)
    found = _of_monodromy(pieces)
    if found.growth.min() > _TINY_GROWTH:
        return found
    # Modes that die at very different times leak into each other, and then a tiny multiplier is only a bound.
    shaken = _of_monodromy(pieces + _PIECE_ERROR * np.random.default_rng(0).normal(size=pieces.shape[1:]))
    return found._replace(sure=np.abs(shaken.growth - found.growth) < _SURE * (1 + np.abs(found.growth)))
