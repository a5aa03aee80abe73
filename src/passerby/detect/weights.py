"""Find the teacher's weights: in a folder that the user names, in the cache, or by one download."""

import os
from pathlib import Path

from passerby.errors import ModelError

REPOSITORY, FILE = "facebook/detr-resnet-50", "model.safetensors"
FOLDER_VARIABLE = "PASSERBY_TEACHER"


def find_weights(folder: Path | None = None) -> Path:
    """The file of weights. The network is used only when no folder is named and the cache does not hold it."""
    if named := folder or os.environ.get(FOLDER_VARIABLE):
        if not (path := Path(named, FILE)).is_file():
            raise ModelError(f"There is no {FILE} in {named}: put that file of {REPOSITORY} there.")
        return path

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    try:
        get_hf_file_metadata(hf_hub_url(REPOSITORY, FILE), token=False)  # Offline, this fails without retrying.
        return Path(hf_hub_download(REPOSITORY, FILE, token=False))
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        full = isinstance(error, OSError) and error.strerror
        raise ModelError(
            f"The teacher's weights (167 MB) could not be downloaded ({full or 'no answer from huggingface.co'}): try "
            f"again, or copy {FILE} of {REPOSITORY} into a folder and name it with --teacher."
        ) from error
