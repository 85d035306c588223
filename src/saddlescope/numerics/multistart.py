"""The zeros of a vector function in a box, by Newton's method from many starts."""

from collections.abc import Callable

import numpy as np

from .arrays import Bools, Floats
from .newton import Equations, Root
from .sampling import spread

_FIRST_ROUND = 128
_MOST_DEGENERATE = 40  # Samples of a continuum are all distinct, so only so many are kept.
# In the equations' unit, ends of Newton's method this close are one point:
_SAME_REGULAR = 1e-11  # at a simple zero, which it finds to rounding;
_SAME_DEGENERATE = 1e-4  # at a multiple one, which it only creeps towards;
_SAME_REJECTED = 1e-9  # and where it stopped at no zero, or outside the box.


def starts(equations: Equations, count: int, skip: int = 0) -> Floats:
    """Half spread over the box, half drawn in towards the origin, where points crowd at smaller scales."""
    points = equations.box[0] + equations.width * spread(count, len(equations.width), skip)
    centre = np.clip(0.0, *equations.box)
    shrink = np.where(np.arange(count) % 2, 1, 10 ** (-3 * spread(count, 1, skip)[:, 0] ** 2))
    return np.vstack([centre, centre + shrink[:, None] * (points - centre)])


def search(
    equations: Equations,
    inside: Callable[[Floats], bool],
    guesses: Floats,
    budget: int,
    most: int,
    seeds: Floats | None = None,
    thorough: bool = False,
) -> tuple[list[Root], int]:
    """Distinct zeros, and the starts used. Rounds double until one finds nothing new, or there are over `most`.

    `guesses` are tried first, and `seeds` after the first starts. A `thorough` search spends its whole budget.
    """
    regular: list[Root] = []
    degenerate: list[Root] = []
    used = 0
    while used < budget and len(regular) <= most:
        count = min(max(used, _FIRST_ROUND), budget - used)
        last = guesses[:0] if used or seeds is None else seeds
        ends = equations.newton(np.vstack([guesses, starts(equations, count, used), last]))
        ends = ends[np.isfinite(ends).all(axis=1)]
        for root in regular + degenerate:
            ends = ends[~_same(equations, ends, root)]
        known = len(regular)
        while len(ends) and len(regular) <= most:
            found = equations.root(ends[0]) if inside(ends[0]) else None
            if found and not any(_same(equations, found.point, root) for root in regular + degenerate):
                if not found.degenerate:
                    regular.append(found)
                elif len(degenerate) < _MOST_DEGENERATE:
                    degenerate.append(found)
            seen = found or Root(point=ends[0], error=_SAME_REJECTED * equations.unit, degenerate=False)
            ends = ends[1:][~_same(equations, ends[1:], seen)]
        patient = thorough and len(degenerate) < _MOST_DEGENERATE  # A continuum draws in nearly every start.
        exhausted = used > 0 and len(regular) == known and not patient
        used += count
        if exhausted:
            break
        guesses = _beside(equations, [root.point for root in regular[known:][:8]])
    return regular + degenerate, used


def _beside(equations: Equations, points: list[Floats]) -> Floats:
    """Zeros come in close pairs, as on the flank of a narrow well, and evenly spread starts can miss one."""
    size = len(equations.width)
    offsets = np.geomspace(3e-4, 0.05, 12)[:, None] * equations.width * np.sign(spread(12, size, 1) - 0.5)
    offsets = np.vstack([offsets, -offsets])[:: 1 + size // 10]
    return (np.reshape(points, (-1, 1, size)) + offsets).reshape(-1, size)


def _same(equations: Equations, points: Floats, root: Root) -> Bools:
    reach = 8 * root.error + (_SAME_DEGENERATE if root.degenerate else _SAME_REGULAR) * equations.unit
    return (np.abs(points - root.point) <= reach).all(axis=-1)
