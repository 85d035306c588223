"""Floquet multipliers of a flow's cycle from its pieces, without the trivial one."""

import numpy as np

from ..dynamics.variational import Segments
from ..engines.base import Floats
from .spectrum import Complexes


def across(velocities: Floats, slopes: Floats) -> Floats:
    """Each piece's derivative at right angles to the flow, in bases given by Householder reflections."""
    n = velocities.shape[-1]
    mirror = velocities / np.sqrt(np.vecdot(velocities, velocities))[..., None]
    mirror[..., 0] += np.copysign(1, mirror[..., 0])
    bases = np.eye(n, n - 1, -1) - mirror[..., None] * (mirror[..., 1:] / np.abs(mirror[..., :1]))[..., None, :]
    return bases.swapaxes(-1, -2) @ slopes[..., :n] @ bases[..., np.arange(-1, bases.shape[-3] - 1), :, :]


def multipliers(segments: Segments, nodes: Floats, p: Floats, durations: Floats) -> tuple[Complexes, Floats]:
    """For each row of pieces, largest first; and the logarithm of a factor that was taken out of them."""
    ends = segments(nodes, p, durations)
    pieces = across(ends.velocities, ends.slopes)
    # A piece that contracts strongly is known only to the integrator's absolute error, so it is cut up.
    if np.abs(pieces).max(axis=(2, 3)).min() < 0.01 and nodes[0].size <= 8192:
        starts = segments.path(nodes, p, durations, 8)[0][:, :, :-1].reshape(len(nodes), -1, nodes.shape[2])
        return multipliers(segments, starts, p, durations.repeat(8, axis=1) / 8)
    scale = np.zeros(len(nodes))
    while True:
        sizes = np.abs(pieces).max(axis=(2, 3))
        pieces, scale = pieces / sizes[..., None, None], scale + np.log(sizes).sum(axis=1)
        if (count := pieces.shape[1]) == 1:
            break
        pieces = np.concatenate([pieces[:, 1::2] @ pieces[:, :-1:2], pieces[:, count - count % 2 :]], axis=1)
    values = np.linalg.eigvals(np.nan_to_num(pieces[:, 0])).astype(complex)
    return np.take_along_axis(values, np.argsort(-np.abs(values)), axis=1), scale
