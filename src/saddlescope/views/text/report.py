from ...analysis.report import Report
from ..words import echo, page, point, sentence
from .analyze import headline
from .run import fate


def answer(result: Report) -> list[str]:
    runs = result.run
    fates = [f"From {point(runs.start)}, {label} {fate(run)}." for label, run in runs.runs.items()] if runs else []
    return [*headline(result.analysis), *fates]


def text(result: Report) -> str:
    analysis = result.analysis
    return page(map(sentence, answer(result)), echo(analysis.problem, analysis.settings, analysis.box))
