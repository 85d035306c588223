"""An exact expression or condition as text for people, as text for SymPy, and as LaTeX."""

from collections.abc import Callable, Mapping

from ..expressions.tree import Expr, Parts, plain_parts, show
from .equations import latex_parts, sympy_parts

_TEXT = {"lt": " < ", "gt": " > ", "and": " and ", "true": "always", "false": "never"}
_SYMPY = {**_TEXT, "and": " & ", "true": "True", "false": "False"}
_LATEX = {**_TEXT, "and": r" \quad\text{and}\quad ", "true": r"\text{always}", "false": r"\text{never}"}


def _shown(tree: Expr, words: Mapping[str, str], arithmetic: Callable[[Expr], Parts], bracketed: bool = False) -> str:
    def parts(node: Expr) -> Parts:
        if node.op not in words:
            return arithmetic(node)
        if not node.args:
            return [words[node.op]], 0
        needed = int(bracketed and node.op == "and")  # Python's & binds more tightly than a comparison.
        return [(node.args[0], needed), words[node.op], (node.args[1], needed)], int(node.op == "and")

    return show(tree, style=parts)


def as_text(tree: Expr) -> str:
    return _shown(tree, _TEXT, plain_parts)


def for_sympy(tree: Expr) -> str:
    return _shown(tree, _SYMPY, sympy_parts, bracketed=True)


def as_latex(tree: Expr) -> str:
    return _shown(tree, _LATEX, latex_parts)
