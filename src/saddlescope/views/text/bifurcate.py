from collections.abc import Iterator

import numpy as np

from ...bifurcations.events import Bifurcation
from ...verbs.bifurcate import Bifurcations
from ..words import count, echo, intervals, num, page, point, sentence, table

NAMES = {
    "hopf": "Hopf",
    "neimark-sacker": "Neimark-Sacker",
    "flip": "flip",
    "fold": "fold",
    "branch-point": "branch",
    "boundary": "boundary",
}


def text(result: Bifurcations) -> str:
    return page(
        map(sentence, headline(result)),
        table(rows(result), "") if result.bifurcations else "",
        map(sentence, [*_stable(result), *dict.fromkeys(_notes(result)), *result.notes]),
        echo(result.problem, result.settings, result.box, [result.vary.name]),
    )


def who(method: str, model: str) -> str:
    return method if model == "map" or method == "flow" else f"{method}'s ODE"


def headline(result: Bifurcations) -> Iterator[str]:
    span, found = result.vary, result.bifurcations
    within = f"for {span.name} from {num(span.low)} to {num(span.high)}"
    if found:
        yield f"{count(len(found), 'bifurcation')} {within}:"
    elif result.complete and not any(own.edges for own in result.attracting):
        yield f"No bifurcation in the box {within}."
    else:
        yield f"No bifurcation was found {within}."
    several = len({track.branch for track in result.branches}) > 1
    for event in [e for e in found if e.stable_side or e.type == "fold"][:8]:
        yield "- " + _event(event, span.name, several)
    for own in result.attracting:
        owner = who(own.method, own.model)
        for edge in own.edges:
            yield f"- Near {span.name} = {num(edge, 4)}, the point that attracts {owner} is lost, or can't be followed."
    if result.reason:
        yield result.reason


def _value(event: Bifurcation) -> str:
    """With no more digits than its bracket supports."""
    width = event.bracket[1] - event.bracket[0]
    return num(
        event.value, int(np.clip(2 + np.log10(abs(event.value) / width), 1, 10)) if width and event.value else 10
    )


def _event(event: Bifurcation, name: str, several: bool) -> str:
    if event.type == "fold":
        return f"{who(event.method, event.model)} has a fold at {name} = {_value(event)}, where two points meet."
    other = "below" if event.stable_side == "above" else "above"
    orbit = "period-2 orbit" if event.type == "flip" else "cycle"
    what = {
        "supercritical": f"; just {other}, it settles on a small {orbit}",
        "subcritical": f", inside a repelling {orbit} that closes in there",
    }.get(event.criticality or "", "")
    where = f" to {point(event.point, 4)}" if several else ""
    return (
        f"{who(event.method, event.model)} is attracted{where} {event.stable_side} the {NAMES[event.type]} point "
        f"{name} = {_value(event)}{what}."
    )


def rows(result: Bifurcations) -> list[list[str]]:
    header = ["method", "model", "type", result.vary.name, "point", "frequency", "Lyapunov", "criticality"]
    return [header] + [
        [
            e.method,
            e.model,
            e.type + (f" ×{e.multiplicity}" if e.multiplicity > 1 else ""),
            _value(e),
            point(e.point, 6),
            num(e.frequency, 9),
            num(e.lyapunov, 8),
            e.criticality or "-",
        ]
        for e in result.bifurcations
    ]


def _stable(result: Bifurcations) -> Iterator[str]:
    if result.complete and result.branches:
        yield "These are all the branches in the box."
    for own in result.attracting:
        found = f"one for {result.vary.name} in {intervals(own.stable)}" if own.stable else "none"
        yield f"Of the points followed, {who(own.method, own.model)} is attracted to {found}."


def _notes(result: Bifurcations) -> Iterator[str]:
    return (f"At {result.vary.name} = {num(e.value)}, {e.note}." for e in result.bifurcations if e.note)
