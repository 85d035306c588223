"""The error that users see, and the checks that most often raise it."""

import difflib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """Input that is wrong or ambiguous. The message says what to do about it."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest match, or all the choices."""
    choices = list(known)
    close = difflib.get_close_matches(name.lower(), choices, n=1)
    if close:
        return f"Did you mean {close[0]}?"
    return f"The choices are {', '.join(choices[:40])}." if choices else "There are none."


def finite(value: Any, what: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be a number, not {value!r}.") from None
    if not math.isfinite(number):
        raise InputError(f"{what} must be finite, not {number}.")
    return number


def positive(value: Any, what: str) -> float:
    number = finite(value, what)
    if number <= 0:
        raise InputError(f"{what} must be positive, not {number:g}.")
    return number


def whole(value: Any, what: str, low: int, high: int) -> int:
    number = finite(value, what)
    if number != int(number) or not low <= number <= high:
        raise InputError(f"{what} must be a whole number from {low:,} to {high:,}, not {number:g}.")
    return int(number)


@contextmanager
def require(extra: str) -> Iterator[None]:
    """Around the imports of an optional library: name the extra that brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs {error.name}, from the "{extra}" extra. '
            f'In a checkout of saddlescope, run: pip install ".[{extra}]"'
        ) from error


class Unsuited(InputError):
    """The method needs something that this game lacks, such as players or losses."""
