from collections.abc import Iterator

from ...analysis.bifurcate import Bifurcations
from ...analysis.events import Bifurcation, merged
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
    yield f"{count(len(found), 'bifurcation')} {within}{':' if found else '.'}".replace(
        "0 bifurcations", "No bifurcation", not found
    )
    for event in [e for e in found if e.stable_side or e.type == "fold"][:8]:
        yield "- " + _event(event, span.name)


def _event(event: Bifurcation, name: str) -> str:
    if event.type == "fold":
        return f"{who(event.method, event.model)} has a fold at {name} = {num(event.value, 10)}, where two points meet."
    other = "below" if event.stable_side == "above" else "above"
    orbit = "period-2 orbit" if event.type == "flip" else "cycle"
    what = {
        "supercritical": f"; just {other}, it settles on a small {orbit}",
        "subcritical": f", inside a repelling {orbit} that closes in there",
    }.get(event.criticality or "", "")
    return (
        f"{who(event.method, event.model)} is attracted {event.stable_side} the {NAMES[event.type]} point "
        f"{name} = {num(event.value, 10)}{what}."
    )


def rows(result: Bifurcations) -> list[list[str]]:
    header = ["method", "model", "type", result.vary.name, "point", "frequency", "Lyapunov", "criticality"]
    return [header] + [
        [
            e.method,
            e.model,
            e.type + (f" ×{e.multiplicity}" if e.multiplicity > 1 else ""),
            num(e.value, 10),
            point(e.point, 6),
            num(e.frequency, 9),
            num(e.lyapunov, 8),
            e.criticality or "-",
        ]
        for e in result.bifurcations
    ]


def _stable(result: Bifurcations) -> Iterator[str]:
    for key in dict.fromkeys((t.method, t.model) for t in result.branches):
        stretches = [pair for t in result.branches if (t.method, t.model) == key for pair in t.stable]
        span, union = result.vary, merged(stretches, 1e-7 * (result.vary.high - result.vary.low))
        found = f"one for {span.name} in {intervals(union)}" if union else "none"
        yield f"Of the points followed, {who(*key)} is attracted to {found}."


def _notes(result: Bifurcations) -> Iterator[str]:
    return (f"At {result.vary.name} = {num(e.value)}, {e.note}." for e in result.bifurcations if e.note)
