"""Each verb's call into the library."""

from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import saddlescope as ss

from ..errors import InputError, require
from ..verbs.result import Result
from . import values
from .problem import game_of, methods_of, varied


def answer(options: Namespace) -> Result:
    if options.verb == "catalog":
        from ..verbs.catalog import catalog

        return catalog()
    if options.verb == "paper":
        return ss.paper(options.data)
    game = None if options.verb == "ode" and options.problem is None else game_of(options)
    start, box = values.numbers(options.start, "--start"), values.box(options.box)
    keywords: dict[str, Any] = {"start": start, "box": box}
    for name in ("order", "steps", "budget", "resolution", "samples", "seed", "seconds", "batch", "accuracy"):
        if (text := getattr(options, name, None)) is not None:
            keywords[name] = values.number(text, f"--{name}")
    keywords |= {name: getattr(options, name) for name in ("model", "plane") if hasattr(options, name)}
    if hasattr(options, "vary"):
        keywords["vary"] = varied(options) or None
    match options.verb:
        case "analyze":
            keywords["norm"] = values.matrix(options.norm, "--norm")
        case "run":
            keywords["ode"] = options.ode or "order" in keywords
        case "ode" | "cloud":
            del keywords["box"]
    if options.verb in ("basins", "cloud"):
        keywords.pop("order", None)
    methods = methods_of(options, game)
    with _cluster(getattr(options, "scheduler", None)) as client:
        return getattr(ss, options.verb)(game, methods, **keywords, **({"client": client} if client else {}))


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    with require("cluster"):
        from distributed import Client
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
