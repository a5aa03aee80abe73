"""The site model: all that was learned about a camera, in one safetensors file that runs no code when it is read."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from passerby.boxes import Array, Size
from passerby.errors import ModelError
from passerby.nets.student import SHAPES
from passerby.scene.band import Band
from passerby.scene.habits import Habits
from passerby.scene.perspective import Perspective
from passerby.scene.space import SearchSpace
from passerby.scene.view import View

VERSION = 1
_STUDENT = "student."


class Lesson(BaseModel, frozen=True):
    """How learning went."""

    seconds: float
    """Of the footage that there was to learn from."""
    frames: int = 0
    people: int = 0
    cyclists: int = 0
    steps: int = 0
    agreement: float | None = None
    """The student's F1 against the teacher, on frames that it was not trained on."""
    why_no_student: str = ""
    complete: bool = True
    """False where the scene was only measured for the teacher, and no student was attempted."""


class _Version(BaseModel):
    version: int


class _Header(_Version):
    size: Size
    perspective: Perspective
    band: Band | None
    lesson: Lesson
    habits: Habits


@dataclass(frozen=True)
class SiteModel:
    view: View
    backgrounds: Array
    """The empty scene in a few lights: uint8 working pictures, shape (N, height, width)."""
    student: dict[str, Array] | None
    """Its weights; None says "use the teacher"."""
    lesson: Lesson
    habits: Habits

    @property
    def detector(self) -> str:
        return "student" if self.student else "teacher"

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()[:16]

    def to_bytes(self) -> bytes:
        view = self.view
        arrays = {"thresholds": view.thresholds, "space": view.space.cells, "backgrounds": self.backgrounds}
        arrays |= {_STUDENT + name: values for name, values in (self.student or {}).items()}
        header = _Header(
            version=VERSION,
            size=view.size,
            perspective=view.perspective,
            band=view.space.band,
            lesson=self.lesson,
            habits=self.habits,
        )
        return save({k: np.ascontiguousarray(v) for k, v in arrays.items()}, {"passerby": header.model_dump_json()})

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.exists():
            raise ModelError(f"There is no site model at {path}; run `passerby learn` to make one.")
        try:
            with safe_open(path, "np") as file:
                text, arrays = file.metadata()["passerby"], {name: file.get_tensor(name) for name in list(file.keys())}
            if _Version.model_validate_json(text).version > VERSION:
                raise ModelError(f"{path} was made by a newer Passerby: upgrade to use it.")
            header = _Header.model_validate_json(text)
            view = View(
                header.size, header.perspective, arrays["thresholds"], SearchSpace(arrays["space"], header.band)
            )
            student = {k.removeprefix(_STUDENT): v for k, v in arrays.items() if k.startswith(_STUDENT)}
            if (
                view.space.cells.shape != view.thresholds.shape
                or arrays["backgrounds"].shape[1:] != view.working_size[::-1]
                or {name: values.shape for name, values in student.items()} not in ({}, SHAPES)
            ):
                raise ValueError("its arrays do not fit each other")
        except (SafetensorError, OSError, KeyError, IndexError, TypeError, ValueError) as error:
            raise ModelError(f"The site model {path} is damaged: run `passerby learn` to make it again.") from error
        return cls(view, arrays["backgrounds"], student or None, header.lesson, header.habits)
