"""A result as plain data that strict JSON can hold."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ..analysis.ode import Odes
from ..analysis.result import Result
from .equations import forms


def document(result: Result) -> dict[str, Any]:
    data: dict[str, Any] = plain(result)
    if isinstance(result, Odes):
        odes = {label: plain(equation) | forms(equation) for label, equation in result.odes.items()}
        return data | {"rhs": next(iter(odes.values()))["rhs"], "odes": odes}
    return data


def plain(value: Any) -> Any:
    """A complex number becomes [re, im], and a number that is not finite None."""
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.metadata.get("listed", True)}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, complex):
        return [plain(value.real), plain(value.imag)]
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None
    return value
