"""What is derived from the table of verbs, and what must agree with it."""

import ast
import inspect
import json
import logging
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import saddlescope as ss
from saddlescope.cli.grammar import parse
from saddlescope.cli.options import OPTIONS, offered
from saddlescope.verbs import VERBS

COMMANDS = [name for name, verb in VERBS.items() if verb.command]
ON_A_GAME = "set min max as bounds data method step ratio start box order plot json"
RELEASED = {
    "analyze": f"{ON_A_GAME} norm",
    "run": f"{ON_A_GAME} steps budget ode batch seed",
    "bifurcate": f"{ON_A_GAME} vary",
    "ode": f"{ON_A_GAME} latex",
    "cycles": f"{ON_A_GAME} vary model resolution",
    "basins": f"{ON_A_GAME} resolution budget scheduler out plane samples seed",
    "phase": f"{ON_A_GAME} vary resolution budget scheduler out",
    "certify": f"{ON_A_GAME} seconds",
    "cloud": f"{ON_A_GAME} batch accuracy seed",
    "report": f"{ON_A_GAME} vary out",
    "paper": "out data json",
    "catalog": "json",
}


def test_type_checkers_see_the_names_that_exist():
    (block,) = (node for node in ast.parse(Path(ss.__file__).read_text()).body if isinstance(node, ast.If))
    homes = {alias.asname: line.module for line in block.body for alias in line.names}
    assert homes == {"methods": None, **ss._HOMES}
    assert VERBS.keys() <= set(ss.__all__)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_verb_is_as_the_table_says(name):
    verb, function = VERBS[name], getattr(ss, name)
    problem = [] if verb.takes == "nothing" else ["game", "methods"]
    inspect.signature(function).bind(*problem, **dict.fromkeys(verb.keywords))
    returned = get_type_hints(function)["return"]
    results = get_args(returned) or [returned]
    assert all(hasattr(kind, "save") == bool(verb.saves) for kind in results)
    views = [import_module(f"saddlescope.views.text.{kind.__module__.rpartition('.')[2]}") for kind in results]
    assert any(hasattr(view, "as_latex") for view in views) == verb.latex


def test_every_option_belongs_to_a_verb():
    assert {name for verb in VERBS.values() for name in offered(verb)} == OPTIONS.keys()


@pytest.mark.parametrize("verb", RELEASED)
def test_released_options_are_still_accepted(verb):
    words = {"as": ["field"], "model": ["map"], "json": [], "ode": [], "latex": [], "verbose": []}
    flags = [*RELEASED[verb].split(), "verbose"]
    options = parse([verb, *(word for flag in flags for word in [f"--{flag}", *words.get(flag, ["1"])])])
    assert sum(getattr(options, name) is not None for name in OPTIONS) == len(flags)


def test_an_option_without_a_use_is_accepted_but_not_listed(cli, ask):
    assert ask("ode", "xy", "--box", "-1:1") == ask("ode", "xy")
    status, listing, _ = cli("ode", "--help")
    assert status == 0
    assert "--order" in listing
    assert "--box" not in listing


def test_an_order_asks_a_run_for_its_ode(ask):
    command = ["run", "x^2-y^2", "--method", "gda", "--step", 0.1, "--start", "1,1"]
    assert ask(*command)["runs"]["gda"]["ode"] is None
    assert ask(*command, "--order", 2)["runs"]["gda"]["ode"]["fate"] == "converges"


def test_help_loads_no_heavy_library():
    script = "import sys; from saddlescope.cli.main import main; main(['run', '-h']); sys.exit('numpy' in sys.modules)"
    assert b"--verbose" in subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout


@pytest.mark.slow
def test_verbose_logs_to_standard_error_and_only_for_that_call(cli):
    command = ["analyze", "xy", "--step", 0.1, "--json"]
    _, answer, log = cli(*command, "--verbose")
    assert "saddlescope.verbs.analyze: analyze begins" in log
    assert json.loads(answer)
    assert cli(*command) == (0, answer, "")
    assert logging.getLogger("saddlescope").level == logging.NOTSET
