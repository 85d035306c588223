"""The command's grammar: its verbs, its options, and their help."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from ..errors import InputError, suggest

_OPTIONS: dict[str, dict[str, Any]] = {
    "--set": {"metavar": "NAME=VALUE", "action": "append", "help": "a parameter's value; repeatable"},
    "--min": {"metavar": "NAMES", "help": "the minimiser's variables; by default x, x1, x2…"},
    "--max": {"metavar": "NAMES", "help": "the maximiser's variables; by default y, y1, y2…"},
    "--as": {
        "dest": "structure",
        "choices": ["objective", "losses", "field"],
        "help": "PROBLEM is two losses, or the components of F (dz/dt = -F), separated by ;",
    },
    "--bounds": {
        "metavar": "NAME=LOW:HIGH",
        "action": "append",
        "help": "a constraint, kept by projection; repeatable",
    },
    "--data": {
        "help": "for gan-one-layer: cifar10, gaussian:1,2,3, a .npy or .npz file, or CIFAR-10's archive or folder"
    },
    "--method": {
        "action": "append",
        "help": "one or several, as in gda,egplus(damping=0.5); flow; file.py:name",
    },
    "--step": {"help": "the step size"},
    "--ratio": {"help": "y's step divided by x's"},
    "--start": {"metavar": "A,B,…", "help": "where a run starts, or the guess for one stationary point"},
    "--box": {
        "metavar": "LOW:HIGH",
        "help": "the region searched or drawn: one range, or one for each variable",
    },
    "--order": {"help": "the order of the resolution ODE; 1 by default"},
    "--plot": {"metavar": "FILE", "help": "also save a PNG, SVG or PDF"},
    "--json": {"action": "store_true", "help": "print strict JSON alone"},
    "--vary": {
        "metavar": "NAME=LOW:HIGH",
        "action": "append",
        "help": "a parameter, step, ratio or a method's option",
    },
    "--norm": {"metavar": "ROW;ROW", "help": "the matrix P of the paper's condition, as in '2,0;0,1'"},
    "--steps": {"help": "take exactly this many steps"},
    "--budget": {"help": "the most steps to spend on deciding a fate"},
    "--ode": {"action": "store_true", "help": "run the resolution ODE as well"},
    "--model": {"choices": ["map", "ode"], "help": "only the method's own cycles, or only its ODE's"},
    "--resolution": {"metavar": "N", "help": "cells along each axis; for cycles, the least number across the range"},
    "--plane": {"metavar": "A,B", "help": "the two variables of the grid, which passes through --start"},
    "--samples": {"metavar": "N", "help": "a uniform sample of the box in place of a grid"},
    "--seed": {"help": "the seed of everything random; 0 by default"},
    "--scheduler": {"metavar": "ADDRESS", "help": "spread the runs over this Dask cluster"},
    "--out": {"metavar": "PATH", "help": "where to save the result"},
    "--batch": {"metavar": "N", "help": "the size of a minibatch"},
    "--accuracy": {"help": "the root-mean-square distance from the point that is wanted"},
    "--seconds": {"help": "the time allowed for the proofs"},
    "--latex": {"action": "store_true", "help": "print LaTeX"},
}
_SYNONYMS = dict.fromkeys(("--lr", "--learning-rate", "--eta", "--dt"), "--step") | {
    "--param": "--set",
    "--init": "--start",
}
_COMMON = tuple(_OPTIONS)[: tuple(_OPTIONS).index("--json") + 1]
_SWEEP = ("--resolution", "--budget", "--scheduler", "--out")
VERBS: dict[str, tuple[str, tuple[str, ...]]] = {
    "analyze": (
        "find the stationary points, and whether each method is attracted to them",
        (*_COMMON, "--norm"),
    ),
    "run": (
        "run a method from a start, and decide its fate",
        (*_COMMON, "--steps", "--budget", "--ode", "--batch", "--seed"),
    ),
    "bifurcate": ("find where stability changes as a parameter varies", (*_COMMON, "--vary")),
    "ode": ("print a method's resolution ODE; without PROBLEM, its general form", (*_COMMON, "--latex")),
    "cycles": ("find attracting and repelling cycles, or follow them", (*_COMMON, "--vary", "--model", "--resolution")),
    "basins": (
        "find the attractors, and which starts reach each",
        (*_COMMON, *_SWEEP, "--plane", "--samples", "--seed"),
    ),
    "phase": ("map the plane of two parameters", (*_COMMON, "--vary", *_SWEEP)),
    "certify": ("prove a region from which the method converges", (*_COMMON, "--seconds")),
    "cloud": (
        "predict how far minibatch noise keeps a run from the point",
        (*_COMMON, "--batch", "--accuracy", "--seed"),
    ),
    "report": ("write one page that explains a game", (*_COMMON, "--vary", "--out")),
    "paper": ("recompute the paper's figures and claims", ("--out", "--data", "--json")),
    "catalog": ("list the built-in games and methods", ("--json",)),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See {self.prog} --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="saddlescope", description="Will a minimax method converge, cycle or diverge?")
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for verb, (about, options) in VERBS.items():
        sub = verbs.add_parser(verb, help=about, description=about, allow_abbrev=False)
        if "--set" in options:
            sub.add_argument("problem", nargs="?", metavar="PROBLEM", help="a formula, a catalog name or file.py:name")
        for option in options:
            sub.add_argument(option, **_OPTIONS[option])
    return parser


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Formulas and values may begin with a minus sign, so they are told from options before argparse sees them."""
    verb, *rest = arguments or ["--help"]
    verb = {"analyse": "analyze", "help": "--help"}.get(verb, verb)
    if verb.startswith("-"):
        return _parser().parse_args([verb])
    if verb not in VERBS:
        raise InputError(f"There is no verb {verb[:40]!r}. {suggest(verb, VERBS)}")
    options, problem, words = [], [], iter(rest)
    for word in words:
        name, equals, value = word.partition("=")
        if word in ("-h", "--help"):
            options.append(word)
        elif not re.fullmatch(r"--[a-z][a-z-]+", name):
            problem += [word] if word != "--" else []
        elif name not in VERBS[verb][1]:
            meant = _SYNONYMS.get(name, name)
            raise InputError(f"{verb} has no option {name}. {suggest(meant, VERBS[verb][1])}")
        elif _OPTIONS[name].get("action") == "store_true":
            options.append(word)
        else:
            value = value if equals else next(words, "--")
            if value.startswith("--"):
                raise InputError(f"{name} needs a value.")
            if "action" not in _OPTIONS[name] and any(option.startswith(f"{name}=") for option in options):
                raise InputError(f"{name} is given twice. Give it once, with commas between several values.")
            options.append(f"{name}={value}")
    if len(problem) > 1:
        raise InputError(f"Unexpected {problem[1][:40]!r}. Put quotes round a formula, and round a value with spaces.")
    return _parser().parse_args([verb, *options, *(["--", *problem] if problem else [])])
