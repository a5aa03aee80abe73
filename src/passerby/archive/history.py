"""Where earlier runs put their recordings, so that files which come and go move no others."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count

from passerby.archive.clips import Clip
from passerby.video.recording import UTC_CLOCK, Recording, stamp_of


class History:
    """Pairs the clips of one camera with the `earlier` recordings of an output folder."""

    def __init__(self, clips: Sequence[Clip], earlier: Sequence[Recording]) -> None:
        by_path = {str(each.path): each for each in earlier}
        by_name = {each.name: each for each in earlier}
        self.all = earlier
        self.known: dict[str, Recording] = {}
        """The earlier recording for the name of each clip that has one."""
        for clip in clips:
            before = by_path.get(clip.path) or by_name.get(clip.name)
            if before and clip.measured and (str(before.path) == clip.path or _moved(before, clip)):
                self.known[clip.name] = before
        present = set(map(id, self.known.values()))
        self.absent = [each for each in earlier if id(each) not in present]
        """Those that have been deleted or were not given this time."""

    def renamed(self, recordings: list[Recording]) -> list[Recording]:
        """Give files the names that they had, and undated ones a name that no other video has had."""
        undated = {each.name: each for each in self.all if each.clock != UTC_CLOCK}
        by_stamp = {each.stamp: name for name, each in undated.items()}
        names = {
            each.name: by_stamp.get(stamp_of(each.path)) or _free_name(each, undated)
            for each in (recordings if undated else ())
            if each.clock != UTC_CLOCK
        }
        recordings = [
            replace(each, name=names[each.name], clock=names.get(each.clock, each.clock))
            if each.name in names
            else each
            for each in recordings
        ]
        taken = {each.name for each in recordings}
        renamed = []
        for recording in recordings:
            before = self.known.get(recording.name)
            if before and before.name not in taken and recording.clock == UTC_CLOCK:
                taken.add(before.name)
                recording = replace(recording, name=before.name)
            renamed.append(recording)
        return renamed


def _free_name(recording: Recording, earlier: dict[str, Recording]) -> str:
    """Cameras reuse names such as 00001.MTS. A file that begins the same and is in the same place has only grown."""
    beginning = stamp_of(recording.path).partition(" ")[0]
    for name in chain([recording.name], (f"{recording.name} ({number})" for number in count(2))):
        other = earlier.get(name)
        if not other or (other.path == recording.path.absolute() and other.stamp.startswith(beginning)):
            break
    return name


def _moved(before: Recording, clip: Clip) -> bool:
    """Whether a file of the same name in another folder is the same video. Names such as 15.30.mp4 recur."""
    instants = clip.start.instants if clip.start else [before.start]
    return before.duration == clip.recording.duration and any(abs(at - before.start) < 60 for at in instants)
