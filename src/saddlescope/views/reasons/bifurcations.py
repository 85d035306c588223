"""Branches of points, and their bifurcations."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
