import numpy as np
import pytest

from passerby.detect.fhog import MIRRORED, fhog


def slow_fhog(picture, cell):
    rows, columns = picture.shape[0] // cell, picture.shape[1] // cell
    picture, votes = picture.astype(float), np.zeros((rows, columns, 18))
    for y in range(1, rows * cell - 1):
        for x in range(1, columns * cell - 1):
            gradients = (picture[y, x + 1] - picture[y, x - 1]) + 1j * (picture[y + 1, x] - picture[y - 1, x])
            best = gradients[np.argmax(gradients.real**2 + gradients.imag**2)]
            down = np.maximum(1 - abs((y + 0.5) / cell - 0.5 - np.arange(rows)), 0)
            across = np.maximum(1 - abs((x + 0.5) / cell - 0.5 - np.arange(columns)), 0)
            votes[..., round(np.angle(best, deg=True) / 20 - 1e-9) % 18] += abs(best) * np.outer(down, across)
    votes = np.dstack([votes, votes[..., :9] + votes[..., 9:]])
    energy, features = (votes[..., 18:] ** 2).sum(axis=2), np.zeros((rows - 2, columns - 2, 31))
    for y, x in np.ndindex(rows - 2, columns - 2):
        blocks = [energy[y + dy : y + dy + 2, x + dx : x + dx + 2].sum() for dy, dx in np.ndindex(2, 2)]
        clipped = np.minimum(votes[y + 1, x + 1] / np.sqrt(np.array(blocks) + 1e-4)[:, None], 0.2)
        features[y, x] = [*(0.5 * clipped.sum(axis=0)), *(0.2357 * clipped[:, :18].sum(axis=1))]
    return features


@pytest.mark.parametrize(("shape", "cell"), [((24, 32, 3), 4), ((43, 37, 1), 8), ((12, 15, 1), 4), ((17, 26, 3), 5)])
@pytest.mark.parametrize("shades", [3, 256])
def test_it_matches_the_obvious_version(shape, cell, shades):
    pictures = np.random.default_rng(0).integers(0, shades, (2, *shape), np.uint8)
    assert np.allclose(fhog(pictures, cell), [slow_fhog(picture, cell) for picture in pictures], atol=1e-5)


def test_mirroring_a_picture_permutes_its_channels():
    noise = np.random.default_rng(1).integers(0, 60, (1, 32, 40, 1))
    # Columns two apart differ in parity, so that no gradient is upright and lies between two directions.
    pictures = (2 * noise + np.arange(40)[:, None] // 2 % 2).astype(np.uint8)
    assert np.allclose(fhog(pictures[:, :, ::-1], 4), fhog(pictures, 4)[:, :, ::-1][..., MIRRORED], atol=1e-5)


def test_flat_and_tiny_pictures_have_nothing_to_show():
    assert not fhog(np.full((1, 24, 24, 3), 90, np.uint8), 4).any()
    assert fhog(np.zeros((2, 7, 40, 1), np.uint8), 4).shape == (2, 0, 8, 31)


def test_other_types_are_refused():
    with pytest.raises(ValueError, match="uint8"):
        fhog(np.zeros((1, 24, 24, 3), np.float32), 4)
