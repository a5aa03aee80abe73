"""A user's examples teach the wheelchair head without undoing what it knows."""

import numpy as np
import pytest

from passerby.detect.wheelchairs import Wheelchairs, shipped_head
from passerby.progress import silent
from passerby.training.kinds import Example, _anchors, train_kinds


@pytest.mark.parametrize("seated", [True, False])
def test_examples_of_one_sort_leave_the_odds_of_others_alone(monkeypatch, seated):
    rng, typical = np.random.default_rng(0), _anchors().astype(np.float32)
    own = typical.mean(axis=0) + rng.normal(0, 0.5, typical.shape[1])
    monkeypatch.setattr(Wheelchairs, "features", lambda self, picture, box: own)
    examples = [Example(np.zeros((60, 40, 3), np.uint8), np.array([5.0, 5, 35, 55]), seated, False)] * 30
    step = train_kinds(examples, 30, progress=silent).arrays["weights"] - shipped_head().arrays["weights"]
    assert (own @ step[:-1] + step[-1]) * (1 if seated else -1) > 1
    assert np.abs(typical @ step[:-1] + step[-1]).max() < 0.3
