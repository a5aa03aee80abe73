import cv2
import numpy as np
import pytest

from passerby.detect.fhog import fhog
from passerby.track.kcf import Filters, peak_to_sidelobe, peaks, windows

CENTRES = np.array([(130.0, 130.0), (160.0, 130.0), (130.0, 170.0)])


def texture(seed, side=320, grain=4):
    coarse = np.random.default_rng(seed).integers(0, 256, (side // grain, side // grain), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def test_responses_are_those_of_kernel_ridge_regression_on_every_shift():
    cells, known, seen = 8, texture(0), np.roll(texture(0), (3, -5), (0, 1))
    filters, hann = Filters(known, CENTRES, (20, 28), cells), np.outer(*[np.hanning(cells)] * 2)[..., None]
    shifts = [(down, across) for down in range(-4, 4) for across in range(-4, 4)]

    def shifted(picture, part):
        window = windows(picture, CENTRES, filters.step / 4, 4 * cells + 8)[[part], ..., None]
        features = fhog(window, 4)[0] * hann
        return np.array([np.roll(features, np.negative(shift), (0, 1)).ravel() for shift in shifts])

    def kernel(a, b):
        return np.exp(-((a[:, None] - b) ** 2).sum(axis=2) / (0.5**2 * a.shape[1]))

    labels = np.exp(-np.square(shifts).sum(axis=1) / (2 * (0.1 * cells / 2.5) ** 2))
    for part, response in enumerate(filters.respond(seen, CENTRES)):
        samples = shifted(known, part)
        weights = np.linalg.solve(kernel(samples, samples) + 1e-4 * np.eye(len(shifts)), labels)
        assert response.ravel() == pytest.approx(kernel(shifted(seen, part), samples) @ weights, abs=2e-3)


@pytest.mark.parametrize("zoom", [0.6, 1, 5])
@pytest.mark.parametrize("seed", range(4))
def test_a_shift_is_found_at_any_size(seed, zoom):
    picture = cv2.resize(texture(seed), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    shift = (np.random.default_rng(seed).uniform(-12, 12, 2) * zoom).round().astype(int)
    filters = Filters(picture, CENTRES * zoom, np.array([30, 40]) * zoom)
    found = peaks(filters.respond(np.roll(picture, shift, (1, 0)), CENTRES * zoom)) * filters.step
    assert np.abs(found - shift).max() < 2.5 * zoom


def test_the_ratio_leaves_out_a_square_that_wraps_round():
    responses = np.random.default_rng(0).normal(size=(2, 16, 16))
    responses[0, 0, 15] = responses[1, 8, 8] = 9
    for response, ratio in zip(responses, peak_to_sidelobe(responses), strict=True):
        centred = np.roll(response, 8 - np.array(divmod(response.argmax(), 16)), (0, 1))
        centred[5:12, 5:12] = np.nan
        assert ratio == pytest.approx((9 - np.nanmean(centred)) / np.nanstd(centred), rel=1e-4)


def test_only_the_chosen_filters_learn():
    filters, other = Filters(texture(0), CENTRES, (30, 30)), texture(1)
    before = filters.respond(other, CENTRES)
    for _ in range(40):
        filters.learn(other, CENTRES, np.array([False, True, False]))
    after = filters.respond(other, CENTRES)
    assert np.array_equal(after[[0, 2]], before[[0, 2]])
    assert peak_to_sidelobe(after)[1] > 18 > peak_to_sidelobe(before).max()


@pytest.mark.parametrize("sides", [(2, 9), (30, 30), (400, 400)])
@pytest.mark.parametrize("offset", [-2000, -140, 170, 2000])
def test_blank_pictures_and_places_outside_give_numbers(offset, sides):
    for picture in (texture(0), np.zeros((320, 320), np.uint8)):
        responses = Filters(picture, CENTRES + offset, sides).respond(picture, CENTRES + offset)
        assert np.isfinite(peak_to_sidelobe(responses)).all() and np.isfinite(peaks(responses)).all()
