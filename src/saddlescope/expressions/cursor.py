"""A place in a statement's tokens, and the rules for when two things side by side are a product."""

import re

from .tokens import BARS, OPENING, Dialect, Gap, Refusal, Token

_EQUATION_NUMBER = re.compile(r"[A-Z]?\.?[0-9]+(?:[-.][0-9]+)*[a-d]?")  # 3, 2.1a, A.4, 4-6
_SHORT = 9  # tokens


class Cursor:
    def __init__(self, tokens: list[Token], dialect: Dialect) -> None:
        self.dialect = dialect
        self.previous = Token("start", "", 0)
        self.open_bar: str | None = None
        """The kind of the innermost bracket, if it is a bar."""
        self._ahead = tokens[::-1]

    @property
    def next(self) -> Token:
        return self._ahead[-1]

    def peek(self, count: int) -> Token:
        return self._ahead[max(len(self._ahead) - 1 - count, 0)]

    def advance(self, count: int = 1) -> Token:
        for _ in range(count):
            self.previous = self._ahead.pop()
        return self.previous

    def take(self, *kinds: str) -> Token | None:
        return self.advance() if self.next.kind in kinds else None

    def put_back(self, tokens: list[Token]) -> None:
        self._ahead.extend(reversed(tokens))

    def lone(self, skip: int = 0) -> tuple[Token, int] | None:
        """The one token that the brackets ahead hold, as in (1) or [[1]], and how many pairs of them there are."""
        pairs = 0
        while pairs < 3 and self.peek(skip + pairs).kind in OPENING:
            pairs += 1
        for level in range(pairs):
            if self.peek(skip + 2 * pairs - level).kind != OPENING[self.peek(skip + level).kind]:
                return None
        return (self.peek(skip + pairs), pairs) if pairs else None

    def at_bracket(self) -> bool:
        """Whether a bracket or a bar opens here, where an operand is due."""
        token = self.next
        return token.kind in OPENING or (token.kind in BARS and not token.text.startswith(r"\r"))  # \right|, \rvert

    def at_factor(self) -> bool:
        """Whether an operand begins here, after another."""
        token = self.next
        if token.kind == self.open_bar and not token.text.startswith(r"\l"):  # \left|, \lvert
            return False
        return token.kind in ("number", "name", "√", "frac") or self.at_bracket()

    def short_bracket(self) -> list[Token] | None:
        """What the bracket ahead holds, if that is no longer than an index or an equation's number."""
        ahead = [self.peek(count) for count in range(1, _SHORT)]
        kinds = [token.kind for token in ahead]
        closing = OPENING.get(self.next.kind)
        return ahead[: kinds.index(closing)] if closing in kinds else None

    def at_indices(self) -> bool:
        """Whether [2] or [1,2] follows a vector or a matrix."""
        if not self.dialect.vectors or self.next.kind != "[" or self.next.gap:
            return False
        written = "".join(token.text for token in self.short_bracket() or [])
        return bool(re.fullmatch("[0-9]{1,9}(,[0-9]{1,9})?", written))

    def take_indices(self) -> list[int]:
        if not self.at_indices():
            return []
        inside = self.short_bracket() or []
        self.advance(len(inside) + 2)
        return [int(token.text) for token in inside if token.kind == "number"]

    def check_product(self, after_number: bool = False) -> None:
        """Refuse a factor that follows another with no sign between, unless it can mean nothing but a product."""
        token = self.next
        if token.gap == Gap.LINE:
            raise Refusal(
                token.at, "A line break is not a product. Join the lines with + or *, or part formulas with ;."
            )
        if token.kind in OPENING:
            self._check_bracket(after_number)
        if token.gap == Gap.WIDE:
            raise Refusal(token.at, "This stands apart from what precedes it. Join the two with + or *, or remove it.")
        if token.kind == "number":
            raise Refusal(token.at, "An operator is missing before this number. Write * or ^.")
        if token.kind == "frac" and self.previous.kind == "number" and self._at_numeric_fraction():
            raise Refusal(token.at, "This could be a sum or a product. Write it with + or *.")

    def _check_bracket(self, after_number: bool) -> None:
        """A product needs no brackets round a single number, so they are there for another reason."""
        inside = self.short_bracket() or []
        written = "".join(f" {token.text}" if token.gap else token.text for token in inside).strip()
        lone, _ = self.lone() or (self.next, 0)
        is_signed_index = self.previous.kind == "name" and re.fullmatch(r"[-+][0-9]+", written)
        after = self.peek(len(inside) + 2)
        if after_number and after.kind in ("name", "(") and after.gap < Gap.WIDE:
            return  # 0.3 (19) x: a number has no index, and an equation's number ends its line
        stands_alone = self.next.gap > Gap.NONE and (after.kind == "end" or after.gap >= Gap.WIDE)
        if lone.kind == "number" or is_signed_index or (stands_alone and _EQUATION_NUMBER.fullmatch(written)):
            raise Refusal(
                self.next.at,
                "This could be an equation's number, an index or a factor. Remove it, write x1, or put * before it.",
            )

    def _at_numeric_fraction(self) -> bool:
        """Whether a fraction of two whole numbers follows one, as in a mixed number."""
        written = "".join(self.peek(count).text for count in range(1, 7))
        return self.previous.text.isdigit() and bool(re.match(r"(\{[0-9]+\}|[0-9]){2}", written))
