"""Which game, verb, method and start each case of a seed has."""

from dataclasses import replace

import numpy as np

from . import awkward, changing, families
from .case import Case
from .families import MAPS, rounded

FAMILIES = {family.__name__: family for family in families.FAMILIES + awkward.FAMILIES + changing.FAMILIES}
METHODS = (*MAPS, "gda", "egm", "flow", "flow", "consensus", "sga")
VERBS = ("run",) * 8 + ("analyze",) * 5 + ("basins",) * 3 + ("bifurcate",) * 2 + ("phase", "cycles")


def _methods_for(verb: str, case: Case) -> list[str]:
    """Those that suit the game, and for which the verb has an oracle."""
    methods = case.methods or METHODS
    if case.known or case.schedule != Case.schedule:
        return list(methods) if verb in (("run",) if case.known else ("run", "analyze", "basins")) else []
    if verb == "bifurcate":
        smooth = not case.bounds and "abs" not in case.formula
        return [method for method in methods if method in ("gda", "flow") and smooth]
    if verb == "phase":
        return [method for method in methods if method not in ("flow", "adam")]
    return [method for method in methods if method != "adam" or verb == "run"]


def draw(seed: int, number: int, families: list[str], verbs: list[str]) -> tuple[str, Case]:
    """A case and its family's name. It depends on no other case, so it can be drawn again by itself."""
    random = np.random.default_rng([seed, number])
    for _ in range(1000):
        name = str(random.choice(families))
        verb = str(random.choice([verb for verb in VERBS if verb in verbs]))
        case = FAMILIES[name](random)
        if methods := _methods_for(verb, case):
            start = case.box[0] + case.width * random.uniform(0.02, 0.98, len(case.variables)).round(3)
            a = rounded(random.uniform(*case.span))
            return name, replace(case, verb=verb, method=str(random.choice(methods)), a=a, start=start.round(12))
    raise ValueError("These families have no oracle for these verbs.")
