from collections.abc import Iterator

import numpy as np

from ...closed_orbits.endings import Landmark
from ...closed_orbits.loops import Cycle
from ...verbs.cycles import Cycles
from ..words import count, echo, listed, num, page, sentence, table
from .bifurcate import NAMES, who
from .run import extent

STABILITY = {True: "attracting", False: "unstable", None: "critical"}
_LANDMARKS = {"range": "the end of the range"} | {kind: f"a {name} point" for kind, name in NAMES.items()}
_EVENTS = {
    "fold": "turns back at a fold of cycles",
    "flip": "doubles its period",
    "torus": "sheds a torus",
    "branch-point": "meets another branch",
}


def text(result: Cycles) -> str:
    varied = [result.vary.name] if result.vary else []
    return page(
        map(sentence, headline(result)),
        table(rows(result), "") if result.cycles else "",
        map(sentence, result.notes),
        echo(result.problem, result.settings, result.box, varied),
    )


def headline(result: Cycles) -> Iterator[str]:
    if not result.cycles:
        yield "No cycle was found."
    for key in dict.fromkeys((c.method, c.model) for c in result.cycles if not result.vary):
        own = [c for c in result.cycles if (c.method, c.model) == key]
        shown = [f"{STABILITY[c.attracting]} ({extent(c)})" for c in own[:4]]
        if len(own) > len(shown):
            shown.append("more below")
        yield f"{who(*key)} has {count(len(own), 'cycle')}: {listed(shown)}."
    if result.vary and any(c.branch is None for c in result.cycles):
        yield "Cycles with corners, and long periodic orbits, are listed only where a run met them."
    for branch in result.branches:
        assert result.vary is not None
        name = result.vary.name
        events = map(_event, branch.events)
        start, end = (_landmark(mark, name) for mark in (branch.start, branch.end))
        owner = who(branch.method, branch.model)
        yield f"Branch {branch.branch}, of {owner}, begins at {start}{''.join(events)} and ends at {end}."


def _event(mark: Landmark) -> str:
    if mark.type not in _EVENTS:
        return f", changes stability {mark.reason or f'at {num(mark.value, 8)}'}"
    return f", {_EVENTS[mark.type]} at {num(mark.value, 8)}{f' ({mark.reason})' if mark.reason else ''}"


def _landmark(mark: Landmark, name: str) -> str:
    what = _LANDMARKS.get(mark.type, mark.type)
    return f"{name} = {num(mark.value, 8)} ({what}{f': {mark.reason}' if mark.reason else ''})"


def _some(cycles: list[Cycle]) -> Iterator[Cycle]:
    """A few from each branch; --json has them all."""
    for branch in dict.fromkeys(c.branch for c in cycles):
        own = [c for c in cycles if c.branch == branch]
        picks = np.linspace(0, len(own) - 1, len(own) if branch is None else 7).round()
        yield from (c for i, c in enumerate(own) if i in picks or c.attracting is None)


def rows(result: Cycles) -> list[list[str]]:
    header = ["method", "model", "stability", "radius", "steps per turn", "period", "rate", "residual"]
    return [["branch", result.vary.name, *header] if result.vary else header] + [
        [
            *([num(c.branch), num(c.value)] if result.vary else []),
            *(c.method, c.model, STABILITY[c.attracting], " to ".join(dict.fromkeys(num(r, 7) for r in c.radius))),
            *(num(c.steps_per_turn, 9), num(c.period, 9), num(c.rate, 5), num(c.residual, 1)),
        ]
        for c in _some(result.cycles)
    ]
