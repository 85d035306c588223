"""Read a scalar graph in another arithmetic: machine code, SymPy, intervals."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import casadi as ca

T = TypeVar("T")
GraphFunction: TypeAlias = Any
"""A `casadi.Function`. CasADi has no types of its own for a checker."""

_NAMES = {getattr(ca, name): name[3:].lower() for name in dir(ca) if name.startswith("OP_")}


class Arithmetic(Protocol[T]):
    def constant(self, value: float) -> T: ...

    def apply(self, operation: str, *arguments: T) -> T:
        """One operation, by CasADi's name for it in lower case."""

    def call(self, function: GraphFunction, arguments: list[T]) -> list[T]: ...


def operations(function: GraphFunction) -> list[tuple[str, Any, list[int], list[int]]]:
    """Each instruction as (name, constant or callee, inputs, outputs)."""
    nodes = function.instructions_sx()
    details: dict[str, Callable[[int], Any]] = {
        "const": function.instruction_constant,
        "call": lambda k: nodes[k].which_function(),
    }
    listing = []
    for k in range(function.n_instructions()):
        name = _NAMES[function.instruction_id(k)]
        detail = details[name](k) if name in details else None
        listing.append((name, detail, function.instruction_input(k), function.instruction_output(k)))
    return listing


def interpret(function: GraphFunction, inputs: Sequence[Sequence[T]], arithmetic: Arithmetic[T]) -> list[T]:
    """The function's one output, computed from `inputs` in the given arithmetic."""
    work: dict[int, T] = {}
    result: dict[int, T] = {}
    for name, detail, sources, targets in operations(function):
        if name == "input":
            work[targets[0]] = inputs[sources[0]][sources[1]]
        elif name == "output":
            result[targets[1]] = work[sources[0]]
        elif name == "const":
            work[targets[0]] = arithmetic.constant(detail)
        elif name == "call":
            work.update(zip(targets, arithmetic.call(detail, [work[i] for i in sources]), strict=True))
        else:
            work[targets[0]] = arithmetic.apply(name, *(work[i] for i in sources))
    return [result[i] for i in range(len(result))]
