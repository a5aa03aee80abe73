"""The start that a video's own tags give, where they deserve to be believed."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from passerby.video.clock import NamedStart, start_at

_EDITORS = re.compile(r"handbrake|adobe|resolve|imovie|final cut|clipchamp|mkvmerge|libebml|vlc|google", re.IGNORECASE)
_LAST_DEFAULT_YEAR = 2001
"""Clocks that were never set count from 1904, 1970, 1980, 2000 or 2001."""


def tagged_start(tags: Mapping[str, str], zone: ZoneInfo, *, local: bool) -> NamedStart | None:
    """`local` says that the camera writes the time of `zone` but marks it as UTC."""
    tags = {key.lower(): value for key, value in tags.items()}
    # Apple's tag has a true offset, and is the time of filming even after an edit.
    filmed = tags.get("com.apple.quicktime.creationdate")
    if not filmed and _EDITORS.search(tags.get("encoder", "")):
        return None
    try:
        time = datetime.fromisoformat(filmed or tags.get("creation_time", ""))
    except ValueError:
        return None
    if time.year <= _LAST_DEFAULT_YEAR or time.date() > datetime.now(UTC).date() + timedelta(days=1):
        return None
    return start_at(time.replace(tzinfo=None) if local and not filmed else time, zone)
