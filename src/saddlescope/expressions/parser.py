"""The grammar of formulas. The text is parsed, never executed."""

import difflib
import math
import re
from collections.abc import Callable, Collection
from fractions import Fraction
from itertools import pairwise

from ..errors import InputError
from .lowering import lower
from .tokens import GREEK, Token, canonical, complain, tokenize
from .tree import FUNCTIONS, Expr, number, symbol

MAX_LENGTH = 200_000
MAX_DEPTH = 100
_MAX_WORD = 64
_ALIASES = {"ln": "log", "expit": "sigmoid", "sgn": "sign", "maximum": "max", "minimum": "min"} | {
    f"arc{name[1:]}": name for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")
}
_CONSTANTS = ("pi", "e")
_FRACTIONS = ("frac", "tfrac", "dfrac")
_CLOSING = {"(": ")", "[": "]", "{": "}", "|": "|"}


def parse(text: str, parameters: Collection[str], is_variable: Callable[[str], bool]) -> list[Expr]:
    """The trees of the `;`-separated formulas in `text`."""
    if not isinstance(text, str):
        raise InputError(f"A formula is text, not {type(text).__name__}. For a function, use Game.from_function.")
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters and the limit is {MAX_LENGTH:,}. Write it as a Python function."
        )
    return _Parser(text, parameters, is_variable).formulas()


def constant(text: str, what: str) -> float:
    """A number as people type one: 0.002, 2e-3, 1/3, −4, sqrt(2) or inf."""
    if infinity := re.fullmatch(r"([-−+]?)(inf(inity)?|∞)", text.strip().lower()):
        return math.inf if infinity[1] in "+" else -math.inf
    try:
        (tree,) = parse(text, (), lambda _: False)
    except ValueError:
        raise InputError(f"{what} must be a number such as 0.5, 2e-3 or 1/3, not {text[:40]!r}.") from None
    return float(lower([tree], {})[0])


def free_names(text: str, variables: str, parameters: Collection[str]) -> list[str]:
    """Names that can only be parameters: single letters and Greek ones that are neither variables nor called."""
    taken, tokens = (
        {*map(canonical, variables.replace(",", " ").split()), *parameters},
        tokenize(text[:MAX_LENGTH]),
    )
    headed = next((i for i, token in enumerate(tokens) if token.kind == "="), -1)
    names = (canonical(t.text) for t, after in pairwise(tokens[headed + 1 :]) if t.kind == "name" and after.kind != "(")
    return [
        n
        for n in names
        if n not in taken and (re.fullmatch(r"[a-df-wzA-Z][0-9]*", n) or n.rstrip("0123456789") in GREEK)
    ]


def _function(name: str) -> str | None:
    plain = _ALIASES.get(name.lower(), name.lower())
    return plain if plain in FUNCTIONS or plain in _FRACTIONS else None


class _Parser:
    def __init__(self, text: str, parameters: Collection[str], is_variable: Callable[[str], bool]) -> None:
        self.text, self.parameters, self.is_variable = text, parameters, is_variable
        self.tokens = tokenize(text)[::-1]
        self.depth = self.bars = 0

    @property
    def next(self) -> Token:
        return self.tokens[-1]

    def take(self, *kinds: str) -> Token | None:
        return self.tokens.pop() if self.next.kind in kinds else None

    def error(self, token: Token, message: str) -> InputError:
        return complain(self.text, token.at, message)

    def declared(self, name: str) -> bool:
        return name in self.parameters or self.is_variable(name)

    def formulas(self) -> list[Expr]:
        trees = []
        while True:
            self.skip_heading()
            if re.match(r"\\?(min|max|inf|sup)_", self.next.text) and not self.declared(canonical(self.next.text)):
                raise self.error(self.next, "Give the objective alone. --min and --max name the players' variables.")
            trees.append(self.sum())
            if not self.take(";") or self.next.kind == "end":
                break
        if self.next.kind != "end":
            advice = {
                ",": "A comma only separates a function's arguments. Write 0.5 with a point, and put ; "
                "between formulas.",
                "=": "Give the objective alone, without an equation.",
            }
            raise self.error(self.next, advice.get(self.next.kind, "This bracket closes nothing."))
        return trees

    def skip_heading(self) -> None:
        """Drop a leading `L =` or `L(x, y) =`."""
        ahead = self.tokens[:-500:-1]
        shape = "".join("n" if t.kind == "name" else t.kind[0].replace("n", "0") for t in ahead)
        if heading := re.match(r"n(\(n([,;]n)*\))?=", shape):
            if self.is_variable(canonical(ahead[0].text)):
                raise self.error(ahead[0], "Give the objective alone, without an equation.")
            del self.tokens[-heading.end() :]

    def sum(self) -> Expr:
        left = self.product()
        while sign := self.take("+", "-"):
            left = Expr("add" if sign.kind == "+" else "sub", left, self.product())
        return left

    def product(self) -> Expr:
        left, divided = self.signed(), False
        while True:
            if sign := self.take("*", "/"):
                divided = sign.kind == "/"
                left = Expr("div" if divided else "mul", left, self.signed())
                if divided and left.args[1].equals(0):
                    raise self.error(sign, "This divides by zero.")
            elif not self.juxtaposed():
                return left
            elif self.next.kind == "number":
                raise self.error(self.next, "An operator is missing before this number. Write * or ^.")
            elif divided:
                raise self.error(self.next, "This is ambiguous: a/bc could be (a/b)*c or a/(b*c). Write one.")
            else:
                left = Expr("mul", left, self.power())

    def juxtaposed(self) -> bool:
        kind = self.next.kind
        return kind in ("number", "name", "(", "[", "{", "√") or (kind == "|" and not self.bars)

    def signed(self) -> Expr:
        negative = False
        while sign := self.take("+", "-"):
            negative ^= sign.kind == "-"
        return Expr("neg", self.power()) if negative else self.power()

    def power(self) -> Expr:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(self.next, f"The formula nests more than {MAX_DEPTH} deep. Flatten it.")
        base = self.atom()
        if self.take("^"):
            bracketed = self.next.kind in _CLOSING
            exponent = self.signed()
            # x^2y is x²·y to everyone, but e^2x and e^xy may well mean e^(2x) and e^(xy).
            numeric = (exponent.args[0] if exponent.op == "neg" else exponent).op == "number"
            touching = not self.text[self.next.at - 1].isspace()
            doubtful = base.op == "constant" or (touching and (base.op == "number" or not numeric))
            if self.juxtaposed() and doubtful and not bracketed:
                raise self.error(self.next, "This is ambiguous: a^bc could be a^(b*c) or (a^b)*c. Write one.")
            base = Expr("exp", exponent) if base.op == "constant" and base.value == "e" else Expr("pow", base, exponent)
        self.depth -= 1
        return base

    def atom(self) -> Expr:
        token = self.next
        if token.kind in _CLOSING:
            inside = self.bracketed()
            if len(inside) > 1:
                raise self.error(token, "These brackets hold a comma. Write decimals with a point, as in 0.5.")
            return Expr("abs", inside[0]) if token.kind == "|" else inside[0]
        if self.take("√"):
            bracketed, argument = self.next.kind in _CLOSING, self.power()
            if bracketed and argument.op == "pow":
                raise self.error(token, "This is ambiguous. Write sqrt(a^b) or sqrt(a)^b.")
            if self.juxtaposed() and not bracketed and argument.op != "number":
                raise self.error(token, "This is ambiguous. Put what is under the root in brackets.")
            return Expr("sqrt", argument)
        if self.take("number"):
            return self.number(token)
        if self.take("name"):
            return self.name(token)
        where = "The formula ends" if token.kind == "end" else f"There is a {token.text}"
        raise self.error(token, f"{where} where a number, a name or a bracket should be.")

    def bracketed(self) -> list[Expr]:
        opening, outer = self.tokens.pop(), self.bars
        self.bars = opening.kind == "|"
        inside = [self.sum()]
        while self.take(","):
            inside.append(self.sum())
        if not self.take(_CLOSING[opening.kind]):
            raise self.error(opening, f"This {opening.text} is never closed. Add a {_CLOSING[opening.kind]}.")
        self.bars = outer
        return inside

    def number(self, token: Token) -> Expr:
        digits, letter, power = re.split("([eE]|$)", token.text, maxsplit=1)
        if letter in self.parameters and power[:1] in ("+", "-"):
            raise self.error(token, f"This is ambiguous, since {letter} is a parameter. Use * or a decimal.")
        if not digits.strip("0."):
            return number(0)
        if len(token.text) > 400 or float(token.text) in (0, math.inf):
            raise self.error(token, "This number is outside double precision. Rescale the problem.")
        return number(Fraction(token.text))

    def name(self, token: Token) -> Expr:
        name = canonical(token.text)
        if self.declared(name):
            return symbol(name)
        if function := _function(name):
            return self.call(token, function)
        if name in _CONSTANTS:
            return Expr("constant", value=name)
        readings = self.readings(token.text.lstrip("\\")) if len(token.text) <= _MAX_WORD else []
        if len(readings) == 1:
            at = token.at + len(token.text)
            for part in reversed(readings[0]):
                at -= len(part)
                self.tokens.append(Token("name", part, at))
            return self.atom()
        if readings:
            first, second = ("*".join(reading) for reading in readings[:2])
            raise self.error(token, f"This is ambiguous: {first} or {second}? Write the * signs.")
        raise self.error(token, self.unknown(name[:_MAX_WORD]))

    def readings(self, word: str) -> list[list[str]]:
        """Up to two ways to read a word such as `xy`, `αx` or `xsin` as a product of known names."""
        found: dict[int, list[list[str]]] = {len(word): [[]]}
        for start in reversed(range(len(word))):
            found[start] = []
            for end in range(start + 1, len(word) + 1):
                part, name = word[start:end], canonical(word[start:end])
                called = end == len(word) and _function(name) and self.next.kind in ("(", "^")
                # Inside a word, an e or a pi is more likely a typing slip than a constant.
                constant = part == "π" or (part == "e" and end == len(word) and self.next.kind == "^")
                if self.declared(name) or called or constant:
                    found[start] += [[part, *rest] for rest in found[end]]
            del found[start][2:]
        return found[0]

    def unknown(self, name: str) -> str:
        for function in sorted(FUNCTIONS, key=len, reverse=True):
            if name.startswith(function) and self.declared(name.removeprefix(function)):
                return f"A function needs brackets: {function}({name.removeprefix(function)})."
        advice = f"Give it one (--set {name}=1, or params= in Python), or make it a variable with --min or --max."
        if self.next.kind != "(":
            return f"{name} has no value. {advice}"
        close = difflib.get_close_matches(name.lower(), FUNCTIONS, n=1, cutoff=0.7)
        known = f"Did you mean {close[0]}?" if close else f"The functions are {', '.join(FUNCTIONS)}."
        return f"{name} is an unknown function. {known} If it is a parameter, use --set {name}=1."

    def call(self, token: Token, function: str) -> Expr:
        if function in _FRACTIONS:
            parts = [self.bracketed()[0] for _ in range(2) if self.next.kind == "{"]
            if len(parts) != 2:
                raise self.error(token, r"Write \frac{a}{b} with both pairs of braces.")
            return Expr("div", *parts)
        power = None
        if self.take("^"):  # sin^2(x)
            power = self.atom() if self.next.kind in ("number", "(", "{") else number(0)
            if power.op != "number" or power.value < 1 or self.next.kind != "(":
                raise self.error(token, f"This is ambiguous. Write {function}(x)^n, or name the inverse.")
        if self.next.kind not in _CLOSING:
            raise self.error(token, f"A function needs brackets: {function}(x).")
        bars, arguments = self.next.kind == "|", self.bracketed()
        if bars:  # log|x|
            arguments = [Expr("abs", a) for a in arguments]
        if len(arguments) != FUNCTIONS[function]:
            wanted = ("one argument", "two arguments")[FUNCTIONS[function] - 1]
            raise self.error(token, f"{function} takes {wanted}, not {len(arguments)}.")
        call = Expr(function, *arguments)
        return call if power is None else Expr("pow", call, power)
