"""The DPM's arithmetic, with random weights."""

import numpy as np
import pytest

from passerby.detect.dpm_kernels import REACH, Bank, add_parts, best_shifts
from passerby.detect.dpm_model import DEPTH, PART_SIDE, PARTS, Component
from passerby.detect.dpm_search import Mixture, Tile
from passerby.training.dpm_examples import examples
from passerby.training.dpm_svm import Svm


def random_component(rng, across, down, parts=PARTS):
    def normal(*shape):
        return rng.normal(0, 0.02, shape).astype(np.float32)

    anchors = rng.integers(0, (2 * across - PART_SIDE + 1, 2 * down - PART_SIDE + 1), (parts, 2))
    springs = normal(parts, 4) + np.array([0.05, 0, 0.05, 0], np.float32)
    filters = normal(down, across, DEPTH), normal(parts, PART_SIDE, PART_SIDE, DEPTH)
    return Component(*filters, springs, normal(1), anchors, normal(2 * parts + 1, 4))


@pytest.mark.parametrize(
    ("size", "before", "shape"), [((5, 7), 1, (4, 5)), ((1, 1), 6, (12, 13)), ((30, 40), 2, (36, 44))]
)
def test_responses_match_the_obvious_version(size, before, shape):
    rng = np.random.default_rng(0)
    features, filters = rng.random((*size, 5), np.float32), rng.normal(size=(3, 3, 4, 6)).astype(np.float32)
    padded = np.pad(features, ((before, 20), (before, 20), (0, 0)))
    padded = np.dstack([padded, np.pad(np.zeros(size), (before, 20), constant_values=1)])
    slow = [(filters[f] * padded[y : y + 3, x : x + 4]).sum() for f, y, x in np.ndindex(3, *shape)]
    assert np.allclose(Bank(filters).respond(features, before, shape).ravel(), slow, atol=1e-4)


def test_the_distance_transform_matches_the_obvious_version():
    rng = np.random.default_rng(1)
    component, responses = random_component(rng, 5, 6), rng.normal(size=(PARTS, 27, 29)).astype(np.float32)
    scores = np.zeros((5, 7), np.float32)
    add_parts(scores, responses, component.anchors, component.springs)
    dy, dx = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    for y, x in np.ndindex(scores.shape):
        total, shifts = 0, best_shifts(np.array([[x, y]]), responses, component.anchors, component.springs)[0]
        for part, (left, top) in enumerate(component.anchors + np.array([2 * x, 2 * y]) + REACH):
            gains = responses[part, top + dy, left + dx] - np.dstack([dx**2, dx, dy**2, dy]) @ component.springs[part]
            total += gains.max()
            assert shifts[part].tolist() == [dx.flat[gains.argmax()], dy.flat[gains.argmax()]]
        assert scores[y, x] == pytest.approx(total, abs=1e-4)


@pytest.mark.parametrize("parts", [0, PARTS])
@pytest.mark.parametrize("size", [(24, 24), (61, 47)])
def test_every_score_is_the_weights_times_the_example(parts, size):
    rng = np.random.default_rng(2)
    mixture = Mixture([random_component(rng, 6, 4, parts), random_component(rng, 4, 13, parts)])
    tile = Tile(rng.integers(0, 256, (50, 70, 3), np.uint8), size)
    fits = mixture.search(tile, -np.inf)
    assert {0, 1} <= set(fits.twins)
    assert np.allclose(Svm(mixture.components, 1).scores(examples(mixture, tile, fits)), fits.scores, atol=1e-4)


def test_a_mirrored_picture_gives_mirrored_boxes_and_parts():
    rng = np.random.default_rng(3)
    mixture = Mixture([random_component(rng, 5, 7)])
    # Columns two apart differ in parity, so that no gradient is upright and lies between two directions.
    picture = (2 * rng.integers(0, 100, (80, 96, 1)) + np.arange(96)[:, None] // 2 % 2).astype(np.uint8).repeat(3, 2)
    one, other = (mixture.search(Tile(each, (96, 80)), -np.inf, most=5) for each in (picture, picture[:, ::-1].copy()))
    assert np.allclose(one.scores, other.scores, atol=1e-4)
    assert (one.twins == 1 - other.twins).all()
    for boxes in (mixture.predicted_boxes, mixture.part_boxes):
        assert np.allclose(boxes(one), boxes(other)[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (96, 0, 96, 0), atol=1e-3)
