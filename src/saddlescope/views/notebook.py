"""A result in a notebook: its answer in bold, then the rest of its text."""

import re
from html import escape

from ..verbs.result import Result


def lead_and_rest(result: Result) -> tuple[list[str], str]:
    """The sentences of the first paragraph of its text, and what follows."""
    lead, _, rest = str(result).partition("\n\n")
    return re.sub(r"\n  (?!\s|d\w+/dt)", " ", lead).splitlines(), rest


def notebook(result: Result) -> str:
    lead, rest = lead_and_rest(result)
    return f'<p style="white-space:pre-wrap"><b>{"<br>".join(map(escape, lead))}</b></p><pre>{escape(rest)}</pre>'
