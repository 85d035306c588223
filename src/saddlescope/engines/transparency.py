"""Making JAX's derivatives of F the true ones. What shapes a player's gradient must not also hide how it changes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun
from jax.extend.core.primitives import copy_p

from ..errors import InputError
from ..numerics.arrays import Floats
from .base import Array, Compiled, Engine

_SPACINGS = (1e-6, 3e-7)  # Of central differences: near ∛eps, where rounding and curvature do equal harm.
_CONTRADICTED = 1e-4  # Of a derivative: far more than the error of those differences.
_TRUE = {"logaddexp": "jax", "relu": "jax", "smoothed": "saddlescope"}


def custom_name(equation: Any) -> tuple[str, bool]:
    """Of a call with a custom derivative; and whether that derivative is known to be the true one."""
    about = equation.params["call_jaxpr"].jaxpr.debug_info
    return about.func_name, _TRUE.get(about.func_name) in Path(about.func_filename or "").parts


def transparent(field: Callable[..., Array], *arguments: Array, custom: set[str]) -> Array:
    """field(*arguments) without its stop_gradients, which have done their job. Adds custom derivatives to `custom`."""

    def opened(part: Any) -> Any:
        if hasattr(part, "eqns") and getattr(part, "jaxpr", part) is not part:  # JAX 0.10 wraps one with its constants.
            return part.replace(jaxpr=opened(part.jaxpr))
        if hasattr(part, "eqns"):
            return part.replace(eqns=[equation(e) for e in part.eqns])
        return tuple(map(opened, part)) if type(part) is tuple else part

    def equation(e: Any) -> Any:
        if e.primitive.name.startswith(("custom_jvp", "custom_vjp")) and not custom_name(e)[1]:
            custom.add(custom_name(e)[0])
        primitive = copy_p if e.primitive.name == "stop_gradient" else e.primitive
        return e.replace(primitive=primitive, params={name: opened(value) for name, value in e.params.items()})

    afresh = partial(field)  # JAX would reuse an earlier trace of the same function.
    return jaxpr_as_fun(opened(jax.make_jaxpr(afresh)(*arguments)))(*arguments)[0]


def check_custom(engine: Engine, field: Compiled, z: Floats, values: Floats, custom: set[str]) -> None:
    """Refuse a custom derivative, such as a straight-through one, that differences of F contradict."""
    random, names = np.random.default_rng(0), ", ".join(sorted(custom))
    z, v = z + 0.01 * random.normal(size=len(z)), random.normal(size=len(z))
    try:
        sizes = len(z), len(values), len(z)
        claimed = engine.compile(lambda z, p, v: engine.jvp(lambda t: field.trace(t, p), z, v), *sizes)(z, values, v)
    except TypeError as error:
        raise InputError(f"JAX can't take a second derivative of {names}: {error}") from error
    wide, narrow = ((field(z + h * v, values) - field(z - h * v, values)) / (2 * h) for h in _SPACINGS)
    # Differences across a kink disagree with the derivative, but also with each other.
    if np.linalg.norm(claimed - narrow) > 10 * np.linalg.norm(wide - narrow) + _CONTRADICTED * np.linalg.norm(claimed):
        raise InputError(
            f"The custom derivative of {names} is not its true one, so F's Jacobian would be wrong. "
            "Write a gradient reversal as two losses, and a straight-through estimator with stop_gradient."
        )
