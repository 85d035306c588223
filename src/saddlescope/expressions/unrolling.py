"""A small JAX function as trees of scalars, whose derivatives take milliseconds to build where XLA takes seconds."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from ..engines.transparency import custom_name
from .tracing import ELEMENTWISE, Traced, tree
from .tree import FUNCTIONS

_MOST_OPERATIONS = 30_000
_APPLIED: dict[str, Callable[..., Traced]] = {
    **{name: ELEMENTWISE[name] for name in FUNCTIONS},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "gt", "lt", "ge", "le")},
    "div": operator.truediv,
    "logistic": ELEMENTWISE["sigmoid"],
    "square": lambda t: t**2,
    "rsqrt": lambda t: 1 / ELEMENTWISE["sqrt"](t),
    "logaddexp": lambda a, b: ELEMENTWISE["softplus"](a) if b.tree.equals(0) else ELEMENTWISE["logaddexp"](a, b),
}
_traced = np.frompyfunc(lambda value: Traced(tree(value)), 1, 1)
_REDUCED = {"reduce_sum": "add", "reduce_prod": "mul", "reduce_max": "max", "reduce_min": "min"}
_MOVED = "broadcast_in_dim concatenate dynamic_slice gather pad reshape rev slice split squeeze stack transpose unstack"


class NotUnrolled(Exception):
    """The function is too long, or has an operation that only JAX knows."""


def _symbolic(value: Any) -> bool:
    return bool(value.dtype == object)


def unrolled(closed: Any, *arguments: Any) -> list[Any]:
    """A jaxpr's outputs, for arguments that are NumPy arrays of traced scalars."""
    return _Unrolling()(closed, arguments)


class _Unrolling:
    def __init__(self) -> None:
        self._spent = 0.0

    def __call__(self, closed: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = closed.jaxpr
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))

        def read(variable: Any) -> Any:
            return np.asarray(variable.val, variable.aval.dtype) if hasattr(variable, "val") else known[variable]

        for equation in (e for e in jaxpr.eqns if e.outvars):
            known.update(zip(equation.outvars, self._apply(equation, [*map(read, equation.invars)]), strict=True))
        return [*map(read, jaxpr.outvars)]

    def _spend(self, operations: float) -> None:
        self._spent += operations
        if self._spent > _MOST_OPERATIONS:
            raise NotUnrolled

    def _apply(self, equation: Any, inputs: list[Any]) -> list[Any]:
        name, params = equation.primitive.name, equation.params
        if name == "jit":
            return self(params["jaxpr"], inputs)
        if name == "custom_jvp_call" and custom_name(equation)[1]:
            if not any(map(_symbolic, inputs)):
                return self(params["call_jaxpr"], inputs)
            name = custom_name(equation)[0]
        elif name.startswith(("custom", "remat")):
            raise NotUnrolled
        elif not any(map(_symbolic, inputs)):
            return _bound(equation, inputs)
        if name in _MOVED.split():
            return _moved(equation, inputs)
        self._spend(max(value.size or math.inf for value in (*inputs, equation.outvars[0].aval)))
        operands = [np.asarray(_traced(np.asarray(value)), dtype=object) for value in inputs]
        return [np.asarray(self._computed(name, params, operands), dtype=object)]

    def _computed(self, name: str, params: Any, inputs: list[Any]) -> Any:
        if name == "select_n" and len(inputs) == 3:
            return np.frompyfunc(_selected, 3, 1)(*inputs)
        if name in _APPLIED:
            return np.frompyfunc(_APPLIED[name], len(inputs), 1)(*inputs)
        if name in _REDUCED:
            along = np.frompyfunc(_APPLIED[_REDUCED[name]], 2, 1).reduce
            return reduce(along, sorted(params["axes"], reverse=True), inputs[0])
        if name == "integer_pow":
            return inputs[0] ** params["y"]
        if name == "copy" or (name == "convert_element_type" and params["new_dtype"] == np.float64):
            return inputs[0]
        if name == "dot_general" and not params["dimension_numbers"][1][0]:
            (a, b), axes = inputs, params["dimension_numbers"][0]
            self._spend(a.size * b.size // max(1, int(np.prod([a.shape[i] for i in axes[0]]))))
            return np.tensordot(a, b, axes)
        raise NotUnrolled


def _selected(test: Traced, no: Traced, yes: Traced) -> Traced:
    return (no, yes)[int(test.tree.value)] if test.tree.op == "number" else ELEMENTWISE["where"](test, yes, no)


def _bound(equation: Any, inputs: Sequence[Any]) -> list[Any]:
    result = equation.primitive.bind(*inputs, **equation.params)
    return list(result) if equation.primitive.multiple_results else [result]


def _moved(equation: Any, inputs: list[Any]) -> list[Any]:
    """An operation that only moves entries is applied to their places in one list."""
    entries, places = list[Any](), []
    for variable, value in zip(equation.invars, inputs, strict=True):
        if variable.aval.dtype == equation.outvars[0].aval.dtype == np.float64:
            places.append(np.arange(len(entries), len(entries) + value.size, dtype=float).reshape(value.shape))
            entries += np.asarray(value).ravel().tolist()
        elif _symbolic(value):
            raise NotUnrolled
        else:
            places.append(value)
    if equation.primitive.name == "gather":  # Out of range, JAX's gradient is not that of its value. This finds it.
        equation = equation.replace(
            params=equation.params | {"mode": GatherScatterMode.FILL_OR_DROP, "fill_value": np.nan}
        )
    moved = [np.asarray(part) for part in _bound(equation, places)]
    if any(np.isnan(part).any() for part in moved):
        raise NotUnrolled
    return [np.asarray(np.array(entries, dtype=object)[part.astype(int)], dtype=object) for part in moved]
