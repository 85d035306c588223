"""Reasons are codes, and their words are in the views."""

import ast
import inspect
from pathlib import Path
from string import Formatter

import pytest

import saddlescope
from saddlescope.views import reasons

SOURCE = Path(saddlescope.__file__).parent
TREES = {path: ast.parse(path.read_text()) for path in SOURCE.rglob("*.py") if path.parent.name != "reasons"}
NODES = [node for tree in TREES.values() for node in ast.walk(tree)]


def details_wanted(entry):
    if callable(entry):
        return set(inspect.signature(entry).parameters)
    return {name.partition("[")[0] for _, name, _, _ in Formatter().parse(entry) if name}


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


COMMANDS = [
    "analyze x^4/4-x^2/2+abs(y)*x-y^2 --method gda,adam --step 0.1",
    "run double-well --method gda,egm,ppm --step 1.5",
    "bifurcate x^4/4-a*x^2/2+x*y-y^4 --method gda,adam --step 0.1 --vary a=-1:1",
    "cycles quartic-sub --vary alpha=100:150 --model ode --start 0,0",
    "basins x*y --method gda,agda --step 0.1 --resolution 4",
    "phase quartic-super --vary alpha=100:200 --vary step=0.001:0.002 --resolution 2 --start 20,20",
]


def without_words(data):
    if isinstance(data, dict):
        for key, codes in (("reason", "reason_code"), ("note", "note_code"), ("notes", "note_codes")):
            assert bool(data.get(key)) == bool(data.get(codes))
        return {key: without_words(value) for key, value in data.items() if key not in ("reason", "note", "notes")}
    return [without_words(item) for item in data] if isinstance(data, list) else data


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_every_sentence_has_a_code_and_no_answer_depends_on_one(ask, monkeypatch, command):
    expected = without_words(ask(*command.split()))
    monkeypatch.setattr(reasons, "words", lambda code, details: code[::-1] + repr(sorted(details.items())))
    assert without_words(ask(*command.split())) == expected
