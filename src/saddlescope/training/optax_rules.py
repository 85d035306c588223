"""An Optax optimiser as linear rules.

A transformation is an opaque function, so its coefficients are read from its response to an impulse, with the second
moments frozen. They are accepted only if they reproduce the real update.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from ..errors import InputError
from ..numerics.arrays import Floats
from .trainer import Rule, spans

_BUFFERS = {"TraceState": "trace", "ScaleByAdamState": "mu"}
_ADAPTIVE = {"ScaleByAdamState", "ScaleByRmsState", "ScaleByRmsWithCountState"}
_PLAIN = {"EmptyState", "ScaleByScheduleState", "WeightDecaySchedule"}
_WRAPPERS = {
    "MaskedState": "inner_state",
    "PartitionState": "inner_states",
    "InjectHyperparamsState": "inner_state",
    "InjectStatefulHyperparamsState": "inner_state",
}
_CHOICES = "The choices are sgd, adam, adamw and uncentred rmsprop, with weight decay, schedules and masks."


def _kind(state: Any) -> str:
    return type(state).__name__


def _stages(state: Any) -> Iterator[Any]:
    """The states of the transformations in a chain."""
    if _kind(state) in _WRAPPERS:
        yield from _stages(getattr(state, _WRAPPERS[_kind(state)]))
    elif type(state) in (tuple, list, dict):
        for part in state.values() if isinstance(state, dict) else state:
            yield from _stages(part)
    elif _kind(state) in {*_BUFFERS, *_ADAPTIVE, *_PLAIN}:
        yield state
    else:
        raise InputError(f"The optimiser with state {_kind(state)} is not modelled. {_CHOICES}")


def _edit(names: dict[str, str], change: Callable[..., Any], state: Any, *others: Any) -> Any:
    """Replace the arrays in the named field of each kind of state by a function of them and of the others'."""

    def edit(node: Any, *rest: Any) -> Any:
        if (name := names.get(_kind(node))) is None:
            return node
        return node._replace(**{name: jax.tree.map(change, *(getattr(n, name) for n in (node, *rest)))})

    return jax.tree.map(edit, state, *others, is_leaf=lambda node: _kind(node) in names)


def _buffers(state: Any) -> list[Any]:
    found: list[Any] = []
    _edit(_BUFFERS, found.append, state)
    return found


def _frozen(optimizer: Any, state: Any, params: Any, gradient: Any) -> tuple[Any, Callable[..., Any]]:
    """The real update, and a linear map (gradient, buffers, weights) → (update, buffers) that should equal it."""
    squares, zero = dict.fromkeys(_ADAPTIVE, "nu"), jax.tree.map(jnp.zeros_like, params)
    real, after = optimizer.update(gradient, state, params)
    kept = optimizer.update(zero, _edit(squares, jnp.ones_like, state), zero)[1]
    # At a zero gradient the second moments have no derivative, and these decay to the ones that the real step used.
    held = _edit(
        squares, lambda _, nu, share: jnp.maximum(nu / share, 1e3 * np.finfo(nu.dtype).tiny), state, after, kept
    )

    def update(g: Any, buffers: list[Any], z: Any) -> tuple[Any, list[Any]]:
        supply = iter(buffers)
        change, new = optimizer.update(g, _edit(_BUFFERS, lambda _: next(supply), held), z)
        return change, _buffers(new)

    origin = (zero, jax.tree.map(jnp.zeros_like, _buffers(state)), zero)
    return real, lambda *inputs: jax.jvp(update, origin, inputs)[1]


def rules(optimizer: Any, state: Any, params: Any, gradient: Any) -> list[Rule]:
    """One for each leaf of `params`."""
    stages = [stage for stage in _stages(state) if _kind(stage) in _ADAPTIVE]
    fresh = any(stage.count == 0 if "count" in stage._fields else not _flat(stage.nu).any() for stage in stages)
    flat, unflatten = ravel_pytree(params)
    eps, rest = float(np.finfo(flat.dtype).eps), jax.tree.map(jnp.zeros_like, _buffers(state))
    zero, one = unflatten(jnp.zeros_like(flat)), unflatten(jnp.ones_like(flat))
    # Any optimiser looks linear at a zero gradient, so the check is made beside the real one.
    nudge = np.random.default_rng(0).normal(size=flat.size) * 1e-3 / np.sqrt(flat.size)
    probe = unflatten((_flat(gradient) + nudge).astype(flat.dtype))
    real, linear = _frozen(optimizer, state, params, probe)
    _expect(_flat(linear(probe, _buffers(state), params)[0]), _flat(real))
    linear = _frozen(optimizer, state, params, gradient)[1]

    def response(g: Any, z: Any, steps: int) -> Iterator[Floats]:
        buffers = rest
        for _ in range(steps):
            change, buffers = linear(g, buffers, z)
            g = z = zero
            yield -_flat(change)

    rate, second, third, fourth = response(one, zero, 4)
    pull, later = response(zero, one, 2)
    _expect(next(response(probe, zero, 1)), rate * _flat(probe))
    found = []
    for span in spans([leaf.size for leaf in jax.tree.leaves(params)]):
        lag, momentum = _ratio(second[span], rate[span], eps), _ratio(third[span], second[span], eps)
        _expect(fourth[span], momentum**2 * lag * rate[span])
        decay: Any = _ratio(later[span], second[span], eps)
        shrink = pull[span] - decay * rate[span]
        if not lag and rate[span].all():  # Without a buffer, the two kinds of weight decay are the same thing.
            decay, shrink = pull[span] / rate[span], 0 * shrink
        shrink[np.abs(shrink) <= 1e3 * eps * np.abs(pull[span])] = 0
        uniform = _ratio(shrink, np.ones_like(shrink), eps)
        _expect(shrink, np.full_like(shrink, uniform))
        found.append(Rule(rate[span], momentum, lag, decay, uniform, adaptive=bool(stages), fresh=bool(fresh)))
    return found


def _flat(tree: Any) -> Floats:
    return np.asarray(ravel_pytree(tree)[0], dtype=float)


def _ratio(a: Floats, b: Floats, eps: float) -> float:
    """Rounded, so that layers with the same setting get the same number."""
    value = np.median(a[b != 0] / b[b != 0]) if b.any() else 0.0
    return float(f"{value:.{int(-np.log10(eps)) - 1}e}")


def _expect(found: Floats, expected: Floats) -> None:
    if not np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected):
        raise InputError(
            "An Optax optimiser is not modelled: its update is not linear in the gradient with one momentum, as "
            f"happens with active clipping, sign updates and trust ratios (lamb, lars). {_CHOICES}"
        )
