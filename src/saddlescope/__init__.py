"""Will a minimax method converge, cycle or diverge, why, and what to change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .verbs import VERBS as _VERBS

if TYPE_CHECKING:  # A test holds these to `__all__`.
    from . import methods as methods
    from .errors import InputError as InputError
    from .games.game import Game as Game
    from .methods.contract import Oracle as Oracle
    from .methods.contract import method as method
    from .training.pytorch.optimisers import add_lookahead as add_lookahead
    from .training.pytorch.optimisers import add_optimism as add_optimism
    from .verbs.analyze import analyze as analyze
    from .verbs.basins import basins as basins
    from .verbs.bifurcate import bifurcate as bifurcate
    from .verbs.catalog import catalog as catalog
    from .verbs.certify import certify as certify
    from .verbs.cloud import cloud as cloud
    from .verbs.cycles import cycles as cycles
    from .verbs.diagnose import diagnose as diagnose
    from .verbs.monitor import Monitor as Monitor
    from .verbs.ode import ode as ode
    from .verbs.paper import paper as paper
    from .verbs.phase import phase as phase
    from .verbs.report import report as report
    from .verbs.run import run as run
    from .views.store import load as load

__version__ = "0.1.0"

# Each name is imported when it is first used, so that importing the package costs nothing.
_HOMES = {
    "Game": "games.game",
    "InputError": "errors",
    "Monitor": "verbs.monitor",
    "Oracle": "methods.contract",
    "method": "methods.contract",
    "load": "views.store",
    **{verb: f"verbs.{verb}" for verb in _VERBS},
}
__all__ = ["methods", *_HOMES]
# These import PyTorch, so `import *` leaves them out.
_HOMES |= dict.fromkeys(["add_lookahead", "add_optimism"], "training.pytorch.optimisers")


def __getattr__(name: str) -> Any:
    if name == "methods":
        return import_module(".methods", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
