"""The vector p that compiled code takes: whatever can vary without a new compilation."""

from functools import cache

import numpy as np

from ..errors import Unsuited
from ..games.layout import Layout
from ..methods.contract import Method
from ..numerics.arrays import Floats


@cache
def parameter_layout(game: int, options: int = 0) -> Layout:
    """For so many parameters of the game, and real options of the method."""
    return Layout.of({"game": game, "step": (), "ratio": (), "options": options})


def fixed_rates(players: Layout, method: Method) -> Floats:
    """For each variable, its player's entry in a list of ratios. Such a list is compiled in, and is no part of p."""
    rates = method.rates or (1.0,) * len(players)
    if len(rates) != len(players):
        raise Unsuited(f"There are {len(rates)} ratios, but the game has {len(players)} players. Give one for each.")
    return np.repeat(rates, [players.length(name) for name in players])
