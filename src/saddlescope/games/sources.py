"""Reading a game's trees from what the user wrote: a formula or a NumPy function."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..engines.graph import GRAPH
from ..errors import InputError
from ..expressions import tracing
from ..expressions.lowering import lower
from ..expressions.parser import parse
from ..expressions.tokens import canonical
from ..expressions.tree import nodes, symbol
from ..numerics.arrays import Floats
from .symbolic import Structure, Symbolic

MAX_VARIABLES = 100
MAX_PARAMETERS = 5000
Names = str | Sequence[str] | None


def check_name(name: str) -> str:
    plain = canonical(str(name))
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", plain):
        raise InputError(f"{name!r} is not a name. Begin with a letter, then use letters, digits and _.")
    return plain


def _names(given: Names) -> list[str] | None:
    if given is None:
        return None
    return [check_name(n) for n in (given.replace(",", " ").split() if isinstance(given, str) else given)]


def _check_size(count: int) -> None:
    if count > MAX_VARIABLES:
        raise InputError(f"The game has {count:,} variables and the limit is {MAX_VARIABLES}. Use Game.from_jax.")


def read_formula(
    text: str, structure: Structure, parameters: Sequence[str], minimiser: Names, maximiser: Names
) -> Symbolic:
    if len(parameters) > MAX_PARAMETERS:
        raise InputError(f"The game has {len(parameters):,} parameters and the limit is {MAX_PARAMETERS:,}.")
    known = set(parameters)
    players = {"x": _names(minimiser), "y": _names(maximiser)}
    named = [name for names in players.values() for name in names or ()]
    _check_size(len(named))
    for name in named:
        if named.count(name) > 1 or name in known:
            raise InputError(f"{name} is given twice among the variables and parameters. Give it one role.")

    def by_default(name: str) -> bool:
        default = re.fullmatch(r"[xy][0-9]*", name) and players[name[0]] is None
        return bool(default) and name not in named and name not in known

    trees = parse(text, known, lambda name: name in named or by_default(name))
    used = {node.value for node in nodes(trees) if node.op == "symbol"}
    defaults = sorted(filter(by_default, used), key=lambda name: (int(name[1:] or -1), name))
    x, y = (names if names is not None else [n for n in defaults if n[0] == p] for p, names in players.items())
    _check_size(len(x + y))
    if structure == "field":
        if len(trees) != len(x + y):
            raise InputError(
                f"The field has {len(trees)} components for {len(x + y)} variables ({', '.join(x + y)}). "
                "Separate components with ;, and name all the variables with --min and --max."
            )
    elif len(trees) != (1 if structure == "objective" else 2):
        raise InputError(
            f"Found {len(trees)} formulas separated by ;. An objective is one formula, --as losses "
            "takes two, and --as field one for each variable."
        )
    elif not x or not y:
        player, option, letter = ("minimiser", "--min", "x") if not x else ("maximiser", "--max", "y")
        raise InputError(
            f"The {player} has no variable. Call its variables {letter}, {letter}1, {letter}2…, "
            f"or name them with {option}. For a single player, give the gradient with --as field."
        )
    return Symbolic(tuple(trees), structure, tuple(x + y), len(x), tuple(parameters))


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
    source = Symbolic(trees, structure, tuple(first + second), x.size, tuple(map(canonical, params)))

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
