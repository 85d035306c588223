"""The field of a formula whose matrices stay matrices. Every vector is a column here, whichever way it was written."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import casadi as ca
import numpy as np

from ..engines.base import Array, Function
from ..engines.vectors import VectorEngine, VectorGraph
from ..expressions.lowering import hazards, operation
from ..expressions.sizes import is_matrix
from ..expressions.stable import stabilise
from ..expressions.tree import Expr, fold
from .vector_formula import VectorFormula


class _Matrix(NamedTuple):
    """Known by its products, so that A'A or A + tB is never formed."""

    times: Function
    transposed_times: Function
    shape: tuple[int, ...]

    @property
    def transposed(self) -> "_Matrix":
        return _Matrix(self.transposed_times, self.times, self.shape[::-1])


@dataclass(frozen=True, eq=False)
class WholeMatrices:
    formula: VectorFormula
    engine: VectorEngine = field(default_factory=VectorEngine)

    def __reduce__(self) -> tuple[object, ...]:
        return WholeMatrices, (self.formula, self.engine)

    @cached_property
    def trees(self) -> list[Expr]:
        return stabilise(self.formula.shaped.trees)

    @property
    def affine(self) -> bool:
        return max(fold(self.trees, self._degree)) <= (1 if self.formula.structure == "field" else 2)

    def losses(self, z: Array, p: Array) -> Array:
        """What each player minimises, when traced."""
        values = self._lowered(self.trees, z, p)
        return ca.vertcat(values[0], -values[0]) if self.formula.structure == "objective" else ca.vertcat(*values)

    def traced_field(self, z: Array, p: Array) -> Array:
        formula = self.formula
        values = self._lowered(self.trees, z, p)
        if formula.structure != "field":
            slopes = [ca.jtimes(value, z, ca.MX(1), True) for value in values]
            if formula.structure == "objective":
                slopes.append(-slopes[0])
            values = [slope[formula.players[name]] for name, slope in zip(formula.players, slopes, strict=True)]
        # Derivatives can't tell where the formula is defined: that of log(x) is finite at −1.
        edges = [hazard.gauge for hazard in hazards(self.trees) if hazard.kind == "edge" and not hazard.gauge.sign]
        if not edges:
            return ca.vertcat(*values)
        inside = ca.mmin(ca.vertcat(*self._lowered(edges, z, p))) >= 0
        return ca.vertcat(*values) * ca.if_else(inside, 1, np.nan)

    def _degree(self, node: Expr, *degrees: float) -> float:
        """As a polynomial in the variables; infinite if it is none."""
        if not any(degrees):
            return float(node.op == "symbol" and node.value in self.formula.vectors)
        if node.op in ("add", "sub", "neg", "sum", "transpose", "entry") or (node.op == "div" and not degrees[1]):
            return max(degrees)
        if node.op in ("mul", "matmul"):
            return sum(degrees)
        exponent = node.args[-1]
        is_whole = node.op == "pow" and exponent.op == "number" and exponent.value > 0 and exponent.value % 1 == 0
        return degrees[0] * float(exponent.value) if is_whole else math.inf

    def _lowered(self, trees: Sequence[Expr], z: Array, p: Array) -> list[Array]:
        formula = self.formula

        def named(name: str) -> Array:
            if name in formula.vectors:
                return z[formula.vectors[name]]
            if name in formula.parameters:
                return p[formula.parameters.index(name)]
            if not is_matrix(formula.shaped.shapes[name]):
                return self.engine.constant(formula.arrays[name].ravel())
            product = self.engine.product(formula.arrays[name])
            return _Matrix(product, product.transposed, formula.arrays[name].shape)

        def visit(node: Expr, *arguments: Array) -> Array:
            if node.op == "symbol":
                return named(node.value)
            if not arguments:
                return ca.MX(float(node.value) if node.op == "number" else getattr(math, node.value))
            if any(isinstance(argument, _Matrix) for argument in arguments):
                return _with_matrix(node, *arguments)
            return _of_vectors(node, *arguments)

        return fold(trees, visit)


class WholeField(VectorGraph):
    def __init__(self, source: WholeMatrices) -> None:
        sizes = source.formula.vectors.size, len(source.formula.parameters)
        super().__init__(source.traced_field, sizes)
        self.source = source
        self.affine = source.affine

    def __reduce__(self) -> tuple[object, ...]:
        return WholeField, (self.source,)


def _of_vectors(node: Expr, *arguments: Array) -> Array:
    match node.op:
        case "transpose":
            return arguments[0]
        case "matmul":
            return ca.sum1(arguments[0] * arguments[1])
        case "sum":
            return ca.sum1(arguments[0])
        case "entry":
            return arguments[0][max(index.value for index in node.args[1:]) - 1]
        case "pow" if node.args[1].equals(1):  # The second derivative of t¹ would be 0/t.
            return arguments[0]
    return operation(node.op)(*arguments)


def _with_matrix(node: Expr, *arguments: Array) -> Array:
    first, last = arguments[0], arguments[-1]
    if node.op == "transpose":
        return first.transposed
    if node.op == "entry":
        row, column = (index.value - 1 for index in node.args[1:])
        return first.times(ca.MX(ca.DM(np.eye(1, first.shape[1], column)[0])))[row]
    if node.op != "matmul":
        return _combined(operation(node.op), arguments)
    if not isinstance(last, _Matrix):
        return first.times(last)
    if not isinstance(first, _Matrix):
        return last.transposed_times(first)
    return _Matrix(
        times=lambda v: first.times(last.times(v)),
        transposed_times=lambda v: last.transposed_times(first.transposed_times(v)),
        shape=(first.shape[0], last.shape[1]),
    )


def _combined(linear: Callable[..., Array], arguments: Sequence[Array]) -> _Matrix:
    """A sum of matrices, or a multiple of one."""
    matrices = [argument for argument in arguments if isinstance(argument, _Matrix)]
    return _Matrix(
        times=lambda v: linear(*(a.times(v) if isinstance(a, _Matrix) else a for a in arguments)),
        transposed_times=lambda v: linear(*(a.transposed_times(v) if isinstance(a, _Matrix) else a for a in arguments)),
        shape=matrices[0].shape,
    )
