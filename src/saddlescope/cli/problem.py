"""The game and the methods that the options describe."""

import re
import runpy
import sys
from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import InputError, suggest
from ..expressions.parser import constant, free_names
from ..expressions.tree import nodes
from ..games.catalog import CATALOG
from ..games.game import Game
from ..methods.contract import Method, Rule, method
from ..methods.names import built_in, parse_methods
from . import values


@cache
def _module(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    sys.path.insert(0, str(path.resolve().parent))  # as Python does for a script
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} failed to load: {type(error).__name__}: {error}") from error


def load(reference: str) -> Any:
    """What `file.py:name` names."""
    file, _, name = reference.strip().rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"Say what to take from the file, as in {reference.strip()}:name.")
    module = _module(Path(file).expanduser())
    if name not in module:
        raise InputError(f"{file} has no {name}. {suggest(name, (n for n in module if not n.startswith('_')))}")
    return module[name]


def _is_file(text: str) -> bool:
    return bool(re.search(r"\.py(:\w*)?\s*$", text))


def varied(options: Namespace) -> dict[str, tuple[float, float]]:
    given = values.assignments(getattr(options, "vary", None), "--vary", "alpha=100:200")
    return {name: values.span(text, f"--vary {name}") for name, text in given.items()}


def game_of(options: Namespace) -> Game:
    text = (options.problem or "").strip()
    if not text:
        raise InputError(f"Give a formula, a catalog name or file.py:name, as in: saddlescope {options.verb} 'x*y'")
    given = values.assignments(options.set, "--set", "alpha=100")
    params = {name: constant(value, f"The value of {name}") for name, value in given.items()}
    entry = re.sub(r"[ _]", "-", text.lower())
    if options.data and entry not in CATALOG:
        raise InputError("Only gan-one-layer takes --data. Give a JAX game its data in Game.from_jax.")
    if entry in CATALOG or _is_file(text):
        if options.min or options.max or options.structure:
            raise InputError("--min, --max and --as describe a formula. This game already has its variables.")
        game = load(text) if _is_file(text) else Game.from_catalog(entry, options.data)
        if not isinstance(game, Game):
            raise InputError(f"{text} is not a Game. Build one in that file, with Game.from_function for instance.")
        game = game.with_params(params)
    else:
        game = _from_formula(text, params, options)
    bounds = values.assignments(values.as_ranges(options.bounds), "--bounds", "y=0:inf")
    return game.with_bounds({name: values.span(span, f"--bounds {name}", True) for name, span in bounds.items()})


def _from_formula(text: str, params: dict[str, float], options: Namespace) -> Game:
    build = {"losses": Game.from_losses, "field": Game.from_field}.get(options.structure, Game.from_formula)
    # What is varied needs no value of its own, and nor does a parameter that is only printed.
    implied = {name.removeprefix("game."): low for name, (low, _) in varied(options).items()}
    if options.verb == "ode" and not options.plot:
        implied = dict.fromkeys(free_names(text, f"{options.min or ''} {options.max or ''}", params), 1.0)
    implied = {name: value for name, value in implied.items() if "." not in name}
    try:
        game = build(text, implied | params, min=options.min, max=options.max)
    except InputError:
        if re.fullmatch(r"[a-z]{3,}(-[a-z0-9]+)*", text) and "Did you" in (hint := suggest(text, CATALOG)):
            raise InputError(f"{text} is not in the catalog, nor a formula. {hint}") from None
        raise
    assert game.symbolic is not None
    used = {node.value for node in nodes(game.symbolic.written) if node.op == "symbol"}
    if unused := [name for name in params if name not in used]:
        raise InputError(
            f"--set {unused[0]}: the formula has no such parameter. The step is set with --step, "
            "and a method's option as in --method 'momentum(beta=0.5)'."
        )
    if used >= implied.keys():
        return game
    return build(text, {n: v for n, v in game.params.items() if n in used}, min=options.min, max=options.max)


def _rule(name: str) -> Rule | Method:
    if not _is_file(name):
        return built_in(name)
    found = load(name)
    if isinstance(found, Game) or not (callable(found) or isinstance(found, Method)):
        raise InputError(f"{name} is not a method. Write a function of (game, z, step) that returns z⁺ − z.")
    return found if isinstance(found, Rule | Method) else method(found)


def methods_of(options: Namespace, game: Game | None) -> list[Method]:
    step, ratio = values.number(options.step, "The step"), values.number(options.ratio, "The ratio")
    stepping = step is not None or options.verb == "ode" or {"step", "s"} & varied(options).keys()
    default = (game and game.defaults.method) or ("gda,agda,egm" if stepping else "flow")
    return parse_methods(",".join(options.method or [default]), step, ratio, _rule)
