"""Reasons are codes, and their words are in the views."""

import ast
import inspect
from pathlib import Path
from string import Formatter

import saddlescope
from saddlescope.views import reasons

SOURCE = Path(saddlescope.__file__).parent
TREES = {path: ast.parse(path.read_text()) for path in SOURCE.rglob("*.py") if path.parent.name != "reasons"}
NODES = [node for tree in TREES.values() for node in ast.walk(tree)]


def details_wanted(entry):
    if callable(entry):
        return set(inspect.signature(entry).parameters)
    return {name for _, name, _, _ in Formatter().parse(entry) if name}


def test_every_reason_has_words_that_fit_its_details():
    for call in NODES:
        if isinstance(call, ast.Call) and getattr(call.func, "id", None) == "Reason":
            code = call.args[0]
            if isinstance(code, ast.Constant):
                assert details_wanted(reasons.WORDS[code.value]) <= {k.arg for k in call.keywords}, code.value


def test_no_words_are_unused_or_given_twice():
    assert set(reasons.WORDS) <= {node.value for node in NODES if isinstance(node, ast.Constant)}
    tables = [module.WORDS for module in vars(reasons).values() if inspect.ismodule(module)]
    assert sum(map(len, tables)) == len(reasons.WORDS)
