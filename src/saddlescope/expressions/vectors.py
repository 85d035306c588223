"""A formula in vectors and matrices, with every size known and every product spelled out.

Its trees have four operations that scalar trees lack: `matmul`, `transpose`, `sum` and `entry`. All others act entry
by entry, and a scalar goes with every entry.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..numerics.arrays import Floats
from .sizes import SCALAR, Shape, component_of, inferred, is_matrix, product_shape
from .tree import Expr, fold, nodes, number, show, symbol

_QUOTED = 60  # characters


class _Value(NamedTuple):
    tree: Expr
    shape: Shape
    unsized: str | None = None
    """A variable that makes this a scalar only because nothing gave it a size."""


@dataclass(frozen=True)
class Shaped:
    trees: list[Expr]
    results: list[Shape]
    """Of the trees."""
    shapes: dict[str, Shape]
    """Of the names. Those that are components of another are left out."""
    operations: int
    """About how many it has when written out in scalars."""


def components(name: str, length: int) -> list[str]:
    return [name] if length == 1 else [f"{name}{i + 1}" for i in range(length)]


def shaped(
    roots: Sequence[Expr], given: Mapping[str, Shape], variables: Collection[str], matrices: Collection[str]
) -> Shaped:
    """`given` has the shapes of all parameters and of some `variables`. The `matrices` came with two axes."""
    used = {node.value for node in nodes(roots) if node.op == "symbol"}
    wholes = {*given, *variables}
    parts = {name: part for name in used - given.keys() if (part := component_of(name, wholes))}
    known = inferred(roots, {**given, **dict.fromkeys(parts, SCALAR)}, matrices)
    reader = _Reader({name: shape for name, shape in known.items() if name not in parts}, parts)
    values = fold(roots, reader.visit)
    return Shaped(
        trees=[value.tree for value in values],
        results=[value.shape for value in values],
        shapes={name: known.get(name, SCALAR) for name in wholes - parts.keys()},
        operations=reader.operations,
    )


def described(shape: Shape) -> str:
    rows, columns = shape
    if is_matrix(shape):
        return f"a {rows} by {columns} matrix"
    return f"a row of {columns}" if columns > 1 else f"a vector of {rows}" if rows > 1 else "a scalar"


def _misfit(advice: str, *values: _Value) -> InputError:
    facts = " and ".join(f"{show(value.tree, _QUOTED)} is {described(value.shape)}" for value in values)
    return InputError(f"{facts}. {advice}")


def _check_sized(*values: _Value) -> None:
    for value in values:
        if name := value.unsized:
            raise InputError(
                f"The size of {name} doesn't follow from the formula. Give it with --size {name}=3 "
                f"(size= in Python), or --size {name}=1 if it is a scalar."
            )


def _transposed(value: _Value) -> _Value:
    if value.shape == SCALAR:
        return value
    tree = value.tree.args[0] if value.tree.op == "transpose" else Expr("transpose", value.tree)
    return _Value(tree, (value.shape[1], value.shape[0]))


def _column(value: _Value) -> _Value:
    return _transposed(value) if value.shape[0] == 1 else value


class _Reader:
    def __init__(self, shapes: Mapping[str, Shape], parts: Mapping[str, tuple[str, int]]) -> None:
        self._shapes = shapes
        self._parts = parts
        self.operations = 0

    def visit(self, node: Expr, *arguments: _Value) -> _Value:
        match node.op:
            case "symbol" if node.value in self._parts:
                whole, index = self._parts[node.value]
                return _entry(self._name(whole), [index])
            case "symbol":
                return self._name(node.value)
            case "entry":
                return _entry(arguments[0], [index.value for index in node.args[1:]])
            case "transpose":
                _check_sized(*arguments)
                return _transposed(arguments[0])
            case "mul":
                return self._product(node.value, *arguments)
            case "dot":
                return self._inner(*arguments)
            case "sum" | "mean" | "norm":
                return self._reduced(node, arguments[0])
            case "abs" if node.value == "|" and arguments[0].shape != SCALAR:
                raise _misfit("Bars could be its norm or its entries' sizes. Write norm(…) or abs(…).", *arguments)
        return self._entrywise(node.op, *arguments) if arguments else _Value(node, SCALAR)

    def _name(self, name: str) -> _Value:
        return _Value(symbol(name), self._shapes.get(name, SCALAR), None if name in self._shapes else name)

    def _entrywise(self, op: str, *arguments: _Value) -> _Value:
        shapes = {argument.shape for argument in arguments} - {SCALAR}
        if len(shapes) > 1:
            raise _misfit("To be combined entry by entry, they must have one shape.", *arguments)
        shape = shapes.pop() if shapes else SCALAR
        scalars = [argument.shape == SCALAR for argument in arguments]
        scales = op == "neg" or (op == "mul" and any(scalars)) or (op == "div" and scalars[1])
        adds = op in ("add", "sub") and arguments[0].shape == arguments[1].shape
        if is_matrix(shape) and not (scales or adds):
            raise _misfit("Matrices can be added to each other, scaled, multiplied and transposed.", *arguments)
        if shape != SCALAR and op != "mul":
            _check_sized(*arguments)
        self.operations += math.prod(shape)
        unsized = next((argument.unsized for argument in arguments if argument.unsized), None)
        return _Value(Expr(op, *(argument.tree for argument in arguments)), shape, None if shape != SCALAR else unsized)

    def _product(self, spelling: str | None, left: _Value, right: _Value) -> _Value:
        how, _ = product_shape(spelling, left.shape, right.shape)
        if how == "inner":
            return self._inner(left, right)
        if how == "from the left":
            return _transposed(self._matmul(_transposed(left), right))
        if how == "entrywise":
            if spelling == "@" or (left.shape[1] == right.shape[1] == 1 and left.shape != right.shape):
                _check_sized(left, right)
            return self._entrywise("mul", left, right)
        if spelling == "*" and left.shape == right.shape:
            raise _misfit("In NumPy, * multiplies entries. Write @ for their matrix product.", left, right)
        return self._matmul(left, right)

    def _matmul(self, left: _Value, right: _Value) -> _Value:
        if left.shape[1] == 1:
            raise _misfit("A vector on the left of a product needs a transpose, as in x'Ay.", left, right)
        if left.shape[1] != right.shape[0]:
            raise _misfit("Their sizes don't fit in a product.", left, right)
        self.operations += 2 * math.prod(left.shape) * right.shape[1]
        return _Value(Expr("matmul", left.tree, right.tree), (left.shape[0], right.shape[1]))

    def _inner(self, left: _Value, right: _Value) -> _Value:
        _check_sized(left, right)
        left, right = _column(left), _column(right)
        if left.shape != right.shape or is_matrix(left.shape):
            raise _misfit("An inner product takes two vectors of one size.", left, right)
        return self._entrywise("mul", left, right) if left.shape == SCALAR else self._matmul(_transposed(left), right)

    def _reduced(self, node: Expr, vector: _Value) -> _Value:
        _check_sized(vector)
        if is_matrix(vector.shape):
            raise _misfit(f"{node.op} takes a vector.", vector)
        length = max(vector.shape)
        self.operations += 2 * length
        if node.op == "sum":
            return _Value(Expr("sum", vector.tree), SCALAR)
        if node.op == "mean":
            return _Value(Expr("div", Expr("sum", vector.tree), number(length)), SCALAR)
        order = node.args[1]
        sizes = vector.tree if order.is_even else Expr("abs", vector.tree)
        if order.equals(1):
            return _Value(Expr("sum", sizes), SCALAR)
        total = Expr("sum", Expr("pow", sizes, order))
        return _Value(Expr("sqrt", total) if order.equals(2) else Expr("pow", total, number(1 / order.value)), SCALAR)


def _entry(whole: _Value, indices: list[int]) -> _Value:
    _check_sized(whole)
    limits = whole.shape if len(indices) == 2 or is_matrix(whole.shape) else (max(whole.shape),)
    if len(indices) != len(limits) or not all(1 <= i <= limit for i, limit in zip(indices, limits, strict=True)):
        raise _misfit(f"It has no entry {indices}. Entries count from 1.", whole)
    return _Value(Expr("entry", whole.tree, *map(number, indices)), SCALAR)


Entries = NDArray[np.object_]


def written_out(formula: Shaped, arrays: Mapping[str, Floats]) -> list[Expr]:
    """Trees of scalars, one for each entry of each result. The arrays' entries become numbers."""

    def visit(node: Expr, *arguments: Entries) -> Entries:
        match node.op:
            case "symbol" if node.value in arrays:
                return _each(number, arrays[node.value].reshape(formula.shapes[node.value]).astype(object))
            case "symbol":
                return _each(symbol, np.array([components(node.value, formula.shapes[node.value][0])], object).T)
            case "transpose":
                return arguments[0].T
            case "entry":
                return np.array([[arguments[0][place_of(node, arguments[0].shape)]]])
            case "sum":
                return np.array([[_total(arguments[0].ravel().tolist())]])
            case "matmul":
                left, right = arguments
                return np.array([[_total([*map(_times, row, column)]) for column in right.T] for row in left])
        return _each(lambda *entries: Expr(node.op, *entries), *arguments) if arguments else np.array([[node]])

    return [entry for result in fold(formula.trees, visit) for entry in result.ravel().tolist()]


def place_of(entry: Expr, shape: Shape) -> tuple[int, int]:
    """The row and the column that an `entry` node names, from 0."""
    first, last = entry.args[1].value - 1, entry.args[-1].value - 1
    return (first if shape[0] > 1 else 0), (last if shape[1] > 1 else 0)


def _each(function: Callable[..., Expr], *arguments: Entries) -> Entries:
    return np.asarray(np.frompyfunc(function, len(arguments), 1)(*arguments))


def _times(a: Expr, b: Expr) -> Expr:
    for factor, other in ((a, b), (b, a)):
        if factor.equals(0) and not other.args:  # Anything longer might not be defined.
            return factor
        if factor.equals(1):
            return other
    return Expr("mul", a, b)


def _total(terms: list[Expr]) -> Expr:
    return reduce(lambda a, b: Expr("add", a, b), [term for term in terms if not term.equals(0)] or [number(0)])
