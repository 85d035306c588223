"""JAX losses with Optax optimisers. Everything is a pure function, so there is nothing to put back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from ..engines.transparency import transparent
from ..errors import InputError
from ..numerics.arrays import Floats
from ..numerics.krylov import Product
from .optax_rules import rules
from .trainer import Layer, Stepper, no_second_derivative, not_finite, one_each, spans, unsupported_type


class OptaxTrainer:
    def __init__(self, losses: Callable[..., Any], optimizers: Sequence[Any], params: Any, states: Any) -> None:
        for name, given in (("params", params), ("states", states)):
            if not isinstance(given, list | tuple) or len(given) != len(optimizers):
                raise InputError(f"With Optax, {name} must be a list with one entry per optimiser.")
        self._losses, self._states = losses, states
        self._updates = [jax.jit(optimizer.update) for optimizer in optimizers]
        params = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), list(params))
        leaves = [
            (f"player {player}: {jax.tree_util.keystr(path, simple=True, separator='.')}".strip(": "), player, leaf)
            for player, tree in enumerate(params)
            for path, leaf in jax.tree.leaves_with_path(tree)
        ]
        for name, _, leaf in leaves:
            if leaf.dtype not in (jnp.float32, jnp.float64):
                raise unsupported_type(name, leaf.dtype)
        self.eps = max(float(np.finfo(leaf.dtype).eps) for _, _, leaf in leaves)
        self._at, self._unflatten = ravel_pytree(params)
        self.point = np.array(self._at)
        self._compiled = jax.jit(self._gradient)
        gradients = self._unflatten(self._compiled(self._at))
        if not np.isfinite(ravel_pytree(gradients)[0]).all():
            raise not_finite()
        found = [rule for player in zip(optimizers, states, params, gradients, strict=True) for rule in rules(*player)]
        places = spans([leaf.size for _, _, leaf in leaves])
        self.layers = [
            Layer(name, player, span, rule) for (name, player, _), span, rule in zip(leaves, places, found, strict=True)
        ]

    def _gradient(self, z: Any) -> Any:
        trees = self._unflatten(z)

        def loss(player: int, *params: Any) -> Any:
            return one_each(self._losses(*params), len(trees))[player]

        return ravel_pytree([jax.grad(partial(loss, i), i)(*trees) for i in range(len(trees))])[0]

    def gradient(self, z: Floats) -> Floats:
        return np.array(self._compiled(z.astype(self.point.dtype)))

    def linearise(self) -> tuple[Floats, Product]:
        """Traced afresh, because a compiled loss would hide that it draws new numbers on each call."""
        try:
            gradient, linear = jax.linearize(jax.jit(partial(transparent, self._gradient, custom=set())), self._at)
            compiled = jax.jit(lambda f, v: f(v))
            compiled(linear, self._at)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise no_second_derivative(str(error).partition("\n")[0].rstrip(".")) from error
        return np.array(gradient), lambda v: np.array(compiled(linear, v.astype(self.point.dtype)))

    def stepper(self, factor: float) -> Stepper:
        states = list(self._states)

        def step(players: Sequence[int], z: Floats, gradient: Floats) -> Floats:
            params, gradients = (self._unflatten(jnp.asarray(v, self.point.dtype)) for v in (z, gradient))
            for i in players:
                change, states[i] = self._updates[i](gradients[i], states[i], params[i])
                params[i] = jax.tree.map(lambda weights, delta: weights + factor * delta, params[i], change)
            return np.array(ravel_pytree(params)[0])

        return step
