"""Formulas as people type or paste them, cut into tokens."""

import re
import unicodedata
from dataclasses import dataclass

from ..errors import InputError

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_SIGNS = {
    **dict.fromkeys("−–‐‑‒—", "-"),
    **dict.fromkeys("·⋅∙×∗•", "*"),
    **dict.fromkeys("÷∕⁄", "/"),
    **dict.fromkeys("\u200b\u2061\u2062\ufeff$", " "),
    "ˆ": "^",
}
_COMMANDS = {"cdot": "*", "times": "*", "lvert": "|", "rvert": "|"}
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\\[,;!: ]|\\(?:left|right|[bB]igg?[lr]?|quad|mathrm|operatorname)(?![A-Za-z]))
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<superscript>[{_SUPERSCRIPTS}]+)
    |(?P<fraction>[¼-¾⅐-⅞])
    |(?P<command>\\[A-Za-z]+(?:_\{{\w+\}}|_[A-Za-z0-9]+)?)
    |(?:(?:np|numpy|jnp|math|torch)\.)?(?P<name>[A-Za-zΑ-Ωα-ω](?:_\{{\w+\}}|\[[0-9]+\]|[A-Za-zΑ-Ωα-ω0-9_])*)
    |(?P<sign>\*\*|:=|[-+*/^()\[\]{{}}|,;=√])""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, end, or the sign itself
    text: str
    at: int


def complain(text: str, at: int, message: str) -> InputError:
    """An error that quotes the formula and points at the place."""
    start = max(0, at - 40)
    before, after = ("…" if start else "") + text[start:at], text[at : at + 40]
    line = "".join(c if c.isprintable() else " " for c in before + after)
    return InputError(f"{message}\n  {line}{'…' if len(text) > at + 40 else ''}\n  {' ' * len(before)}^")


def canonical(name: str) -> str:
    """One spelling for a name: α is alpha, and x_1, x_{1}, x[1] and x₁ are x1."""
    plain = re.sub(r"[\\{}\[\]]", "", unicodedata.normalize("NFKC", name.strip()))
    spelled = re.sub(r"[Α-Ωα-ω]", lambda match: _spell(match[0]), plain)
    return re.sub(r"^var(?=epsilon|phi|theta)|_(?=[0-9]+$)", "", spelled)


def _spell(letter: str) -> str:
    word = unicodedata.name(letter, "unknown").split()[-1].replace("LAMDA", "LAMBDA")
    return word.capitalize() if letter.isupper() else word.lower()


GREEK = {_spell(letter) for letter in "αβγδεζηθκλμνξρστφχψωΓΔΘΛΣΩ"}


def _plain(character: str) -> str:
    """One character for one, so that places still point into what was typed."""
    if character in _SIGNS or character in _SUPERSCRIPTS:
        return _SIGNS.get(character, character)
    folded = unicodedata.normalize("NFKC", character)
    # Folding a raised letter would turn eˣ into e*x.
    raised = unicodedata.decomposition(character).startswith("<super>")
    return folded if len(folded) == 1 and not raised else character


def tokenize(text: str) -> list[Token]:
    plain = text if text.isascii() and "$" not in text else "".join(map(_plain, text))
    tokens: list[Token] = []
    at = 0
    while at < len(plain):
        match = _TOKEN.match(plain, at)
        if match is None:
            raise complain(text, at, f"A formula can't contain {text[at]!r}. Use + - * / ^ and brackets.")
        kind = match.lastgroup or ""
        word = match[kind]
        if kind == "superscript":
            power = unicodedata.normalize("NFKC", word).replace("−", "-")
            tokens += [Token(t.kind, t.text, at) for t in tokenize(f"^({power})")[:-1]]
        elif kind == "fraction":
            if tokens and tokens[-1].kind == "number":
                raise complain(text, at, "This could be a sum or a product. Write it with + or *.")
            ratio = unicodedata.normalize("NFKC", word).replace("⁄", "/")
            tokens += [Token(t.kind, t.text, at) for t in tokenize(f"({ratio})")[:-1]]
        elif kind == "command" and word[1:] in _COMMANDS:
            tokens.append(Token(_COMMANDS[word[1:]], word, at))
        elif kind == "sign":
            tokens.append(Token({"**": "^", ":=": "="}.get(word, word), word, at))
        elif kind != "space":
            tokens.append(Token("number" if kind == "number" else "name", word, match.start(kind)))
        at = match.end()
    return [*tokens, Token("end", "", len(text))]
