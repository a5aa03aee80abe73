"""Footage of white figures on a textured ground, and a detector for it that needs no network."""

import csv

import cv2
import numpy as np
from clips import write_clip

from passerby import Detections

SIZE = (320, 120)
LINE = (160, 0, 160, 120)
GROUND = cv2.resize(np.random.default_rng(0).integers(30, 130, (12, 32, 3), np.uint8), SIZE)


def walker(crosses, speed=40, row=100):
    """The box of someone 40 px tall who reaches the line at `crosses` seconds, as a function of time."""
    return lambda t: (160 + speed * (t - crosses) - 7, row - 40, 160 + speed * (t - crosses) + 7, row)


def pictures(walkers, start, end, fps=10):
    grain = np.random.default_rng(1).integers(0, 4, (7, *GROUND.shape), np.uint8)
    for number in range(round(start * fps), round(end * fps)):
        picture = GROUND + grain[number % 7]
        for box in walkers:
            x1, y1, x2, y2 = (round(side) for side in box(number / fps))
            cv2.rectangle(picture, (x1, y1), (x2, y2), (240, 240, 240), -1)
        yield picture


def film(path, walkers, start, end, **options):
    return write_clip(path, pictures(walkers, start, end), **options)


def detect(picture):
    stats = cv2.connectedComponentsWithStats((picture[..., 1] > 200).astype(np.uint8))[2][1:]
    return Detections.of([(x, y, x + w, y + h) for x, y, w, h, area in stats if 60 < area < 10_000])


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
