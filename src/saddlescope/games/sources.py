"""Reading a game's trees from what the user wrote: a formula or a NumPy function."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..engines.graph import GRAPH
from ..errors import InputError
from ..expressions import tracing
from ..expressions.lowering import lower
from ..expressions.parser import Formulas, parse
from ..expressions.players import Players
from ..expressions.tokens import canonical
from ..expressions.tree import symbol
from ..numerics.arrays import Floats
from .layout import players_of, two_players
from .parameters import check_name
from .symbolic import Structure, Symbolic

MAX_VARIABLES = 100
MAX_PARAMETERS = 5000
Names = str | Sequence[str] | None
Groups = str | Sequence[str | Sequence[str]] | None


def _names(given: Names) -> list[str] | None:
    if given is None:
        return None
    return [check_name(n) for n in (given.replace(",", " ").split() if isinstance(given, str) else given)]


def _check_size(count: int) -> None:
    if count > MAX_VARIABLES:
        raise InputError(
            f"The game has {count:,} variables and the limit is {MAX_VARIABLES}. Use vectors, or Game.from_jax."
        )


def parse_formula(
    text: str,
    structure: Structure,
    parameters: Sequence[str],
    minimiser: Names,
    maximiser: Names,
    teams: Sequence[list[str]],
    vectors: bool = False,
) -> Formulas:
    if teams:
        if minimiser or maximiser:
            raise InputError("Name the variables with --players, or with --min and --max, but not both.")
        minimiser, maximiser = teams[0], [name for team in teams[1:] for name in team]
    if len(parameters) > MAX_PARAMETERS:
        raise InputError(f"The game has {len(parameters):,} parameters and the limit is {MAX_PARAMETERS:,}.")
    players = Players(
        minimiser=_names(minimiser), maximiser=_names(maximiser), parameters=set(parameters), vectors=vectors
    )
    named = players.named
    _check_size(len(named))
    for name in named:
        if named.count(name) > 1 or name in players.parameters:
            raise InputError(f"{name} is given twice among the variables and parameters. Give it one role.")
    formulas = parse(text, players)
    if formulas.is_minimax and structure != "objective":
        raise InputError(f"min and max stand before one objective. Remove them, or leave out --as {structure}.")
    return formulas


def read_formula(
    text: str, structure: Structure, parameters: Sequence[str], minimiser: Names, maximiser: Names, groups: Groups
) -> Symbolic:
    teams = teams_of(groups)
    formulas = parse_formula(text, structure, parameters, minimiser, maximiser, teams)
    variables = (*formulas.minimiser, *formulas.maximiser)
    _check_size(len(variables))
    if structure == "field":
        _check_field(formulas, variables)
    else:
        check_losses(formulas, structure, len(teams))
    players = players_of([len(team) for team in teams or (formulas.minimiser, formulas.maximiser)])
    return Symbolic(tuple(formulas.trees), structure, variables, players, tuple(parameters))


def teams_of(groups: Groups) -> list[list[str]]:
    """Each player's variables, if they are given so."""
    if groups is None:
        return []
    teams = [_names(group) or [] for group in (groups.split(";") if isinstance(groups, str) else groups)]
    if not (teams and all(teams)):
        raise InputError('Each player needs a variable, as in --players "q1; q2; a, b".')
    return teams


def _check_field(formulas: Formulas, variables: Sequence[str]) -> None:
    if len(formulas.trees) != len(variables):
        raise InputError(
            f"The field has {len(formulas.trees)} components for {len(variables)} variables ({', '.join(variables)}). "
            f"Separate components with ;, and name all the variables with --min and --max.{_unused(formulas)}"
        )
    for heading in formulas.headings:
        rate = re.fullmatch(r"d(\w+?)(?:_?dt)?|(\w+?)_?(?:dot|prime|new|next)", heading)
        if rate and (rate[1] or rate[2]) in variables:
            raise InputError(
                f"{heading} looks like a rate of change or an update, but a field is F in ż = −F. Give F's components."
            )


def check_losses(formulas: Formulas, structure: Structure, teams: int) -> None:
    if teams and structure == "losses":
        if len(formulas.trees) != teams:
            raise InputError(
                f"Found {len(formulas.trees)} losses for {teams} players. Separate the losses with ;, and the players "
                f"with ; too.{_unused(formulas)}"
            )
        return
    if teams not in (0, 2):
        raise InputError("An objective has two players. Give each player a loss of its own, with --as losses.")
    if len(formulas.trees) != (1 if structure == "objective" else 2):
        raise InputError(
            f"Found {len(formulas.trees)} formulas separated by ;. An objective is one formula, --as losses "
            f"takes two (or one for each of --players), and --as field one for each variable.{_unused(formulas)}"
        )
    for variables, player, option, letter in (
        (formulas.minimiser, "minimiser", "--min", "x"),
        (formulas.maximiser, "maximiser", "--max", "y"),
    ):
        if not variables:
            raise InputError(
                f"The {player} has no variable. Call its variables {letter}, {letter}1, {letter}2…, "
                f"or name them with {option}. For a single player, give the gradient with --as field."
            )


def _unused(formulas: Formulas) -> str:
    """The end of a message about the wrong number of formulas."""
    names = [heading for heading in formulas.headings if heading]
    if not names:
        return ""
    return (
        f" A named statement is a formula if no other uses it, as with {', '.join(names[:10])}, "
        "and it ends with its line unless a sign joins it to the next."
    )


def numbered(letter: str, count: int) -> list[str]:
    return [letter] if count == 1 else [f"{letter}{i + 1}" for i in range(count)]


def read_function(function: Callable[..., Any], x: Floats, y: Floats, params: Mapping[str, float]) -> Symbolic:
    _check_size(x.size + y.size)
    first, second = numbered("x", x.size), numbered("y", y.size)
    try:
        value = function(
            tracing.symbols([symbol(name) for name in first], x.shape),
            tracing.symbols([symbol(name) for name in second], y.shape),
            **{name: tracing.Traced(symbol(canonical(name))) for name in params},
        )
        trees = tuple(tracing.tree(v) for v in (value if isinstance(value, tuple | list) else [value]))
    except Exception as error:
        raise InputError(
            f"The function can't be traced: {error.__cause__ or error}. It must return one number, or two "
            "losses, by NumPy arithmetic; Game.from_jax takes anything that JAX can differentiate."
        ) from error
    if len(trees) not in (1, 2):
        raise InputError(f"The function returns {len(trees)} values. Return one objective, or two losses.")
    structure: Structure = "objective" if len(trees) == 1 else "losses"
    source = Symbolic(
        trees, structure, tuple(first + second), two_players(x.size, y.size), tuple(map(canonical, params))
    )

    def flat(z: Floats) -> Any:
        return function(z[: x.size].reshape(x.shape)[()], z[x.size :].reshape(y.shape)[()], **params)

    _compare(source, flat, np.r_[x.ravel(), y.ravel()], params)
    return source


def _compare(source: Symbolic, function: Callable[[Floats], Any], start: Floats, params: Mapping[str, float]) -> None:
    """A function that draws random numbers or looks at types traces to something else: refuse it."""
    names = source.variables + source.parameters
    traced = GRAPH.compile(
        lambda v: GRAPH.concat(lower(source.trees, {name: v[i] for i, name in enumerate(names)})), len(names)
    )
    random = np.random.default_rng(0)
    for spread in (0, 0.01, 0.1, 1, 1, 3):
        z = start + spread * random.normal(size=start.size)
        with np.errstate(all="ignore"):
            expected = np.ravel(np.asarray(function(z), dtype=float))
        found = traced(np.r_[z, list(params.values())])
        if np.isfinite(expected).all() and not np.allclose(found, expected, rtol=1e-7, atol=1e-10):
            raise InputError(
                f"The function gives {expected} at a point where its trace gives {found}. "
                "It must give the same value on every call, and depend on its arguments only through arithmetic."
            )
