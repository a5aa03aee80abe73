"""A picture of what was learned, drawn over the empty scene."""

import cv2
import numpy as np

from passerby.boxes import Array
from passerby.scene.activity import LEAST_CHANGE
from passerby.scene.model import SiteModel

_WIDTH = 960
_SPACE, _RESTLESS, _PERSON = (90, 200, 60), (40, 140, 255), (80, 255, 255)
"""Blue, green and red, as OpenCV has them."""


def draw_model(model: SiteModel) -> bytes:
    """A PNG of the search space, the parts of the gate that were raised, and a person's height at several rows."""
    view, gain = model.view, _WIDTH / model.view.size[0]
    size = _WIDTH, max(round(view.size[1] * gain), 1)
    picture = cv2.cvtColor(cv2.resize(model.backgrounds[0], size, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR)
    for cells, colour in ((view.space.cells, _SPACE), (view.thresholds > 2 * LEAST_CHANGE, _RESTLESS)):
        mask = cv2.resize(cells.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
        picture[mask > 0] = 0.75 * picture[mask > 0] + 0.25 * np.array(colour)
        cv2.drawContours(picture, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, colour, 1)

    used = np.flatnonzero(view.space.cells.any(axis=1))
    for number, share in enumerate((0.3, 0.5, 0.7, 0.9)):
        row = used[int(share * len(used))]
        columns = np.flatnonzero(view.space.cells[row])
        x, y = columns[len(columns) * (number + 1) // 5] * size[0] / view.grid[0], row * size[1] / view.grid[1]
        height = float(view.perspective.scaled(gain).height(y))
        cv2.rectangle(picture, (int(x - height / 6), int(y - height)), (int(x + height / 6), int(y)), _PERSON, 2)

    lesson = model.lesson
    verdict = f"Uses the teacher: {lesson.why_no_student}."
    if model.is_taught:
        name = model.detector
        verdict = f"Uses {name}, trained on {lesson.frames} frames; F1 {lesson.agreement:.2f} against the teacher."
    elif model.choice:
        verdict = f"Uses {model.detector}, which measured {lesson.people} sightings in {lesson.frames} frames."
    legend = np.full((64, _WIDTH, 3), 32, np.uint8)
    for left, text, colour in ((12, "Searched", _SPACE), (130, "Restless", _RESTLESS), (245, "Person height", _PERSON)):
        _write(legend, text, left, 24, colour)
    _write(legend, verdict, 12, 50, (235, 235, 235))
    return cv2.imencode(".png", np.vstack([picture, legend]))[1].tobytes()


def _write(picture: Array, text: str, left: int, baseline: int, colour: tuple[int, int, int]) -> None:
    cv2.putText(picture, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
