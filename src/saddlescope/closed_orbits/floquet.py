"""Floquet multipliers of a flow's cycle from its pieces, without the trivial one."""

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Complexes, Floats
from ..systems.variational import Segments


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


def _product(pieces: Floats) -> tuple[Complexes, Floats]:
    """Its eigenvalues, largest first, and the logarithm of a factor that was taken out of them."""
    scale = np.zeros(len(pieces))
    while True:
        sizes = np.abs(pieces).max(axis=(2, 3))
        pieces, scale = pieces / sizes[..., None, None], scale + np.log(sizes).sum(axis=1)
        if (count := pieces.shape[1]) == 1:
            break
        pieces = np.concatenate([pieces[:, 1::2] @ pieces[:, :-1:2], pieces[:, count - count % 2 :]], axis=1)
    values = np.linalg.eigvals(np.nan_to_num(pieces[:, 0])).astype(complex)
    return np.take_along_axis(values, np.argsort(-np.abs(values)), axis=1), scale


def multipliers(
    segments: Segments, nodes: Floats, p: Floats, durations: Floats
) -> tuple[Complexes, Floats, NDArray[np.bool_]]:
    """For each row of pieces: scaled multipliers, the scale's logarithm, and whether the largest has sure digits."""
    ends = segments(nodes, p, durations)
    pieces = across(ends.velocities, ends.slopes)
    # A piece that contracts strongly is known only to the integrator's absolute error, so it is cut up.
    if np.abs(pieces).max(axis=(2, 3)).min() < 0.01 and nodes[0].size <= 8192:
        starts = segments.path(nodes, p, durations, 8)[0][:, :, :-1].reshape(len(nodes), -1, nodes.shape[2])
        return multipliers(segments, starts, p, durations.repeat(8, axis=1) / 8)
    values, scale = _product(pieces)
    growth = np.log(np.abs(values[:, 0]) + 1e-300) + scale
    if growth.min() > -10:
        return values, scale, np.ones(len(nodes), bool)
    # Modes that die at very different times leak into each other, and then a tiny multiplier is only a bound.
    shaken, factor = _product(pieces + 1e-9 * np.random.default_rng(0).normal(size=pieces.shape[1:]))
    return values, scale, np.abs(np.log(np.abs(shaken[:, 0]) + 1e-300) + factor - growth) < 1e-4 * (1 + np.abs(growth))
