"""A formula in a result, and its value at numbers."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..expressions.tree import Expr, fold, nodes

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "lt": np.less,
    "gt": np.greater,
    "and": np.logical_and,
    "true": lambda: np.True_,
    "false": lambda: np.False_,
}


def evaluate(tree: Expr, values: Mapping[str, ArrayLike]) -> NDArray[Any]:
    """In extended precision where there is one, since the terms of a long polynomial cancel."""

    def visit(node: Expr, *arguments: Any) -> Any:
        if node.op == "symbol":
            if node.value not in values:
                raise InputError(f"The formula needs a value for {node.value}.")
            given = np.asarray(values[node.value])
            return given.astype(np.promote_types(given.dtype, np.longdouble))
        if node.op in ("number", "constant"):
            return np.longdouble(node.value if node.op == "number" else getattr(np, node.value))
        return (_OPERATIONS.get(node.op) or getattr(np, node.op))(*arguments)

    with np.errstate(all="ignore"):
        return np.asarray(fold([tree], visit)[0])


class Formula(str):
    """An expression or a condition. As a string it is what SymPy reads; call it with values to evaluate it."""

    tree: Expr

    def __new__(cls, tree: Expr) -> Self:
        formula = super().__new__(cls, _view().for_sympy(tree))
        formula.tree = tree
        return formula

    def __getnewargs__(self) -> tuple[Expr]:  # type: ignore[override]
        return (self.tree,)

    def __call__(self, **values: ArrayLike) -> NDArray[Any]:
        found = evaluate(self.tree, values)
        kind = {"b": bool, "c": complex}.get(found.dtype.kind, float)
        return np.broadcast_to(found, np.broadcast_shapes(*map(np.shape, values.values()))).astype(kind)[()]

    @property
    def symbols(self) -> set[str]:
        return {node.value for node in nodes([self.tree]) if node.op == "symbol"}

    @property
    def text(self) -> str:
        return _view().as_text(self.tree)

    @property
    def latex(self) -> str:
        return _view().as_latex(self.tree)

    def to_sympy(self) -> Any:
        """With plain symbols, which `subs` finds by name."""
        import sympy

        return sympy.sympify(str(self))


def _view() -> Any:
    return import_module("saddlescope.views.formulas")
