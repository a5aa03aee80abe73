"""The latest check of an output folder, kept there for the report."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from pydantic import BaseModel, ValidationError

from passerby.files import write_whole
from passerby.reporting.verdicts import standing
from passerby.site import Site
from passerby.store import Store
from passerby.store.snapshot import edition

CHECK = "check.json"
_STALE = "The footage, the lines or the review have changed since then; run `passerby check` again."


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
    basis: str
    """A hash of what the counts then came from: the tracks, the lines, the clock and the review."""
    check: Checked


def save_check(store: Store, site: Site, check: Checked) -> None:
    saved = _Saved(day=date.today(), basis=_basis(store, site), check=check)
    write_whole(store.path.with_name(CHECK), saved.model_dump_json(indent=2).encode())


def last_check(store: Store, site: Site) -> Checked | None:
    """None if the folder was never checked."""
    try:
        saved = _Saved.model_validate_json(store.path.with_name(CHECK).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        return Checked(f"{CHECK} is damaged or was written by a newer Passerby; run `passerby check` again.", (), ())
    stale = [_STALE] * (saved.basis != _basis(store, site))
    summary = f"{saved.check.summary.removesuffix('.')}, on {saved.day}."
    return replace(saved.check, summary=summary, notes=(*stale, *saved.check.notes))


def _basis(store: Store, site: Site) -> str:
    lines = [(line.name, line.points) for line in site.lines]
    sources = edition(store), lines, site.clock_ahead_seconds, list(standing(store.path.parent))
    return hashlib.sha256(repr(sources).encode()).hexdigest()
