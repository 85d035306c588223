"""Results as Matplotlib figures. Each verb's view is in the module of that name."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from ...verbs.result import Result
from ..files import PICTURES, whole_file, writable
from .style import STYLE


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(STYLE), np.errstate(all="ignore"):
        yield


def plot(result: Result, path: str | Path | None = None) -> Figure:
    target = None if path is None else writable(path, PICTURES)
    with styled():
        figure: Figure = import_module(f".{result.verb}", __name__).plot(result)
        if target:
            with whole_file(target) as partial:
                figure.savefig(partial)
    return figure
