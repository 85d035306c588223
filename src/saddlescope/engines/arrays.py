"""The engine for games written in JAX. Double precision is switched on only inside our own calls."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..numerics.arrays import Floats
from ..numerics.tolerances import TINY
from .base import Array, Compiled, Function
from .newton import newton_loop

_AIM, _SOLVED = 1e-12, 1e-8  # Relative residuals: what GMRES is asked for, and beyond which it has failed.
DENSE_SOLVE = 200
_gmres: Callable[..., Array] = jax.scipy.sparse.linalg.gmres
_TRACED: ContextVar[Any] = ContextVar("held")


def _holding(f: Callable[..., Array], held: Any, *arguments: Array) -> Array:
    token = _TRACED.set(held)
    try:
        return f(*arguments)
    finally:
        _TRACED.reset(token)


class Jitted:
    affine = total = False

    def __init__(self, engine: "JaxEngine", f: Callable[..., Array], sizes: Sequence[int]) -> None:
        self._engine, self._f, self._sizes = engine, f, sizes
        self._jitted = jax.jit(partial(_holding, f))
        self._batched: dict[tuple[int | None, ...], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Jitted, (self._engine, self._f, self._sizes)

    @cached_property
    def cost(self) -> int:
        with jax.enable_x64(True):
            shapes = [np.broadcast_to(0.0, n) for n in self._sizes]
            estimate = self._jitted.lower(self._engine.held, *shapes).cost_analysis() or {}
        return 2000 + max(sum(self._sizes), int(estimate.get("flops", 0)))  # XLA's overhead dominates a small step

    def trace(self, *arguments: Array) -> Array:
        return self._jitted(self._engine.held, *arguments)

    def __call__(self, *arguments: Floats) -> Floats:
        arrays = [np.asarray(a, dtype=float) for a in arguments]
        rows = next((len(a) for a in arrays if a.ndim == 2), None)
        # Each new batch size compiles again, so batches are cut into pieces of one size.
        piece = min(64, 2**14 // max(self._sizes))
        with jax.enable_x64(True):
            if rows is None:
                return np.array(self.trace(*arrays))
            if rows and (piece < 16 or rows < 16):
                return np.array([self.trace(*(a[i] if a.ndim == 2 else a for a in arrays)) for i in range(rows)])
            axes, piece = (None, *(0 if a.ndim == 2 else None for a in arrays)), max(piece, 1)
            batched = self._batched[axes] = self._batched.get(axes) or jax.jit(jax.vmap(self._jitted, axes))
            padded = [np.resize(a, (rows + -rows % piece or piece, a.shape[1])) if a.ndim == 2 else a for a in arrays]
            pieces = [
                batched(self._engine.held, *(a[i : i + piece] if a.ndim == 2 else a for a in padded))
                for i in range(0, max(rows, 1), piece)
            ]
            return np.concatenate(pieces)[:rows]


class ScanIterator:
    def __init__(self, engine: "JaxEngine", step: Callable[[Array, Array], Array], size: int, parameters: int) -> None:
        self._engine, self.cost = engine, Jitted(engine, step, (size, parameters)).cost

        def orbit(held: Any, w: Array, p: Array, room: int, samples: Array, stride: Array, lead: Array) -> Array:
            def sample(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                w = jax.lax.fori_loop(0, stride * (i + lead > 0), lambda _, w: _holding(step, held, w, p), carry[0])
                return w, carry[1].at[i].set(w)

            return jax.lax.fori_loop(0, samples, sample, (w, jnp.zeros((room, size))))[1]

        self._orbits = jax.jit(jax.vmap(orbit, (None, 0, 0, None, None, None, None)), static_argnums=3)

    def __call__(self, starts: Floats, p: Floats, samples: int, stride: int, lead: int = 1) -> Floats:
        # Rounding the sizes up lets calls share a compilation as windows grow and orbits finish.
        count = 4 ** int(np.ceil(np.log2(max(len(starts), 1)) / 2))
        room = samples if samples == 1 else max(samples, min(4096, 2**20 // (count * starts.shape[1])))
        padded = [np.resize(np.atleast_2d(a), (count, a.shape[-1])) for a in (starts, p)]
        with jax.enable_x64(True):
            states = self._orbits(self._engine.held, *padded, room, samples, stride, lead)
            return np.asarray(states)[: len(starts), :samples].copy()


def _on_device(array: Array) -> Array:
    if isinstance(array, np.ndarray):  # JAX takes only this machine's byte order.
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return jnp.asarray(array, float if jnp.issubdtype(array.dtype, jnp.floating) else None)


class JaxEngine:
    def __init__(self, data: Any = None) -> None:
        """`data` is passed to compiled code as an argument: as a constant it would be copied into every program."""
        with jax.enable_x64(True):
            self._data = jax.tree.map(_on_device, data)

    def __reduce__(self) -> tuple[Any, ...]:
        return JaxEngine, (jax.tree.map(np.asarray, self._data),)

    @property
    def held(self) -> Any:
        """The data, or what stands for it in the function being traced."""
        return _TRACED.get(self._data)

    def compile(self, f: Callable[..., Array], *sizes: int, matrix: bool = False) -> Jitted:
        return Jitted(self, f if matrix else lambda *arguments: jnp.ravel(f(*arguments)), sizes)

    def iterator(self, step: Callable[[Array, Array], Array], size: int, parameters: int, wide: bool) -> ScanIterator:
        return ScanIterator(self, step, size, parameters)

    def tangent(self, f: Compiled, z: Floats, p: Floats) -> tuple["JaxEngine", Compiled]:
        """f's linear part about its zero z, on an engine of its own. Its higher derivatives cost nothing to compile."""
        engine = JaxEngine((self._data, z, p))

        def linear(w: Array, _: Array) -> Array:
            data, z, p = engine.held
            return jax.jvp(lambda t: _holding(f.trace, data, t, p), (z,), (w - z,))[1]

        return engine, engine.compile(linear, len(z), len(p))

    def outline(self, f: Compiled) -> Callable[..., Array]:
        return f.trace

    def rounding(self, f: Compiled) -> None:
        return None

    def switches(self, f: Compiled) -> None:
        return None

    def jvp(self, f: Function, x: Array, v: Array) -> Array:
        return jax.jvp(f, (x,), (v,))[1]

    def vjp(self, f: Function, x: Array, v: Array) -> Array:
        return jax.vjp(f, x)[1](v)[0]

    def jacobian(self, f: Function, x: Array) -> Array:
        return jax.jacfwd(f)(x)

    def solve(self, product: Function, b: Array) -> Array:
        if b.size <= DENSE_SOLVE:
            return jnp.linalg.solve(self.jacobian(product, jnp.zeros_like(b)), b)

        def iterate(matvec: Function, b: Array) -> Array:
            size = jnp.linalg.norm(b) + TINY
            u = _gmres(matvec, b / size, tol=_AIM, restart=30, maxiter=20, solve_method="incremental")[0]
            return u * size * jnp.where(jnp.linalg.norm(matvec(u) - b / size) <= _SOLVED, 1.0, np.nan)

        return jax.lax.custom_linear_solve(jax.linearize(product, jnp.zeros_like(b))[1], b, iterate, iterate)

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

    def apply(self, name: str, *arguments: Array) -> Array:
        return getattr(jnp, name)(*arguments)

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        return jnp.where(condition, a, b)

    def clip(self, x: Array, low: Array, high: Array) -> Array:
        return jnp.where(x < low, low, jnp.where(x > high, high, x))

    def sizes(self, x: Array) -> Array:
        return jnp.abs(x)

    def largest(self, x: Array) -> Array:
        size = jnp.max(jnp.abs(x))
        return jnp.where(size < np.inf, size, np.nan)
