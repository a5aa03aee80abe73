"""Who does the work in a pipeline: a detector and, unless the user chose one that works alone, the teacher."""

from passerby.boxes import Array
from passerby.detect.choice import open_detector
from passerby.detect.finders import Detector
from passerby.detect.onnx import Yolo
from passerby.detect.student import Student
from passerby.detect.teacher import Teacher
from passerby.errors import ModelError
from passerby.kinds import COUNTED, Kind
from passerby.pipeline import Pipeline
from passerby.rules.masks import Masks
from passerby.scene.model import Choice, SiteModel
from passerby.scene.view import View
from passerby.track.unaided import Unaided
from passerby.video.frame import Frame


class Crew:
    """Serves one thread. `choice` takes the place of the detector that the site model has."""

    def __init__(self, model: SiteModel | None, teacher: Teacher, choice: Choice | None = None) -> None:
        self.detector: Detector = teacher
        self.teacher: Teacher | None = teacher
        self.kinds: tuple[Kind, ...] = COUNTED
        """Those that it can see."""
        if model and (not choice or choice.names(model.choice)):
            choice = model.choice
        if model and model.choice not in (None, choice):
            model = None  # Another detector's search space may be where only cyclists go.
        self._view = model.view if model else None
        if choice:
            alone = open_detector(choice, self._view if model and model.knows_perspective else None, teacher.threads)
            self.detector, self.teacher, self.kinds = alone, None, tuple(alone.kinds)
            return
        if model and model.student:
            self.detector, self.teacher = Student(model.student), teacher.on_cpu()
        if isinstance(teacher, Yolo):
            self.kinds = tuple(kind for kind in COUNTED if kind in (*teacher.kinds, Kind.WHEELCHAIR))

    def pipeline(self, view: View, background: Array, masks: Masks, detector: Detector | None = None) -> Pipeline:
        """`detector` is a wrapper round the crew's own, such as one that audits it."""
        detector, background = detector or self.detector, masks.painted(background)
        if self.teacher:
            return Pipeline.learned(view, background, detector, self.teacher, masks=masks)
        hindsight = Unaided(view.size, None, view.perspective, kinds=self.kinds)
        return Pipeline.gated(view, background, detector, hindsight, masks)

    def start(self, first: Frame, masks: Masks) -> Pipeline:
        """A pipeline for a stream, which has only its first frame to take for the background."""
        view = self._view or View.open(first.size)
        if view.size != first.size:
            raise ModelError(f"The site model is for {view.size[0]}×{view.size[1]} pictures; feed frames of that size.")
        return self.pipeline(view, first.luma(view.working_size), masks)
