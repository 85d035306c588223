"""A game and a method as a dynamical system: the method's own Map, or a Flow.

Both have a `motion`, the increment of a map or the velocity of a flow, on a state w that begins with z.
"""

from .base import NoSuchParameter, System, shared
from .flows import Flow
from .maps import Map, generic_game, stage
from .pairing import ode_of, primary

__all__ = ["Flow", "Map", "NoSuchParameter", "System", "generic_game", "ode_of", "primary", "shared", "stage"]
