"""Cycles, and the ends of their branches."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
