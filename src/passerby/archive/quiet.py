"""Which gaps in a motion-triggered recorder's footage mean that nobody came."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from passerby.archive.clips import Clip
from passerby.archive.history import History
from passerby.phrases import some
from passerby.video.coverage import Interval
from passerby.video.recording import UTC_CLOCK, Recording


class _Edge(NamedTuple):
    recording: Recording
    motion: bool
    present: bool
    new: bool


def quiet_gaps(
    recordings: Sequence[Recording], clips: Sequence[Clip], history: History, longest_hours: float, notes: list[str]
) -> list[Interval]:
    """The gaps between two triggered clips that are not too long and hold no unreadable one. Adds to `notes`."""
    triggered = {clip.name for clip in clips if clip.motion}
    if not triggered:
        return []
    edges = [_Edge(each, each.name in triggered, True, each.name not in history.known) for each in recordings]
    edges += [_Edge(each, True, False, False) for each in history.absent]
    edges = sorted((edge for edge in edges if edge.recording.clock == UTC_CLOCK), key=lambda e: e.recording.start)
    lost = sorted(at for clip in clips if clip.fault and clip.start for at in clip.start.instants)
    quiet: list[Interval] = []
    too_long: list[str] = []
    last = None
    for edge in edges:
        # A gap beside a file that is gone was judged by the run that had the file.
        judged = last and not ((last.present and edge.present) or last.new or edge.new)
        if last and last.motion and edge.motion and not judged and last.recording.end < edge.recording.start:
            start, end = last.recording.end, edge.recording.start
            if end - start > longest_hours * 3600:
                too_long.append(last.recording.name)
            # A clip that begins within the one before may run on into the gap.
            elif bisect_left(lost, last.recording.start + last.recording.duration / 2) == bisect_left(lost, end):
                quiet.append((start, end))
        if not last or edge.recording.end > last.recording.end:
            last = edge
    if too_long:
        notes.append(
            f"Nothing was recorded for over {longest_hours:g} hours after {some(too_long)}, which is taken as an "
            "outage; if the site was really that quiet, raise longest_quiet_hours in the site file."
        )
    return quiet
