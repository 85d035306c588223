"""A small scalar graph, inside a function that any engine is tracing."""

import operator
from collections.abc import Callable

from .base import Array, Engine
from .graph import Graph
from .instructions import GraphFunction, interpret

_OPERATORS: dict[str, Callable[..., Array]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow", "lt", "le", "eq", "ne")},
    "div": operator.truediv,
    "constpow": operator.pow,
    "sq": lambda a: a * a,
    "twice": lambda a: 2 * a,
    "inv": lambda a: 1 / a,
    "not": lambda a: a == 0,
}


class _Traced:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def constant(self, value: float) -> Array:
        return value

    def apply(self, operation: str, *arguments: Array) -> Array:
        if operation == "if_else_zero":
            return self._engine.where(arguments[0], arguments[1], 0.0)
        if operation in _OPERATORS:
            return _OPERATORS[operation](*arguments)
        return self._engine.apply(operation, *arguments)

    def call(self, function: GraphFunction, arguments: list[Array]) -> list[Array]:
        raise NotImplementedError


def embedded(engine: Engine, graph: Graph, argument: Array) -> Array:
    """The graph is of one number, and gives one."""
    return interpret(graph.function, [[argument]], _Traced(engine))[0]
