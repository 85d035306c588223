"""More cycles between those that a walk along a branch has found, solved for in batches."""

from collections.abc import Iterator
from itertools import groupby, islice, pairwise, product, repeat
from math import dist
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.chains import interpolated
from ..numerics.continuation import LONG_CORRECTION, Solution, length
from .endings import Stop
from .loops import Loop

_BATCH = 2**20  # numbers in the matrices of the cycles that are solved for together

Pair = tuple[Solution, Solution]


class _Guess(NamedTuple):
    place: float
    """The index of the stop before it, plus the way to the next."""
    u: Floats
    normal: Floats


def joined(a: Solution, b: Solution) -> Pair | None:
    """Two neighbours in one discretisation, so that they can be interpolated."""
    versions = product((a, a.arrival), (b.arrival, b))
    return next(((first, last) for first, last in versions if len(first.u) == len(last.u)), None)


def gaps(stops: list[Stop]) -> tuple[list[Pair | None], Floats]:
    """Each two neighbours, and the distance between them; 0 where they can't be joined."""
    pairs = [joined(a.solution, b.solution) for a, b in pairwise(stops)]
    return pairs, np.array([length(pair[1].u - pair[0].u) if pair else 0 for pair in pairs])


def _guesses(pairs: list[Pair | None], lengths: Floats, count: int) -> Iterator[_Guess]:
    """So many, shared out among the gaps by their lengths."""
    shares = np.diff(np.round(count * np.cumsum(lengths) / lengths.sum()), prepend=0).astype(int).tolist()
    for i, (pair, share) in enumerate(zip(pairs, shares, strict=True)):
        if pair and share:
            fractions = np.arange(1, share + 1) / (share + 1)
            normal = (pair[1].u - pair[0].u) / lengths[i]
            yield from map(_Guess, (i + fractions).tolist(), interpolated(*pair, fractions), repeat(normal))


def filled(loop: Loop, stops: list[Stop], missing: int) -> list[Stop]:
    pairs, lengths = gaps(stops)
    if not lengths.any():
        return stops
    added: dict[float, Solution] = {}
    for size, alike in groupby(_guesses(pairs, lengths, missing), lambda guess: len(guess.u)):
        while batch := list(islice(alike, max(1, _BATCH // size**2))):
            results = loop.near(np.array([guess.u for guess in batch]), np.array([guess.normal for guess in batch]))
            for guess, found in zip(batch, results, strict=True):
                farthest = LONG_CORRECTION * lengths[int(guess.place)]
                if found and dist(found.u[-2:], guess.u[-2:]) < farthest and 0 <= found.u[-1] <= 1:
                    added[guess.place] = found
    solutions = list(added.values())
    new = zip(added, map(Stop, solutions, loop.describe_all(solutions)), strict=True)
    placed = [*enumerate(stops), *((place, stop) for place, stop in new if stop.cycle.sound)]
    return [stop for _, stop in sorted(placed, key=itemgetter(0))]
