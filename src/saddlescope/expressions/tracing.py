"""The tree of a plain Python function, found by calling it on arrays of symbols.

The arrays are NumPy's own, holding objects, so shapes and broadcasting mean what they always do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .tree import FUNCTIONS, Expr, number


def tree(value: Any) -> Expr:
    if isinstance(value, np.ndarray):
        value = value.item()
    return value.tree if isinstance(value, Traced) else number(float(value))


def _operation(op: str, swap: bool = False) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Traced:
        return Traced(Expr(op, *map(tree, arguments[::-1] if swap else arguments)))

    return apply


def _above(a: Any, b: Any) -> Any:
    return _operation("above")(_operation("sub")(a, b))


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: _operation(name) for name in (*FUNCTIONS, "logaddexp", "where")},
    **{f"arc{name[1:]}": _operation(name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "absolute": _operation("abs"),
    "fabs": _operation("abs"),
    "maximum": _operation("max"),
    "minimum": _operation("min"),
    "expit": _operation("sigmoid"),
    "log_expit": lambda t: -_operation("softplus")(-t),
    "clip": lambda t, low, high: _operation("min")(_operation("max")(t, low), high),
    "hypot": lambda a, b: _operation("sqrt")(a * a + b * b),
    "greater": _above,
    "less": lambda a, b: _above(b, a),
    "greater_equal": lambda a, b: 1 - _above(b, a),
    "less_equal": lambda a, b: 1 - _above(a, b),
}


def _objects(value: Any) -> Any:
    return np.asarray(value, dtype=object)


def _wrapped(result: Any) -> Any:
    return result.view(TracedArray) if isinstance(result, np.ndarray) else result


def _ufunc(_: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    if ufunc.__name__ in ELEMENTWISE:
        ufunc = np.frompyfunc(ELEMENTWISE[ufunc.__name__], ufunc.nin, 1)
        if method == "reduce" and options.get("axis", 0) is None:
            inputs, options = (np.ravel(inputs[0]),), options | {"axis": 0}
    if "out" in options:
        options["out"] = tuple(np.asarray(out) for out in options["out"])
    return _wrapped(getattr(ufunc, method)(*map(_objects, inputs), **options))


def _array_function(self: Any, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if func is np.where:
        return _wrapped(np.frompyfunc(ELEMENTWISE["where"], 3, 1)(*map(_objects, args)))
    if isinstance(self, Traced):
        self = _wrapped(_objects(self))
        args = tuple(_wrapped(_objects(a)) if isinstance(a, Traced) else a for a in args)
    return _wrapped(np.ndarray.__array_function__(self, func, (TracedArray,), args, kwargs))


class Traced:
    """A scalar that records what is done to it."""

    __array_ufunc__, __array_function__ = _ufunc, _array_function

    def __init__(self, tree: Expr) -> None:
        self.tree = tree

    def __bool__(self) -> bool:
        raise TypeError("it branches on a variable; use np.where, np.maximum or np.minimum")

    def __float__(self) -> float:
        raise TypeError("it turns a variable into a float; use np.exp for math.exp, and np.stack to fill an array")

    def __pos__(self) -> Traced:
        return self

    def __neg__(self) -> Traced:
        return Traced(Expr("neg", self.tree))

    def conjugate(self) -> Traced:
        return self

    def sum(self) -> Traced:
        return self


def _operator(apply: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Traced, *other: Any) -> Any:
        if other and isinstance(other[0], np.ndarray):
            return _wrapped(np.frompyfunc(apply, 2, 1)(_objects(self), _objects(other[0])))
        return apply(self, *other)

    return method


for _name, _op in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "pow": "pow"}.items():
    setattr(Traced, f"__{_name}__", _operator(_operation(_op)))
    setattr(Traced, f"__r{_name}__", _operator(_operation(_op, swap=True)))
for _name, _op in {
    "gt": "greater",
    "lt": "less",
    "ge": "greater_equal",
    "le": "less_equal",
    "abs": "abs",
}.items():
    setattr(Traced, f"__{_name}__", _operator(ELEMENTWISE[_op]))
for _name in ("eq", "ne"):  # Equality by identity would silently pick one branch.
    setattr(Traced, f"__{_name}__", lambda self, _: bool(self))
# NumPy applies a function to a plain array of objects by calling the method of that name.
for _name, _apply in ELEMENTWISE.items():
    setattr(Traced, _name, _apply)


class TracedArray(np.ndarray[Any, Any]):
    __array_ufunc__, __array_function__ = _ufunc, _array_function


def symbols(trees: list[Expr], shape: tuple[int, ...]) -> Any:
    """A traced scalar or array of the given shape."""
    items = [Traced(t) for t in trees]
    return _wrapped(_objects(items).reshape(shape)) if shape else items[0]
