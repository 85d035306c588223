"""The mesh of multiple shooting: where its nodes should lie, judged by how each piece magnifies errors."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Floats
from ..numerics.continuation import length
from .floquet import across, normal_bases

FEWEST = 4
_BRIEF = 0.003  # A piece with a smaller share of the period may be about to vanish.
_LONG = 0.7  # In one with a larger share, the cycle may change where no node sees it.
_STRETCH = 100  # A piece that magnifies errors by more leaves Newton's method too small a region to converge in.
_MILD = 3  # One that magnifies them by less can be joined to its neighbour at no risk.
_MAX_UNKNOWNS = 1200


class Pieces(NamedTuple):
    """Those of one cycle, in coordinates in which it is round."""

    nodes: Floats
    durations: Floats
    arrivals: Floats
    """The velocity at each one's end."""
    midway: Floats
    """And in its middle."""
    slopes: Floats
    """The derivative of its end by its start."""
    pushes: Floats
    """And by the parameter."""


def plainly_good(slopes: Floats, shares: Floats) -> bool:
    """A cheap test that spares most cycles the whole of `adapted`."""
    even = _BRIEF < shares.min() <= shares.max() < _LONG
    return bool(len(shares) == FEWEST and even and np.abs(slopes).max() < _STRETCH / 10)


def adapted(pieces: Pieces, tidy: bool) -> Bools:
    """Whether each piece's start, and its middle, should be a node. Only with `tidy` is a node dropped."""
    errors = _magnified(pieces)
    stretch = np.abs(errors).max(axis=(1, 2))
    has_room = pieces.nodes.size + len(pieces.nodes) < _MAX_UNKNOWNS / 2
    halved = ((stretch > _STRETCH) | (pieces.durations > _LONG * pieces.durations.sum())) & has_room
    ends_dropped = np.zeros(len(halved), bool)
    if tidy:
        halved, ends_dropped = _tidied(pieces, errors, halved)
    return np.column_stack([~np.roll(ends_dropped, 1), halved])


def _magnified(pieces: Pieces) -> Floats:
    """What each piece makes of errors across the flow at its start, and of the parameter's push."""
    # Past a saddle, an error across the flow turns into a far larger one along it, so both parts count.
    bases = normal_bases(pieces.arrivals)
    errors = pieces.slopes @ np.roll(bases, 1, axis=0)
    # A piece that contracts and then expands shows it only in how it magnifies what happens on the way.
    pushes = bases @ bases.swapaxes(1, 2) @ pieces.pushes
    return np.concatenate([errors, pushes / max(1, np.median(np.abs(pushes).sum(axis=(1, 2))))], axis=2)


def _tidied(pieces: Pieces, errors: Floats, halved: Bools) -> tuple[Bools, Bools]:
    """Which pieces are halved, and which lose their end."""
    durations, count = pieces.durations, len(halved)
    period = durations.sum()
    following = np.roll(np.arange(count), -1)
    stretch = np.abs(errors).max(axis=(1, 2))

    # A long piece that ends in a fast part misses by far if it is slightly late, so its end is moved back.
    speeds = length(pieces.arrivals)
    patience = 6 * np.ptp(pieces.nodes, axis=0).max() / speeds  # About two turns at that speed.
    normal = np.maximum(np.abs(across(pieces.arrivals, pieces.slopes)).max(axis=(1, 2)), 1)
    dropped = (durations > patience) & (length(pieces.midway) < speeds / 3)
    dropped &= normal * stretch[following] < _STRETCH / 3
    halved = halved | dropped

    # Nodes drift together as the cycle changes, so short pieces that magnify little are joined.
    idle = np.abs(pieces.slopes[following] @ errors).max(axis=(1, 2)) < _STRETCH / 5
    idle &= durations + durations[following] < np.minimum(patience[following], period / 8)
    idle &= ~halved & ~halved[following]
    brief = np.minimum(durations, durations[following]) < _BRIEF * period
    mild = np.minimum(stretch, stretch[following]) < _MILD
    for i in np.flatnonzero(idle | (brief & mild)):
        spare = count + halved.sum() - dropped.sum() > FEWEST
        dropped[i] |= (spare or brief[i]) and not (dropped[i - 1] or dropped[following[i]])

    missing = FEWEST - (count + halved.sum() - dropped.sum())
    longest_first = np.argsort(np.where(halved, 0, -durations))
    halved[longest_first[: max(0, missing)]] = True
    return halved, dropped


def durations_between(durations: Floats, kept: Bools) -> Floats:
    """Rows of durations, from each node that is kept to the next."""
    halves = np.repeat(durations / 2, 2, axis=1)
    starts = (np.cumsum(halves, axis=1) - halves)[:, kept.ravel()]
    return np.diff(starts, append=starts[:, :1] + halves.sum(axis=1, keepdims=True))
