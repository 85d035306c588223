"""Where orbits end up."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
