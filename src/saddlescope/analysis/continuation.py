"""Pseudo-arclength continuation: following the curve of solutions of N equations in N + 1 unknowns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..engines.base import Floats


class Curve:
    """The equations, in unknowns scaled so that a change of 1 is large."""

    tolerance = 1e-11
    smallest = 1e-7
    """The smallest step worth trying, as a fraction of the largest."""

    roams = True
    """Whether a Newton step may be as large as the solution itself."""
    exhausted = False
    """Set once a solution has been refused for good."""

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        """The residual and its Jacobian."""
        raise NotImplementedError

    def accept(self, u: Floats, tangent: Floats) -> tuple[Floats, Floats] | None:
        """Called at each new solution. It may change the discretisation, or refuse the solution."""
        return u, tangent

    def solve(self, jacobian: Floats, border: Floats, right: Floats) -> Floats:
        matrix = np.concatenate([jacobian, border[..., None, :]], axis=-2)
        rows = np.abs(matrix).max(axis=-1, keepdims=True)
        return np.linalg.solve(matrix / rows, right / rows).astype(float, copy=False)


@dataclass(frozen=True)
class Solution:
    u: Floats
    tangent: Floats
    iterations: int = 0


@np.errstate(all="ignore")
def correct(curve: Curve, guess: Floats, normal: Floats, iterations: int = 8) -> Solution | None:
    """The solution in the plane through `guess` across `normal`, by Newton's method."""
    u, previous = guess, np.inf
    right = np.zeros((len(u), 2))
    right[-1, 1] = 1
    for iteration in range(1, iterations + 1):
        residual, jacobian = curve.evaluate(u)
        right[:-1, 0], right[-1, 0] = -residual, normal @ (guess - u)
        try:
            step, tangent = curve.solve(jacobian, normal, right).T
        except np.linalg.LinAlgError:
            return None
        size = float(np.abs(step).max())
        # Convergence is quadratic, so the next step can be predicted; or else rounding has been reached.
        if size * min(1, (size / previous) ** 2 if iteration > 1 else 1) <= curve.tolerance or previous <= size < 1e-7:
            return Solution(u + step, tangent / np.linalg.norm(tangent), iteration)
        if not size < min(2 * previous, 3 + 3 * np.abs(u).max() * curve.roams):
            return None
        u, previous = u + step, size
    return None


@np.errstate(all="ignore")
def correct_together(curve: Curve, guesses: Floats, normals: Floats) -> list[Solution | None]:
    """`correct` for rows of close guesses, on a curve that can evaluate them all at once."""
    u, previous = guesses, np.zeros(len(guesses))
    right = np.zeros((*u.shape, 2))
    right[:, -1, 1] = 1
    for _ in range(5):
        residuals, jacobians = curve.evaluate(u)
        right[:, :-1, 0] = -residuals
        try:
            steps, tangents = curve.solve(jacobians, normals, right).transpose(2, 0, 1)
        except np.linalg.LinAlgError:
            return [None] * len(u)
        sizes = np.abs(steps).max(axis=1)
        done = sizes * np.fmin(1, (sizes / previous) ** 2) <= curve.tolerance
        u, previous = np.where(sizes[:, None] < 1, u + steps, np.nan), sizes
        if (done | np.isnan(sizes)).all():
            break
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    return [Solution(*pair) if good else None for *pair, good in zip(u, tangents, done, strict=True)]


def interpolated(a: Solution, b: Solution, fractions: Floats) -> Floats:
    """Rows on the cubic from a to b along their tangents, whichever way those point."""
    chord, t = b.u - a.u, fractions[:, None]
    first, last = (np.copysign(np.linalg.norm(chord), s.tangent @ chord) * s.tangent - chord for s in (a, b))
    return a.u + t * chord + t * (1 - t) * ((1 - t) * first - t * last)


def follow(curve: Curve, start: Solution, largest: float, growth: bool = False) -> Iterator[Solution]:
    """Solutions along the curve in the direction of the start's tangent, until no step succeeds.

    With `growth`, the largest step grows in proportion as the curve moves far from its start.
    """
    u, tangent, step = start.u, start.tangent, largest / 4
    bend = np.zeros_like(u)
    while step > curve.smallest * largest:
        guess = u + step * tangent + step**2 / 2 * bend
        found = correct(curve, guess, tangent)
        # A sharp turn or a long correction suggests a jump onto another curve.
        smooth = found and found.tangent @ tangent > 0.95 and np.linalg.norm(found.u - guess) < 0.3 * step
        accepted = curve.accept(found.u, found.tangent) if found and smooth else None
        if not (found and accepted):
            if smooth and curve.exhausted:
                return
            step, bend = step / 3, 0 * bend
            continue
        turn = float(np.linalg.norm(found.tangent - tangent))
        same = accepted[0] is found.u
        bend = (found.tangent - tangent) / step if same else np.zeros_like(accepted[0])
        u, tangent = accepted
        yield Solution(u, tangent, found.iterations)
        limit = largest * (
            max(1.0, float(np.linalg.norm(u[:-2]) - np.linalg.norm(start.u[:-2])), abs(u[-2] - start.u[-2]))
            if growth
            else 1
        )
        step = min(limit, step * min(max(0.15 / (turn + 1e-9), 0.5), 2 if found.iterations < 5 else 0.8))
