"""Whether the digits in variables that nobody declared, such as x2, really number them.

Text copied from a PDF has x2 for x², and x(2) may be a product. So a number counts where its neighbours bear it out.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from .tokens import VECTORS, Refusal
from .tree import Expr


@dataclass(frozen=True)
class Mention:
    name: str
    at: int
    spelling: Literal["plain", "subscript", "call"]
    """x2; x_2 or x[2]; x(2) or x{2}."""


def check_numbering(mentions: Sequence[Mention], used: Collection[str], every: Sequence[Expr]) -> None:
    """`used` are the undeclared variables of the formulas, and `every` their nodes."""
    norms = {node.args[0].value for node in every if node.op == "abs"}
    bases = [node.args[0] for node in every if node.op == "pow"]
    # Nobody raises a power again, so x2^2 shows that the digits are indices.
    raises_numbered = any(base.value in used and len(base.value) > 1 for base in bases)
    has_first = any(name[1:] in ("0", "1") for name in used)
    calls_first = any(mention.spelling == "call" and mention.name[1:] == "1" for mention in mentions)
    for mention in mentions:
        name = mention.name
        if name not in used or len(name) == 1:
            continue
        letter = name[0]
        index = int(name[1:])
        is_in_sequence = index <= 1 or f"{letter}{index - 1}" in used
        way_out = f"If {name} is a variable, name the variables with --min and --max."
        if mention.spelling == "call" and not (is_in_sequence or calls_first):
            raise Refusal(mention.at, f"This could be {name} or {letter}*{index}. Write one.")
        if mention.spelling == "plain" and not (is_in_sequence or raises_numbered):
            # x₁² is copied as x12 or x21.
            has_stem = index > 10 and (name[:-1] in used or letter + name[2:] in used)
            if letter in used or (not bases and (has_stem or not has_first)):
                raise Refusal(mention.at, f"This could be a power that lost its ^, as in copied text. {way_out}")
        if letter in used and (mention.spelling != "plain" or index == 0 or letter in norms):
            raise Refusal(
                mention.at,
                f"{letter} stands beside {name}, so it could be the whole vector. {VECTORS} {way_out} "
                f"If it is a parameter, use --set {name}=1.",
            )
