"""What the paths that recorders write say about a video: its start, its camera and why it was recorded."""

import re
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from passerby.time_pattern import TimePattern
from passerby.video.clock import NamedStart, named_start, start_at

_DAY = r"(?P<year>(?:19|20)\d\d)[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)"
_DATE = "{year}-{month:0>2}-{day:0>2}"
_LAYOUTS = [
    # What a file's name must begin with, what its path must end with, and that path's time in year-first form.
    (re.compile(name, re.IGNORECASE), re.compile(path, re.IGNORECASE), time)
    for name, path, time in [
        (  # Frigate
            r"\d\d\.\d\d$",
            rf"/{_DAY}/(?P<hour>\d\d)/(?P<camera>[^/]+)/(?P<rest>\d\d\.\d\d)$",
            _DATE + "T{hour}.{rest}Z",
        ),
        (  # Dahua's cards
            r"[\d.]{8}-[\d.]{8}\[",
            rf"/{_DAY}/(?:(?P<camera>\d{{3}})/)?(?:[^/]+/){{0,2}}(?P<time>[\d.]{{8}})[^/]*$",
            _DATE + "_{time}",
        ),
        (r".*ch\d+_(?:main|sub|extra)", r"/(?P<camera>[^/]*ch\d+)_[a-z]+\d?_(?P<time>\d{14})[^/]*$", "{time}"),  # Dahua
        (  # Axis
            r"\d{8}_\d{6}_[\dA-F]{4}$",
            r"_(?P<camera>[\dA-F]{12})/\d{8}_\d\d/(?P<time>\d{8}_\d{6})_[^/]*$",
            "{time}",
        ),
        (r".+_FR\d+_\d{4}-", r"/(?P<camera>[^/]+)_FR\d+_(?P<time>[^/]+)$", "{time}"),  # OTCamera
        (  # UniFi Protect
            r".+ \d\d?-\d\d?-\d{4}, ",
            r"/(?P<camera>[^/]+?)(?: -)? (?P<month>\d\d?)-(?P<day>\d\d?)-(?P<year>\d{4}), "
            r"(?P<time>\d\d?\.\d\d\.\d\d\s?[ap]m[^/]*)$",
            _DATE + " {time}",
        ),
        (  # A folder for each day. Six bare digits could as well be a serial number.
            r"\d\d[-_.:h]\d\d[-_.:m]\d\d(?![-_. ]?\d)",
            rf"/{_DAY}/(?:\d\d/)?(?P<time>[^/]+)$",
            _DATE + "_{time}",
        ),
    ]
]
_CAMERA_NUMBER = re.compile(r"(cam)(?:era)?[-_ ]?(\d{1,3})(?!\d)|(?<![a-z])(ch)(?:annel)?[-_ ]?(\d{1,3})(?!\d)")
_REOLINK_SUMMER = re.compile(r"Rec[MS]\w\w_DST\d{8}_")
_GOPRO = re.compile(r"(?:GOPR|GP(?P<old>\d\d)|G[HXL](?P<new>\d\d))(?P<clip>\d{4})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Clues:
    start: NamedStart | None
    camera: str
    """Empty where the path does not name one."""
    motion: bool
    """Whether the video is marked as triggered by motion."""


def read_path(path: str, name: str, zone: ZoneInfo, pattern: TimePattern | None = None) -> Clues:
    """Read an absolute path with forward slashes, of which `name` is the part below the folder that was searched.

    The recorder's clock is set to `zone`. A time that `pattern` finds comes before any other.
    """
    folder, _, file = path.rpartition("/")
    stem = file.rpartition(".")[0] or file
    start, camera = None, ""
    for hint, layout, form in _LAYOUTS:
        if hint.match(stem) and (match := layout.search(f"{folder}/{stem}")):
            fields = match.groupdict("")
            start, camera = named_start(form.format_map(fields), zone), fields.get("camera", "")
            break
    if pattern and (time := pattern.read(path)):
        start = start_at(time, zone, pattern.resolution)
    start = start or named_start(stem, zone)
    if start and _REOLINK_SUMMER.match(stem):
        start = replace(start, instants=start.instants[:1])
    if not camera and (numbers := _CAMERA_NUMBER.findall(name.lower())):
        cam, cam_number, channel, channel_number = numbers[-1]
        camera = f"{cam or channel}{int(cam_number or channel_number)}"
    return Clues(start, camera, "[M]" in stem)


def gopro_chapter(stem: str) -> tuple[str, int] | None:
    """The recording that a GoPro's file is part of, and which part it is, counted from 0."""
    if not (match := _GOPRO.fullmatch(stem)):
        return None
    if match["new"]:
        return stem[:2].upper() + match["clip"], int(match["new"]) - 1
    return match["clip"], int(match["old"] or 0)
