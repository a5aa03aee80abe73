"""How much someone looks like a wheelchair user: a linear head on DINOv2's features."""

from functools import cached_property
from importlib.resources import files
from pathlib import Path
from threading import Lock

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from passerby.boxes import Array
from passerby.detect.trained import Trained
from passerby.detect.weights import DINO, find_weights
from passerby.errors import ModelError
from passerby.nets.dino import PATCH, WIDTH, dino
from passerby.nets.engine import Engine, on_cpu

METHOD = "kinds"
FEATURES = 3 * WIDTH
_CELLS = 8
_SIDE = _CELLS * PATCH
_SURROUND = 1.3


def shipped_head() -> Trained:
    return Trained.load(Path(str(files("passerby.detect") / "wheelchairs.safetensors")))


def checked_head(head: Trained) -> Trained:
    shapes = {name: values.shape for name, values in head.arrays.items()}
    if head.method != METHOD or shapes != {"weights": (FEATURES + 1,)} or not np.isfinite(head.arrays["weights"]).all():
        raise ModelError("That file was not made by `passerby train kinds`, or is damaged; train it again.")
    return head


class Wheelchairs:
    """Nothing is loaded until the first picture. Any thread may ask."""

    def __init__(self, folder: Path | None = None, head: Trained | None = None, *, threads: int = 1) -> None:
        self._folder, self._head, self._threads = folder, head, threads
        self._lock = Lock()

    def with_head(self, head: Trained) -> "Wheelchairs":
        return Wheelchairs(self._folder, head, threads=self._threads)

    def odds(self, picture: Array, box: Array) -> float:
        """The log odds that a box in an RGB picture holds someone in a wheelchair or on a mobility scooter."""
        return float(self.features(picture, box) @ self._weights[:-1] + self._weights[-1])

    def features(self, picture: Array, box: Array) -> Array:
        """Of the whole crop, and of the upper and lower parts of its middle, which tell a rider from their pusher."""
        x1, y1, x2, y2 = map(float, box)
        gain = _SIDE / (_SURROUND * max(y2 - y1, 0.8 * (x2 - x1), 1))
        move = np.array([[gain, 0, (_SIDE - gain * (x1 + x2)) / 2], [0, gain, (0.92 * _SIDE - gain * (y1 + y2)) / 2]])
        crop = cv2.warpAffine(picture, move, (_SIDE, _SIDE))
        with self._lock:
            tokens = next(iter(self._network.each([crop[None]])))[0][0]
        patches = tokens[1:].reshape(_CELLS, _CELLS, WIDTH)
        return np.concatenate([tokens[0], patches[1:4, 3:5].mean(axis=(0, 1)), patches[4:7, 2:6].mean(axis=(0, 1))])

    @cached_property
    def _weights(self) -> Array:
        return checked_head(self._head or shipped_head()).arrays["weights"]

    @cached_property
    def _network(self) -> Engine:
        path = find_weights(self._folder, DINO)
        try:
            return on_cpu(dino, load_file(path), (1, _SIDE, _SIDE, 3), self._threads)
        except (SafetensorError, OSError, KeyError, ValueError) as error:
            raise DINO.damaged(path) from error
