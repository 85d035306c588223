"""Each verb's call into the library."""

from argparse import Namespace
from typing import Any

import saddlescope as ss

from ..analysis.result import Result
from . import values
from .problem import game_of, methods_of, varied


def answer(options: Namespace) -> Result:
    if options.verb == "catalog":
        from ..analysis.catalog import catalog

        return catalog()
    game = None if options.verb == "ode" and options.problem is None else game_of(options)
    start, box = values.numbers(options.start, "--start"), values.box(options.box)
    keywords: dict[str, Any] = {"start": start, "box": box}
    for name in ("order", "steps", "budget"):
        if (text := getattr(options, name, None)) is not None:
            keywords[name] = values.number(text, f"--{name}")
    if hasattr(options, "vary"):
        keywords["vary"] = varied(options) or None
    match options.verb:
        case "analyze":
            keywords["norm"] = values.matrix(options.norm, "--norm")
        case "run":
            keywords["ode"] = options.ode or "order" in keywords
        case "ode":
            del keywords["box"]
    return getattr(ss, options.verb)(game, methods_of(options, game), **keywords)
