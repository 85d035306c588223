from ...verbs.phase import Phase
from ..words import count, echo, listed, num, page, point, sentence, table
from .basins import share
from .bifurcate import NAMES, who


def text(result: Phase) -> str:
    names = [span.name for span in result.vary]
    shares = [
        f"From {point(result.start)}, {label} {listed([_share(*pair) for pair in own.items()])} of the plane."
        for label, own in result.shares.items()
    ]
    curves = [
        [who(c.method, c.model), NAMES[c.type], *(point(end.round(12), 5) for end in c.values[[0, -1]])]
        for c in result.curves
    ]
    special = [
        [who(s.method, s.model), s.type, *(num(round(v, 12), 8) for v in s.values)] for s in result.special_points
    ]
    return page(
        map(sentence, shares),
        [
            f"{count(len(curves), 'bifurcation curve')} in ({', '.join(names)})",
            *([table([["of", "type", "from", "to"], *curves])] if curves else []),
        ],
        ["Special points", table([["of", "type", *names], *special])] if special else "",
        map(sentence, result.notes),
        echo(result.problem, result.settings, result.box, names),
    )


def _share(fate: str, fraction: float) -> str:
    return f"{'' if fate.endswith('s') else 'is '}{fate} in {share(fraction)}"
