"""Methods by name, as in `gda,egplus(damping=0.5)`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..errors import InputError, suggest
from ..expressions.parser import constant
from ..expressions.tokens import canonical
from . import BUILT_IN
from .contract import Method, Ratios, Rule, Step
from .unknowns import symbol_in

MAX_NESTING = 3
_ALIASES = {
    "eg": "egm",
    "extragradient": "egm",
    "eg+": "egplus",
    "optimistic": "ogda",
    "proximal": "ppm",
    "hedge": "mwu",
    "mirror-prox": "mirrorprox",
}


def built_in(name: str) -> Rule:
    key = _ALIASES.get(name.lower(), name.lower())
    if key not in BUILT_IN:
        swapped = [known for known in BUILT_IN if sorted(known) == sorted(key)]  # Short names are all close.
        raise InputError(f"There is no method {name!r}. {suggest(name, swapped or BUILT_IN)}")
    return BUILT_IN[key]


def parse_methods(
    text: str,
    step: Step | None = None,
    ratio: Ratios | None = None,
    find: Callable[[str], Rule | Method] = built_in,
) -> list[Method]:
    """The comma-separated methods in `text`. A `step` or `ratio` among a method's options wins."""
    methods = []
    for item in _split(text):
        match = re.fullmatch(r"(.*?)\s*(?:\(([^:]*)\))?", item, re.DOTALL)
        assert match
        found = find(match[1])
        options: dict[str, Any] = {}
        if isinstance(found, Method):
            options = {"step": found.schedule or found.step, "ratio": found.ratios, **found.options, **found.unknowns}
        rule = found.rule if isinstance(found, Method) else found
        options |= {name: value for name, value in (("step", step), ("ratio", ratio)) if value is not None}
        for option in _split(match[2]) if match[2] and match[2].strip() else ():
            name, equals, value = (part.strip() for part in option.partition("="))
            name = canonical(name)
            if not equals:
                example = next(iter(rule.options), "step")
                raise InputError(f"Name each option of {rule.name}, as in {rule.name}({example}={option}).")
            if name in rule.options and isinstance(rule.options[name].default, Rule):
                options[name] = parse_methods(value, find=find)[0]
            elif name == "step" and is_schedule(value):
                options[name] = value
            elif value.lower() in ("true", "false"):
                options[name] = value.lower() == "true"
            else:
                options[name] = symbol_in(value) or constant(value, f"The option {name}")
        methods.append(rule(**options))
    return methods


def is_schedule(text: str) -> bool:
    return bool(re.search(r"(?<![A-Za-z])k\b", text))


def _split(text: str) -> list[str]:
    """Cut at the commas outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if not 0 <= depth <= MAX_NESTING:
            break
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    if depth:
        raise InputError(f"The brackets in {text[:80]!r} don't match, or nest more than {MAX_NESTING} deep.")
    return [part.strip() for part in parts if part.strip()] or [""]
