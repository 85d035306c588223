"""Pseudo-arclength continuation: following the curve of solutions of N equations in N + 1 unknowns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .arrays import Floats

_TURN = 0.15  # radians through which the tangent should turn in one step


class Solution(NamedTuple):
    u: Floats
    tangent: Floats
    iterations: int = 0
    coarse: "Solution | None" = None
    """The same solution as it was first found, if its discretisation has been changed since."""


class Curve:
    """The equations, in unknowns scaled so that a change of 1 is large."""

    tolerance = 1e-11
    last_step = np.inf
    """The largest Newton step after which the error may be predicted instead of measured."""
    smallest = 1e-7
    """The smallest step worth trying, as a fraction of the largest."""

    roams = True
    """Whether a Newton step may be as large as the solution itself."""
    batched = False
    """Whether it can take rows of unknowns at once."""
    exhausted = False
    """Set once a solution has been refused for good."""

    def anchor(self, u: Floats) -> None:
        """Called with each first guess, for equations that refer to one."""

    def evaluate(self, u: Floats) -> tuple[Floats, Any]:
        """The residual and its Jacobian."""
        raise NotImplementedError

    def residual(self, u: Floats) -> Floats | None:
        """The residual alone, if it costs so much less that an old Jacobian is worth keeping."""
        return None

    def corner_between(self, u: Floats, v: Floats) -> Any:
        """Whether the equations change their form on the way from u to v."""
        return False

    def accept(self, found: Solution) -> Solution | None:
        """Called straight after a solution is found. It may change the discretisation, or refuse the solution."""
        return found

    def solve(self, jacobian: Any, border: Floats, right: Floats) -> Floats:
        matrix = np.concatenate([jacobian, border[..., None, :]], axis=-2)
        rows = np.abs(matrix).max(axis=-1, keepdims=True)
        return np.linalg.solve(matrix / rows, right / rows).astype(float, copy=False)


def length(v: Floats) -> Any:
    return np.sqrt(np.vecdot(v, v))


def _converged(curve: Curve, u: Floats, step: Floats, size: Any, previous: Any, order: int = 2) -> Any:
    """The order of convergence predicts the next step; or else rounding has been reached.

    Neither holds over a corner, where Newton's method can hop to and fro with no solution near.
    """
    predicted = (size * (size / previous) ** order <= curve.tolerance) & (previous < np.inf) & (size < curve.last_step)
    settled = predicted | ((previous <= size) & (size < 1e-7))
    return (size <= curve.tolerance) | (settled & np.logical_not(curve.corner_between(u, u + step)))


@np.errstate(all="ignore")
def correct(curve: Curve, guess: Floats, normal: Floats, iterations: int = 8) -> Solution | None:
    """The solution in the plane through `guess` across `normal`, by Newton's method."""
    u, previous = guess, np.inf
    right = np.zeros((len(u), 2))
    right[-1, 1] = 1
    curve.anchor(guess)
    for iteration in range(1, iterations + 1):
        residual, jacobian = curve.evaluate(u)
        right[:-1, 0], right[-1, 0] = -residual, normal @ (guess - u)
        try:
            step, tangent = curve.solve(jacobian, normal, right).T
        except np.linalg.LinAlgError:
            return None
        size = np.abs(step).max()
        if _converged(curve, u, step, size, previous):
            return Solution(u + step, tangent / length(tangent), iteration)
        if not size < min(2 * previous, 3 + 3 * np.abs(u).max() if curve.roams else 3):
            return None
        u, previous = u + step, size
    return None


@np.errstate(all="ignore")
def correct_all(curve: Curve, guesses: Floats, normals: Floats) -> list[Solution | None]:
    """`correct` for rows of close guesses."""
    found: list[Solution | None] = [None] * len(guesses)
    if not curve.batched or len(guesses) == 1:
        return [correct(curve, guess, normal) for guess, normal in zip(guesses, normals, strict=True)]
    u, previous, live = guesses, np.full(len(guesses), np.inf), np.ones(len(guesses), bool)
    right = np.zeros((*u.shape, 2))
    right[:, -1, 1] = 1
    curve.anchor(guesses)
    (residuals, jacobians), order = curve.evaluate(u), 2
    for iteration in range(1, 9):
        right[:, :-1, 0] = -residuals
        try:
            steps, tangents = curve.solve(jacobians, normals, right).transpose(2, 0, 1)
        except np.linalg.LinAlgError:  # One singular matrix stops them all.
            return [correct(curve, guess, normal) for guess, normal in zip(guesses, normals, strict=True)]
        sizes, tangents = np.abs(steps).max(axis=1), tangents / length(tangents)[:, None]
        done, u = live & _converged(curve, u, steps, sizes, previous, order), u + steps
        for i in np.flatnonzero(done).tolist():
            found[i] = Solution(u[i], tangents[i], iteration)
        live &= ~done & (sizes < np.minimum(2 * previous, 1))
        if not live.any():
            break
        u, previous = np.where(live[:, None], u, np.nan), sizes
        cheap = curve.residual(u) if sizes[live].max() < 3e-3 and iteration < 5 else None
        (residuals, jacobians), order = (curve.evaluate(u), 2) if cheap is None else ((cheap, jacobians), 1)
    return found


def interpolated(a: Solution, b: Solution, fractions: Floats) -> Floats:
    """Rows on the cubic from a to b along their tangents, whichever way those point. a and b may hold rows too."""
    chord, t = b.u - a.u, fractions[:, None]
    first, last = (
        np.copysign(length(chord), np.vecdot(s.tangent, chord))[..., None] * s.tangent - chord for s in (a, b)
    )
    return a.u + t * chord + t * (1 - t) * ((1 - t) * first - t * last)


def _leap(curve: Curve, start: Solution, bend: Floats, step: float, count: int) -> list[Solution]:
    """Up to `count` steps at once, as far as each joins the one before it with no room for a jump between them."""
    distances = step * np.arange(1.0, count + 1)[:, None]
    guesses = start.u + distances * start.tangent + distances**2 / 2 * bend
    found = correct_all(curve, guesses, np.broadcast_to(start.tangent, guesses.shape))
    nodes = [start, *(node for node in found[: [*found, None].index(None)] if node)]
    chords, tangents = np.diff([node.u for node in nodes], axis=0), np.array([node.tangent for node in nodes])
    lengths, turns, middles = length(chords), length(np.diff(tangents, axis=0)), tangents[1:] + tangents[:-1]
    slips = length(chords / lengths[:, None] - middles / length(middles)[:, None])
    joined = (lengths < 1.2 * step) & (turns < _TURN) & (slips < 0.05 * turns + 1e-5)
    return nodes[1 : 1 + int(joined.cumprod().sum())]


def follow(
    curve: Curve, start: Solution, largest: float, growth: bool = False, leaps: bool = False
) -> Iterator[Solution]:
    """Solutions along the curve in the direction of the start's tangent, until no step succeeds.

    With `growth`, the largest step grows in proportion as the curve moves far from its start. With `leaps`, a curve
    that accepts every solution is taken many steps at a time where it is nearly straight.
    """
    node, step = start, largest / 4
    bend = np.zeros_like(start.u)
    while step > curve.smallest * largest:
        u, tangent = node.u, node.tangent
        guess = u + step * tangent + step**2 / 2 * bend
        found = correct(curve, guess, tangent)
        # A sharp turn or a long correction suggests a jump onto another curve.
        smooth = found and found.tangent @ tangent > 0.95 and length(found.u - guess) < 0.3 * step
        accepted = curve.accept(found) if found and smooth else None
        if not (found and accepted):
            if smooth and curve.exhausted:
                return
            step, bend = step / 3, 0 * bend
            continue
        turn = float(length(found.tangent - tangent))
        bend = (found.tangent - tangent) / step if accepted is found else np.zeros_like(accepted.u)
        yield (node := refined(found, accepted))
        far = max(1.0, length(node.u[:-2]) - length(start.u[:-2]), abs(node.u[-2] - start.u[-2])) if growth else 1
        step = min(largest * far, step * min(max(_TURN / (turn + 1e-9), 0.5), 2 if found.iterations < 5 else 0.8))
        if leaps and step == largest * far and turn < _TURN / 3:
            ahead = _leap(curve, node, bend, step, int(min(40, 0.5 / (turn + 1e-9))))
            yield from ahead
            if len(ahead) > 1:
                bend = (ahead[-1].tangent - ahead[-2].tangent) / step
            node = ahead[-1] if ahead else node


def refined(found: Solution, accepted: Solution) -> Solution:
    return found if accepted is found else accepted._replace(coarse=found)
