"""The latest check of an output folder, kept there for the report."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from passerby.files import write_whole
from passerby.reporting.tables import CROSSINGS

CHECK = "check.json"


@dataclass(frozen=True, slots=True)
class Checked:
    """A check of either sort, as text. The first column is the kind, and the others are numbers."""

    summary: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...] = ()


class _Saved(BaseModel):
    version: Literal[1] = 1
    day: date
    crossings: str
    """A hash of the table of crossings as it was then."""
    check: Checked


def save_check(folder: Path, check: Checked) -> None:
    saved = _Saved(day=date.today(), crossings=_hash(folder), check=check)
    write_whole(folder / CHECK, saved.model_dump_json(indent=2).encode())


def last_check(folder: Path) -> Checked | None:
    """None if the folder was never checked."""
    try:
        saved = _Saved.model_validate_json((folder / CHECK).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        return Checked(f"{CHECK} is damaged or was written by a newer Passerby; run `passerby check` again.", (), ())
    stale = ["The counts have changed since then; run `passerby check` again."] * (saved.crossings != _hash(folder))
    summary = f"{saved.check.summary.removesuffix('.')}, on {saved.day}."
    return replace(saved.check, summary=summary, notes=(*stale, *saved.check.notes))


def _hash(folder: Path) -> str:
    try:
        with (folder / CROSSINGS).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
