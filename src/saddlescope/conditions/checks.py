"""A formula put before the one judge, at seeded values of its symbols."""

import logging
from collections.abc import Sequence

import numpy as np

from ..numerics.arrays import Floats
from ..reasons import Reason
from ..stability.local import judge_all
from ..systems import System
from ..systems.stationarity import Stationarity
from .formula import Formula
from .polynomials import NoFormula
from .symbols import Symbols, signed

_log = logging.getLogger(__name__)

_DRAWS = 4096
_EACH = 8  # of the values drawn: where the formula holds, where it fails, and on each side of its edge
_APPROACHES = 3  # to the edge, each of which cuts the distance in eight
_SAME_POINT = 1e-6  # Newton's method, begun at the right point, moves it by far less than this share.

Values = dict[str, Floats]


def seeded(symbols: Symbols, count: int = _DRAWS) -> Values:
    """Most are near 1, and some several orders of magnitude from it."""
    random = np.random.default_rng(0)
    logs = random.normal(size=(len(symbols.names), count)) * random.uniform(0.3, 3.5, count)
    return dict(zip(symbols.names, np.exp(logs), strict=True))


def at_values(system: System, symbols: Symbols, values: Values) -> System:
    """A batch, with a row for each."""
    ones = np.ones_like(values[symbols.step])

    def column(slot: str | float) -> Floats:
        return signed(slot)[0] * values[signed(slot)[1]] if isinstance(slot, str) else slot * ones

    slots = [*symbols.of_game(system.game), *symbols.of_method(system.method)]
    return system.at(np.column_stack([column(slot) for slot in slots]))


def confirm(
    formula: Formula, system: System, symbols: Symbols, point: Sequence[Formula], exists: Formula, box: Floats
) -> int:
    """At how many values the judge gave a verdict, each of which agrees with the formula."""
    values = _telling(formula, exists, seeded(symbols))
    z = np.column_stack([coordinate(**values) for coordinate in point])
    if not len(z):
        raise NoFormula(Reason("formula-unchecked"))
    batch = at_values(system, symbols, values)
    found = Stationarity(batch, box).reached(z)
    verdicts = judge_all(batch.select(found.rows), found).verdicts
    holds = formula(**values)[found.rows]
    stayed = (np.abs(found.z - z[found.rows]) <= _SAME_POINT * (1 + np.abs(found.z))).all(axis=1)
    # A decay that is lost in rounding is neutral to the judge.
    decided = stayed & (verdicts != "undecided") & ~(holds & (verdicts == "neutral"))
    wrong = found.rows[decided & (holds != (verdicts == "attracting"))]
    _log.debug("%s: %d verdicts, of which %d disagree", formula[:200], decided.sum(), len(wrong))
    if len(wrong):
        raise NoFormula(Reason("formula-refuted", values={name: float(v[wrong[0]]) for name, v in values.items()}))
    if not decided.any():
        raise NoFormula(Reason("formula-unchecked"))
    return int(decided.sum())


def _telling(formula: Formula, exists: Formula, drawn: Values) -> Values:
    """Values on both sides of the formula, and close to its edge, where a slip would show."""

    def named(logs: Floats) -> Values:
        return dict(zip(drawn, np.moveaxis(np.exp(logs), -1, 0), strict=True))

    logs = np.log(np.column_stack(list(drawn.values())))[exists(**drawn)]
    holds = formula(**named(logs))
    chosen = [logs[holds][:_EACH], logs[~holds][:_EACH]]
    pairs = min(map(len, chosen))
    inside, outside = (side[:pairs] for side in chosen)
    for _ in range(_APPROACHES):
        line = np.linspace(inside, outside, 9)
        leaves = np.clip(np.argmin(formula(**named(line)), axis=0), 1, None)
        inside, outside = line[leaves - 1, np.arange(pairs)], line[leaves, np.arange(pairs)]
    logs = np.vstack([*chosen, inside, outside] if pairs else [logs[: 4 * _EACH]])
    return named(logs[exists(**named(logs))])
