"""What the names in a statement stand for."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from .statements import Statement
from .tokens import BOUNDS, DERIVATIVES, GREEK, VECTORS, Gap, Refusal, Token, canonical
from .tree import FUNCTIONS, Expr, symbol
from .vocabulary import VECTOR_WORDS, is_function

MAX_WORD = 64


def argument_name(token: Token) -> str:
    """Mathematica declares the argument x as x_ or x_Real."""
    return re.sub(r"_(Real|Integer|Rational|Complex|Number|Symbol|List)?$", "", token.name)


@dataclass(frozen=True)
class Scope:
    parameters: Collection[str]
    is_variable: Callable[[str], bool]
    definitions: Mapping[str, Statement]
    arguments: Collection[str] = ()
    heading: str = ""
    """The statement's own name. If that is a parameter too, as in L = L x^2, the parameter is meant."""

    def knows(self, name: str) -> bool:
        return name in self.arguments or name in self.definitions or name in self.parameters or self.is_variable(name)

    def is_parameter(self, name: str) -> bool:
        return name in self.parameters and name not in self.arguments

    def arity(self, name: str) -> int:
        """How many arguments the name takes, as a definition."""
        return len(self.definitions[name].arguments) if self._is_defined(name) else 0

    def _is_defined(self, name: str) -> bool:
        is_hidden = name in self.arguments or (name == self.heading and name in self.parameters)
        return name in self.definitions and not is_hidden

    def value(self, name: str, at: int, *arguments: Expr) -> Expr:
        """A known name. A `use` of a definition is written out later, when all statements have been read."""
        if name in self.arguments:
            return Expr("argument", value=name)
        if not self._is_defined(name):
            return symbol(name)
        if name in self.parameters:
            raise Refusal(at, f"{name} is defined in the formula and is also given as a parameter. Keep one.")
        return Expr("use", *arguments, value=(name, at))

    def factors(self, word: Token, following: Token) -> list[Token]:
        """A word such as `xy`, `αx` or `xsin` as a product of known names, if it is one in just one way."""
        whole = word.text.startswith("\\") or word.name in GREEK or word.name.lower() in VECTOR_WORDS
        readings = [] if whole or len(word.text) > MAX_WORD else self._readings(word, following)
        if len(readings) > 1:
            first, second = ("*".join(reading) for reading in readings)
            raise Refusal(word.at, f"This is ambiguous: {first} or {second}? Write the * signs.")
        if not readings or len(readings[0]) == 1:
            raise Refusal(word.at, self._unknown(word, following))
        tokens: list[Token] = []
        at = word.at
        for part in readings[0]:
            tokens.append(Token("name", part, at, Gap.NONE if tokens else word.gap))
            at += len(part)
        return [*tokens[:-1], replace(tokens[-1], subscript=word.subscript)]

    def _readings(self, word: Token, following: Token) -> list[list[str]]:
        """Up to two ways to cut the word."""
        text = word.text
        found: dict[int, list[list[str]]] = {len(text): [[]]}
        for start in reversed(range(len(text))):
            found[start] = []
            for end in range(start + 1, len(text) + 1):
                if not found[end]:
                    continue
                part = text[start:end]
                is_last = end == len(text)
                name = replace(word, text=part).name if is_last else canonical(part)
                called = is_last and is_function(name) and following.kind in ("(", "[", "^")
                # Inside a word, an e or a pi is more likely a typing slip than a constant.
                constant = part == "π" or (name == "e" and is_last and following.kind == "^")
                if (self.knows(name) and (is_last or not self.arity(name))) or called or constant:
                    found[start] += [[part, *rest] for rest in found[end]]
            del found[start][2:]
        return found[0]

    def _unknown(self, word: Token, following: Token) -> str:
        name = word.name[:MAX_WORD]
        stem = canonical(word.text).rpartition(".")[2][:MAX_WORD]
        if word.text in (r"\dot", r"\ddot", r"\partial", r"\nabla", r"\prime"):
            return DERIVATIVES
        if stem.lower().partition("_")[0] in VECTOR_WORDS or re.match(r"[xy]_([ijk]\b|[0-9]+,)", name):
            return VECTORS
        if re.match(r"(min|max|inf|sup)_", name) and (word.subscript or len(name) == len("min_x")):
            return "Put min and max with their variables before the whole objective, or use --min and --max."
        if stem in ("le", "leq", "ge", "geq", "in", "subject", "if", "for"):
            return BOUNDS
        if word.text.startswith("\\") and stem not in GREEK and stem.lower() not in ("ell", "phi", "psi", "xi"):
            return f"\\{stem} can't be read in a formula. Write this part with + - * / ^ and functions."
        for function in sorted(FUNCTIONS, key=len, reverse=True):
            if name.startswith(function) and self.knows(name.removeprefix(function)):
                return f"A function needs brackets: {function}({name.removeprefix(function)})."
        if following.kind in ("(", "[") and following.gap == Gap.NONE:
            close = difflib.get_close_matches(name.lower(), FUNCTIONS, n=1, cutoff=0.7)
            known = f"Did you mean {close[0]}?" if close else f"The functions are {', '.join(FUNCTIONS)}."
            return (
                f"{name} is an unknown function. {known} Define your own as in {name}(t) = t^2; "
                f"if it is a parameter, use --set {name}=1."
            )
        power = re.fullmatch(r"(\w+)([2-9])", word.text)
        hint = f" For a power, write {power[1]}^{power[2]}." if power and self.knows(canonical(power[1])) else ""
        return no_value(name) + hint


def no_value(name: str) -> str:
    return (
        f"{name} has no value. Give it one (--set {name}=1, or params= in Python), "
        "or make it a variable with --min or --max."
    )
