"""Put one camera's files in order on one clock, so that each moment is counted once."""

import filecmp
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

from passerby.boxes import Size
from passerby.errors import VideoError
from passerby.video.cameras import look_different, numbered_apart
from passerby.video.clock import NamedStart, named_start
from passerby.video.files import find_files
from passerby.video.fold import Twofold, unfold
from passerby.video.probe import probe
from passerby.video.recording import UTC_CLOCK, Recording, Span

JOIN_SECONDS = 1.0
"""Names give whole seconds, so a file that starts this close to the end of another follows it directly."""
_MOST_OVERLAPS_VIEWED = 16
_ONE_CAMERA = "give each camera its own folder and run them one at a time"


@dataclass(frozen=True, slots=True)
class Footage:
    """All that one camera recorded."""

    recordings: tuple[Recording, ...]
    """The dated ones by time, then the undated by name. Neighbours may overlap, but none lies within another."""
    size: Size
    unreadable: list[tuple[str, str]]
    """A name and a sentence for each file that was left out because it cannot be read."""
    notes: list[str]
    """Sentences about footage that is repeated, or whose time is unknown or unsure."""

    @property
    def spans(self) -> list[Span]:
        """The recordings without their overlaps."""
        spans: list[Span] = []
        for recording in self.recordings:
            covered = spans[-1].end if spans and spans[-1].recording.clock == recording.clock else -math.inf
            spans.append(Span(recording, max(recording.start, covered), recording.end))
        return spans

    @property
    def seconds(self) -> float:
        """The length of the footage, counting each moment once."""
        return sum(span.end - span.start for span in self.spans)


def find_footage(paths: Sequence[Path], zone: ZoneInfo, *, skip: Path | None = None) -> Footage:
    """Find and order the videos at or under `paths`, whose names are in the time of `zone`.

    The folder `skip` is not searched. Raises `VideoError` if a path does not exist, no video can be read, or the
    videos come from more than one camera.
    """
    files, unreadable = find_files(paths, skip)
    recordings = []
    for name, path in sorted(files.items()):
        try:
            recordings.append(probe(path, name=name))
        except VideoError as error:
            unreadable.append((name, str(error)))
    if not recordings:
        where = ", ".join(map(str, paths))
        if len(unreadable) == 1:
            raise VideoError(unreadable[0][1])
        if unreadable:
            raise VideoError(f"None of the {len(unreadable)} videos in {where} can be read: {unreadable[0][1]}")
        raise VideoError(f"There is no video in {where}; name a video file, or a folder that holds some.")
    _check_one_size(recordings)

    notes: list[str] = []
    starts = {recording.name: named_start(recording.path.stem, zone) for recording in recordings}
    recordings, copies = _without_copies(recordings, starts)
    dated, undated = _date(recordings, starts, zone, notes)
    joined, overlaps = _join(dated, {name: start.resolution for name, start in starts.items() if start})
    _check_one_view(overlaps)
    if repeats := copies + overlaps:
        pairs = _some([f"{later.name} repeats {earlier.name}" for earlier, later in repeats])
        notes.append(f"Footage that is there twice is counted once: {pairs}.")
    return Footage((*joined, *undated), recordings[0].size, unreadable, notes)


_Starts = dict[str, NamedStart | None]
_Pairs = list[tuple[Recording, Recording]]


def _without_copies(recordings: Sequence[Recording], starts: _Starts) -> tuple[list[Recording], _Pairs]:
    """Find copies by their bytes among the files whose names do not settle their time."""
    kept: list[Recording] = []
    copies: _Pairs = []
    alike: dict[object, list[Recording]] = defaultdict(list)
    for recording in sorted(recordings, key=lambda each: len(each.name)):
        start = starts[recording.name]
        if not start or len(start.instants) != 1:
            others = alike[start, recording.duration, recording.path.stat().st_size]
            if original := next((one for one in others if filecmp.cmp(one.path, recording.path, shallow=False)), None):
                copies.append((original, recording))
                continue
            others.append(recording)
        kept.append(recording)
    return sorted(kept, key=lambda each: each.name), copies


def _date(
    recordings: Sequence[Recording], starts: _Starts, zone: ZoneInfo, notes: list[str]
) -> tuple[list[Recording], list[Recording]]:
    """Split recordings into those that have a place on the UTC clock, and those that keep their own."""
    dated, undated = [], []
    nights: dict[date, list[Twofold]] = defaultdict(list)
    for recording in recordings:
        start = starts[recording.name]
        if not start or not start.instants:
            undated.append(recording)
            continue
        placed = replace(recording, clock=UTC_CLOCK, start=start.instants[0])
        if len(start.instants) == 1:
            dated.append(placed)
        else:
            nights[start.written.date()].append(Twofold(placed, start.instants, placed.path.stat().st_mtime))
    for night, files in sorted(nights.items()):
        sure, unsure = unfold(files, dated)
        dated += sure + unsure
        if unsure:
            notes.append(
                f"The clocks went back on {night}, so the time of {_some([each.name for each in unsure])} is "
                "ambiguous and may be an hour out; add the UTC offset to each name, as in 02-30-00+0100, to settle it."
            )
    if skipped := [each.name for each in undated if starts[each.name]]:
        notes.append(
            f"The clocks of {zone.key} skipped the time in the name of {_some(skipped)}, which is counted without a "
            "date; if the recorder ignores summer time, set a fixed timezone such as UTC or Etc/GMT-1."
        )
    if nameless := [each.name for each in undated if not starts[each.name]]:
        notes.append(
            f"There is no date and time in the name of {_some(nameless)}, so times are offsets from its beginning; "
            "to date a video, name it like 2024-05-06_08-00-00.mp4."
        )
    return dated, undated


def _join(dated: Sequence[Recording], resolutions: dict[str, float]) -> tuple[list[Recording], _Pairs]:
    """Order recordings, close the seams that their names' rounding leaves, and drop those that add nothing.

    A seam is measured from the start in the name, so no file ever moves further than that rounding.
    """
    joined: list[Recording] = []
    overlaps: _Pairs = []
    last_named = -math.inf
    for recording in sorted(dated, key=lambda each: (each.start, -each.duration, len(each.name), each.name)):
        named = recording.start
        overlap = joined[-1].end - named if joined else -math.inf
        if named > last_named and (abs(overlap) <= JOIN_SECONDS or 0 < overlap < resolutions[recording.name]):
            recording = replace(recording, start=joined[-1].end)
        elif overlap > 0 or named == last_named:
            overlaps.append((joined[-1], recording))
            if recording.end <= joined[-1].end + JOIN_SECONDS:
                continue
        joined.append(recording)
        last_named = named
    return joined, overlaps


def _check_one_size(recordings: Sequence[Recording]) -> None:
    examples = {recording.size: recording.name for recording in reversed(recordings)}
    if len(examples) > 1:
        sizes = _some(sorted(f"{name} is {width}×{height}" for (width, height), name in examples.items()))
        raise VideoError(f"The videos differ in size ({sizes}), so they are not one camera's stream; {_ONE_CAMERA}.")


def _check_one_view(overlaps: _Pairs) -> None:
    """Refuse to drop a second camera as a repeat. Pictures cost decoding, so only a sample of them is compared."""
    step = math.ceil(len(overlaps) / _MOST_OVERLAPS_VIEWED)
    for index, (one, other) in enumerate(overlaps):
        if numbered_apart(one, other) or (index % step == 0 and look_different(one, other)):
            raise VideoError(f"{one.name} and {other.name} cover the same time from different cameras; {_ONE_CAMERA}.")


def _some(items: Sequence[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
