from ...analysis.report import Report
from ..words import echo, page, point, sentence
from .analyze import headline
from .basins import summary
from .run import fate


def answer(result: Report) -> list[str]:
    runs = result.run
    fates = [f"From {point(runs.start)}, {label} {fate(run)}." for label, run in runs.runs.items()] if runs else []
    shares = [f"Of the starts drawn for {label}: {summary(p.basins)}." for label, p in result.portraits.items()]
    return [*headline(result.analysis), *(fates or shares)]


def text(result: Report) -> str:
    analysis = result.analysis
    return page(map(sentence, answer(result)), echo(analysis.problem, analysis.settings, analysis.box))
