from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from ...proofs.regions import Region
from ...verbs.certify import Certificate
from ..words import count, echo, page, point, sentence, setting

_MOST = 12
_LIMITS = {
    "time": "The proof was still growing when its time ran out; --seconds gives more.",
    "box": "The region covers the whole box.",
    "obstacle": "The proof could not go further.",
}


def text(result: Certificate) -> str:
    return page(
        *(_method(result, label) for label in result.settings),
        _points(result),
        map(sentence, result.notes),
        echo(result.problem, result.settings, result.box),
    )


def at_most(value: float, digits: int = 6) -> str:
    """Rounded down, so that what is printed is still proved."""
    return f"{float(Context(digits, ROUND_FLOOR).plus(Decimal(value))):.{digits}g}"


def at_least(value: float, digits: int = 6) -> str:
    return f"{float(Context(digits, ROUND_CEILING).plus(Decimal(value))):.{digits}g}"


def _method(result: Certificate, label: str) -> list[str]:
    name, regions = setting(result.settings[label]), [r for r in result.regions if r.method == label]
    own = "map" if result.settings[label].step else "ode"
    lines = [] if regions else [f"No region of convergence is proved for {name}."]
    for region in regions[:_MOST]:
        claim = f"converges to {point(region.point)} from every start within {at_most(region.radius)} of it"
        lines += [sentence(f"Proved: {name} {claim}."), *(sentence(s, "  ") for s in _details(region))]
    more = [f"{count(len(regions) - _MOST, 'more region')} are in --json."] if len(regions) > _MOST else []
    for steps in [s for s in result.steps if s.method == label][:_MOST]:
        low = f"{at_least(steps.low, 7)} ≤" if steps.low else "0 <"
        more.append(f"Proved: {point(steps.point)} attracts at every step with {low} s ≤ {at_most(steps.high, 7)}.")
    more += [
        f"Proved: its order-{result.order} ODE converges to {point(r.point)} from within {at_most(r.radius)}; "
        f"near the point, {_rate(r)}."
        for r in [r for r in result.ode_regions if r.method == label][:_MOST]
    ]
    groups: dict[tuple[str, str], list[str]] = {}
    for entry in result.unproved:
        if entry.method == label:
            groups.setdefault((entry.model, entry.reason), []).append(point(entry.point, 4))
    for (model, reason), places in groups.items():
        where = ", ".join(places) if len(places) <= 3 else count(len(places), "point")
        more.append(f"No region{'' if model == own else ' for its ODE'} at {where}: {reason}.")
    return lines + [sentence(line, "  ") for line in more]


def _rate(region: Region) -> str:
    if region.model == "ode":
        return f"the distance falls like exp(−{at_most(region.rate, 4)} t) or faster"
    digits = min(15, 3 - int(np.log10(max(1 - region.rate, 1e-15))))
    return f"the distance falls like {at_least(region.rate, digits)}^k or faster in k steps"


def _details(region: Region) -> list[str]:
    size = len(region.point)
    lines = []
    if not np.allclose(region.matrix, np.eye(size)):
        rows = ", ".join(point(row, 4) for row in region.matrix)
        matrix = f"P ≈ ({rows}); --json has every digit" if size <= 4 else "P is in --json"
        lines.append(f"The whole region is (z − point)ᵀ P (z − point) ≤ {at_most(region.level)}, where {matrix}.")
    core = at_most(region.core_radius, 3)
    return [*lines, f"From within {core}, {_rate(region)}.", f"The true basin may be larger. {_LIMITS[region.limit]}"]


def _points(result: Certificate) -> list[str]:
    number = count(len(result.points), "stationary point")
    head = {
        True: f"Proved: the box holds exactly {number}.",
        False: f"Proved: the box holds at least {number}. It may hold others.",
        None: f"Proved: {number} from this start. The box was not searched for others.",
    }[result.all_points_found]
    if not result.points and not result.all_points_found:
        head = "No stationary point is proved, and there may be some."
    lines = [head, *(f"  {point(p.point, 10)}" for p in result.points[:_MOST])]
    lines += [f"  and {len(result.points) - _MOST:,} more, in --json"] if len(result.points) > _MOST else []
    for gap in result.not_excluded:
        sides = ", ".join(f"{at_most(low)}:{at_least(high)}" for low, high in gap.box)
        lines.append(sentence(f"Not excluded: {sides}; {gap.reason}.", "  "))
    return lines
