from ...verbs.paper import Paper
from ...verbs.replication.parts import Claim
from ..words import num, page, sentence


def text(result: Paper) -> str:
    agreeing = sum(claim.agrees for claim in result.claims)
    return page(
        f"{agreeing} of {len(result.claims)} claims agree with what is computed.",
        [sentence(_line(claim)) for claim in sorted(result.claims, key=lambda claim: claim.agrees)],
        map(sentence, result.left_out),
    )


def shown(value: float | str) -> str:
    return value if isinstance(value, str) else num(value, 9)


def _line(claim: Claim) -> str:
    mark = "agrees " if claim.agrees else "DIFFERS"
    return f"{mark} {claim.name}: printed {shown(claim.printed)}; computed {shown(claim.computed)}. {claim.note or ''}"
