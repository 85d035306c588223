"""Options' text as numbers, lists and ranges."""

import re

from ..errors import InputError
from ..expressions.parser import constant
from ..expressions.tokens import canonical


def number(text: str | None, what: str) -> float | None:
    return None if text is None else constant(re.sub(r"(?<=\d)_(?=\d)", "", text), what)


def _items(text: str) -> list[str]:
    inner = text.strip()
    if re.fullmatch(r"\([^()]*\)|\[.*\]", inner, re.DOTALL):
        inner = inner[1:-1].strip()
    return [item.strip() for item in inner.split(",")] if "," in inner else inner.split()


def numbers(text: str | None, what: str) -> list[float] | None:
    return None if text is None else [constant(item, f"Each value of {what}") for item in _items(text)]


def matrix(text: str | None, what: str) -> list[list[float]] | list[float] | None:
    """Rows separated by `;`; a single row is a diagonal."""
    if text is None:
        return None
    rows = [numbers(row, what) or [] for row in text.split(";")]
    return rows[0] if len(rows) == 1 else rows


def span(text: str, what: str, open_ends: bool = False) -> tuple[float, float]:
    ends = text.split(":")
    if len(ends) != 2:
        raise InputError(f"{what} takes a range with a colon, as in -4:4, not {text[:40]!r}.")
    if open_ends:
        ends = [ends[0].strip() or "-inf", ends[1].strip() or "inf"]
    return constant(ends[0], f"The low end of {what}"), constant(ends[1], f"The high end of {what}")


def as_ranges(bounds: list[str] | None) -> list[str]:
    """With y>=0 as y=0: and 0<=y<=1 as y=0:1."""

    def rewritten(item: str) -> str:
        sides = re.split(r"<=?|≤|>=?|≥", item)
        sides = sides[::-1] if re.search("[>≥]", item) else sides
        if len(sides) == 2:
            sides = ["", *sides] if re.fullmatch(r"\s*(?!pi\s*$)[^\W\d]\w*\s*", sides[0]) else [*sides, ""]
        mixed = re.search("[<≤]", item) and re.search("[>≥]", item)
        return f"{sides[1]}={sides[0]}:{sides[2]}" if len(sides) == 3 and not mixed else item

    return [",".join(map(rewritten, text.split(","))) for text in bounds or ()]


def box(text: str | None) -> list[tuple[float, float]] | None:
    return None if text is None else [span(item, "--box") for item in text.split(",")]


def assignments(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    """NAME=VALUE pairs, given one by one or with commas between."""
    pairs: dict[str, str] = {}
    for item in (item for text in texts or () for item in re.split(r",(?=[^,=()]+=)", text)):
        name, equals, value = item.partition("=")
        name = canonical(name)
        if not (equals and name):
            raise InputError(f"{option} takes a name and a value, as in {option} {example}, not {item[:40]!r}.")
        if name in pairs:
            raise InputError(f"{option} is given twice for {name}. Give it once.")
        pairs[name] = value
    return pairs
