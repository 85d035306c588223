"""The players' sets and non-smooth terms, as they are named, and the constraint that they make."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, suggest
from ..expressions.lowering import lower
from ..expressions.parser import constant, parse
from ..expressions.players import Players
from ..expressions.tokens import canonical
from ..expressions.tree import Expr, nodes
from .constraints import Bounds, Constraint
from .product import Product
from .shapes import Ball, Shrinkage, Simplex

if TYPE_CHECKING:
    from .game import Game

MAX_VARIABLES = 200
_RADII = (1e-6, 1e6)
_TERMS = "A prox term is a sum of terms such as 0.5*abs(x), abs(x1 - 2), norm(x, 1) or x^2/2, with positive numbers."
_AS_SUMS = {r"norm\(\s*(\w+)\s*,\s*1\s*\)": r"abs(\1)", r"norm\(\s*(\w+)\s*\)(?=\s*(\^|\*\*)\s*2\b)": r"\1", "sum": ""}


def by_player(game: Game, given: str | Mapping[str, str]) -> dict[str, str]:
    """Text alone is for every player. A player may also be named by its variables' common letters."""
    if isinstance(given, str):
        given = dict.fromkeys(game.players, given)
    if not isinstance(given, Mapping) or not all(isinstance(text, str) for text in given.values()):
        raise InputError("Give a set or a term as text, or by player, as in {'x': 'simplex', 'y': 'ball(2)'}.")
    players = {stem: player for player in game.players for stem in _stem(game, player)} | {p: p for p in game.players}
    for name in given:
        if canonical(str(name)) not in players:
            raise InputError(f"The game has no player {name}. {suggest(str(name), players)}")
    return {players[canonical(name)]: text.strip() for name, text in given.items()}


def _stem(game: Game, player: str) -> list[str]:
    names = game.variables[game.players[player]]
    stems = {re.sub(r"_?\d+$", "", name) for name in names}
    return list(names) if len(names) == 1 else list(stems) if len(stems) == 1 else []


def constraint_of(game: Game) -> Constraint:
    if game.size > MAX_VARIABLES:
        raise InputError(f"Sets and prox terms need a game of up to {MAX_VARIABLES} variables, not {game.size:,}.")
    return Product([(game.players[player], _part(game, player)) for player in game.players])


def _part(game: Game, player: str) -> Constraint:
    names = list(game.variables[game.players[player]])
    bounded = any(name in game.bounds for name in names)
    if player in game.sets:
        if bounded or player in game.prox:
            raise InputError(f"{player} is on a {game.sets[player]}, so it can't have bounds or a prox term too.")
        return _shape(game.sets[player], player, len(names))
    corners = np.array([game.bounds.get(name, (-np.inf, np.inf)) for name in names]).T
    if player in game.prox:
        whole = [name for name in (player, *_stem(game, player)) if name not in names]
        return _shrinkage(game.prox[player], names, whole, corners)
    return Bounds(corners) if bounded else Constraint(len(names))


def _shape(text: str, player: str, size: int) -> Constraint:
    if text.lower() == "simplex":
        if size < 2:
            raise InputError(f"A simplex needs a variable for each of two or more actions, and {player} has one.")
        return Simplex(size)
    ball = re.fullmatch(r"ball\s*(?:\((.*)\))?", text, re.IGNORECASE)
    if not ball:
        raise InputError(f"There is no set {text[:40]!r}. Use simplex, ball or ball(RADIUS), or --bounds for a box.")
    radius = constant(ball[1] or "1", "A ball's radius")
    if not _RADII[0] <= radius <= _RADII[1]:
        raise InputError(f"A ball's radius must be between {_RADII[0]:g} and {_RADII[1]:g}, not {radius:g}.")
    return Ball(size, radius)


def _shrinkage(text: str, names: list[str], whole: list[str], corners: np.ndarray) -> Shrinkage:
    """A name in `whole` stands for each of the player's variables in turn."""
    for pattern, plain in _AS_SUMS.items():
        text = re.sub(rf"\b{pattern}", plain, text)
    try:
        (tree,) = parse(text, Players(minimiser=[*names, *dict.fromkeys(whole)], maximiser=(), parameters=())).trees
    except ValueError:
        raise InputError(f"{text[:60]!r} is not a term in {', '.join(names[:8])} alone. {_TERMS}") from None
    weight, centre, quadratic = np.zeros((3, len(names)))
    for factor, term in _summands(tree, 1.0):
        square = term.op == "pow" and term.args[1].equals(2)
        line = _line(term.args[0]) if square or term.op == "abs" else None
        if line is None or not 0 <= factor < math.inf or (square and line[2]):
            raise InputError(f"The prox of {text[:60]!r} is not known. {_TERMS}")
        name, slope, zero = line
        own = np.array([name in (each, *whole) for each in names])
        if square:
            quadratic[own] += 2 * factor * slope**2
            continue
        if (weight[own] * (centre[own] - zero)).any():
            raise InputError(f"The prox of {text[:60]!r} is not known: a variable can have only one kink.")
        weight[own] += factor * abs(slope)
        centre[own] = zero
    return Shrinkage(corners, weight=weight, centre=centre, quadratic=quadratic)


def _number(tree: Expr) -> float | None:
    return None if any(node.op == "symbol" for node in nodes([tree])) else float(lower([tree], {})[0])


def _summands(tree: Expr, factor: float) -> Iterator[tuple[float, Expr]]:
    """The terms of a sum, each with the number that multiplies it."""
    if tree.op in ("add", "sub"):
        yield from _summands(tree.args[0], factor)
        yield from _summands(tree.args[1], factor if tree.op == "add" else -factor)
    elif tree.op == "neg":
        yield from _summands(tree.args[0], -factor)
    elif tree.op in ("mul", "div") and (number := _number(tree.args[1])):
        yield from _summands(tree.args[0], factor * number if tree.op == "mul" else factor / number)
    elif tree.op == "mul" and (number := _number(tree.args[0])) is not None:
        yield from _summands(tree.args[1], factor * number)
    else:
        yield factor, tree


def _line(tree: Expr) -> tuple[str, float, float] | None:
    """The variable, slope and zero of a tree that is affine in one variable."""
    slopes: dict[str, float] = {}
    intercept = 0.0
    for factor, term in _summands(tree, 1.0):
        if term.op == "symbol":
            slopes[term.value] = slopes.get(term.value, 0.0) + factor
        elif (number := _number(term)) is not None:
            intercept += factor * number
        else:
            return None
    if len(slopes) != 1 or not all(slopes.values()) or not math.isfinite(intercept + sum(slopes.values())):
        return None
    ((name, slope),) = slopes.items()
    return name, slope, -intercept / slope + 0.0
