"""Samples for the one-layer GAN: CIFAR-10 as its publisher gives it, or the user's own array."""

import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError

CIFAR_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CIFAR_SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
MAX_VALUES = 500_000_000
_BATCHES = [f"data_batch_{i}.bin" for i in range(1, 6)]
_RECORD = 3073  # a label, then the red, green and blue planes


def samples(source: Any) -> Any:
    """Rows of samples from `cifar10`, a path or an array. Bytes stay bytes; they stand for values from 0 to 1."""
    if isinstance(source, str | Path):
        path = download() if str(source).lower().replace("-", "") == "cifar10" else Path(source).expanduser()
        source = _read(path)
    array = np.asarray(source)
    if array.ndim < 2 or len(array) < 2 or not array.size or array.dtype.kind not in "buif":
        raise InputError(
            "The data must be numbers with a row for each of two or more samples, "
            f"not {array.dtype} of shape {array.shape}."
        )
    if array.size > MAX_VALUES or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise InputError(f"The data must be finite, with at most {MAX_VALUES:,} values.")
    return array.reshape(len(array), -1)


def download(url: str | None = None, checksum: str | None = None, fetch: bool = True) -> Path:
    """The archive, fetched into the user's cache the first time. Without `fetch`, only where it would be."""
    import pooch

    folder, name, url = pooch.os_cache("saddlescope"), "cifar-10-binary.tar.gz", url or CIFAR_URL
    try:
        if fetch:
            pooch.retrieve(url, f"sha256:{checksum or CIFAR_SHA256}", name, folder, progressbar=True)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "hash" in str(error).lower() else "the download failed"
        raise InputError(
            f"CIFAR-10 could not be fetched: {cause}. Get {url} another way and pass it with --data."
        ) from error
    return Path(folder) / name


def _read(path: Path) -> Any:
    if not path.exists():
        raise InputError(
            f"There is no {path}. --data takes cifar10, gaussian, a .npy or .npz file, or CIFAR-10's archive or folder."
        )
    try:
        if path.is_dir():
            return _cifar({file.name: file.read_bytes() for file in path.rglob("data_batch_[1-5].bin")}, path)
        if path.suffix.lower() not in (".npy", ".npz"):
            with tarfile.open(path) as archive:
                files = ((Path(m.name).name, m) for m in archive if m.isfile() and m.size <= 10_000 * _RECORD)
                return _cifar({name: archive.extractfile(m).read() for name, m in files if name in _BATCHES}, path)  # type: ignore[union-attr]
        stored = np.load(path)
        if isinstance(stored, np.ndarray):
            return stored
        tables = {name: array for name, array in stored.items() if array.ndim >= 2}
    except InputError:
        raise
    except (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is truncated, or is not a .npy, a .npz or CIFAR-10's archive. Fetch or save it again."
        ) from error
    if len(tables) != 1:
        raise InputError(
            f"{path} must hold one array with a row for each sample, not {len(tables)}. Save that one with np.save."
        )
    return next(iter(tables.values()))


def _cifar(files: dict[str, bytes], path: Path) -> Any:
    for name in _BATCHES:
        if name not in files:
            raise InputError(
                f"{path} has no {name}. Use CIFAR-10's binary version, {CIFAR_URL}; the Python one holds pickles."
            )
        if not files[name] or len(files[name]) % _RECORD or len(files[name]) != max(map(len, files.values())):
            raise InputError(f"{name} in {path} is truncated. Fetch it again.")
    records = np.frombuffer(b"".join(files[name] for name in _BATCHES), np.uint8).reshape(-1, _RECORD)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
