"""The grammar of one expression, by recursive descent. Where a spelling has two readings, it is refused."""

import math
import re
from collections.abc import Callable
from fractions import Fraction

from .cursor import Cursor
from .numbering import Mention
from .scope import Scope
from .tokens import BARS, CLOSING, OPENING, VECTORS, Gap, Refusal, Token
from .tree import Expr, number
from .vocabulary import is_function

MAX_DEPTH = 100
TOO_DEEP = f"The formula nests more than {MAX_DEPTH} deep. Flatten it."

_STRAY = {
    ",": "A comma only separates a function's arguments. Write 0.5 with a point, and put ; between formulas.",
    ";": "These brackets hold a ;. Give the formulas with ; between them, and no brackets round them.",
    "=": "Give the objective alone, without an equation. A definition is written f(t) = t^2; or a = 2;",
    ".": f"A point belongs in a number. {VECTORS}",
    "@": VECTORS,
    **dict.fromkeys(CLOSING, "This bracket closes nothing."),
}


class Grammar:
    """Sums, products, powers, brackets and names. What functions and their like take is read by `call`."""

    def __init__(self, cursor: Cursor, scope: Scope, call: Callable[["Grammar", Token], Expr | None]) -> None:
        self.cursor = cursor
        self.scope = scope
        self.mentions: list[Mention] = []
        self._call = call
        self._depth = 0
        self._last_factor: Expr | None = None
        self._has_bars = False
        self._product_signs = ("*", "/", "@", ".") if cursor.dialect.vectors else ("*", "/")

    def expression(self) -> Expr:
        cursor = self.cursor
        tree = self._sum()
        if cursor.next.kind != "end":
            raise _stray(cursor.next)
        return tree

    def _sum(self) -> Expr:
        left = self._product()
        while sign := self.cursor.take("+", "-"):
            following = self.cursor.next
            if following.kind == sign.kind and following.gap == Gap.LINE:
                raise Refusal(following.at, "This sign is on both sides of a line break. Write it once.")
            left = Expr("add" if sign.kind == "+" else "sub", left, self._product())
        return left

    def _product(self) -> Expr:
        cursor = self.cursor
        has_bars = cursor.next.text == "|"
        left = self._signed()
        divided = False
        while True:
            if sign := cursor.take(*self._product_signs):
                divided = sign.kind == "/"
                right = self._signed()
                left = quotient(left, right, sign) if divided else Expr("mul", left, right, value=_spelling(sign))
            elif cursor.at_factor():
                cursor.check_product(after_number=self._last_factor is not None and self._last_factor.op == "number")
                if divided and not (cursor.dialect.mathematica and cursor.next.gap):
                    raise Refusal(cursor.next.at, "This is ambiguous: a/bc could be (a/b)*c or a/(b*c). Write one.")
                if cursor.next.text == "|":
                    self._check_bar(has_bars)
                    has_bars = True
                left = Expr("mul", left, self.power())
            else:
                return left

    def _check_bar(self, product_has_bars: bool) -> None:
        """The bar ahead could as well close an outer pair, as the third does in |2|x| - 1| and in |x|y|z|."""
        cursor = self.cursor
        before_sign = self._has_bars and cursor.peek(1).kind in ("+", "-")
        enclosed = product_has_bars and cursor.previous.kind != "|"
        if cursor.next.gap == Gap.NONE and (before_sign or enclosed):
            raise Refusal(cursor.next.at, "This is ambiguous: the bars can be paired in two ways. Write abs(…).")

    def _signed(self, is_exponent: bool = False) -> Expr:
        negative = False
        while sign := self.cursor.take("+", "-"):
            negative ^= sign.kind == "-"
        magnitude = self.power(is_exponent)
        return Expr("neg", magnitude) if negative else magnitude

    def power(self, is_exponent: bool = False) -> Expr:
        cursor = self.cursor
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Refusal(cursor.next.at, TOO_DEEP)
        tree = self.atom()
        if cursor.dialect.vectors:
            tree = self._suffixed(tree)
        if caret := cursor.take("^"):
            if is_exponent and cursor.dialect.matlab:
                raise Refusal(caret.at, "This is ambiguous: MATLAB reads a^b^c as (a^b)^c. Add brackets.")
            tree = self._raised(tree)
        self._depth -= 1
        self._last_factor = tree
        return tree

    def _suffixed(self, tree: Expr) -> Expr:
        """With the transposes and indices that follow it."""
        cursor = self.cursor
        while True:
            if cursor.take("'"):
                tree = Expr("transpose", tree)
            elif indices := cursor.take_indices():
                tree = Expr("entry", tree, *map(number, indices))
            else:
                return tree

    def _raised(self, base: Expr) -> Expr:
        cursor = self.cursor
        is_euler = base.op == "constant" and base.value == "e"
        if base.op not in ("constant", "number"):
            self._check_superscript()
        delimited = cursor.at_bracket() or cursor.next.kind == "frac"
        exponent = self._signed(is_exponent=True)
        if cursor.at_factor() and not delimited and self._may_run_on(base, exponent):
            cursor.check_product()
            raise Refusal(cursor.next.at, "This is ambiguous: a^bc could be a^(b*c) or (a^b)*c. Write one.")
        return Expr("exp", exponent) if is_euler else Expr("pow", base, exponent)

    def _check_superscript(self) -> None:
        """Refuse what is raised but is no exponent: x^T, the positive part x^+, and the index in x^{(1)}."""
        cursor = self.cursor
        if cursor.next.kind in ("+", "-") and not self._signs_an_exponent():
            raise Refusal(cursor.next.at, "This looks like a positive or negative part. Write relu(t), or t^(-2).")
        inside, pairs = cursor.lone() or (cursor.next, 0)
        if pairs > 1 and inside.kind in ("number", "name"):
            raise Refusal(cursor.next.at, "This could be an index or a power. Write x1 for a component, or x^2.")
        is_word = len(inside.text) > 1 and (self.scope.knows(inside.name) or is_function(inside.name))
        if inside.text.startswith("T") and not is_word and cursor.next.kind != "(":
            raise Refusal(inside.at, f"This looks like a transpose; for a power, write ^(T). {VECTORS}")

    def _signs_an_exponent(self) -> bool:
        sign, following = self.cursor.next, self.cursor.peek(1)
        if following.gap is not Gap.NONE or following.kind in ("+", "-"):
            return False
        return sign.kind == "-" or following.kind == "number"

    def _may_run_on(self, base: Expr, exponent: Expr) -> bool:
        """x^2y is x²·y to everyone, but e^2x and x^ab may well mean e^(2x) and x^(ab)."""
        cursor = self.cursor
        touching = cursor.next.gap == Gap.NONE and not cursor.next.text.startswith("\\")
        if base.op == "constant":
            # In these two languages an exponent without brackets is one symbol.
            is_settled = cursor.dialect.mathematica or (cursor.dialect.latex and not exponent.args)
            return touching or not is_settled
        magnitude = exponent.args[0] if exponent.op == "neg" else exponent
        return touching and (base.op == "number" or magnitude.op != "number")

    def atom(self) -> Expr:
        cursor = self.cursor
        token = cursor.next
        if cursor.at_bracket():
            before = cursor.previous
            if token.kind == "⟨":
                return self._inner_product(token)
            inside = self.single(token, self.bracketed())
            if token.text == "{" and cursor.dialect.latex and inside is not self._last_factor:
                self._check_braces(before, token, inside)
            return inside
        if cursor.take("number"):
            return self._number(token)
        if cursor.take("name", "√", "frac"):
            return self._component(token) or self._call(self, token) or self._name(token)
        if token.kind == "@":
            raise _stray(token)
        where = "The formula ends" if token.kind == "end" else f"There is a {token.text}"
        raise Refusal(token.at, f"{where} where a number, a name or a bracket should be.")

    def _inner_product(self, opening: Token) -> Expr:
        inside = self.bracketed()
        if len(inside) != 2:
            raise Refusal(opening.at, "An inner product has two vectors with a comma between them.")
        return Expr("dot", *inside)

    def _check_braces(self, before: Token, opening: Token, inside: Expr) -> None:
        """LaTeX doesn't print braces, so 2{x+y} and {xy}^2 say one thing and show another."""
        after = self.cursor.next
        is_whole_term = before.kind in ("start", "+", *OPENING) and after.kind in ("end", "+", "-", *CLOSING)
        matters = after.kind == "^" or (inside.op in ("add", "sub") and not is_whole_term)
        if matters and before.kind != "^":
            raise Refusal(opening.at, "This is ambiguous, since LaTeX doesn't print these braces. Use ( ).")

    def bracketed(self) -> list[Expr]:
        """What the brackets ahead hold, parted by commas. Bars give its absolute value."""
        cursor = self.cursor
        opening = cursor.advance()
        outer = cursor.open_bar
        cursor.open_bar = opening.kind if opening.kind in BARS else None
        inside = [self._sum()]
        while cursor.take(","):
            inside.append(self._sum())
        closing = OPENING.get(opening.kind, opening.kind)
        if not cursor.take(closing):
            if cursor.next.kind in ("end", *CLOSING, *BARS):
                raise Refusal(opening.at, f"This {opening.text} is never closed. Add a {closing}.")
            raise _stray(cursor.next)
        cursor.open_bar = outer
        if opening.kind not in BARS:
            return inside
        self._has_bars = True
        self._last_factor = self._between_bars(self.single(opening, inside), cursor.previous)
        return [self._last_factor]

    def _between_bars(self, inside: Expr, closing: Token) -> Expr:
        if not self.cursor.dialect.vectors:
            if closing.subscript:
                raise Refusal(closing.at, VECTORS)
            return Expr("abs", inside)
        if closing.kind == "|":
            return Expr("abs", inside, value="|")
        order = closing.subscript or "2"
        if not re.fullmatch("[1-9]", order):
            raise Refusal(closing.at, "A norm's order is a number, as in ‖x‖_1 or norm(x, 4).")
        return Expr("norm", inside, number(int(order)))

    @staticmethod
    def single(opening: Token, inside: list[Expr]) -> Expr:
        if len(inside) > 1:
            raise Refusal(
                opening.at, "These brackets hold a comma. Write decimals with a point, and put ; between formulas."
            )
        return inside[0]

    def _number(self, token: Token) -> Expr:
        digits, letter, power = re.split("([eE]|$)", token.text, maxsplit=1)
        name = letter if power[:1] in ("+", "-") else letter + power
        if self.scope.knows(name):
            raise Refusal(token.at, f"This is ambiguous, since {name} is a name here. Use * or a decimal.")
        if not digits.strip("0."):
            return number(0)
        if len(token.text) > 400 or float(token.text) in (0, math.inf):
            raise Refusal(token.at, "This number is outside double precision. Rescale the problem.")
        return number(Fraction(token.text))

    def _component(self, stem: Token) -> Expr | None:
        """x[1], x[[1]], x(1) or x{1}, if x1 is a name."""
        cursor = self.cursor
        opening = cursor.next
        index, pairs = cursor.lone() or (opening, 0)
        if not pairs or not index.text.isdigit() or opening.gap or stem.kind != "name" or stem.name[-1].isdigit():
            return None
        name = stem.name + index.text
        if self.scope.arity(stem.name) or not self.scope.knows(name):
            return None
        is_subscript = opening.kind == "["
        # x(0) is no component in MATLAB, and a(1) could be a product where a has a value too.
        if not is_subscript and (int(index.text[:9]) == 0 or self.scope.is_parameter(stem.name)):
            return None
        cursor.advance(2 * pairs + 1)
        self.mentions.append(Mention(name, stem.at, "subscript" if is_subscript else "call"))
        return self.scope.value(name, stem.at)

    def _name(self, token: Token) -> Expr:
        cursor = self.cursor
        name = token.name
        if self.scope.knows(name):
            self._check_application(token)
            is_subscript = bool(token.subscript) or "_" in token.text
            self.mentions.append(Mention(name, token.at, "subscript" if is_subscript else "plain"))
            return self.scope.value(name, token.at)
        if constant := self._constant(token):
            if constant == "e" and cursor.next.kind in OPENING and cursor.next.gap == Gap.NONE:
                raise Refusal(token.at, "This could be exp(…) or a product. Write one.")
            return Expr("constant", value=constant)
        cursor.put_back(self.scope.factors(token, cursor.next))
        return self.atom()

    def _constant(self, token: Token) -> str | None:
        word = token.name.rpartition(".")[2]
        if word in ("pi", "Pi", "PI") and token.text not in ("Π", r"\Pi"):
            return "pi"
        # A lone E is more likely a parameter that was given no value.
        is_exponential = self.cursor.next.kind == "^" and self.cursor.peek(1).kind != "number"
        if word == "e" or (word == "E" and (is_exponential or self.cursor.dialect.mathematica or word != token.name)):
            return "e"
        return None

    def _check_application(self, token: Token) -> None:
        """Refuse x(t), x[i] and x[k+1], which are a value at a time or an index sooner than a product."""
        cursor = self.cursor
        opening = cursor.next
        inside = cursor.short_bracket()
        if not inside or opening.gap or opening.text not in ("(", "[") or cursor.at_indices():
            return
        is_constant = all(each.kind != "name" or self.scope.is_parameter(each.name) for each in inside)
        is_one_name = len(inside) == 1 and self.scope.knows(inside[0].name)
        if (opening.kind == "[" and is_constant) or (is_one_name and not self.scope.is_parameter(token.name)):
            raise Refusal(opening.at, "This could be an index, an argument or a factor. For a product, write *.")


def _spelling(sign: Token) -> str:
    """Of a product, as far as it matters between vectors."""
    if sign.kind != "*":
        return "@"
    return {".*": ".*", "·": "·", r"\cdot": "·"}.get(sign.text, "*")


def quotient(numerator: Expr, denominator: Expr, sign: Token) -> Expr:
    if denominator.equals(0):
        raise Refusal(sign.at, "This divides by zero.")
    return Expr("div", numerator, denominator)


def _stray(token: Token) -> Refusal:
    return Refusal(token.at, _STRAY.get(token.kind, f"A formula can't contain {token.text!r} here."))
