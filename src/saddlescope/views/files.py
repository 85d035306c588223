"""Files are written whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError

PICTURES = (".png", ".svg", ".pdf")


def writable(path: str | Path, suffixes: tuple[str, ...]) -> Path:
    """Checked before the work starts, so that none is lost."""
    target = Path(os.path.expanduser(path))
    if target.suffix.lower() not in suffixes:
        raise InputError(f"The file {str(path)!r} must end in {' or '.join(suffixes)}.")
    if os.path.isdir(target) or not (os.path.isdir(target.parent) and os.access(target.parent, os.W_OK)):
        raise InputError(f"{str(path)!r} can't be written. Choose a file in an existing folder that you can write to.")
    return target


def folder_for(path: str | Path) -> Path:
    """The folder, made if need be."""
    folder = Path(os.path.expanduser(path))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {str(path)!r} can't be made: {error.strerror}.") from error
    return folder


@contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """A neighbouring path to write to, which replaces the target only on success."""
    partial = target.with_name(f".{os.urandom(8).hex()}.partial{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        raise InputError(f"{target} can't be written: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
