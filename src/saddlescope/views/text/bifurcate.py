from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ...bifurcations.events import Bifurcation, merged
from ...verbs.bifurcate import Bifurcations
from ..words import count, echo, intervals, num, page, point, sentence, table

NAMES = {
    "hopf": "Hopf",
    "neimark-sacker": "Neimark-Sacker",
    "flip": "flip",
    "fold": "fold",
    "branch-point": "branch",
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
    yield f"{count(len(found), 'bifurcation')} {within}:" if found else f"No bifurcation {within}."
    several = len({track.branch for track in result.branches}) > 1
    for event in [e for e in found if e.stable_side or e.type == "fold"][:8]:
        yield "- " + _event(event, span.name, several)
    for key, union in _attracting(result).items():
        for edge in [e for ends in union for e in ends if result.problem.bounds and 1e-4 < span.place(e) < 1 - 1e-4]:
            if not any(
                (e.method, e.model) == key and abs(span.place(e.value) - span.place(edge)) < 1e-4 for e in found
            ):
                yield f"- Yet {who(*key)} gains or loses its attracting point near {span.name} = {num(edge, 4)}."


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
    where = f" to {point(event.point, 4)}" * several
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


def _attracting(result: Bifurcations) -> dict[tuple[str, str], list[tuple[float, float]]]:
    stretches = defaultdict[tuple[str, str], list[tuple[float, float]]](list)
    for track in result.branches:
        stretches[track.method, track.model] += track.stable
    return {key: merged(own, 1e-7 * (result.vary.high - result.vary.low)) for key, own in stretches.items()}


def _stable(result: Bifurcations) -> Iterator[str]:
    for key, union in _attracting(result).items():
        found = f"one for {result.vary.name} in {intervals(union)}" if union else "none"
        yield f"Of the points followed, {who(*key)} is attracted to {found}."


def _notes(result: Bifurcations) -> Iterator[str]:
    return (f"At {result.vary.name} = {num(e.value)}, {e.note}." for e in result.bifurcations if e.note)
