"""The entry point: exit status 0 for any answer, and 2 with one message for bad input."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from ..errors import InputError
from .options import parse


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        # Standard output is for the answer alone, whatever a user's own file prints.
        with redirect_stdout(sys.stderr):
            output, interrupted = _respond(options)
        print(output, flush=True)
        return 130 if interrupted else 0
    except InputError as error:
        print(f"saddlescope: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print(
            "saddlescope: There is not enough memory for this. Ask for fewer steps, starts or methods.", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _respond(options: Namespace) -> tuple[str, bool]:
    """The answer, after saving what was asked for, and whether Ctrl-C cut it short."""
    from ..views.files import PICTURES, folder_for, writable
    from .verbs import answer

    picture = getattr(options, "plot", None) and writable(options.plot, PICTURES)
    out = getattr(options, "out", None)
    if options.verb == "paper":
        out = out and folder_for(out)
    elif options.verb == "report":
        out = writable(out or "report.html", (".html", ".htm"))
    else:
        out = out and writable(out, (".npz",))
    result: Any = answer(options)
    if out:
        result.save(out)
        print(f"Saved {out}.")
    if picture:
        result.plot(picture)
    return _printed(result, options), getattr(result, "interrupted", False)


def _printed(result: Any, options: Namespace) -> str:
    if options.json:
        return json.dumps(result.to_dict(), allow_nan=False, indent=1)
    if getattr(options, "latex", False):
        from ..views.text.ode import as_latex

        return as_latex(result)
    return str(result)
