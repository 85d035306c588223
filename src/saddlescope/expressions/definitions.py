"""Writing out definitions such as `f(t) = t^2` where they are used, within a limit on the work."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from .scope import argument_name
from .statements import Statement
from .tokens import Refusal
from .tree import Expr, fold, nodes, number

MAX_WRITTEN_OUT = 100_000
"""Operations, numbers and names that all uses of definitions may add up to."""


@dataclass(frozen=True)
class Definition:
    arguments: list[str]
    tree: Expr
    outer: set[str]
    """The names that it takes from outside, each also without its index."""


class Expander:
    def __init__(self) -> None:
        self._definitions: dict[str, Definition] = {}
        self._spent = 0.0

    def define(self, statements: Mapping[str, Statement], trees: Mapping[str, Expr]) -> None:
        """Take in definitions, which may use each other in any order."""
        needs = {name: uses([tree]) for name, tree in trees.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            name = error.args[1][0]
            raise Refusal(
                statements[name].body[0].at,
                f"{name} is defined in terms of itself. If the next line is no part of it, end it with ;.",
            ) from None
        for name in order:
            tree = self.expand(trees[name], statements[name].body[0].at)
            symbols = {node.value for node in nodes([tree]) if node.op == "symbol"}
            self._definitions[name] = Definition(
                arguments=[argument_name(token) for token in statements[name].arguments],
                tree=tree,
                outer=symbols | {re.sub(r"[0-9]+$", "", name) for name in symbols},
            )

    def expand(self, tree: Expr, at: int) -> Expr:
        """The tree with its `use` and `root` nodes written out."""

        def visit(node: Expr, *arguments: Expr) -> Expr:
            if node.op == "use":
                name, place = node.value
                return self._use(name, place, arguments)
            if node.op == "root":
                return self._root(at, *arguments)
            return _with(node, arguments)

        return fold([tree], visit)[0]

    def _spend(self, size: float, at: int) -> None:
        self._spent += size
        if self._spent > MAX_WRITTEN_OUT:
            raise Refusal(
                at,
                f"Written out, the definitions and roots pass the limit of {MAX_WRITTEN_OUT:,} operations. "
                "Write the game as a Python function.",
            )

    def _use(self, name: str, at: int, arguments: Sequence[Expr]) -> Expr:
        definition = self._definitions[name]
        given = dict(zip(definition.arguments, arguments, strict=True))
        for argument, value in given.items():
            # In f(x) = x[1]^2, x1 would stay x1 in f(y).
            if argument in definition.outer and (value.args or value.value != argument):
                raise Refusal(
                    at,
                    f"{name} reaches {argument} by its components or through another definition, so {argument} "
                    f"can't be replaced. Give {name} an argument for each number that it uses.",
                )
        written = substitute(definition.tree, given)
        self._spend(written.size, at)
        return written

    def _root(self, at: int, radicand: Expr, degree: Expr) -> Expr:
        """An odd root is real for negative numbers too, where a power is not."""
        exponent = Expr("div", number(1), degree)
        if degree.is_even or radicand.sign:
            return Expr("pow", radicand, exponent)
        self._spend(radicand.size, at)
        return Expr("mul", Expr("sign", radicand), Expr("pow", Expr("abs", radicand), exponent))


def uses(trees: Sequence[Expr]) -> list[str]:
    """The definitions that the trees name."""
    return [node.value[0] for node in nodes(trees) if node.op == "use"]


def substitute(tree: Expr, given: Mapping[str, Expr]) -> Expr:
    def visit(node: Expr, *arguments: Expr) -> Expr:
        return given[node.value] if node.op == "argument" else _with(node, arguments)

    return fold([tree], visit)[0] if given else tree


def _with(node: Expr, arguments: tuple[Expr, ...]) -> Expr:
    return node if arguments == node.args else Expr(node.op, *arguments, value=node.value)
