"""What could not be proved."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
