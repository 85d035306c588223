"""Diagnoses of a training run."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
