from collections.abc import Iterator

from ...advice.remedies import Remedy
from ...verbs.analyze import Analysis, Point
from ...verbs.verdicts import MethodVerdict
from ..words import count, distinct, echo, intervals, listed, near_one, num, pace, page, point, sentence, table

_CAUSES = {
    "overshoot": "the step overshoots",
    "rotation": "the step turns rotation into an outward spiral",
    "negative curvature": "the gradient flow itself moves away",
}
_KINDS = {
    "nash": "a strict local Nash point",
    "minimax": "a strict local minimax point",
    "degenerate": "degenerate",
}


def text(result: Analysis) -> str:
    return page(
        map(sentence, headline(result)),
        *(_point(p, name, result.order) for p, name in zip(result.points, names(result), strict=True)),
        map(sentence, [*_spurious(result), *result.notes]),
        echo(result.problem, result.settings, result.box),
    )


def names(result: Analysis) -> list[str]:
    return distinct([p.point for p in result.points], [p.errors for p in result.points])


def headline(result: Analysis) -> Iterator[str]:
    if not result.points:
        if result.complete:
            yield "There is no stationary point in the box."
        else:
            yield "No stationary point was found in the box, but there may be some."
        return
    places = names(result)
    for label, setting in result.settings.items():
        verdicts = [p.methods[label] for p in result.points]
        if len(verdicts) == 1:
            yield _single(label, places[0], verdicts[0], setting.step is None)
        else:
            yield _several(label, places, verdicts)
    if result.searched and not any(p.in_box for p in result.points):
        yield "The box itself holds no point." if result.complete else "None was found in the box itself."
    if result.searched and not result.complete:
        yield "There may be more points than are listed."


def _several(label: str, places: list[str], verdicts: list[MethodVerdict]) -> str:
    attracting = [place for place, v in zip(places, verdicts, strict=True) if v.verdict == "attracting"]
    where = f": {listed(attracting)}" if 0 < len(attracting) <= 4 else ""
    rest = [f"{n} {kind}" for kind in ("neutral", "undecided") if (n := sum(v.verdict == kind for v in verdicts))]
    others = f" Of the rest, {listed(rest)}." if rest else ""
    return f"{label} is attracted to {len(attracting) or 'none'} of {count(len(verdicts), 'point')}{where}.{others}"


def _single(label: str, where: str, v: MethodVerdict, flow: bool) -> str:
    speed = pace(v.rate, "time units" if flow else "steps")
    if v.power is not None:
        speed = f"going like k^{num(v.power)}"
    if v.verdict == "attracting":
        return f"{label} converges to {where} from nearby{f', its distance {speed}' if speed else ''}."
    if v.reason and v.reason.code == "drawn-to-continuum":
        speed = pace(v.transverse_rate, "time units" if flow else "steps")
        distance = f", its distance from that set {speed}" if speed else ""
        return f"{label} converges from nearby to the continuum of solutions through {where}{distance}."
    if v.verdict == "unstable":
        why = v.reason or _CAUSES.get(v.cause or "", "")
        return f"{label} is repelled by {where}{f', its distance {speed}' if speed and not v.reason else ''}: {why}."
    state = (
        "is undecided at"
        if v.verdict == "undecided"
        else "is neutral at"
        if v.reason
        else "neither approaches nor leaves"
    )
    return f"{label} {state} {where}{f': {v.reason}' if v.reason else ''}."


def rows(p: Point, order: int) -> list[list[str]]:
    """The three answers side by side, with a header."""
    header = [
        "method",
        "verdict",
        "spectral radius",
        f"ODE (order {order})",
        "condition (margin)",
        "stable steps",
    ]
    return [header] + [
        [
            label,
            v.verdict,
            near_one(v.spectral_radius),
            f"{v.ode_verdict or '-'}"
            + (f" ({num(v.ode_rate, 4)})" if v.ode_verdict in ("attracting", "unstable") else ""),
            f"{v.condition or '-'}" + (f" ({num(v.condition_margin, 4)})" if v.condition_margin is not None else ""),
            intervals(v.stable_steps),
        ]
        for label, v in p.methods.items()
    ]


def title(p: Point, name: str) -> str:
    held = f"on the bound of {listed(p.active[:8])}" if p.active else ""
    about = "; ".join(filter(None, [_KINDS.get(p.kind or ""), p.note, held, "" if p.in_box else "beyond the box"]))
    return f"Point {name}{f': {about}' if about else ''}"


def remarks(p: Point) -> Iterator[str]:
    for label, v in p.methods.items():
        if v.reason and v.reason != p.note:
            yield f"{label} is {v.verdict}: {v.reason}."
        yield from (f"{label}: {note}" for note in v.notes)
        if v.transverse_radius is not None:
            steps = (
                "" if v.transverse_steps is None else f"; steps that converge to it: {intervals(v.transverse_steps)}"
            )
            yield f"{label}: across the continuum the spectral radius is {near_one(v.transverse_radius)}{steps}."
        if v.ode_agrees is not None and v.ode_agrees != [(0, float("inf"))]:
            yield f"{label}: the ODE's verdict is right for steps in {intervals(v.ode_agrees)}."
        if v.fastest_step:
            radius = near_one(v.fastest_radius)
            yield f"{label}: the fastest step is {_fastest(v)} (spectral radius {radius})."
        if v.remedies:
            yield f"{label} attracts with {', or '.join(map(_remedy, v.remedies))}."
    others = {v.alternatives[0]: v.alternatives for v in p.methods.values() if v.alternatives}
    for names in list(others.values())[:1]:
        yield f"At the same step, the point attracts {listed(names)}."


def _fastest(v: MethodVerdict) -> str:
    """It can lie very near the end of the stable steps, and must not be rounded past it."""
    step = v.fastest_step or 0.0
    room = min(abs(end - step) for ends in v.stable_steps or [] for end in ends)
    return next(text for digits in range(4, 18) if abs(float(text := num(step, digits)) - step) <= room / 10)


def _remedy(remedy: Remedy) -> str:
    name = {"regularisation": "an L2 penalty of"}.get(remedy.change, remedy.change)
    moved = f"; the point is then {point(remedy.point, 4)}" if remedy.change == "regularisation" else ""
    side = "above" if remedy.value > remedy.threshold else "below"
    return f"{name} {num(remedy.value, 12)} (it turns {side} {num(remedy.threshold)}{moved})"


def _point(p: Point, name: str, order: int) -> str:
    return "\n".join([sentence(title(p, name)), table(rows(p, order)), *(sentence(line, "  ") for line in remarks(p))])


def _spurious(result: Analysis) -> Iterator[str]:
    for label, models in result.spurious.items():
        for model, points in models.items():
            if points and not (result.problem.sets and model == "ode" and models["map"]):
                who = label if model == "map" or result.settings[label].step is None else f"The ODE of {label}"
                where = listed([point(z, 5) for z in points[:4]] + [f"{len(points) - 4} more"] * (len(points) > 4))
                why = "on faces that it can't leave; they are not solutions" if result.problem.sets else "where F ≠ 0"
                yield f"{who} also rests at {where}, {why}."
