"""Gridded results on disk, as .npz files that NumPy alone can open, and as xarray datasets.

Format 1: `format` is 1; `result` is the result's JSON; `dimensions` is JSON that names each array's axes; every
other entry is one of those arrays. Nothing is pickled.
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
        with np.load(Path(path).expanduser()) as file:
            if file["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer saddlescope. Upgrade to open it.")
            dimensions = json.loads(str(file["dimensions"]))
            arrays = {name: Array(tuple(axes), file[name]) for name, axes in dimensions.items()}
            return Stored(json.loads(str(file["result"])), arrays)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole result of saddlescope: {error}") from error
