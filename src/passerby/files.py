"""Writing files so that a failure never spoils what was there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from passerby.errors import StoreError

Location = str | os.PathLike[str]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write at `path`, such as a full disk, into a `StoreError`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause = "a file is where a folder should be"
        else:
            cause = (error.strerror or str(error)).lower()
        raise StoreError(f"Cannot write {path} ({cause}); put that right or choose another folder.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that takes the place of `path` if the block succeeds."""
    draft = path.parent / f".{secrets.token_hex(4)}{path.suffix}"
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    """Replace the file with all of `content`, or leave it as it was."""
    with replacing(path) as draft:
        draft.write_bytes(content)
