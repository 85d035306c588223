"""Where the nodes of multiple shooting should lie, judged by how each piece magnifies errors."""

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Floats
from ..numerics.continuation import length
from .floquet import across, normal_bases

FEWEST = 4
_BRIEF = 0.003  # A piece with a smaller share of the period may be about to vanish.
_LONG = 0.7  # In one with a larger share, the cycle may change where no node sees it.
_STRETCH = 100
_MAX_UNKNOWNS = 1200


def plainly_good(slopes: Floats, shares: Floats) -> bool:
    return bool(len(shares) == FEWEST and np.abs(slopes).max() < 10 and _BRIEF < shares.min() <= shares.max() < _LONG)


def layout(
    nodes: Floats, arrivals: Floats, midway: Floats, slopes: Floats, pushes: Floats, durations: Floats, tidy: bool
) -> NDArray[np.bool_]:
    """Whether each piece's start, and its middle, should be a node. Only with `tidy` is a node dropped.

    `arrivals` and `midway` are the velocities at each piece's end and in its middle. `slopes` and `pushes` are
    its derivatives by its start and by the parameter.
    """
    count, period, following = len(nodes), durations.sum(), np.roll(np.arange(len(nodes)), -1)
    # Past a saddle, an error across the flow turns into a far larger one along it, so both parts count.
    bases = normal_bases(arrivals)
    errors = slopes @ np.roll(bases, 1, axis=0)
    # A piece that contracts and then expands shows it only in how it magnifies what happens on the way.
    pushes = bases @ bases.swapaxes(1, 2) @ pushes
    errors = np.concatenate([errors, pushes / max(1, np.median(np.abs(pushes).sum(axis=(1, 2))))], axis=2)
    stretch, speeds = np.abs(errors).max(axis=(1, 2)), length(arrivals)
    halved = ((stretch > _STRETCH) | (durations > _LONG * period)) & (nodes.size + count < _MAX_UNKNOWNS / 2)
    ends_dropped = np.zeros(count, bool)
    if tidy:
        # A long piece that ends in a fast part misses by far if it is slightly late, so its end is moved back.
        patience = 6 * np.ptp(nodes, axis=0).max() / speeds
        normal = np.maximum(np.abs(across(arrivals, slopes)).max(axis=(1, 2)), 1)
        ends_dropped = (durations > patience) & (length(midway) < speeds / 3)
        ends_dropped &= normal * stretch[following] < _STRETCH / 3
        halved |= ends_dropped
        # Nodes drift together as the cycle changes, so short pieces that magnify little are joined.
        idle = np.abs(slopes[following] @ errors).max(axis=(1, 2)) < _STRETCH / 5
        brief = np.minimum(durations, durations[following]) < _BRIEF * period
        idle &= durations + durations[following] < np.minimum(patience[following], period / 8)
        idle &= ~halved & ~halved[following]
        for i in np.flatnonzero(idle | brief & (np.minimum(stretch, stretch[following]) < 3)):
            spare = count + halved.sum() - ends_dropped.sum() > FEWEST
            ends_dropped[i] |= (spare or brief[i]) and not (ends_dropped[i - 1] or ends_dropped[following[i]])
        missing = FEWEST - (count + halved.sum() - ends_dropped.sum())
        halved[np.argsort(-durations * ~halved)[: max(0, missing)]] = True
    return np.column_stack([~np.roll(ends_dropped, 1), halved])


def joined(durations: Floats, kept: NDArray[np.bool_]) -> Floats:
    """Rows of durations, from each node that is kept to the next."""
    halves = np.repeat(durations / 2, 2, axis=1)
    starts = (np.cumsum(halves, axis=1) - halves)[:, kept.ravel()]
    return np.diff(starts, append=starts[:, :1] + halves.sum(axis=1, keepdims=True))
