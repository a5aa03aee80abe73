"""Labelled pictures that a window detector can learn in a moment."""

import cv2
import numpy as np

from passerby.boxes import NOBODY
from passerby.training.stills import Still

SIZE, BOX = (96, 160), (30, 32, 66, 128)


def clutter(rng, size=SIZE):
    picture = cv2.resize(rng.integers(90, 220, (size[1] // 12, size[0] // 12), np.uint8), size)
    for ends in rng.integers(0, size, (size[0] // 12, 2, 2)).tolist():
        cv2.line(picture, *ends, int(rng.integers(0, 255)), int(rng.integers(1, 8)))
    return picture


def draw_figure(rng):
    """Someone dark in `BOX`, in front of clutter."""
    picture, shade, stride = clutter(rng), int(rng.integers(0, 60)), int(rng.integers(4, 13))
    cv2.circle(picture, (48, 39), 7, shade, -1)
    cv2.rectangle(picture, (36, 48), (60, 84), shade, -1)
    for side in (-1, 1):
        cv2.line(picture, (48 + 5 * side, 84), (48 + stride * side, 124), shade, 8)
    return picture


def stick_stills(folder, label="person"):
    """Twenty pictures with someone and twenty without, of which a fifth are held back."""
    rng, stills = np.random.default_rng(0), []
    for index in range(40):
        path, someone = folder / f"{index}.png", index % 2 == 0
        cv2.imwrite(str(path), draw_figure(rng) if someone else clutter(rng))
        stills.append(Still(path, np.array([BOX], np.float32) if someone else NOBODY, (label,) * someone, index >= 32))
    return stills
