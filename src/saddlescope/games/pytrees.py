"""A JAX function over pytrees, seen as a field on one flat vector."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import InputError, require

with require("jax"):
    import jax
    import jax.numpy as jnp
    from jax.flatten_util import ravel_pytree

from ..engines.arrays import JAX
from ..engines.base import Array
from .symbolic import Structure


class PytreeGame:
    engine = JAX

    def __init__(self, function: Callable[..., Any], x: Any, y: Any, params: Mapping[str, float]) -> None:
        with jax.enable_x64(True):
            (x0, self._x), (y0, self._y) = (
                ravel_pytree(jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype=float), tree)) for tree in (x, y)
            )
            self._function, self._names = function, list(params)
            self.n_min, self.start = x0.size, np.r_[x0, y0]
            try:
                count = jax.eval_shape(self._losses, x0, y0, np.zeros(len(params))).size
            except Exception as error:
                raise InputError(f"JAX can't trace the function: {error}") from error
        if count not in (1, 2):
            raise InputError(f"The function returns {count} values. Return one objective, or two losses.")
        self.structure: Structure = "objective" if count == 1 else "losses"
        self.field = JAX.compile(self._field, self.start.size, len(params))

    def _losses(self, x: Array, y: Array, p: Array) -> Array:
        return jnp.ravel(jnp.asarray(self._function(self._x(x), self._y(y), **dict(zip(self._names, p, strict=True)))))

    def _field(self, z: Array, p: Array) -> Array:
        x, y = z[: self.n_min], z[self.n_min :]
        if self.structure == "objective":
            down, up = jax.grad(lambda x, y: self._losses(x, y, p)[0], (0, 1))(x, y)
            return jnp.concatenate([down, -up])
        first = jax.grad(lambda x: self._losses(x, y, p)[0])(x)
        return jnp.concatenate([first, jax.grad(lambda y: self._losses(x, y, p)[1])(y)])
