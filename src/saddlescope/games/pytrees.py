"""A JAX function over pytrees, seen as a field on one flat vector."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError, require

with require("jax"):
    import jax
    import jax.numpy as jnp

from ..engines.arrays import JaxEngine
from ..engines.base import Array, Compiled
from ..engines.transparency import check_custom, transparent
from ..expressions import tracing
from ..expressions.tokens import canonical
from ..expressions.tree import symbol
from ..expressions.unrolling import NotUnrolled, unrolled
from .layout import two_players
from .sources import MAX_VARIABLES, numbered
from .symbolic import Structure, Symbolic

DRAWS = 64


class Flattening:
    """A pytree's real arrays as one vector. The rest, such as a module's functions and settings, stays as it is."""

    def __init__(self, tree: Any) -> None:
        entries, self._structure = jax.tree.flatten_with_path(tree)
        self._leaves = [leaf for _, leaf in entries]
        self._shapes = {i: np.shape(leaf) for i, (path, leaf) in enumerate(entries) if self._varies(path, leaf)}
        if not sum(map(np.prod, self._shapes.values())):
            raise InputError("Each player needs at least one number, or one array of floating-point numbers.")
        self.start = np.concatenate([np.asarray(self._leaves[i], dtype=float).ravel() for i in self._shapes])
        self._leaves = [None if i in self._shapes else leaf for i, leaf in enumerate(self._leaves)]

    @staticmethod
    def _varies(path: Any, leaf: Any) -> bool:
        if hasattr(leaf, "dtype"):
            return bool(jnp.issubdtype(leaf.dtype, jnp.floating))
        setting = any(isinstance(key, jax.tree_util.GetAttrKey) for key in path)
        return isinstance(leaf, int | float) and not isinstance(leaf, bool) and not setting

    def __call__(self, vector: Array) -> Any:
        leaves, used = list(self._leaves), 0
        for i, shape in self._shapes.items():
            size = int(np.prod(shape))
            leaves[i], used = vector[used : used + size].reshape(shape), used + size
        return jax.tree.unflatten(self._structure, leaves)


class PytreeGame:
    def __init__(
        self,
        function: Callable[..., Any],
        x: Any,
        y: Any,
        params: Mapping[str, float],
        data: Any,
        expectation: Callable[..., Any] | None,
    ) -> None:
        self._function, self._expectation, self._names = function, expectation, list(params)
        self._x, self._y, self._takes = Flattening(x), Flattening(y), set(inspect.signature(function).parameters)
        self.n_min, self.start = self._x.start.size, np.r_[self._x.start, self._y.start]
        lengths = {np.shape(leaf)[:1] if hasattr(leaf, "dtype") else () for leaf in jax.tree.leaves(data)}
        if len(lengths) > 1 or lengths & {(), (0,)}:
            raise InputError("The data must be an array, or a pytree of arrays, with one row for each sample.")
        self._rows = lengths.pop()[0] if lengths else 0
        self.engine, self.random = JaxEngine(data), bool(self._rows) or "key" in self._takes
        self.draws = DRAWS if "key" in self._takes and not expectation else np.inf
        with jax.enable_x64(True):
            try:
                count = jax.eval_shape(self._exact, self._x.start, self._y.start, np.zeros(len(params))).size
            except Exception as error:
                raise InputError(f"JAX can't trace the function: {error}") from error
        if count not in (1, 2):
            raise InputError(f"The function returns {count} values. Return one objective, or two losses.")
        self.structure: Structure = "objective" if count == 1 else "losses"
        self.variables = numbered("x", self.n_min) + numbered("y", self.start.size - self.n_min)
        self.players = two_players(self.n_min, self.start.size - self.n_min)
        self._values, self._custom = np.array([*params.values()], dtype=float), set[str]()

    def trees(self) -> Symbolic | None:
        """The same game as a formula, if it is small and plain enough."""
        if self.random or self._expectation or self.start.size > MAX_VARIABLES:
            return None
        names = self.variables[: self.n_min], self.variables[self.n_min :], [*map(canonical, self._names)]
        symbols = [np.array([tracing.Traced(symbol(name)) for name in group], dtype=object) for group in names]
        with jax.enable_x64(True), suppress(NotUnrolled):
            (losses,) = unrolled(jax.make_jaxpr(self._exact)(self._x.start, self._y.start, self._values), *symbols)
            trees = tuple(map(tracing.tree, losses))
            return Symbolic(trees, self.structure, tuple(self.variables), self.players, tuple(names[2]))
        return None

    def field(self) -> Compiled:
        field = self.engine.compile(partial(self._field, self._exact), self.start.size, len(self._values))
        with jax.enable_x64(True):
            jax.eval_shape(field.trace, self.start, self._values)
        if self._custom:
            check_custom(self.engine, field, self.start, self._values, self._custom)
        return field

    def losses(self, z: Array, p: Array) -> Array:
        """What each player minimises, when traced."""
        values = self._exact(z[: self.n_min], z[self.n_min :], p)
        return jnp.concatenate([values, -values]) if self.structure == "objective" else values

    def _call(self, function: Callable[..., Any], x: Array, y: Array, p: Array, data: Any, **given: Any) -> Array:
        given |= dict(zip(self._names, p, strict=True)) | ({"data": data} if self._rows else {})
        return jnp.ravel(jnp.asarray(function(self._x(x), self._y(y), **given)))

    def _draw(self, x: Array, y: Array, p: Array, data: Any, key: Array, batch: int) -> Array:
        offered = {"key": key, "batch": batch}
        return self._call(self._function, x, y, p, data, **{n: v for n, v in offered.items() if n in self._takes})

    def _exact(self, x: Array, y: Array, p: Array) -> Array:
        """Over all the data; and over the key exactly if the expectation is given, or else over fixed draws."""
        data = self.engine.held
        if self._expectation:
            return self._call(self._expectation, x, y, p, data)
        if "key" not in self._takes:
            return self._draw(x, y, p, data, None, self._rows)
        keys = jax.random.split(jax.random.key(0), DRAWS)
        return jax.lax.map(lambda key: self._draw(x, y, p, data, key, self._rows or 256), keys).mean(axis=0)

    def _field(self, losses: Callable[[Array, Array, Array], Array], z: Array, p: Array) -> Array:
        return transparent(partial(self._gradients, losses), z, p, custom=self._custom)

    def _gradients(self, losses: Callable[[Array, Array, Array], Array], z: Array, p: Array) -> Array:
        x, y = z[: self.n_min], z[self.n_min :]
        if self.structure == "objective":
            down, up = jax.grad(lambda x, y: losses(x, y, p)[0], (0, 1))(x, y)
            return jnp.concatenate([down, -up])
        return jnp.concatenate([jax.grad(lambda x: losses(x, y, p)[0])(x), jax.grad(lambda y: losses(x, y, p)[1])(y)])

    def sample(self, z: Array, p: Array, batch: int, *counters: Array) -> Array:
        """F on the minibatch that these whole numbers name, drawn with replacement."""
        key = jax.random.key(0)
        for counter in counters:
            key = jax.random.fold_in(key, jnp.asarray(jax.lax.stop_gradient(counter)).astype(jnp.uint32))
        for_rows, key = jax.random.split(key)
        rows = jax.random.randint(for_rows, (batch,), 0, max(self._rows, 1))
        data = jax.tree.map(lambda leaf: leaf[rows], self.engine.held)
        return self._field(lambda x, y, p: self._draw(x, y, p, data, key, batch), z, p)
