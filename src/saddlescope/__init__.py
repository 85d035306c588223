"""Will a minimax method converge, cycle or diverge, why, and what to change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import methods as methods
    from .analysis.analyze import analyze as analyze
    from .analysis.basins import basins as basins
    from .analysis.bifurcate import bifurcate as bifurcate
    from .analysis.certify import certify as certify
    from .analysis.cloud import cloud as cloud
    from .analysis.cycles import cycles as cycles
    from .analysis.diagnose import diagnose as diagnose
    from .analysis.monitor import Monitor as Monitor
    from .analysis.ode import ode as ode
    from .analysis.paper import paper as paper
    from .analysis.phase import phase as phase
    from .analysis.report import report as report
    from .analysis.run import run as run
    from .errors import InputError as InputError
    from .games.game import Game as Game
    from .methods.contract import Oracle as Oracle
    from .methods.contract import method as method
    from .views.store import load as load

__version__ = "0.1.0"

_VERBS = "analyze basins bifurcate certify cloud cycles diagnose ode paper phase report run"
# Each name is imported when it is first used, so that importing the package costs nothing.
_HOMES = {
    "Game": "games.game",
    "InputError": "errors",
    "Monitor": "analysis.monitor",
    "Oracle": "methods.contract",
    "method": "methods.contract",
    "load": "views.store",
    **{verb: f"analysis.{verb}" for verb in _VERBS.split()},
}
__all__ = ["methods", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "methods":
        return import_module(".methods", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
