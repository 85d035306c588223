from ...analysis.phase import Phase
from ..words import count, echo, listed, num, page, point, sentence, table
from .bifurcate import NAMES, who


def text(result: Phase) -> str:
    names = [span.name for span in result.vary]
    shares = [
        f"From {point(result.start)}, {label} {listed([f'{_verb(fate)} in {share:.1%}' for fate, share in own.items()])} of the plane."
        for label, own in result.shares.items()
    ]
    curves = [
        [who(c.method, c.model), NAMES[c.type], point(c.values[0], 5), point(c.values[-1], 5)] for c in result.curves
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


def _verb(fate: str) -> str:
    return fate if fate.endswith("s") else f"is {fate}"
