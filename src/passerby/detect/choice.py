"""From what a user gives as `--detector` and `--teacher` to the detectors themselves."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from passerby.boxes import Detections
from passerby.detect import onnx
from passerby.detect.dpm import Dpm
from passerby.detect.fusion import Fusion
from passerby.detect.haar import Cascade
from passerby.detect.snow import Snow
from passerby.detect.teacher import Teacher
from passerby.detect.trained import Trained, read_model
from passerby.errors import ModelError, PasserbyError
from passerby.files import Location
from passerby.kinds import Kind
from passerby.scene.model import Choice
from passerby.scene.view import Look, View
from passerby.video.frame import Frame

Named = Location | Sequence[Location]
"""A detector's name or file, or the fusion's several files."""
Wanted = Choice | str | None
"""A text is "student" or "teacher", and None leaves it to the folder and the footage."""
FUSION = "hog-haar"
_DETECTORS = {"snow": "snow", "dpm": "dpm", "hog": FUSION}
"""By the method that trained the file."""


class Classic(Protocol):
    """A detector that slides a window. Its scores run from 0 to 1, and 0.5 is confident."""

    @property
    def kinds(self) -> Sequence[Kind]: ...

    def detect(self, look: Look) -> Detections:
        """The road users in a look's regions, in working pixels, wherever the view allows them."""

    def scan(self, frame: Frame) -> Detections:
        """Every window of the whole frame that passes, in the frame's pixels, before suppression."""


def choose(named: Named | None) -> Wanted:
    """Reads and checks any files. A choice of SNoW or the DPM with no file means the one that the folder has."""
    given = [os.fspath(each) for each in ([named] if isinstance(named, str | os.PathLike) else named or ())]
    if not given or given in (["student"], ["teacher"]):
        return given[0] if given else None
    parts = [Choice(each) if each in _DETECTORS.values() else _from_file(Path(each)) for each in given]
    if len(parts) > 1 and {part.name for part in parts} != {FUSION}:
        raise PasserbyError("Only HOG and Haar files work together; give --detector just once.")
    choice = Choice(parts[0].name, tuple(sorted({content for part in parts for content in part.files})))
    if len(choice.files) > 1:
        open_detector(choice, None)
    return choice


def _from_file(path: Path) -> Choice:
    if not path.suffix and not os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` raises for a very long name)
        raise PasserbyError(
            f"There is no detector called {str(path)!r}; choose student, teacher, snow or hog-haar, or name a file."
        )
    if path.suffix.lower() in (".pt", ".pth"):
        raise ModelError(f"{path} is a PyTorch file, which could run code; export it to ONNX and name that file.")
    content = read_model(path)
    if path.suffix.lower() == ".onnx":
        onnx.Yolo(content, path)
        return Choice(onnx.NAME, (content,))
    if _is_cascade(content):
        Cascade.from_bytes(content, path)
        return Choice(FUSION, (content,))
    method = Trained.from_bytes(content, path).method
    if method not in _DETECTORS:
        raise ModelError(f"{path} is not a detector; name a file from `passerby train snow`, `hog`, `haar` or `dpm`.")
    open_detector(choice := Choice(_DETECTORS[method], (content,)), None)
    return choice


def _is_cascade(content: bytes) -> bool:
    return b"<opencv_storage" in content[:100]


def open_detector(choice: Choice, view: View | None, threads: int = 1) -> Classic | onnx.Yolo:
    """Without a view, a classic detector looks for people of every size, which is slower."""
    if choice.name == FUSION:
        cascades = [Cascade.from_bytes(content) for content in choice.files if _is_cascade(content)]
        hogs = [Trained.from_bytes(content) for content in choice.files if not _is_cascade(content)]
        if len(hogs) > 1 or len({cascade.part for cascade in cascades}) < len(cascades):
            raise PasserbyError(
                "The fusion takes one HOG file, and one cascade for each half of the body; leave one out."
            )
        return Fusion(view, hogs[0] if hogs else None, cascades)
    if not choice.files:
        learn = "run `passerby learn PATH --detector snow` first, or " * (choice.name == "snow")
        raise ModelError(
            f"There is no {choice.name} model yet; {learn}name a file from `passerby train {choice.name}`."
        )
    if choice.name == onnx.NAME:
        return onnx.Yolo(choice.files[0], threads=threads)
    return (Snow if choice.name == "snow" else Dpm)(Trained.from_bytes(choice.files[0]), view)


def teacher_at(place: Location | None, threads: int) -> Teacher:
    """DETR, with its weights in this folder if one is named, or the model in an ONNX file."""
    path = Path(place) if place else None
    if path and path.suffix.lower() == ".onnx":
        return onnx.Yolo(read_model(path), path, threads=threads)
    return Teacher(path, threads=threads)
