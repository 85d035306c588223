"""Gridded results on disk, as .npz files that NumPy alone can open, and as xarray datasets.

Format 1: `format` is 1; `result` is the result's JSON; `dimensions` is JSON that names each array's axes; every
other entry is one of those arrays. Nothing is pickled.
"""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import InputError, require
from ..verbs.result import Array
from .files import whole_file, writable

FORMAT = 1


@dataclass(frozen=True)
class Stored:
    """A result as it is saved: its JSON, settings included, and its arrays."""

    result: dict[str, Any]
    arrays: dict[str, Array]

    def to_dict(self) -> dict[str, Any]:
        return self.result

    def to_xarray(self) -> Any:
        with require("xarray"):
            import xarray

        return xarray.Dataset(dict(self.arrays), attrs={"result": json.dumps(self.result)})

    def save(self, path: str | Path) -> None:
        dimensions = {name: array.dimensions for name, array in self.arrays.items()}
        header = {"format": FORMAT, "result": json.dumps(self.result), "dimensions": json.dumps(dimensions)}
        entries: dict[str, Any] = header | {name: array.values for name, array in self.arrays.items()}
        with whole_file(writable(path, (".npz",))) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **entries)


def load(path: str | Path) -> Stored:
    """Open a file written by `result.save` or `--out`."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return _read(file)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error
    except Exception as error:  # Damage shows as an error of whichever decoder meets it first.
        raise InputError(f"{path} is not a whole result of saddlescope: {error!s:.100}") from error


def _read(file: BinaryIO) -> Stored:
    with zipfile.ZipFile(file) as archive:
        # NumPy reads only as much as an array's header asks for, and so may never reach the checksum.
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} fails its checksum")
    file.seek(0)
    with np.load(file) as entries:
        if entries["format"] > FORMAT:
            raise InputError(f"{file.name} was written by a newer saddlescope. Upgrade to open it.")
        result = json.loads(str(entries["result"]))
        dimensions = json.loads(str(entries["dimensions"]))
        arrays = {name: Array(tuple(axes), entries[name]) for name, axes in dimensions.items()}
    if not isinstance(result, dict) or any(len(array.dimensions) != array.values.ndim for array in arrays.values()):
        raise ValueError("its description doesn't fit its arrays")
    return Stored(result, arrays)
