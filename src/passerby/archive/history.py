"""Where earlier runs put their recordings, so that files which come and go move no others."""

from collections.abc import Sequence
from dataclasses import replace

from passerby.archive.clips import Clip
from passerby.video.recording import UTC_CLOCK, Recording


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
        """Give dated files the names that they had, which depend on the folder that was searched."""
        taken = {each.name for each in recordings}
        renamed = []
        for recording in recordings:
            before = self.known.get(recording.name)
            if before and before.name not in taken and recording.clock == UTC_CLOCK:
                taken.add(before.name)
                recording = replace(recording, name=before.name)
            renamed.append(recording)
        return renamed


def _moved(before: Recording, clip: Clip) -> bool:
    """Whether a file of the same name in another folder is the same video. Names such as 15.30.mp4 recur."""
    instants = clip.start.instants if clip.start else [before.start]
    return before.duration == clip.recording.duration and any(abs(at - before.start) < 60 for at in instants)
