r"""The statements of a text: where each ends, and what stands before it, such as `f(x) =` or `\min_x \max_y`."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from .tokens import BOUNDS, CLOSING, ENDS_OPERAND, OPENING, Gap, Refusal, Token, canonical


@dataclass(frozen=True, eq=False)
class Statement:
    name: Token | None
    arguments: tuple[Token, ...]
    body: list[Token]
    """With an `end` token last."""

    @property
    def heading(self) -> str:
        return self.name.name if self.name else ""


@dataclass(frozen=True)
class Quantifier:
    r"""A leading \min_x or \max_y."""

    player: str  # min or max
    variables: list[str]
    at: int


# Statements are matched on a string with one letter for each token. Every other name is `n`.
_KEYWORDS = {"lambda": "l", "def": "d", "return": "r", "where": "w", "with": "w", "and": "w"}
_KINDS = {"number": "0", "frac": "f", "end": "$", "name": "n"}
_LIST = r"[nl](?:[,;][nl])*"
_NAMED = re.compile(rf"(?P<name>[nl])(?:[(\[](?P<arguments>{_LIST})[)\]])?=")
_DEF = re.compile(rf"d(?P<name>n)\((?P<arguments>{_LIST})\):r")
_ANONYMOUS = re.compile(rf"@\(({_LIST})\)|l({_LIST}):|\(({_LIST})\)→|(n)→")
_CONNECTIVE = re.compile(r"[,.]?w:?|[,.]")
_PLAYERS = {"min": "min", "inf": "min", "max": "max", "sup": "max"}
_WHOLE_SPACE = re.compile(r"(?:\\in|∈)\s*(?:\\mathbb\s*\{R\}|\\mathbb R|\\?R)(?:\^(?:\w|\{[^{}]*\}))?")


def split(tokens: list[Token], declared: Collection[str]) -> tuple[list[Statement], list[Quantifier]]:
    shape = "".join(map(_letter, tokens))
    _check_left_numbers(tokens, shape)
    statements = []
    quantifiers = []
    at = 0
    while True:
        while tokens[at].name not in declared and (quantifier := _quantifier(tokens[at])):
            quantifiers.append(quantifier)
            at += 1
        name, arguments, start = _heading(tokens, shape, at)
        stop, at = _extent(tokens, shape, start, is_named=name is not None)
        statements.append(Statement(name, arguments, [*tokens[start:stop], Token("end", "", tokens[stop].at)]))
        while shape[at] == ";":
            at += 1
        if shape[at] == "$":
            return statements, quantifiers


def _check_left_numbers(tokens: list[Token], shape: str) -> None:
    """Refuse an equation's number at the start of a line, as in (3) x^2, unless other coefficients are written so."""
    factors = re.finditer(r"(?<=[-+;])\(-?0\)[nl(]", shape)
    brackets_coefficients = any(tokens[factor.start()].gap < Gap.LINE for factor in factors)
    for match in re.finditer(r"(?<![^-+;])[(\[]0[)\]][^*/^$;]", shape):
        opening, number, closing, after = tokens[match.start() : match.end()]
        starts_line = match.start() == 0 or opening.gap == Gap.LINE
        usual_spaces = 1 if brackets_coefficients or after.kind in ("+", "-") else 0
        is_apart = after.at - closing.at - 1 > usual_spaces
        if starts_line and is_apart and re.fullmatch(r"[1-9][0-9]{0,2}(\.[0-9]{1,2})?", number.text):
            raise Refusal(opening.at, "This could be an equation's number. Remove it, or its brackets.")


def _letter(token: Token) -> str:
    if token.kind == "name" and token.text in _KEYWORDS:
        return _KEYWORDS[token.text]
    return _KINDS.get(token.kind, token.kind)


def _quantifier(token: Token) -> Quantifier | None:
    word, _, subscript = token.text.removeprefix("\\").partition("_")
    subscript = subscript or token.subscript
    # Without a backslash, max_rate is an ordinary name.
    plainly_one = token.text.startswith("\\") or token.subscript or len(subscript) == 1
    if word not in _PLAYERS or not subscript or not plainly_one:
        return None
    written = _WHOLE_SPACE.sub("", subscript).split(",")
    if not all(re.fullmatch(r"\s*\\?[A-Za-zΑ-Ωα-ω]\w*(\{\w+\})?\s*", name) for name in written):
        raise Refusal(token.at, f"Only variables can stand under {word}. {BOUNDS}")
    return Quantifier(player=_PLAYERS[word], variables=[canonical(name) for name in written], at=token.at)


def _heading(tokens: list[Token], shape: str, at: int) -> tuple[Token | None, tuple[Token, ...], int]:
    """The name and the arguments that a statement begins with, and where its body starts."""
    name = None
    first = last = at
    if named := _NAMED.match(shape, at) or _DEF.match(shape, at):
        name = tokens[named.start("name")]
        first, last = named.span("arguments")
        at = named.end()
    if first == last and (anonymous := _ANONYMOUS.match(shape, at)):
        first, last = anonymous.span(anonymous.lastindex or 0)
        at = anonymous.end()
    return name, tuple(tokens[first:last:2]), at


def _extent(tokens: list[Token], shape: str, start: int, is_named: bool) -> tuple[int, int]:
    """Where the body that begins at `start` stops, and where the next statement begins.

    A line break alone never parts two formulas, since the second could as well be a factor of the first. It does
    end a definition: if that was wrong, there is a formula too many, and the text is refused for that.
    """

    def is_heading(at: int) -> bool:
        return bool(_NAMED.match(shape, at) or _DEF.match(shape, at) or (is_named and _quantifier(tokens[at])))

    depth = 0
    for at in range(start, len(tokens) - 1):
        token = tokens[at]
        if depth == 0 and at > start:
            connective = _CONNECTIVE.match(shape, at)
            after = connective.end() if connective else at
            if shape[after] == ";":
                resumed = _CONNECTIVE.match(shape, after + 1)
                return at, resumed.end() if resumed and is_heading(resumed.end()) else after + 1
            if connective and (is_heading(after) or (shape[after] == "$" and "w" not in connective[0])):
                return at, after
            if token.gap >= Gap.WIDE and tokens[at - 1].kind in ENDS_OPERAND:
                begins_operand = token.kind in ("number", "name", "frac", "√", "@", "(", "[")
                if is_heading(at) or (is_named and begins_operand and token.gap == Gap.LINE):
                    return at, at
        depth += (token.kind in OPENING) - (token.kind in CLOSING)
    return len(tokens) - 1, len(tokens) - 1
