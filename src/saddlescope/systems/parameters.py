"""The vector p that compiled code takes: whatever can vary without a new compilation."""

from functools import cache

from ..games.layout import Layout


@cache
def parameter_layout(game: int, options: int = 0) -> Layout:
    """For so many parameters of the game, and real options of the method."""
    return Layout.of({"game": game, "step": (), "ratio": (), "options": options})
