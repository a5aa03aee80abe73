"""Give each of one camera's clips its clock and its start, and say where those are unsure."""

import filecmp
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

from passerby.archive.clips import Clip
from passerby.archive.history import History
from passerby.archive.seams import JOIN_SECONDS, Repeats
from passerby.boxes import Size
from passerby.errors import VideoError
from passerby.phrases import some
from passerby.site import Site
from passerby.video.clock import start_at
from passerby.video.fold import Twofold, unfold
from passerby.video.recorders import gopro_chapter
from passerby.video.recording import UTC_CLOCK, Recording

_STARTS = "list its start under [starts] in the site file"


def without_copies(clips: Sequence[Clip]) -> tuple[list[Clip], Repeats]:
    """Find copies by their bytes among the files whose time is not settled."""
    copies: Repeats = []
    alike: dict[object, list[Clip]] = defaultdict(list)
    unsettled = [c for c in clips if not c.start or len(c.start.instants) != 1 or c.dated_by == "metadata"]
    for clip in sorted(unsettled, key=lambda each: len(each.name)):
        path = clip.recording.path
        others = alike[clip.start, gopro_chapter(path.stem), clip.recording.duration, path.stat().st_size]
        if original := next((one for one in others if filecmp.cmp(one.path, path, shallow=False)), None):
            copies.append((original.name, clip.name))
        else:
            others.append(clip)
    dropped = {name for _, name in copies}
    return [clip for clip in clips if clip.name not in dropped], copies


def date_clips(clips: Sequence[Clip], site: Site, history: History, notes: list[str]) -> list[Recording]:
    """The clips' recordings, each at the start that it states or else on a clock of its own. Adds to `notes`."""
    _doubt_batches(clips, notes)
    _use_site_start(clips, site, history)
    placed: list[Recording] = []
    nights: dict[tuple[date, Size], list[Twofold]] = defaultdict(list)
    for clip in clips:
        if not clip.start or not clip.start.instants:
            continue
        instants = clip.start.instants
        if len(instants) > 1 and (before := history.known.get(clip.name)):
            instants = tuple(at for at in instants if abs(at - before.start) <= clip.start.resolution) or instants
        recording = replace(clip.recording, clock=UTC_CLOCK, start=instants[0])
        if len(instants) == 1:
            placed.append(recording)
        else:
            twofold = Twofold(recording, instants, recording.path.stat().st_mtime)
            nights[clip.start.written.date(), recording.size].append(twofold)
    for (night, size), files in sorted(nights.items()):
        sure, unsure = unfold(files, [each for each in (*placed, *history.absent) if each.stream_size == size])
        placed += sure + unsure
        if unsure:
            notes.append(
                f"The clocks went back on {night}, so the time of {some([each.name for each in unsure])} is "
                "ambiguous and may be an hour out; add the UTC offset to each name, as in 02-30-00+0100, to settle it."
            )
    placed += [clip.recording for clip in clips if not clip.start or not clip.start.instants]
    if chapters := {clip.name for clip in clips if not clip.start and _chapter(clip.recording)}:
        placed = _chained(placed, chapters, history)
    _explain(clips, {each.name for each in placed if each.clock == each.name}, site, notes)
    return placed


def _doubt_batches(clips: Sequence[Clip], notes: list[str]) -> None:
    """One stream cannot film two things at once, so metadata that says it did tells when the files were converted."""
    tagged = [(c.start.instants[0], c) for c in clips if c.dated_by == "metadata" and c.start and c.start.instants]
    tagged.sort(key=lambda each: (each[1].recording.size, each[0]))
    clashing = {
        clip.recording.size
        for (start, clip), (following, other) in pairwise(tagged)
        if clip.recording.size == other.recording.size
        and start + clip.recording.duration - following > min(2 * JOIN_SECONDS, clip.recording.duration / 2)
    }
    if doubted := [clip for _, clip in tagged if clip.recording.size in clashing]:
        notes.append(
            f"The metadata of {some([clip.name for clip in doubted])} has them overlap, so it probably tells when "
            "they were converted, and is not used."
        )
    for clip in doubted:
        clip.start = None


def _use_site_start(clips: Sequence[Clip], site: Site, history: History) -> None:
    if not site.start:
        return
    start = start_at(site.start, site.zone_info)
    wanting = [c for c in clips if (not c.start or c.dated_by == "metadata") and not _is_sequel(c.recording)]
    rivals = [each.name for each in history.absent if each.clock == UTC_CLOCK and each.start in start.instants]
    if wanting and len(names := [clip.name for clip in wanting] + rivals) > 1:
        raise VideoError(
            f"The site file has one start, which cannot be that of all of {some(names)}; list each under [starts]."
        )
    for clip in wanting:
        clip.start, clip.dated_by = start, "site"


def _chapter(recording: Recording) -> tuple[Path, str, int] | None:
    chapter = gopro_chapter(recording.path.stem)
    return (recording.path.parent, *chapter) if chapter else None


def _is_sequel(recording: Recording) -> bool:
    chapter = _chapter(recording)
    return bool(chapter and chapter[2])


def _chained(recordings: list[Recording], undated: set[str], history: History) -> list[Recording]:
    """Start each undated chapter of a GoPro's recording where the one before it ends."""
    chapters = {key: each for each in (*history.all, *recordings) if (key := _chapter(each))}
    moved = {}
    for (folder, video, number), recording in sorted(chapters.items()):
        if recording.name not in undated or not number:
            continue
        if before := chapters.get((folder, video, number - 1)):
            moved[recording.name] = replace(recording, clock=before.clock, start=before.end)
            chapters[folder, video, number] = moved[recording.name]
    return [moved.get(each.name, each) for each in recordings]


def _explain(clips: Sequence[Clip], undated: set[str], site: Site, notes: list[str]) -> None:
    if tagged := [clip.name for clip in clips if clip.start and clip.dated_by == "metadata"]:
        notes.append(
            f"The time of {some(tagged)} comes from metadata, which may tell when a video was finished or converted, "
            f"or be local time marked as UTC; if it is wrong, set metadata_time or {_STARTS}."
        )
    if skipped := [clip.name for clip in clips if clip.start and clip.name in undated]:
        notes.append(
            f"The clocks of {site.recorder_zone.key} skipped the time of {some(skipped)}, which is counted without a "
            "date; if the recorder ignores summer time, set recorder_timezone to a fixed zone such as Etc/GMT-1."
        )
    if nameless := [clip.name for clip in clips if not clip.start and clip.name in undated]:
        notes.append(
            f"There is no date and time that can be trusted for {some(nameless)}, so times are offsets from its "
            f"beginning; name it like 2024-05-06_08-00-00.mp4, set a time_pattern that fits, or {_STARTS}."
        )
