"""The sizes of a formula's vectors, from the matrices and vectors that they meet.

As in MATLAB, every value has rows and columns: a vector is a column, and a scalar has one of each.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from .tree import Expr, nodes

Shape = tuple[int, int]
SCALAR = (1, 1)
TO_SCALAR = ("sum", "mean", "norm", "dot", "entry")


def is_vector(shape: Shape) -> bool:
    return min(shape) == 1 and shape != SCALAR


def is_matrix(shape: Shape) -> bool:
    return min(shape) > 1


def component_of(name: str, wholes: Collection[str]) -> tuple[str, int] | None:
    """x2 as (x, 2), if x is among the `wholes`."""
    numbered = re.fullmatch(r"(.*\D)(\d+)", name)
    return (numbered[1], int(numbered[2])) if numbered and numbered[1] in wholes else None


def product_shape(spelling: str | None, left: Shape, right: Shape) -> tuple[str, Shape]:
    """How a product is taken, and its shape if the factors fit. `spelling` is its sign, if it has one."""
    if SCALAR in (left, right):
        return "entrywise", right if left == SCALAR else left
    if spelling in ("@", "·") and is_vector(left) and is_vector(right):
        return "inner", SCALAR
    if spelling == "@" and left[1] == 1:  # In NumPy, a vector is a row or a column as needed.
        return "from the left", (right[1], 1)
    if spelling == ".*" or (left == right and is_vector(left)):
        return "entrywise", left
    return "matrix", (left[0], right[1])


class _Inference:
    def __init__(self, roots: Sequence[Expr], known: Mapping[str, Shape]) -> None:
        self.known = dict(known)
        self._nodes = nodes(roots)
        self._shapes: dict[Expr, Shape | None] = {}
        self._rows: set[Expr] = set()
        """Nodes that are rows, whatever their length turns out to be."""

    def settle(self) -> None:
        count = -1
        while count < len(self.known):
            count = len(self.known)
            self._sweep()

    def size_summands(self) -> None:
        """In sum(a*x), x is a vector like a: as a scalar it would stand before the sum."""
        for node in self._nodes:
            if node.op == "sum" and node.args[0].op == "mul":
                factors = node.args[0].args
                for factor, other in (factors, factors[::-1]):
                    if (shape := self._shapes[other]) and shape[0] > shape[1] == 1:
                        self._require(factor, shape[0])

    def size_beside(self, matrices: Collection[str]) -> None:
        """A matrix with one row or one column looks like a vector, but it says that its factor has one entry."""

        def is_named(node: Expr) -> bool:
            plain = node.args[0] if node.op == "transpose" else node
            return plain.op == "symbol" and plain.value in matrices

        for product in (node for node in self._nodes if node.op == "mul"):
            left, right = product.args
            last = left.args[1] if left.op == "mul" else left
            if is_named(last) and (shape := self._shapes[last]):
                self._require(right, shape[1])
            if is_named(right) and (left in self._rows or product.value == "@") and (shape := self._shapes[right]):
                self._require(left, shape[0])

    def _sweep(self) -> None:
        for node in self._nodes:
            self._shapes[node] = self._shape(node, [self._shapes[argument] for argument in node.args])
            if self._is_row(node):
                self._rows.add(node)

    def _is_row(self, node: Expr) -> bool:
        if node.op == "transpose":
            return node.args[0] not in self._rows
        if node.op == "mul" and node.args[1] not in self._rows:
            right = self._shapes[node.args[1]]
            return node.args[0] in self._rows and right is not None and not is_vector(right)
        return node.op not in TO_SCALAR and any(argument in self._rows for argument in node.args)

    def _shape(self, node: Expr, shapes: list[Shape | None]) -> Shape | None:
        """None while it is unknown. Whatever a known argument says of an unknown one is passed down to it."""
        if node.op == "symbol":
            return self.known.get(node.value)
        if node.op == "mul":
            return self._product(node, *shapes)
        if node.op == "transpose":
            return shapes[0] and (shapes[0][1], shapes[0][0])
        largest = max(filter(None, shapes), default=SCALAR, key=max)
        if node.op in ("add", "sub", "dot") and is_vector(largest):
            for argument in node.args:
                self._require(argument, max(largest))
        if node.op in TO_SCALAR:
            return SCALAR
        return None if None in shapes and largest == SCALAR else largest

    def _product(self, node: Expr, left: Shape | None, right: Shape | None) -> Shape | None:
        if left and right:
            return product_shape(node.value, left, right)[1]
        contracts = node.value in ("@", "·")
        if left and left != SCALAR and (left[1] > 1 or contracts):
            self._require(node.args[1], left[1] if left[1] > 1 else left[0])
        if right and right != SCALAR and (node.args[0] in self._rows or node.value == "@"):
            self._require(node.args[0], right[0])
        elif right and contracts and is_vector(right):
            self._require(node.args[0], max(right))
        if node.value == ".*" and is_vector(other := left or right or SCALAR):
            self._require(node.args[1 if left else 0], max(other))
        return None

    def _require(self, root: Expr, length: int) -> None:
        """Give this length to the variables that decide the size of `root`."""
        waiting = {root}
        while waiting:
            node = waiting.pop()
            unknown = [argument for argument in node.args if self._shapes[argument] is None]
            if self._shapes[node] is not None:
                continue
            if node.op == "symbol":
                self.known.setdefault(node.value, (length, 1))
            elif node.op not in ("mul", "div", "pow") or SCALAR in map(self._shapes.get, node.args):
                waiting.update(unknown)
            elif node.args[1] in self._rows and len(unknown) == 2:
                waiting.add(node.args[1])


def inferred(roots: Sequence[Expr], known: Mapping[str, Shape], matrices: Collection[str]) -> dict[str, Shape]:
    """The `known` shapes, and those that follow from them. Whether everything then fits is not checked here."""
    inference = _Inference(roots, known)
    inference.settle()
    inference.size_beside(matrices)
    inference.settle()
    inference.size_summands()
    inference.settle()
    return inference.known
