"""Results for the terminal, answer first. Each verb's view is in the module of that name."""

from importlib import import_module

from ...verbs.result import Result


def text(result: Result) -> str:
    view = import_module(f".{result.verb}", __name__)
    return view.text(result)
