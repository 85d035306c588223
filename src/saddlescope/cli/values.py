"""What was typed after an option, as its value. `what` names the option in messages."""

import re
from contextlib import AbstractContextManager

from ..errors import InputError, require
from ..expressions.tokens import canonical

Span = tuple[float, float]


def number(text: str, what: str) -> float:
    from ..expressions.parser import constant

    return constant(re.sub(r"(?<=\d)_(?=\d)", "", text), what)


def numbers(text: str, what: str) -> list[float]:
    """Separated by commas or by spaces, with or without brackets round them."""
    inner = text.strip()
    if re.fullmatch(r"\([^()]*\)|\[.*\]", inner, re.DOTALL):
        inner = inner[1:-1]
    items = inner.split(",") if "," in inner else inner.split()
    return [number(item.strip(), f"Each value of {what}") for item in items]


def one_or_more(text: str, what: str) -> float | list[float]:
    return numbers(text, what.lower()) if "," in re.sub(r"\w\(.*\)", "", text) else number(text, what)


def step(text: str) -> float | list[float] | str:
    """A formula in k stays text. A list needs its brackets, or a decimal comma would pass for one."""
    from ..methods.names import is_schedule

    if is_schedule(text):
        return text
    return numbers(text, "the step") if text.strip().startswith("[") else number(text, "The step")


def matrix(text: str, what: str) -> list[list[float]] | list[float]:
    """Rows separated by `;`; a single row is a diagonal."""
    rows = [numbers(row, what) for row in text.split(";")]
    return rows[0] if len(rows) == 1 else rows


def parameter(text: str, what: str) -> float | list[float] | list[list[float]] | str:
    """A number; an array as Python or MATLAB writes one; or the path of a file, which is left as it is."""
    from ..games.parameters import is_path

    typed = text.strip()
    if is_path(typed):
        return typed
    if not (typed.startswith("[") and typed.endswith("]")):
        return number(typed, what)
    inner = typed[1:-1].strip()
    if inner.startswith("[") and inner.endswith("]"):
        return [_entries(row, what) for row in re.split(r"\]\s*[,;]?\s*\[", inner[1:-1])]
    rows = [_entries(row, what) for row in re.split(r";\s*|(?<!,)\n", inner.removesuffix(";"))]
    return rows[0] if len(rows) == 1 else rows


def _entries(row: str, what: str) -> list[float]:
    return [number(item.strip(), f"{what}, in each entry,") for item in (row.split(",") if "," in row else row.split())]


def span(text: str, what: str, open_ends: bool = False) -> Span:
    if text.count(":") != 1:
        raise InputError(f"{what} takes a range with a colon, as in -4:4, not {text[:40]!r}.")
    low, high = text.split(":")
    if open_ends:
        low = low.strip() or "-inf"
        high = high.strip() or "inf"
    return number(low, f"The low end of {what}"), number(high, f"The high end of {what}")


def spans(text: str, what: str) -> list[Span]:
    return [span(item, what) for item in text.split(",")]


def named_spans(texts: list[str], what: str) -> dict[str, Span]:
    given = assignments(texts, what, "alpha=100:200")
    return {name: span(text, f"{what} {name}") for name, text in given.items()}


def bounds(texts: list[str], what: str) -> dict[str, Span]:
    """Named ranges, which may be open, or written as inequalities."""
    ranges = [",".join(map(_as_range, text.split(","))) for text in texts]
    given = assignments(ranges, what, "y=0:inf")
    return {name: span(text, f"{what} {name}", open_ends=True) for name, text in given.items()}


def _as_range(text: str) -> str:
    """y>=0 as y=0: and 0<=y<=1 as y=0:1. Anything else is left as it is."""
    rising = re.split("<=?|≤", text)
    falling = re.split(">=?|≥", text)
    if len(rising) > 1 and len(falling) > 1:
        return text
    match rising if len(rising) > 1 else falling[::-1]:
        case [low, name, high]:
            return f"{name}={low}:{high}"
        case [name, high] if name.strip().isidentifier() and name.strip() != "pi":
            return f"{name}=:{high}"
        case [low, name]:
            return f"{name}={low}:"
    return text


def assignments(texts: list[str], what: str, example: str) -> dict[str, str]:
    """NAME=VALUE pairs, given one by one or with commas between."""
    items = [item for text in texts for item in re.split(r",(?=[^,=()]+=)", text)]
    pairs: dict[str, str] = {}
    for item in items:
        name, equals, value = item.partition("=")
        name = canonical(name)
        if not (equals and name):
            raise InputError(f"{what} takes a name and a value, as in {what} {example}, not {item[:40]!r}.")
        if name in pairs:
            raise InputError(f"{what} is given twice for {name}. Give it once.")
        pairs[name] = value
    return pairs


def cluster(address: str, what: str) -> AbstractContextManager[object]:
    """A Dask client, which the caller closes."""
    with require("cluster"):
        from distributed import Client
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {what} {address}: {error}") from error
