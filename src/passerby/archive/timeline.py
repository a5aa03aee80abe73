"""Put each camera's files in order on one clock, so that each moment is counted once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from passerby.archive.clips import Clip, measure_clips, name_clips
from passerby.archive.dating import date_clips, without_copies
from passerby.archive.footage import Footage
from passerby.archive.history import History
from passerby.archive.quiet import quiet_gaps
from passerby.archive.seams import join
from passerby.archive.sorting import by_name, by_picture
from passerby.errors import VideoError
from passerby.phrases import some
from passerby.site import Site
from passerby.video.files import find_files
from passerby.video.recording import UTC_CLOCK, Recording

__all__ = ["Footage", "find_cameras", "find_footage"]

_MOST_CAMERAS_LISTED = 64


def find_footage(
    paths: Sequence[Path],
    site: Site,
    *,
    skip: Path | None = None,
    camera: str | None = None,
    earlier: Sequence[Recording] = (),
) -> Footage:
    """Find and order one camera's videos at or under `paths`, without searching the folder `skip`.

    `earlier` are the recordings that already have results. Their files keep their names and places, and new files
    join on to them. Raises `VideoError` if a path does not exist, no video can be read, or the videos come from
    several cameras and `camera` names none of them.
    """
    cameras, unlisted = _sorted(paths, site, skip, camera)
    if len(cameras) > 1:
        where, names = ", ".join(map(str, paths)), some([f'"{name}"' for name in cameras], _MOST_CAMERAS_LISTED)
        raise VideoError(
            f"The videos in {where} come from {len(cameras)} different cameras ({names}); choose one with --camera, "
            "and give each its own --out."
        )
    [(name, clips)] = cameras.items()
    return _footage(name, clips, site, unlisted, earlier)


def find_cameras(
    paths: Sequence[Path], site: Site, *, skip: Path | None = None, camera: str | None = None
) -> list[Footage]:
    """The footage of every camera at or under `paths`, in order of name, or only that of `camera`."""
    cameras, unlisted = _sorted(paths, site, skip, camera)
    return [_footage(name, clips, site, unlisted, ()) for name, clips in cameras.items()]


def _sorted(
    paths: Sequence[Path], site: Site, skip: Path | None, wanted: str | None
) -> tuple[dict[str, list[Clip]], list[tuple[str, str]]]:
    """The clips of each camera that has a readable one, and the folders that could not be listed."""
    files, unlisted = find_files(paths, skip)
    where, named = ", ".join(map(str, paths)), by_name(name_clips(files, site))
    # Other cameras' files need not be opened.
    named = {name: clips for name, clips in named.items() if wanted and _within(wanted, name)} or named
    cameras: dict[str, list[Clip]] = {}
    for name, clips in named.items():
        measure_clips(clips, site)
        cameras |= by_picture(name, clips)
    cameras = {name: clips for name, clips in sorted(cameras.items()) if any(clip.measured for clip in clips)}
    if not cameras:
        faults = [fault for _, fault in unlisted] + [clip.fault for clips in named.values() for clip in clips]
        if len(faults) > 1:
            raise VideoError(f"None of the {len(faults)} videos in {where} can be read: {faults[0]}")
        raise VideoError(
            faults[0] if faults else f"There is no video in {where}; name a video file, or a folder that holds some."
        )
    if wanted is None:
        return cameras, unlisted
    if wanted in cameras:
        return {wanted: cameras[wanted]}, unlisted
    if chosen := {name: clips for name, clips in cameras.items() if _within(name, wanted)}:
        return chosen, unlisted
    names = some([f'"{name}"' for name in cameras], _MOST_CAMERAS_LISTED)
    remedy = f"choose from {names}" if any(cameras) else "it holds one camera, so leave out --camera"
    raise VideoError(f'There is no camera called "{wanted}" in {where}; {remedy}.')


def _within(name: str, group: str) -> bool:
    return f"{name.casefold()}/".startswith(f"{group.casefold()}/")


def _footage(
    camera: str, clips: list[Clip], site: Site, unlisted: list[tuple[str, str]], earlier: Sequence[Recording]
) -> Footage:
    notes: list[str] = []
    history = History(clips, earlier)
    readable, copies = without_copies([clip for clip in clips if clip.measured])
    placed = date_clips(readable, site, history, notes)
    resolutions = {clip.name: clip.start.resolution if clip.start else 0.0 for clip in readable}
    dated, repeats = join([each for each in placed if each.clock == UTC_CLOCK], resolutions, history)
    undated = sorted((each for each in placed if each.clock != UTC_CLOCK), key=lambda each: (each.clock, each.start))
    if pairs := [f"{later} repeats {first}" for first, later in copies + repeats]:
        notes.append(f"Footage that is there twice is counted once: {some(pairs)}.")
    quiet = quiet_gaps(dated, clips, history, site.longest_quiet_hours, notes)

    sizes = sorted({each.size for each in placed}, key=math.prod, reverse=True)
    # Lines were drawn on the picture of the first run, whatever streams have come or gone since.
    size = next((each.size for each in history.known.values() if each.clock == UTC_CLOCK), sizes[0])
    if sizes != [size]:
        listed = some([f"{width}×{height}" for width, height in sizes])
        notes.append(
            f"The videos of {listed} are taken as one camera's, with each moment counted once; lines and zones "
            f"are in pixels of the {size[0]}×{size[1]} picture."
        )
    recordings = [
        each if each.size == size else replace(each, size=size, coded_size=each.size)
        for each in history.renamed(dated + undated)
    ]
    unreadable = unlisted + [(clip.name, clip.fault) for clip in clips if clip.fault]
    return Footage(tuple(recordings), size, unreadable, notes, quiet, camera, len(clips))
