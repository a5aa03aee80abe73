"""Find the video files under some paths, and name them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from passerby.errors import VideoError

EXTENSIONS = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".asf", ".wmv", ".flv", ".dav", ".mxf", ".ogv", ".dv"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".y4m", ".h264", ".264", ".h265", ".265", ".hevc"}
)
MOST_FILES = 10_000_000
"""Three years of ten-second files."""
_SYSTEM_FOLDERS = frozenset({"@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


def find_files(paths: Sequence[Path], skip: Path | None) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The absolute paths to try, by unique name, and a name and a sentence for each folder that could not be listed."""
    names: dict[str, str] = {}
    errors: list[OSError] = []
    seen = {skip.resolve()} if skip else set()
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it does not raise where access is refused)
            root = path.resolve()
            for file in _walk(root, seen, errors):
                names.setdefault(file, _below(file, str(root)))
                if len(names) > MOST_FILES:
                    raise VideoError(
                        f"There are over {MOST_FILES:,} videos in {path}; run its folders one after another, "
                        "with the same --out."
                    )
        elif os.path.lexists(path):
            names.setdefault(str(path.parent.resolve() / path.name), path.name)
        else:
            raise VideoError(f"There is no file or folder {path}; check the path.")
    if len(set(names.values())) < len(names):
        common = os.path.commonpath(list(names))
        names = {file: _below(file, common) for file in names}
    unlisted = [
        (error.filename, f"The folder {error.filename} cannot be listed ({error.strerror}); check its permissions.")
        for error in errors
    ]
    return {os.fsencode(name).decode(errors="backslashreplace"): file for file, name in names.items()}, unlisted


def _below(file: str, root: str) -> str:
    return file[len(root) :].replace(os.sep, "/").lstrip("/")


def _walk(root: Path, seen: set[Path], errors: list[OSError]) -> Iterator[str]:
    """Follow links to folders, but enter each folder once, and by its own name if it lies under `root`."""
    seen.add(root)
    for parent, folders, files in os.walk(root, onerror=errors.append, followlinks=True):
        entered = []
        for name in sorted(folders):
            folder = Path(parent, name)
            real = folder.resolve()
            alias = real != folder and (real.is_relative_to(root) or root.is_relative_to(real))
            if not (name.startswith(".") or name in _SYSTEM_FOLDERS or alias or real in seen):
                seen.add(real)
                entered.append(name)
        folders[:] = entered
        for name in sorted(files):
            if name[name.rfind(".") :].lower() in EXTENSIONS and not name.startswith("."):
                yield os.path.join(parent, name)  # noqa: PTH118 (a `Path` for each file is several times slower)
