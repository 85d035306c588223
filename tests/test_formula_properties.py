"""Random formulas are read rightly in each dialect, and damaged ones rightly or not at all."""

import contextlib
import math
import random
import re

import pytest
from dialects import DIALECTS, OPERATIONS, PARAMS, VALUES, VARIABLES, tree, value

import saddlescope as ss
from saddlescope.expressions.lowering import lower
from saddlescope.games.sources import read_formula

# Every variable takes part, so that the numbering has no gaps.
EVERY_VARIABLE = ("mul", ("add", "x1", "x2"), ("sub", "y1", "y2"))


def read(text):
    source = read_formula(text, "objective", list(PARAMS), None, None, None)
    assert source.variables == VARIABLES, text
    return float(lower(source.written, VALUES)[0])


def cases(dialect, count, seed):
    """Texts and their values, where those are defined and not swamped by rounding."""
    draws = random.Random(seed)
    nudged = {name: number * (1 + 1e-12) for name, number in VALUES.items()}
    while count:
        terms = [tree(draws, draws.randint(1, 4)), EVERY_VARIABLE]
        draws.shuffle(terms)
        node = ("add", *terms)
        try:
            expected = value(node)
            is_steady = math.isclose(value(node, nudged), expected, rel_tol=1e-8)
        except (ArithmeticError, ValueError):
            continue
        if is_steady and abs(expected) < 1e6:
            count -= 1
            yield dialect(draws).text(node), expected


@pytest.mark.parametrize("dialect", DIALECTS)
def test_random_formulas_are_read(dialect, count=200, seed=0):
    for text, expected in cases(dialect, count, seed):
        assert read(text) == pytest.approx(expected, rel=1e-9), text


def somewhere(draws, text, pattern, replacement):
    places = list(re.finditer(pattern, text))
    if not places:
        return text
    place = draws.choice(places)
    return text[: place.start()] + place.expand(replacement) + text[place.end() :]


END = r"(?=[\s;.$]*(?:\Z|#|% obj|\\tag|\\qquad|\\label))(?<=[\w)\]}²³¹])"
STRAYS = (" (3)", "   (2.1)", "\t(12)", "\n(4)", " [7]", " (2b)", " (A.1)", " (3-1)", r" \\quad (3)", ", (5)", " 17")

# What copying and laying out do to a text. None changes what its author meant.
MUTATIONS = {
    "a number on the right": lambda draws, text: somewhere(draws, text, END, draws.choice(STRAYS)),
    "a number on the left": lambda draws, text: draws.choice(("(3) ", "(2.1)\t", "[4] ", "(7)\n")) + " " + text,
    "a line break": lambda draws, text: somewhere(draws, text, r" (?![^\n]*(?:well|game|objective)$)", "\n"),
    "wide spaces": lambda draws, text: somewhere(draws, text, " ", draws.choice(("   ", "\t", "\u2003"))),
    "a sign repeated on the next line": lambda draws, text: somewhere(draws, text, " ([-+−]) ", r" \1\n\1 "),
    "a plus lost at a line break": lambda draws, text: somewhere(draws, text, r" \+\s", "\n"),
    "a space in brackets": lambda draws, text: somewhere(draws, text, r"([(\[{])([12])([)\]}])", r"\1 \2 \3"),
    "a space before brackets": lambda draws, text: somewhere(draws, text, r"(?<=[a-z])([(\[{])", r" \1"),
    "an index raised": lambda draws, text: somewhere(draws, text, r"([xy])[_(\[{]*([12])(?<![(\[{].)", r"\1^{(\2)}"),
    "a decimal comma": lambda draws, text: somewhere(draws, text, r"0\.5", "0,5"),
    "a bracket lost": lambda draws, text: somewhere(draws, text, r"[()\[\]{}]", ""),
}


@pytest.mark.slow
@pytest.mark.parametrize("mutation", MUTATIONS)
def test_damaged_formulas_are_read_rightly_or_refused(mutation, count=40, seed=1):
    draws = random.Random(seed)
    changed = 0
    for dialect in DIALECTS:
        for text, expected in cases(dialect, count, seed):
            damaged = MUTATIONS[mutation](draws, text)
            changed += damaged != text
            with contextlib.suppress(ss.InputError):
                assert read(damaged) == pytest.approx(expected, rel=1e-9), damaged
    assert changed >= count / 4


@pytest.mark.slow
def test_any_text_is_read_or_refused_and_its_echo_reads_the_same(count=1500, seed=2):
    draws = random.Random(seed)
    pieces = [*"xyft()[]{}+-*/^|,;=. _\\\n%#@&$²₁√12", *OPERATIONS, r"\frac", r"\sqrt", r"\min_", "f(t)=", "lambda "]
    texts = [text for dialect in DIALECTS for text, _ in cases(dialect, count // 25, seed)]
    accepted = 0
    for _ in range(count):
        text = draws.choice(texts)
        at = draws.randrange(len(text))
        text = text[:at] + draws.choice(pieces) + text[at + draws.randrange(3) :]
        try:
            game = ss.Game.from_formula(text, PARAMS)
        except ss.InputError:
            continue
        accepted += 1
        first, *others = game.variables
        assert ss.Game.from_formula(game.text, PARAMS, min=[first], max=others).text == game.text, text
    assert accepted > count / 20
