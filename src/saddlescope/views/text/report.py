from ...verbs.report import Report
from ..words import echo, page, point, ranges, sentence
from . import analyze, bifurcate
from .basins import summary
from .run import fate


def answer(result: Report) -> list[str]:
    runs, box = result.run, ranges(result.analysis.box)
    fates = [f"From {point(runs.start)}, {label} {fate(run)}." for label, run in runs.runs.items()] if runs else []
    shares = [f"{label}, from starts across the box {box}: {summary(ends)}." for label, ends in result.shares.items()]
    changes = list(bifurcate.headline(result.diagram)) if result.diagram else []
    return [*analyze.headline(result.analysis), *fates, *shares, *changes]


def text(result: Report) -> str:
    analysis = result.analysis
    return page(map(sentence, answer(result)), echo(analysis.problem, analysis.settings, analysis.box))
