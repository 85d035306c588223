"""A game's parameters as they are given: numbers, arrays, and files that hold an array."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, finite
from ..expressions.tokens import canonical
from ..numerics.arrays import Floats

Params: TypeAlias = Mapping[str, ArrayLike | Path] | None
Sizes: TypeAlias = Mapping[str, float] | None
MAX_ENTRIES = 25_000_000


class Parameters(NamedTuple):
    numbers: dict[str, float]
    arrays: dict[str, Floats]


def check_name(name: str) -> str:
    plain = canonical(str(name))
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", plain):
        raise InputError(f"{name!r} is not a name. Begin with a letter, then use letters, digits and _.")
    return plain


def is_path(value: object) -> bool:
    """No number ends like a file's name."""
    return isinstance(value, Path) or (isinstance(value, str) and bool(re.search(r"\.[A-Za-z]{3,4}$", value.strip())))


def read_parameters(params: Params) -> Parameters:
    found = Parameters(numbers={}, arrays={})
    for given, value in (params or {}).items():
        name = check_name(given)
        if name in found.numbers or name in found.arrays:
            raise InputError("Two parameters are spellings of one name. Give each once.")
        if is_path(value):
            from .array_files import read_array

            found.arrays[name] = _array(read_array(Path(os.path.expanduser(str(value).strip()))), name)
        elif isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())):
            found.arrays[name] = _array(value, name)
        else:
            found.numbers[name] = finite(value, f"The parameter {name}")
    return found


def only_numbers(params: Params) -> dict[str, float]:
    """For a function, which has its own way to hold arrays."""
    numbers, arrays = read_parameters(params)
    if arrays:
        raise InputError(f"The parameter {next(iter(arrays))} must be a number. Let the function itself hold arrays.")
    return numbers


def _array(value: Any, name: str) -> Floats:
    """A copy that nobody can change, since compiled code keeps it."""
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "buifO":
            raise TypeError
        if given.size > MAX_ENTRIES:
            raise InputError(f"{name} has {given.size:,} entries and the limit is {MAX_ENTRIES:,}.")
        with np.errstate(over="ignore"):
            array = np.array(given, dtype=float, order="C")
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be real numbers, in dense rows of one length.") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{name} must be a vector or a matrix, not an array of shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but its entry {(np.argwhere(~np.isfinite(array))[0] + 1)} is not.")
    array.flags.writeable = False
    return array
