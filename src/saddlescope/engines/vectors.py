"""The engine for formulas in large matrices: CasADi graphs of whole vectors, whose matrix products NumPy computes.

As a constant of the graph, a matrix would be copied, and often transposed, at every evaluation.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import casadi as ca
import numpy as np

from ..errors import InputError
from ..numerics.arrays import Floats
from .base import Array, Compiled, Function
from .graph import Graph, GraphEngine

MAX_SOLVED = 400
"""Variables of a step that solves an equation, which is done with a dense matrix."""
_OVERHEAD = 2000  # Operations that take as long as one call from Python.
_serial = count()


class _Routine(ca.Callback):  # type: ignore[misc]
    """A Python function from one vector to another, as a node of a graph."""

    def __init__(self, function: Callable[[Floats], Floats], inputs: int, outputs: int, cost: int) -> None:
        super().__init__()
        self._function = function
        self._sizes = inputs, outputs
        self.construct(f"routine_{next(_serial)}_{_OVERHEAD + cost}", {"jac_penalty": -1})

    def get_sparsity_in(self, _: int) -> Any:
        return ca.Sparsity.dense(self._sizes[0])

    def get_sparsity_out(self, _: int) -> Any:
        return ca.Sparsity.dense(self._sizes[1])

    def has_eval_buffer(self) -> bool:
        return True

    def eval_buffer(self, arguments: Sequence[Any], results: Sequence[Any]) -> int:
        """CasADi passes nothing for an input of zeros, and for a result that it doesn't need."""
        if results[0] is not None:
            given = np.zeros(self._sizes[0]) if arguments[0] is None else np.frombuffer(arguments[0])
            np.frombuffer(results[0])[:] = self._function(given)
        return 0


class Product(_Routine):
    """v → Av. It is its own derivative, and its transpose is its adjoint."""

    def __init__(self, matrix: Floats, transposed: "Product | None" = None) -> None:
        self.transposed: Product = Product(matrix.T, self) if transposed is None else transposed
        super().__init__(matrix.dot, matrix.shape[1], matrix.shape[0], 2 * matrix.size)

    def has_forward(self, _: int) -> bool:
        return True

    def has_reverse(self, _: int) -> bool:
        return True

    def get_forward(self, directions: int, name: str, *naming: Any) -> Any:
        return self._derivative(self, directions, name, *naming)

    def get_reverse(self, directions: int, name: str, *naming: Any) -> Any:
        return self._derivative(self.transposed, directions, name, *naming)

    def _derivative(self, product: "Product", directions: int, name: str, *naming: Any) -> Any:
        unused = [ca.MX.sym("unused", ca.Sparsity(size, 1)) for size in self._sizes]
        seeds = ca.MX.sym("seeds", product.size1_in(0), directions)
        images = ca.horzcat(*map(product, ca.horzsplit(seeds)))
        return ca.Function(name, [*unused, seeds], [images], *naming)


def _cost(function: Any) -> int:
    if function.name().startswith("routine_"):
        return int(function.name().rpartition("_")[2])
    if not function.is_a("MXFunction"):  # a solver
        return int(function.nnz_out()) ** 3
    steps = [i for i in range(function.n_instructions()) if function.instruction_id(i) != ca.OP_OUTPUT]
    nodes = map(function.instruction_MX, steps)
    return sum(_cost(node.which_function()) if node.is_call() else node.nnz() for node in nodes)


class VectorGraph:
    affine = total = False

    def __init__(self, f: Callable[..., Array], sizes: Sequence[int], matrix: bool = False) -> None:
        inputs = [ca.MX.sym("v", size) for size in sizes]
        output = ca.densify(ca.MX(f(*inputs)))
        # CasADi stores columns and NumPy rows.
        self._graph = Graph(ca.Function(f"f_{next(_serial)}", inputs, [output.T if matrix else ca.vec(output)]), matrix)

    @cached_property
    def cost(self) -> int:
        return _OVERHEAD + _cost(self._graph.function)

    def trace(self, *arguments: Array) -> Array:
        return self._graph.trace(*map(ca.MX, arguments))

    def __call__(self, *arguments: Floats) -> Floats:
        return self._graph(*arguments)


class _Repeated:
    """An iterator. A step takes far longer than the call, so the loop is Python's."""

    def __init__(self, step: Compiled) -> None:
        self._step = step
        self.cost = step.cost

    def __call__(self, starts: Floats, p: Floats, samples: int, stride: int, lead: int = 1) -> Floats:
        states = np.empty((len(starts), samples, starts.shape[1]))
        w = starts
        for sample in range(samples):
            for _ in range(stride if sample + lead else 0):
                w = self._step(w, p)
            states[:, sample] = w
        return states


class VectorEngine(GraphEngine):
    """Each game has its own, which keeps alive the Python objects that its graphs call."""

    node = ca.MX

    def __init__(self) -> None:
        self._products: dict[int, Product] = {}
        self._routines: list[_Routine] = []

    def __reduce__(self) -> Any:
        return VectorEngine, ()

    def product(self, matrix: Floats) -> Product:
        if id(matrix) not in self._products:
            self._products[id(matrix)] = Product(matrix)
        return self._products[id(matrix)]

    def compile(self, f: Callable[..., Array], *sizes: int, matrix: bool = False) -> Any:
        return VectorGraph(f, sizes, matrix)

    def iterator(self, step: Callable[[Array, Array], Array], size: int, parameters: int, wide: bool) -> _Repeated:
        return _Repeated(self.compile(step, size, parameters))

    def tangent(self, f: Compiled, z: Floats, p: Floats) -> tuple["VectorEngine", Compiled]:
        """f's linear part about its zero z."""

        def linear(w: Array, _: Array) -> Array:
            return self.jvp(lambda t: f.trace(t, self.constant(p)), self.constant(z), w - z)

        return self, f if f.affine else self.compile(linear, len(z), len(p))

    def outline(self, f: Compiled) -> Callable[..., Array]:
        return f.trace

    def solve(self, product: Function, b: Array) -> Array:
        _check_solvable(b)
        matrix = ca.densify(self.jacobian(product, ca.MX.zeros(b.shape[0])))
        return ca.solve(matrix, b, "lapackqr", {"error_on_fail": False})

    def root(self, residual: Callable[[Array, Array], Array], given: Array) -> Array:
        _check_solvable(given)
        return super().root(residual, given)

    def loop(self, body: Callable[..., tuple[Array, Array]], state: Array, given: Array) -> Array:
        size = state.shape[0]
        u, t = self._symbol(size), self._symbol(given.shape[0])
        output = ca.densify(ca.vertcat(*body(u, t)))
        captured = self._captured(output, u, t)
        once = Graph(ca.Function(f"body_{next(_serial)}", [ca.vertcat(u, t, captured)], [output]))

        def repeat(inputs: Floats) -> Floats:
            inputs = inputs.copy()
            more = True
            while more:
                after = once(inputs)
                inputs[:size], more = after[:-1], after[-1] > 0
            return inputs[:size]

        inputs = ca.vertcat(state, given, captured)
        routine = _Routine(repeat, inputs.shape[0], size, _cost(once.function))
        self._routines.append(routine)
        return routine(inputs)

    def _captured(self, expression: Array, *own: Array) -> Array:
        others = [symbol for symbol in ca.symvar(expression) if not any(ca.is_equal(symbol, mine) for mine in own)]
        return ca.vertcat(ca.MX(0, 1), *others)


def _check_solvable(vector: Array) -> None:
    if vector.shape[0] > MAX_SOLVED:
        raise InputError(
            f"This method solves an equation at each step, which a formula allows up to {MAX_SOLVED} variables. "
            "Choose an explicit method such as egm, or use Game.from_jax."
        )
