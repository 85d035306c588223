"""A proof that a linear game in whole matrices has just one stationary point: its exact J is regular.

For any R, ‖I − RJ‖ < 1 shows that. The computed J is within γ|J| of the exact one, where |J| is the Jacobian of the
formula with every number and every sign made positive, and γ allows for each rounding on the way.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..expressions.tree import Expr, fold, nodes, number
from ..games.game import Game
from ..games.whole_matrices import WholeField, WholeMatrices
from ..numerics.arrays import Floats
from ..numerics.tolerances import EPS

_MAX_VARIABLES = 5000
_ARITHMETIC = ("number", "symbol", "add", "sub", "neg", "mul", "matmul", "transpose", "sum", "entry")
_RANGE = 1e20  # With at most `_MOST_FACTORS` numbers between this and its reciprocal, no product under- or overflows.
_MOST_FACTORS = 12


def has_one_point(game: Game, values: Floats) -> bool:
    field = game.raw_field
    if not (isinstance(field, WholeField) and field.affine) or game.constraint.binds or game.size > _MAX_VARIABLES:
        return False
    formula, trees = field.source.formula, field.source.trees
    every = nodes(trees)
    numbers: list[ArrayLike] = [
        values,
        [float(node.value) for node in every if node.op == "number"],
        *formula.arrays.values(),
    ]
    if not (all(map(_is_arithmetic, every)) and all(map(_in_range, numbers))):
        return False
    if max(fold(trees, _factors)) > _MOST_FACTORS:
        return False

    positive = replace(
        formula,
        shaped=replace(formula.shaped, trees=fold(trees, _positive)),
        arrays={name: np.abs(array) for name, array in formula.arrays.items()},
    )
    row_sums = np.abs(_products(WholeField(WholeMatrices(positive)), np.abs(values), np.ones(game.size)))
    # A term meets each node at most once in the formula, and twice more in each of the two differentiations.
    longest = max(game.size, *(max(shape) for shape in formula.shaped.shapes.values()))
    gamma = 8 * _MOST_FACTORS * len(every) * (longest + 2) * EPS
    jacobian = _products(field, values, np.eye(game.size)).T
    try:
        inverse = np.linalg.inv(jacobian)
    except np.linalg.LinAlgError:
        return False
    defect = np.abs(np.eye(game.size) - inverse @ jacobian).sum(axis=1)
    # Twice γ covers the rounding of RJ too, and a half leaves room for that of these sums.
    return bool(gamma < 0.1 and (defect + 2 * gamma * np.abs(inverse) @ row_sums).max() < 0.5)


def _products(field: WholeField, values: Floats, vectors: Floats) -> Floats:
    engine, size = field.source.engine, vectors.shape[-1]
    origin = engine.constant(np.zeros(size))
    product = engine.compile(lambda v, p: engine.jvp(lambda z: field.trace(z, p), origin, v), size, len(values))
    return np.asarray(product(vectors, values))


def _is_arithmetic(node: Expr) -> bool:
    """Whether its relative error is a few roundings, whatever cancels in its arguments."""
    if node.op == "div":
        return node.args[1].op == "number"
    if node.op == "pow":
        return node.args[1].equals(1) or node.args[1].equals(2)
    return node.op in _ARITHMETIC


def _in_range(numbers: ArrayLike) -> bool:
    sizes = np.abs(numbers)
    return bool(((sizes == 0) | ((sizes > 1 / _RANGE) & (sizes < _RANGE))).all())


def _factors(node: Expr, *counts: int) -> int:
    """The most that any one term has."""
    if node.op == "pow":
        return counts[0] * int(node.args[1].value)
    return sum(counts) if node.op in ("mul", "matmul", "div") else max(counts, default=1)


def _positive(node: Expr, *arguments: Expr) -> Expr:
    if not arguments:
        return number(abs(node.value)) if node.op == "number" else node
    return arguments[0] if node.op == "neg" else Expr("add" if node.op == "sub" else node.op, *arguments)
