"""The engine for games written in JAX. Double precision is switched on only inside our own calls."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .base import Array, Compiled, Floats, Function
from .newton import newton_loop


class Jitted:
    affine = False

    def __init__(self, f: Callable[..., Array], sizes: Sequence[int]) -> None:
        self._f, self._jitted, self._sizes = f, jax.jit(f), sizes
        self._batched: dict[tuple[int | None, ...], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Jitted, (self._f, self._sizes)

    @cached_property
    def cost(self) -> int:
        with jax.enable_x64(True):
            estimate = self._jitted.lower(*(np.zeros(n) for n in self._sizes)).cost_analysis() or {}
        return 2000 + int(estimate.get("flops", 0))  # XLA's overhead dominates a small step

    def trace(self, *arguments: Array) -> Array:
        return self._jitted(*arguments)

    def __call__(self, *arguments: Floats) -> Floats:
        arrays = [np.asarray(a, dtype=float) for a in arguments]
        rows = next((len(a) for a in arrays if a.ndim == 2), None)
        with jax.enable_x64(True):
            if rows is None:
                return np.array(self._jitted(*arrays))
            axes = tuple(0 if a.ndim == 2 else None for a in arrays)
            if axes not in self._batched:
                self._batched[axes] = jax.jit(jax.vmap(self._jitted, axes))
            # Each new batch size compiles again, so batches are cut into pieces of one size.
            piece = max(1, min(64, 2**16 // max(self._sizes)))
            padded = [np.resize(a, (rows + -rows % piece or piece, a.shape[1])) if a.ndim == 2 else a for a in arrays]
            pieces = [
                self._batched[axes](*(a[i : i + piece] if a.ndim == 2 else a for a in padded))
                for i in range(0, max(rows, 1), piece)
            ]
            return np.concatenate(pieces)[:rows]


class ScanIterator:
    def __init__(self, step: Callable[[Array, Array], Array], size: int, parameters: int) -> None:
        self.cost = Jitted(step, (size, parameters)).cost

        def orbit(w: Array, p: Array, room: int, samples: Array, stride: Array, lead: Array) -> Array:
            def sample(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                w = jax.lax.fori_loop(0, stride * (i + lead > 0), lambda _, w: step(w, p), carry[0])
                return w, carry[1].at[i].set(w)

            return jax.lax.fori_loop(0, samples, sample, (w, jnp.zeros((room, size))))[1]

        self._orbits = jax.jit(jax.vmap(orbit, (0, 0, None, None, None, None)), static_argnums=2)

    def __call__(self, starts: Floats, p: Floats, samples: int, stride: int, lead: int = 1) -> Floats:
        # Rounding the room up lets runs of different lengths share one compilation.
        room = samples if samples == 1 else max(samples, min(4096, 2**20 // starts.size))
        # Likewise the number of starts, which falls as orbits finish.
        count = 4 ** int(np.ceil(np.log2(len(starts)) / 2))
        padded = [np.resize(np.atleast_2d(a), (count, a.shape[-1])) for a in (starts, p)]
        with jax.enable_x64(True):
            return np.asarray(self._orbits(*padded, room, samples, stride, lead))[: len(starts), :samples].copy()


class JaxEngine:
    def __reduce__(self) -> str:
        return "JAX"

    def compile(self, f: Callable[..., Array], *sizes: int, matrix: bool = False) -> Jitted:
        return Jitted(f if matrix else lambda *arguments: jnp.ravel(f(*arguments)), sizes)

    def iterator(self, step: Callable[[Array, Array], Array], size: int, parameters: int, wide: bool) -> ScanIterator:
        return ScanIterator(step, size, parameters)

    def outline(self, f: Compiled) -> Callable[..., Array]:
        return f.trace

    def jvp(self, f: Function, x: Array, v: Array) -> Array:
        return jax.jvp(f, (x,), (v,))[1]

    def vjp(self, f: Function, x: Array, v: Array) -> Array:
        return jax.vjp(f, x)[1](v)[0]

    def jacobian(self, f: Function, x: Array) -> Array:
        return jax.jacfwd(f)(x)

    def solve(self, product: Function, b: Array) -> Array:
        return jnp.linalg.solve(self.jacobian(product, jnp.zeros_like(b)), b)

    def root(self, residual: Callable[[Array, Array], Array], given: Array) -> Array:
        def search(f: Function, _: Array) -> Array:
            return newton_loop(self, lambda u, _: f(u), jax.lax.stop_gradient(given))

        return jax.lax.custom_root(lambda u: residual(u, given), jnp.zeros_like(given), search, self.solve)

    def loop(self, body: Callable[..., tuple[Array, Array]], state: Array, given: Array) -> Array:
        return jax.lax.while_loop(lambda c: c[1], lambda c: body(c[0], given), (state, jnp.array(True)))[0]

    def constant(self, values: Floats) -> Array:
        return jnp.asarray(values, dtype=float)

    def concat(self, parts: Sequence[Array]) -> Array:
        return jnp.hstack(list(parts))

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        return jnp.where(condition, a, b)

    def clip(self, x: Array, low: Array, high: Array) -> Array:
        return jnp.where(x < low, low, jnp.where(x > high, high, x))

    def largest(self, x: Array) -> Array:
        size = jnp.max(jnp.abs(x))
        return jnp.where(size < np.inf, size, np.nan)


JAX = JaxEngine()
