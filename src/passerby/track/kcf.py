"""Kernelized correlation filters on HOG, for several boxes of one size in one batch.

From Henriques, Caseiro, Martins and Batista (2015), "High-Speed Tracking with Kernelized Correlation Filters". Unlike
theirs, every window is resampled to the same number of cells, so that a near target costs no more than a far one.
"""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from passerby.boxes import Array
from passerby.detect.fhog import fhog
from passerby.video.frame import resize

_CELL, _WINDOW = 4, 2.5
_KERNEL_WIDTH, _RIDGE, _LABEL_WIDTH, _RATE = 0.5, 1e-4, 0.1, 0.02
_PEAK_SHARE = 0.15
"""Of a response: the square round its peak, which is left out of the sidelobe."""


class Filters:
    """One filter for each of `centres` (N, 2) in a grey picture. `sides` is the width and height of every target."""

    def __init__(self, luma: Array, centres: Array, sides: Array, cells: int = 16) -> None:
        self._cells = cells
        self.step = _WINDOW * np.asarray(sides, float) / cells
        """Pixels across and down from one value of a response to the next."""
        self._spectra = self._describe(luma, centres)
        self._weights = self._solve(self._spectra)

    def respond(self, luma: Array, centres: Array) -> Array:
        """Responses round `centres`, (N, cells, cells). That at [cells // 2, cells // 2] is for no shift."""
        kernel = self._kernel(self._describe(luma, centres), self._spectra)
        return fft.irfft2(self._weights * kernel)

    def learn(self, luma: Array, centres: Array, which: Array) -> None:
        """Blend what is now at `centres` into the filters that the mask `which` picks."""
        if which.any():
            spectra = self._describe(luma, centres[which])
            self._weights[which] += _RATE * (self._solve(spectra) - self._weights[which])
            self._spectra[which] += _RATE * (spectra - self._spectra[which])

    def _describe(self, luma: Array, centres: Array) -> Array:
        features = fhog(windows(luma, centres, self.step / _CELL, _CELL * (self._cells + 2))[..., None], _CELL)
        features *= _constants(self._cells)[0]
        return fft.rfft2(features, axes=(1, 2))

    def _solve(self, spectra: Array) -> Array:
        return _constants(self._cells)[1] / (self._kernel(spectra, spectra) + np.float32(_RIDGE))

    def _kernel(self, seen: Array, known: Array) -> Array:
        """The spectrum of the Gaussian kernel between `known` and every cyclic shift of `seen`."""
        products = fft.irfft2(np.stack([np.vecdot(known, seen), np.vecdot(seen, seen) + np.vecdot(known, known)]))
        distances = np.maximum(products[1, :, :1, :1] - 2 * products[0], 0)
        return fft.rfft2(np.exp(distances / -(_KERNEL_WIDTH**2 * self._cells**2 * seen.shape[-1])))


@cache
def _constants(cells: int) -> tuple[Array, Array]:
    """The Hann window, and the spectrum of the label, which peaks in the middle so that responses do too."""
    hann = np.hanning(cells).astype(np.float32)
    bell = np.exp(-(((np.arange(cells) - cells // 2) / (_LABEL_WIDTH * cells / _WINDOW)) ** 2) / 2).astype(np.float32)
    return np.outer(hann, hann)[..., None], fft.rfft2(np.outer(bell, bell))


def windows(plane: Array, centres: Array, step: Array, side: int) -> Array:
    """Squares of `side` samples, `step` pixels apart across and down, round each centre. The border is repeated."""
    origin = centres.min(axis=0) - step * side / 2
    corners = np.round((centres - centres.min(axis=0)) / step).astype(int)
    size = corners.max(axis=0) + side
    if step.min() > 1.5:  # Sampling alone would alias.
        first = np.clip(origin, 0, np.subtract(plane.shape[::-1], 1)).astype(int)
        last = np.maximum(origin + size * step + 1, first + 1).astype(int)
        crop = plane[first[1] : last[1], first[0] : last[0]]
        plane = resize(crop, tuple(np.ceil(crop.shape[::-1] / step).astype(int)))
        gain = np.divide(plane.shape, crop.shape)[::-1]
        origin, step = (origin - first) * gain, step * gain
    mapping = np.column_stack([np.diag(step), origin + (step - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    canvas = cv2.warpAffine(plane, mapping, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.stack([canvas[y : y + side, x : x + side] for x, y in corners.tolist()])


def peaks(responses: Array) -> Array:
    """The shift to each response's peak, in fractions of a cell across and down; shape (N, 2)."""
    count, cells, _ = responses.shape
    each, (row, column) = np.arange(count), np.divmod(responses.reshape(count, -1).argmax(axis=1), cells)
    top = responses[each, row, column, None]
    before, after = (
        np.column_stack([responses[each, row, (column + way) % cells], responses[each, (row + way) % cells, column]])
        for way in (-1, 1)
    )
    return np.column_stack([column, row]) - cells // 2 + (after - before) / (2 * (2 * top - before - after) + 1e-9)


def peak_to_sidelobe(responses: Array) -> Array:
    """How many deviations each peak stands above the response outside a square round it (Bolme et al., 2010)."""
    return standardised(responses).max(axis=(1, 2))


def standardised(responses: Array) -> Array:
    """Responses in deviations of their sidelobes, above the means of those."""
    flat = responses.reshape(len(responses), -1)
    sidelobes = _sidelobes(responses.shape[1])[flat.argmax(axis=1)]
    flat = flat - np.vecdot(sidelobes, flat)[:, None]
    return (flat / np.sqrt(np.vecdot(sidelobes, flat**2) + 1e-12)[:, None]).reshape(responses.shape)


@cache
def _sidelobes(cells: int) -> Array:
    """For a peak at each place, weights that average over its sidelobe. The square wraps round."""
    apart = np.abs(np.arange(cells) - np.arange(cells)[:, None])
    near = np.minimum(apart, cells - apart) <= round((cells * _PEAK_SHARE**0.5 - 1) / 2)
    outside = ~np.kron(near, near)
    return (outside / outside[0].sum()).astype(np.float32)
