"""Walkers and cyclists seen from the side, drawn from jointed, shaded limbs.

Figures are posed in body heights, with x pointing the way they face and y up from the ground. A point is the complex
number x + yj, so that multiplying turns it.
"""

import cmath
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from passerby.boxes import Array

Colour = tuple[int, int, int]

_SKINS = ((232, 186, 156), (208, 158, 122), (164, 114, 82), (122, 82, 58))
_HAIRS = ((36, 28, 24), (72, 48, 30), (88, 52, 30), (28, 26, 28))
_TOPS = ((190, 52, 48), (44, 92, 168), (222, 164, 44), (36, 122, 112), (120, 66, 140), (216, 108, 44), (58, 62, 76))
_TROUSERS = ((44, 60, 98), (42, 42, 48), (84, 72, 58), (62, 84, 120))
_PAINTS = ((196, 36, 36), (24, 84, 170), (16, 112, 96), (36, 36, 42))
_RUBBER, _STEEL = (28, 28, 30), (150, 152, 156)

_FRACTION_BITS = 4
_STRIDE = 0.8
"""Ground covered in two steps."""
_GEARING = 2.4
"""Ground covered in one turn of the pedals."""
_WHEEL, _CRANK = 0.195, 0.09
_REAR, _FRONT, _BRACKET = -0.31 + 0.195j, 0.31 + 0.195j, -0.06 + 0.165j
_SADDLE, _GRIP = -0.17 + 0.54j, 0.23 + 0.6j


@dataclass(frozen=True, slots=True)
class _Looks:
    skin: Colour
    hair: Colour
    top: Colour
    trousers: Colour
    paint: Colour
    long_hair: bool
    long_sleeves: bool


@lru_cache(maxsize=256)
def _looks(seed: int) -> _Looks:
    pick = random.Random(seed).choice
    top = _TOPS[seed % len(_TOPS)]
    return _Looks(pick(_SKINS), pick(_HAIRS), top, pick(_TROUSERS), pick(_PAINTS), pick((True, False)), seed % 3 > 0)


def _lit(colour: Colour, light: float) -> Colour:
    red, green, blue = (min(round(channel * light), 255) for channel in colour)
    return red, green, blue


class Pen:
    """Draws one figure into an RGB picture, and keeps its box. With no picture it only measures.

    `x` and `row` are the point on the ground in pixels, `height` is that of a standing person there, and `facing` is
    1 for right or -1 for left.
    """

    def __init__(self, picture: Array | None, x: float, row: float, height: float, facing: int) -> None:
        self._picture, self._x, self._row, self._height, self._facing = picture, x, row, height, facing
        self._corners: list[complex] = []

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Around all that has been drawn, down to the ground, in pixels."""
        columns, rows = zip(*map(self._pixel, self._corners), strict=True)
        return min(columns), min(rows), max(columns), self._row

    def shape(self, outline: Sequence[complex], colour: Colour) -> None:
        self._corners += outline
        if self._picture is not None:
            points = np.array([self._fixed(point) for point in outline], np.int32)
            cv2.fillPoly(self._picture, [points], colour, cv2.LINE_AA, _FRACTION_BITS)

    def line(self, points: Sequence[complex], width: float, colour: Colour) -> None:
        self._corners += points
        if self._picture is not None:
            path, thickness = np.array([self._fixed(p) for p in points], np.int32), max(round(width * self._height), 1)
            cv2.polylines(self._picture, [path], False, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)

    def limb(self, start: complex, end: complex, radii: tuple[float, float], colour: Colour) -> None:
        """A tapering rod with round ends, lit from the front."""
        along = (end - start) / abs(end - start)
        for share, shift, light in ((1, 0j, 0.72), (0.55, 0.3 + 0.15j, 1)):
            outline = [
                centre + radius * (shift + share * side * along * turn)
                for centre, radius, side in ((start, radii[0], -1), (end, radii[1], 1))
                for turn in _HALF_TURN
            ]
            self.shape(outline, _lit(colour, light))

    def _pixel(self, point: complex) -> tuple[float, float]:
        return self._x + self._facing * self._height * point.real, self._row - self._height * point.imag

    def _fixed(self, point: complex) -> tuple[int, int]:
        x, y = self._pixel(point)
        return round(x * 2**_FRACTION_BITS), round(y * 2**_FRACTION_BITS)


_HALF_TURN = [cmath.rect(1, angle) for angle in np.linspace(-math.pi / 2, math.pi / 2, 5)]
_TURN = [cmath.rect(1, angle) for angle in np.linspace(0, math.tau, 25)]


def draw_walker(pen: Pen, travelled: float, seed: int) -> None:
    """A person who has walked so many body heights."""
    looks, phase = _looks(seed), math.tau * travelled / _STRIDE
    hip = (0.515 + 0.008 * math.cos(2 * phase)) * 1j
    ankles, hands = [], []
    for step in (phase, phase + math.pi):
        lift = 0.06 * max(math.cos(step + 0.6), 0) ** 2
        ankles.append(complex(0.17 * math.sin(step) - 0.01, 0.045 + lift))
        hands.append(hip + 0.03 + 0.28j + cmath.rect(0.315, -math.pi / 2 - 0.36 * math.sin(step)))
    _draw_arm(pen, looks, hip + 0.015 + 0.28j, hands[0], 0.8)
    _draw_leg(pen, looks, hip, ankles[0], 0.8)
    _draw_leg(pen, looks, hip, ankles[1], 1)
    _draw_trunk(pen, looks, hip, hip + 0.015 + 0.28j)
    _draw_arm(pen, looks, hip + 0.005 + 0.28j, hands[1], 1.12)


def draw_cyclist(pen: Pen, travelled: float, seed: int) -> None:
    """A person who has cycled so many body heights."""
    looks, crank = _looks(seed), cmath.rect(_CRANK, -math.tau * travelled / _GEARING)
    hip = _SADDLE + 0.01 + 0.05j
    shoulder = hip + cmath.rect(0.28, 1.1)
    _draw_arm(pen, looks, shoulder + 0.02, _GRIP + 0.02 + 0.02j, 0.8)
    _draw_leg(pen, looks, hip, _BRACKET - crank + 0.04j, 0.8)
    draw_bicycle(pen, travelled, seed)
    pen.line([_BRACKET, _BRACKET + crank], 0.012, _STEEL)
    _draw_leg(pen, looks, hip, _BRACKET + crank + 0.04j, 1)
    _draw_trunk(pen, looks, hip, shoulder)
    _draw_arm(pen, looks, shoulder, _GRIP, 1.12)


def draw_bicycle(pen: Pen, travelled: float, seed: int) -> None:
    """A bicycle that has rolled so many body heights."""
    paint, roll = _looks(seed).paint, cmath.rect(_WHEEL, -travelled / _WHEEL)
    for hub in (_REAR, _FRONT):
        for spoke in _TURN[:12:3]:
            pen.line([hub - roll * spoke, hub + roll * spoke], 0.003, _STEEL)
        pen.line([hub + (_WHEEL - 0.006) * turn for turn in _TURN], 0.018, _RUBBER)
    seat, head = -0.145 + 0.45j, 0.21 + 0.48j
    pen.line([_REAR, seat, _BRACKET, _REAR], 0.012, paint)
    pen.line([seat, head, _FRONT, head + 0.015 - 0.045j, _BRACKET], 0.018, paint)
    pen.line([seat, _SADDLE], 0.012, _RUBBER)
    pen.line([head, 0.19 + 0.57j, _GRIP + 0.03, _GRIP - 0.04 + 0.01j], 0.012, _RUBBER)
    pen.line([_BRACKET + 0.04 * turn for turn in _TURN[::3]], 0.01, _RUBBER)
    pen.limb(_SADDLE - 0.045, _SADDLE + 0.06, (0.016, 0.008), _RUBBER)


def _joint(start: complex, end: complex, bone: float) -> complex:
    """The knee or elbow between two bones of one length. A negative length bends it backwards."""
    half = (end - start) / 2
    return start + half + 1j * half / abs(half) * math.copysign(math.sqrt(max(bone**2 - abs(half) ** 2, 0)), bone)


def _draw_leg(pen: Pen, looks: _Looks, hip: complex, ankle: complex, light: float) -> None:
    knee = _joint(hip, ankle, 0.24)
    sole = cmath.rect(1, 0.6 * cmath.phase((ankle - knee) * 1j))
    pen.limb(ankle - (0.01 + 0.022j) * sole, ankle + (0.07 - 0.028j) * sole, (0.02, 0.012), _lit(_RUBBER, 1.5 * light))
    pen.limb(knee, ankle + 0.01j, (0.035, 0.022), _lit(looks.trousers, light))
    pen.limb(hip, knee, (0.054, 0.035), _lit(looks.trousers, light))


def _draw_arm(pen: Pen, looks: _Looks, shoulder: complex, hand: complex, light: float) -> None:
    elbow = _joint(shoulder, hand, -0.165)
    wrist = hand + 0.2 * (elbow - hand)
    pen.limb(wrist, hand, (0.014, 0.016), _lit(looks.skin, light))
    pen.limb(elbow, wrist, (0.023, 0.016), _lit(looks.top if looks.long_sleeves else looks.skin, light))
    pen.limb(shoulder - 0.01j, elbow, (0.032, 0.024), _lit(looks.top, light))


def _draw_trunk(pen: Pen, looks: _Looks, hip: complex, shoulder: complex) -> None:
    """Body, neck and head."""
    lean = (shoulder - hip) / abs(shoulder - hip) / 1j
    head = shoulder + 0.012 + 0.125j * cmath.sqrt(lean)
    pen.limb(shoulder, head, (0.024, 0.021), _lit(looks.skin, 0.9))
    for light, outline in (
        (0.74, (-0.07, -0.058 + 0.1j, -0.075 + 0.22j, -0.06 + 0.29j, -0.025 + 0.325j, 0.03 + 0.305j, 0.07 + 0.23j)),
        (0.95, (-0.015, -0.01 + 0.1j, -0.03 + 0.22j, -0.02 + 0.31j, 0.03 + 0.3j, 0.066 + 0.23j)),
    ):
        pen.shape([hip + lean * point for point in (*outline, 0.062 + 0.1j, 0.064)], _lit(looks.top, light))
    pen.limb(head + 0.015j, head + 0.014 - 0.025j, (0.046, 0.032), looks.skin)
    nape = (-0.02 - 0.1j, -0.068 - 0.09j) if looks.long_hair else (-0.015 - 0.03j, -0.038 - 0.03j)
    crown = (-0.056 + 0.015j, -0.04 + 0.055j, 0.07j, 0.038 + 0.06j, 0.05 + 0.038j, 0.012 + 0.03j, -0.004)
    pen.shape([head + point for point in (*nape, *crown)], looks.hair)
    pen.line([head + 0.028 + 0.008j, head + 0.034 + 0.008j], 0.005, _lit(looks.skin, 0.45))
