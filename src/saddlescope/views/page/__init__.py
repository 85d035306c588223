"""A result as one self-contained HTML page. The template escapes every value, so a user's text stays text."""

from pathlib import Path

import jinja2

from ...verbs.report import Report
from ...verbs.result import Result
from ..files import whole_file, writable
from ..notebook import lead_and_rest
from ..plots import plot, styled
from .fragments import image
from .report import sections

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)


def html(result: Result, path: str | Path | None = None) -> str:
    target = None if path is None else writable(path, (".html", ".htm"))
    with styled():
        if isinstance(result, Report):
            parts = sections(result)
        else:
            lead, rest = lead_and_rest(result)
            parts = {"title": result.verb, "answer": lead, "picture": image(plot(result)), "text": rest}
    page = _TEMPLATES.get_template("page.html").render(parts)
    if target:
        with whole_file(target) as partial:
            partial.write_text(page, encoding="utf-8")
    return page
