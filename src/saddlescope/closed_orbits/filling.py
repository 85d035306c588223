"""More cycles between those that a walk along a branch has found, solved for in batches."""

from itertools import groupby, islice, pairwise, product, repeat
from math import dist
from operator import itemgetter

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.continuation import Solution, interpolated, length
from .endings import Stop
from .loops import Loop

_BATCH = 2**20  # numbers in the matrices of the cycles that are solved for together


def joined(a: Solution, b: Solution) -> tuple[Solution, Solution] | None:
    """Two neighbours in one discretisation, so that they can be interpolated."""
    versions = product(filter(None, (a, a.coarse)), filter(None, (b.coarse, b)))
    return next(((first, last) for first, last in versions if len(first.u) == len(last.u)), None)


def gaps(stops: list[Stop]) -> tuple[list[tuple[Solution, Solution] | None], Floats]:
    pairs = [joined(a.solution, b.solution) for a, b in pairwise(stops)]
    return pairs, np.array([length(pair[1].u - pair[0].u) if pair else 0 for pair in pairs])


def filled(loop: Loop, stops: list[Stop], missing: int) -> list[Stop]:
    pairs, lengths = gaps(stops)
    if not lengths.any():
        return stops
    shares = np.diff(np.round(missing * np.cumsum(lengths) / lengths.sum()), prepend=0).astype(int).tolist()
    guesses: list[tuple[float, Floats, Floats]] = []
    for i, (pair, share) in enumerate(zip(pairs, shares, strict=True)):
        if pair and share:
            fractions, normal = np.arange(1, share + 1) / (share + 1), (pair[1].u - pair[0].u) / lengths[i]
            guesses += zip((i + fractions).tolist(), interpolated(*pair, fractions), repeat(normal))
    added: dict[float, Solution] = {}
    for size, alike in groupby(guesses, lambda guess: len(guess[1])):
        while batch := list(islice(alike, max(1, _BATCH // size**2))):
            places, rows, normals = zip(*batch, strict=True)
            results = loop.near(np.array(rows), np.array(normals))
            for place, guess, found in zip(places, rows, results, strict=True):
                # A long correction suggests a jump onto another branch.
                if found and dist(found.u[-2:], guess[-2:]) < 0.3 * lengths[int(place)] and 0 <= found.u[-1] <= 1:
                    added[place] = found
    new = zip(added, map(Stop, added.values(), loop.describe_all(list(added.values()))), strict=True)
    placed = [*enumerate(stops), *((place, stop) for place, stop in new if stop.cycle.sound)]
    return [stop for _, stop in sorted(placed, key=itemgetter(0))]
