"""Pieces of HTML."""

import base64
from io import BytesIO

from latex2mathml.converter import convert
from markupsafe import Markup
from matplotlib.figure import Figure

_LONGEST_TYPESET = 4000


def image(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def typeset(line: str) -> Markup | None:
    """Our own LaTeX as MathML, which browsers draw unaided. Names in it hold only letters, digits and _."""
    return Markup(convert(line.replace("&=", "="))) if len(line) <= _LONGEST_TYPESET else None
