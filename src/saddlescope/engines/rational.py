"""The engine for proofs: NumPy arrays of exact terms. It traces and differentiates, and never rounds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..reasons import Reason
from .base import Array, Function
from .terms import ZERO, Term, Unprovable, derivatives, gradients, lift, make, substituted


def vector(values: Any) -> Array:
    return np.array([lift(value) for value in np.ravel(np.asarray(values, dtype=object))], dtype=object)


def symbols(size: int) -> Array:
    return vector([Term("symbol") for _ in range(size)])


def identical(a: Array, b: Array) -> bool:
    return all(u is v for u, v in zip(vector(a), vector(b), strict=True))


def replaced(terms: Array, old: Array, new: Array) -> Array:
    return vector(substituted(list(terms.flat), dict(zip(old, vector(new), strict=True)))).reshape(terms.shape)


def slopes(terms: Array, inputs: Array) -> Array:
    """The derivatives by each input, along a new last axis."""
    rows = gradients(list(terms.flat), inputs)
    return vector([row.get(symbol, ZERO) for row in rows for symbol in inputs]).reshape(*terms.shape, len(inputs))


class Traced:
    def __init__(self, f: Callable[..., Array], sizes: Sequence[int]) -> None:
        inputs = [symbols(size) for size in sizes]
        self._inputs = np.concatenate(inputs)
        self._outputs = vector(f(*inputs))

    def trace(self, *arguments: Array) -> Array:
        return replaced(self._outputs, self._inputs, np.concatenate(arguments))


class RationalEngine:
    """The part of an engine that an explicit step and a resolution ODE use."""

    def compile(self, f: Callable[..., Array], *sizes: int) -> Traced:
        return Traced(f, sizes)

    def jvp(self, f: Function, x: Array, v: Array) -> Array:
        t = symbols(len(x))
        return replaced(vector(derivatives(list(vector(f(t))), dict(zip(t, vector(v), strict=True)))), t, x)

    def vjp(self, f: Function, x: Array, v: Array) -> Array:
        return self.jacobian(f, x).T @ v

    def jacobian(self, f: Function, x: Array) -> Array:
        t = symbols(len(x))
        return replaced(slopes(vector(f(t)), t), t, x)

    def solve(self, product: Function, b: Array) -> Array:
        """Gauss-Jordan elimination. The result is undefined wherever a pivot may vanish."""
        n = len(b)
        regular = ZERO  # Its value is of no use, but it is defined only where every pivot can be divided by.
        rows = np.column_stack([self.jacobian(product, vector([0] * n)), vector(b)])
        for k in range(n):
            pivot = next((i for i in range(k, n) if rows[i, k] is not ZERO), None)
            if pivot is None:
                raise Unprovable(Reason("proof-solve-singular"))
            rows[[k, pivot]] = rows[[pivot, k]]
            scale = 1 / rows[k, k]
            rows[k] = rows[k] * scale
            regular = regular + scale * scale
            others = np.arange(n) != k
            rows[others] -= np.outer(rows[others, k], rows[k])
        return vector([make("given", term, regular) for term in rows[:, n]])

    def constant(self, values: Any) -> Array:
        return vector(values)

    def concat(self, parts: Sequence[Array]) -> Array:
        return np.concatenate([vector(part) for part in parts])

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        return vector(np.where(condition, a, b))


RATIONAL = RationalEngine()
