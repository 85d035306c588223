"""A vector or a matrix in a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from . import tables


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error
    except Exception as error:  # Damage shows as an error of whichever decoder meets it first.
        raise InputError(
            f"{path} is truncated or damaged, or is not a file of plain numbers. "
            f"Fetch or save it again. ({error!s:.100})"
        ) from error


def read_array(path: Path) -> NDArray[Any]:
    """A table with one row or one column is a vector."""
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path}.")
    with reading(path):
        if path.suffix.lower() in tables.SUFFIXES:
            table = tables.read_table(path)
            return table.ravel() if 1 in table.shape else table
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, mmap_mode="r"))
    raise InputError(f"{path} is of no kind that is read. Save the array with np.save, or a spreadsheet as CSV.")
