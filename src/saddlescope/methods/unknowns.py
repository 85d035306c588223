"""An option that is given a name in place of a value, as in `alex(gamma=g)` or `momentum(beta=-b)`."""

import re

from ..expressions.tokens import canonical

_NUMBERS = ("e", "pi", "inf", "infinity", "nan")


def symbol_in(value: object) -> str | None:
    """The name, after any minus sign; None if the value is anything else."""
    if not isinstance(value, str) or not (match := re.fullmatch(r"([-−]?)\s*([^\W\d]\w{0,63})", value.strip())):
        return None
    name = canonical(match[2])
    if name.lower() in _NUMBERS or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return None
    return f"-{name}" if match[1] else name
