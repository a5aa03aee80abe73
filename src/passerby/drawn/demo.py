"""The real pipeline on the drawn clip, checked against what was drawn."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from passerby.archive.jobs import RunResult, run
from passerby.boxes import Array, feet
from passerby.drawn.clip import DEMO, LINE, draw_frames, write_clip
from passerby.files import Location, write_whole, writing
from passerby.kinds import COUNTED, Kind
from passerby.progress import Progress, silent
from passerby.reporting.check import Check, check
from passerby.reporting.outputs import report
from passerby.store import Store
from passerby.track.path import Track

DEFAULT = "passerby-demo"
_PICTURED_SECOND = 11
_COLOURS = {Kind.PEDESTRIAN: (255, 214, 64), Kind.CYCLIST: (64, 224, 255)}
_GROUND = """
# Four points on the path, then its sides and first diagonal, taking people to be 1.7 m tall. They give speeds.
[ground]
points = [[170, 212], [470, 212], [570, 338], [70, 338]]
metres = [7.89, 6.72, 7.56, 6.72, 10.24]
"""


@dataclass(frozen=True, slots=True)
class DemoResult:
    run: RunResult
    check: Check
    clip: Path
    picture: Path


def demo(out: Location = DEFAULT, *, teacher: Location | None = None, progress: Progress = silent) -> DemoResult:
    """Draw a clip of a park path into the folder `out`, count it there, and check the count."""
    folder = Path(out)
    drawn = folder / "drawn-clip"
    with writing(drawn):
        clip = write_clip(drawn)
        with (drawn / "site.toml").open("a", encoding="utf-8") as site:
            site.write(_GROUND)
    result = run(clip, site=drawn / "site.toml", out=folder, teacher=teacher, progress=progress)
    with Store.existing(folder) as store:
        _, start, _, tracks = next(store.pieces())
    *_, frame = draw_frames(DEMO, _PICTURED_SECOND + 1, fps=1)
    picture = _annotated(frame, [track for track in tracks if track.kind in COUNTED], start + _PICTURED_SECOND)
    write_whole(folder / "demo.png", cv2.imencode(".png", picture[..., ::-1])[1].tobytes())
    checked = check(folder, drawn / "crossings.csv")
    assert isinstance(checked, Check)
    report(folder)  # Again, so that it shows the check.
    return DemoResult(result, checked, clip, folder / "demo.png")


def _annotated(picture: Array, tracks: list[Track], time: float) -> Array:
    cv2.line(picture, LINE[:2], LINE[2:], (255, 64, 64), 2, cv2.LINE_AA)
    for track in tracks:
        if track.times[0] <= time <= track.times[-1]:
            colour, boxes = _COLOURS[track.kind], track.boxes[track.times <= time + 0.01]
            x1, y1, x2, y2 = boxes[-1].round().astype(int).tolist()
            cv2.polylines(picture, [feet(boxes).round().astype(np.int32)], False, colour, 1, cv2.LINE_AA)
            cv2.rectangle(picture, (x1, y1), (x2, y2), colour, 2)
    cv2.rectangle(picture, (0, 0), (176, 24), (32, 32, 32), -1)
    for left, (kind, colour) in zip((8, 112), _COLOURS.items(), strict=True):
        cv2.putText(picture, kind.label, (left, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return picture
