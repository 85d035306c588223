"""What a scalar graph's own operations show: how much rounding can do to it, and where it has kinks."""

from functools import cache

import casadi as ca

from ..numerics.tolerances import EPS
from .base import Array
from .instructions import GraphFunction

_SMALL = 2000  # Operations. Beyond this, an inspection takes longer to build than most runs take.
_AT_ZERO = {ca.OP_FABS, ca.OP_SIGN}
_AT_A_TIE = {ca.OP_FMIN, ca.OP_FMAX, ca.OP_LT, ca.OP_LE}
_EXACT = {ca.OP_NEG, ca.OP_TWICE, ca.OP_FABS}


def _nodes(function: GraphFunction) -> list[Array]:
    """Each after its operands."""
    nodes = function.instructions_sx().nonzeros()
    return [node for i, node in enumerate(nodes) if function.instruction_id(i) not in (ca.OP_OUTPUT, ca.OP_CONST)]


@cache
def _slopes(operation: int, count: int) -> GraphFunction:
    """The sizes of an operation's partial derivatives."""
    operands = ca.SX.sym("a", count)
    result = (ca.SX.unary if count == 1 else ca.SX.binary)(operation, *ca.vertsplit(operands))
    return ca.Function("slopes", [operands], [ca.densify(ca.fabs(ca.gradient(result, operands)))])


def rounding(function: GraphFunction) -> Array:
    """Wilkinson's running bound on the error of each output, in terms of the function's own inputs.

    It is None for a graph that is large, or that calls a solver.
    """
    size = function.n_instructions()
    if size > _SMALL or ca.OP_CALL in map(function.instruction_id, range(size)):
        return None
    errors: dict[int, Array] = {}  # in units of EPS
    for node in map(ca.SX, _nodes(function)):
        operands = [node.dep(i) for i in range(node.n_dep())]
        carried = [errors.get(operand.element_hash(), 0) for operand in operands]
        if node.op() in _EXACT:
            error = carried[0]
        elif operands:
            slopes = _slopes(node.op(), len(operands))(ca.vertcat(*operands))
            error = ca.fabs(node) + ca.dot(slopes, ca.vertcat(*carried))
        else:
            error = ca.fabs(node)
        errors[node.element_hash()] = error
    outputs = ca.vertsplit(function.call(function.sx_in(), True, False)[0])
    return EPS * ca.vertcat(*(errors.get(output.element_hash(), 0) for output in outputs))


def switches(function: GraphFunction) -> Array:
    """The quantities at whose zeros it changes its form, in terms of its own inputs. None if there are none, or if
    the graph is large.
    """
    if function.n_instructions() > _SMALL:
        return None
    found = []
    for node in map(ca.SX, _nodes(function)):
        if node.op() in _AT_ZERO:
            found.append(node.dep(0))
        elif node.op() in _AT_A_TIE:
            found.append(node.dep(0) - node.dep(1))
    return ca.vertcat(*found) if found else None
