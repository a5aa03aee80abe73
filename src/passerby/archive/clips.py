"""Gather what each file's path, header and entry in the site file say about it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

from passerby.boxes import Size
from passerby.errors import VideoError
from passerby.site import Site
from passerby.time_pattern import TimePattern
from passerby.video.clock import NamedStart, start_at
from passerby.video.header import Header, read_header
from passerby.video.metadata import tagged_start
from passerby.video.probe import picture_size, probe
from passerby.video.recorders import gopro_chapter, read_path
from passerby.video.recording import Recording

_READERS, _HEADERS_A_TASK = 2, 128
_MOST_DECODED = 100
"""Past this many files, a frame is decoded only from the first of each kind."""


@dataclass(slots=True, eq=False)
class Clip:
    """A file on its way to a place on the timeline."""

    name: str
    path: str
    camera: str
    motion: bool
    start: NamedStart | None
    dated_by: Literal["path", "site", "metadata"]
    measured: Recording | None = None
    """The video on a clock of its own, once it has been opened. None if it cannot be read."""
    fault: str = ""

    @property
    def recording(self) -> Recording:
        assert self.measured
        return self.measured


def name_clips(files: Mapping[str, str], site: Site) -> list[Clip]:
    """All that can be known without opening the files, in order of name."""
    zone, pattern = site.recorder_zone, TimePattern(site.time_pattern) if site.time_pattern else None
    starts = {key.replace("\\", "/").casefold(): start_at(time, site.zone_info) for key, time in site.starts.items()}
    clips = []
    for name, file in sorted(files.items()):
        path = file.replace(os.sep, "/")
        clues = read_path(path, name, zone, pattern)
        given = _given(path.casefold(), starts) if starts else None
        motion = site.recording == "motion" if site.recording else clues.motion
        clips.append(Clip(name, file, clues.camera, motion, given or clues.start, "site" if given else "path"))
    return clips


def measure_clips(clips: Sequence[Clip], site: Site) -> None:
    """Give each clip its recording or its fault, and the start in its metadata if it has no other."""
    sizes: dict[object, Size] = {}
    zone = site.recorder_zone
    for index, (clip, (path, header)) in enumerate(zip(clips, _headers(clips), strict=True)):
        if index < _MOST_DECODED:
            sizes.pop(header and header.kind, None)
        try:
            clip.measured = _measured(path, clip.name, header, sizes)
        except VideoError as error:
            clip.fault = str(error)
        if header and not clip.start and site.metadata_time != "ignore":
            chapter = gopro_chapter(path.stem)
            # A GoPro marks local time as UTC, and may stamp every chapter with the start of the first.
            if not (chapter and chapter[1]):
                local = site.metadata_time == "local" if site.metadata_time else bool(chapter)
                clip.start, clip.dated_by = tagged_start(header.tags, zone, local=local), "metadata"


def _headers(clips: Sequence[Clip]) -> Iterator[tuple[Path, Header | None]]:
    """Read in a few threads, since FFmpeg parses an index without holding Python's lock."""

    def read(first: int) -> list[tuple[Path, Header | None]]:
        return [(path := Path(clip.path), read_header(path)) for clip in clips[first : first + _HEADERS_A_TASK]]

    with ThreadPoolExecutor(_READERS) as pool:
        for first in range(0, len(clips), step := 16 * _READERS * _HEADERS_A_TASK):
            yield from chain.from_iterable(pool.map(read, range(first, first + step, _HEADERS_A_TASK)))


def _measured(path: Path, name: str, header: Header | None, sizes: dict[object, Size]) -> Recording:
    if not (header and header.timing):
        return probe(path, name=name)
    if header.kind not in sizes:
        sizes[header.kind] = picture_size(path)
    return Recording(path, name, name, 0.0, *header.timing, sizes[header.kind])


def _given(path: str, starts: Mapping[str, NamedStart]) -> NamedStart | None:
    """The start listed under the longest ending of a path."""
    parts = path.split("/")
    return next(filter(None, (starts.get("/".join(parts[at:])) for at in range(len(parts)))), None)
