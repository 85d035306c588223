"""Samples for the one-layer GAN: CIFAR-10 as its publisher gives it, or the user's own array."""

import os
import tarfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from . import tables
from .array_files import reading

Samples: TypeAlias = NDArray[Any]
"""Of any real type, since bytes take an eighth of the memory of floats."""

CIFAR_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CIFAR_SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
MAX_VALUES = 500_000_000
TIMEOUT = 30  # seconds of silence from the server
_BATCHES = [f"data_batch_{i}.bin" for i in range(1, 6)]
_RECORD = 3073  # a label, then the red, green and blue planes
_LARGEST_BATCH = 10_000 * _RECORD
_SOURCES = "cifar10, gaussian, a .csv, .npy or .npz file, or CIFAR-10's archive or folder"


def samples(source: str | Path | ArrayLike) -> Samples:
    """Rows of samples from `cifar10`, a path or an array. Bytes stay bytes; they stand for values from 0 to 1."""
    if isinstance(source, str | Path):
        named = str(source).lower().replace("-", "") == "cifar10"
        source = _read(download() if named else Path(os.path.expanduser(source)))
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError("The data's rows must all have the same length.") from None
    if array.ndim < 2 or len(array) < 2 or not array.size or array.dtype.kind not in "buif":
        raise InputError(
            "The data must be numbers with a row for each of two or more samples, "
            f"not {array.dtype} of shape {array.shape}."
        )
    # JAX takes only this machine's byte order, and nothing wider than a double.
    with np.errstate(over="ignore"):
        array = array.astype(float if array.itemsize > 8 else array.dtype.newbyteorder("="), copy=False)
    if array.size > MAX_VALUES or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise InputError(f"The data must be finite, with at most {MAX_VALUES:,} values.")
    return array.reshape(len(array), -1)


def cached_archive() -> Path:
    """Where CIFAR-10 is once it has been downloaded."""
    import pooch

    return Path(pooch.os_cache("saddlescope")) / "cifar-10-binary.tar.gz"


def download() -> Path:
    """The archive, fetched into the user's cache the first time."""
    import pooch
    import requests

    archive = cached_archive()
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT)
    try:
        pooch.retrieve(CIFAR_URL, f"sha256:{CIFAR_SHA256}", archive.name, archive.parent, downloader=downloader)
        return archive
    except requests.RequestException as error:
        cause = f"the download failed ({type(error).__name__})"
    except OSError as error:
        cause = f"the cache {archive.parent} can't be written ({error.strerror or 'Permission denied'})"
    except ValueError:
        cause = "its checksum is wrong"
    raise InputError(f"CIFAR-10 could not be fetched: {cause}. Get {CIFAR_URL} another way and pass it with --data.")


def _read(path: Path) -> Samples:
    if not os.path.exists(path):
        raise InputError(f"There is no {path}. --data takes {_SOURCES}.")
    with reading(path):
        if path.is_dir():
            return _cifar({file.name: file.read_bytes() for file in path.rglob("data_batch_[1-5].bin")}, path)
        if path.suffix.lower() in tables.SUFFIXES:
            return _table(path)
        if path.suffix.lower() in (".npy", ".npz"):
            return _array(path)
        if tarfile.is_tarfile(path) or {".tar", ".tgz"} & set(path.suffixes):
            return _cifar(_archived_batches(path), path)
    raise InputError(f"{path} is of no kind that is read. --data takes {_SOURCES}. Save a spreadsheet as CSV.")


def _table(path: Path) -> Samples:
    """Whole numbers stay integers, as in a .npy, so that pixels can be recognised."""
    table = tables.read_table(path)
    whole = (table == table.round()).all() and np.abs(table).max() < 2**53
    return table.astype(np.int64) if whole else table


def _array(path: Path) -> Samples:
    with path.open("rb") as file:
        stored = np.load(file)
        if isinstance(stored, np.ndarray):
            return stored
        if damaged := stored.zip.testzip():
            raise ValueError(f"{damaged} fails its checksum")
        found = [array for array in stored.values() if array.ndim >= 2]
    if len(found) != 1:
        raise InputError(
            f"{path} must hold one array with a row for each sample, not {len(found)}. Save that one with np.save."
        )
    return found[0]


def _archived_batches(path: Path) -> dict[str, bytes]:
    batches = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = Path(member.name).name
            wanted = name in _BATCHES and member.isfile() and member.size <= _LARGEST_BATCH
            if wanted and (file := archive.extractfile(member)):
                batches[name] = file.read()
    return batches


def _cifar(files: dict[str, bytes], path: Path) -> Samples:
    longest = max(map(len, files.values()), default=0)
    for name in _BATCHES:
        if name not in files:
            raise InputError(
                f"{path} has no {name}. Use CIFAR-10's binary version, {CIFAR_URL}; the Python one holds pickles."
            )
        if not files[name] or len(files[name]) % _RECORD or len(files[name]) != longest:
            raise InputError(f"{name} in {path} is truncated. Fetch it again.")
    records = np.frombuffer(b"".join(files[name] for name in _BATCHES), np.uint8).reshape(-1, _RECORD)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
