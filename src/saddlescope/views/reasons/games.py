"""Where a game is not smooth, and why a method has no ODE."""

from collections.abc import Callable

WORDS: dict[str, str | Callable[..., str]] = {}
