"""Verdicts at a point, and the search for points."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
