from ...verbs.basins import Attractor, Basins
from ..words import echo, num, page, point, sentence
from .run import fate


def text(result: Basins) -> str:
    return page(
        *(
            [f"{label}, from {result.starts['count']:,} starts ({layout(result)}):"]
            + [sentence(f"{share(a.fraction):>8} {describe(a)}", "  ") for a in result.attractors if a.method == label]
            for label in result.settings
        ),
        map(sentence, result.notes),
        echo(result.problem, result.settings, result.box),
    )


def layout(result: Basins) -> str:
    starts = result.starts
    if "plane" not in starts:
        return f"a sample with seed {starts['seed']}"
    through = f", through {point(starts['through'])}" if len(starts["through"]) > 2 else ""
    return f"a grid on {', '.join(starts['plane'])}{through}"


def share(fraction: float) -> str:
    return f"{fraction:.2%}" if fraction >= 1e-4 else f"{num(100 * fraction, 1)}%"


def summary(result: Basins) -> str:
    """Every share is counted: many ends of one fate are put together."""
    parts = []
    for kind in dict.fromkeys(a.fate for a in result.attractors):
        ends = [a for a in result.attractors if a.fate == kind]
        if len(ends) <= 2:
            parts += [f"{share(a.fraction)} {describe(a)}" for a in ends]
        else:
            parts.append(f"{share(sum(a.fraction for a in ends))} {kind}, in {len(ends)} different places")
    return "; ".join(parts)


def describe(a: Attractor) -> str:
    if a.point is None and a.radius is None:
        return "diverges" if a.fate == "diverges" else f"{a.fate}: {a.reason}"
    return fate(a) + (f": {a.reason}" if a.fate == "stalls" else "")
