import os
from pathlib import Path

import pytest

SCENES = Path(__file__).resolve().parents[2] / "shared" / "data" / "scenes"


@pytest.fixture(scope="session")
def scenes():
    """The folder of real, labelled footage. It cannot be redistributed, so it lies beside the checkout or nowhere."""
    if not SCENES.is_dir():
        if os.environ.get("PASSERBY_REQUIRE_FOOTAGE"):
            pytest.fail("real footage is required, and ../shared/data/scenes is missing")
        pytest.skip("needs real footage in ../shared/data/scenes, which cannot be redistributed")
    return SCENES
