"""Standard output and error as they may be found: closed, full, or in an encoding without mathematics."""

import codecs
import io
import os
import sys
import unicodedata
from contextlib import suppress
from typing import TextIO

from ..errors import InputError

_SPELLINGS = {
    **dict.fromkeys("−–—", "-"),
    **dict.fromkeys("·×", "*"),
    "±": "+/-",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~",
    "≺": "<",
    "≻": ">",
    "⪯": "<=",
    "⪰": ">=",
    "∝": "~",
    "Σ": "sum",
    "→": "->",
    "∞": "inf",
    "√": "sqrt",
    "∇": "grad ",
    "‖": "||",
    "⟨": "<",
    "⟩": ">",
    "′": "'",
    "λ": "lambda",  # Unicode's name for it has no b.
    "\N{COMBINING DOT ABOVE}": "'",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "_bar",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat",
}


def prepare() -> None:
    if sys.stderr is None:  # It is closed, and `print` would then write to standard output.
        sys.stderr = io.StringIO()
    codecs.register_error("spell", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell")


def say(text: str) -> None:
    """Write to standard output."""
    if sys.stdout is None:
        raise InputError("Standard output is closed, so the answer can't be printed.")
    try:
        _write(text, sys.stdout)
    except BrokenPipeError:
        pass  # The reader, such as `head`, has all that it wants.
    except OSError as error:
        raise InputError(f"Standard output can't be written: {error.strerror}.") from error


def remark(line: str) -> None:
    """Write to standard error. If that fails, there is nowhere left to say so."""
    with suppress(OSError):
        _write(f"{line}\n", sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, end="", file=stream, flush=True)
    except OSError:
        # What is left in the buffer would fail again, with a traceback, when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object
    spelled = ""
    for i in range(error.start, error.end):
        if _raised(text[i]) and not (i and _raised(text[i - 1])):
            spelled += "^"
        spelled += _spelling(text[i])
    return spelled, error.end


def _raised(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<super>")


def _spelling(character: str) -> str:
    """In ASCII, which every encoding has."""
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if (parts := unicodedata.normalize("NFKD", character)) != character:
        return "".join(map(_spelling, parts))
    if unicodedata.combining(character):
        return ""
    match unicodedata.name(character, "").split():
        case ["GREEK", "SMALL", "LETTER", name]:
            return name.lower()
        case ["GREEK", "CAPITAL", "LETTER", name]:
            return name.title()
    return character.encode("ascii", "backslashreplace").decode()
