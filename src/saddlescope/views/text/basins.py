from ...analysis.basins import Attractor, Basins
from ..words import echo, num, page, point, sentence
from .run import fate


def text(result: Basins) -> str:
    starts = result.starts
    where = f"a grid on {', '.join(starts['plane'])}" if "plane" in starts else f"a sample with seed {starts['seed']}"
    if "plane" in starts and len(starts["through"]) > 2:
        where += f", through {point(starts['through'])}"
    return page(
        *(
            [f"{label}, from {starts['count']:,} starts ({where}):"]
            + [sentence(f"{share(a.fraction):>8} {describe(a)}", "  ") for a in result.attractors if a.method == label]
            for label in result.settings
        ),
        map(sentence, result.notes),
        echo(result.problem, result.settings, result.box),
    )


def share(fraction: float) -> str:
    return f"{fraction:.2%}" if fraction >= 1e-4 else f"{num(100 * fraction, 1)}%"


def summary(result: Basins) -> str:
    return "; ".join(f"{share(a.fraction)} {describe(a)}" for a in result.attractors[:4])


def describe(a: Attractor) -> str:
    if a.point is None and a.radius is None:
        return "diverges" if a.fate == "diverges" else f"{a.fate}: {a.reason}"
    return fate(a) + (f": {a.reason}" if a.fate == "stalls" else "")
