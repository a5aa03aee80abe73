"""Who detects for one live camera."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from passerby.archive import folder as folders
from passerby.boxes import Detections
from passerby.crew import Crew
from passerby.detect.choice import choose
from passerby.detect.finders import Gated, OwnDetector
from passerby.detect.student import Student
from passerby.detect.teacher import Teacher
from passerby.kinds import COUNTED, Kind
from passerby.live.config import CameraConfig
from passerby.pipeline import Pipeline
from passerby.rules.lines import find_crossings
from passerby.rules.masks import Masks
from passerby.rules.stays import Ground, has_moved
from passerby.scene.condition import contrast
from passerby.scene.model import Choice, SiteModel
from passerby.scene.space import SearchSpace
from passerby.scene.view import Look, View
from passerby.site import Line, Site, Zone
from passerby.track.bundle import Bundle
from passerby.track.hindsight import Hindsight
from passerby.video.frame import Frame


@dataclass(frozen=True, eq=False)
class Eyes:
    """The caller's `own` detector, else the user's `choice`, else the model's, else the teacher."""

    teacher: Teacher
    model: SiteModel | None = None
    choice: Choice | None = None
    own: OwnDetector | None = None
    view: int = 0
    """How many times the camera has been moved."""

    @classmethod
    def of(cls, camera: CameraConfig, teacher: Teacher, own: OwnDetector | None) -> Self:
        choice = choose(camera.detector)
        assert not isinstance(choice, str)
        eyes = cls(teacher.with_head(folders.load_head(camera.out)), folders.load_model(camera.out), choice, own)
        assert eyes.kinds  # This loads the detector, so that a bad one is refused at the start.
        return eyes

    @property
    def name(self) -> str:
        if self.own or self.choice:
            return self.choice.name if self.choice and not self.own else "custom"
        return self.model.detector if self.model else "teacher"

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return COUNTED if self.own else self._crew.kinds

    def light(self, frame: Frame) -> float:
        """The picture's contrast, as a share of the best that was learned."""
        if not self.model:
            return 1.0
        return contrast(frame.luma(self.model.view.working_size)) / max(*map(contrast, self.model.backgrounds), 1)

    def pipeline(self, first: Frame, site: Site) -> Pipeline:
        masks = Masks.of(site, first.size)
        if self.own:
            return Pipeline.custom(self.own, first.size, masks=masks)
        if self.choice or not self.model:
            return self._crew.start(first, masks)
        view = self.model.view.dimmed(self.light(first))
        if any(rule.alert for rule in (*site.zones, *site.lines)):
            # An intruder is where nobody was seen before.
            view = replace(view, space=SearchSpace.everywhere(view.grid))
        return self._crew.pipeline(view, first.luma(view.working_size), masks)

    @cached_property
    def _crew(self) -> Crew:
        return Crew(self.model, self.teacher, self.choice)


@dataclass
class _Understudy:
    """Takes every mover for a person, after letting a student look."""

    student: Student | None

    def detect(self, look: Look) -> Detections:
        if self.student:
            self.student.detect(look)
        return Detections.of(look.movers)


def rehearse(models: Iterable[SiteModel | None]) -> None:
    """Follow a drawn walker who vanishes, so that no camera waits while numba compiles or loads its kernels."""
    view, ground = View.open(size := (160, 160)), np.zeros((160, 160, 3), np.uint8)
    background = Frame.from_rgb(ground, 0.0).luma(view.working_size)
    student = next((Student(model.student) for model in models if model and model.student), None)
    pipeline = Pipeline(Gated(view, background, _Understudy(student)), Hindsight(size))
    for step in range(20):
        walker = cv2.rectangle(ground.copy(), (60 + 2 * step, 70), (68 + 2 * step, 90), (255, 255, 255), -1)
        pipeline.step(Frame.from_rgb(walker if step < 16 else ground, step / 10))
    pipeline.tracker.is_calm()
    find_crossings(pipeline.tracks(0.0), [Line(name="line", points=((70, 0), (70, 160)))], size)


def rehearse_rules() -> None:
    """The same for the kernels of zones, which every detector needs."""
    boxes, zone = np.ones((2, 4), np.float32), Zone(name="zone", points=((0, 0), (9, 0), (9, 9)))
    has_moved(boxes)
    Ground(zone, (9, 9)).runs(Bundle(np.zeros(2), boxes, np.array([[0, 2]]), np.zeros(1), np.zeros(1)))
