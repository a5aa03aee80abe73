"""Each alert's snapshot and clip, which expire by age and by disk use."""

import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from passerby.files import writing
from passerby.live.config import Keeping

_LEAST_FREE_BYTES = 200e6
"""Evidence gives way before the disk is too full to store alerts."""
_DAY = 86_400


class Evidence:
    def __init__(self, folder: Path, keeping: Keeping) -> None:
        self._folder, self.keeping = folder / "evidence", keeping
        with writing(self._folder):
            self._folder.mkdir(0o700, exist_ok=True)

    def snapshot(self, id: str) -> Path:
        return self._folder / f"{id}.jpg"

    def clip(self, id: str) -> Path:
        return self._folder / f"{id}.mp4"

    def expire(self, now: float, held: Container[str]) -> None:
        """Remove what is too old, and then the oldest until the rest fits. What is `held` stays, but takes up room."""
        files = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                files.append((path.stat().st_mtime, path.stat().st_size, path))
        excess = sum(size for _, size, _ in files) - self.keeping.gigabytes * 1e9
        excess = max(excess, _LEAST_FREE_BYTES - shutil.disk_usage(self._folder).free)
        for made, size, path in sorted(files):
            being_written = path.name.startswith(".") and now - made < 3600
            if (excess > 0 or now - made > self.keeping.days * _DAY) and path.stem not in held and not being_written:
                path.unlink(missing_ok=True)
                excess -= size
