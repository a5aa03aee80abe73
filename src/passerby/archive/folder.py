"""The output folder, which holds all that is known about one camera."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from passerby.boxes import Size
from passerby.errors import ModelError, StoreError
from passerby.files import write_whole, writing
from passerby.learning.picture import draw_model
from passerby.learning.sample import across_the_day, opening
from passerby.scene.likeness import LOST, edges, references, shift
from passerby.scene.model import SiteModel
from passerby.store import DATABASE, Store
from passerby.video.recording import Chunk

DEFAULT = "passerby-out"
MODEL, PICTURE, SUMMARY = "site-model.safetensors", "learned.png", "run.json"
_SUBSTITUTES = "relearned"
_MOST_CHUNKS_COMPARED = 8
_ANOTHER_FOLDER = "give this footage a folder of its own with --out"


@contextmanager
def opened(folder: Path, size: Size) -> Iterator[Store]:
    """The folder's database, for one job at a time, on footage of this picture size."""
    lock = FileLock(folder / ".lock", blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise StoreError(f"Another job is using {folder}; wait for it, or choose another folder.") from None
    try:
        with Store(folder / DATABASE) as store:
            _check_size(folder, store.size, size)
            yield store
    finally:
        lock.release()


def load_model(folder: Path) -> SiteModel | None:
    return SiteModel.load(folder / MODEL) if (folder / MODEL).exists() else None


def save_model(folder: Path, model: SiteModel) -> None:
    write_whole(folder / PICTURE, draw_model(model))
    write_whole(folder / MODEL, model.to_bytes())


def load_substitute(folder: Path, name: str) -> SiteModel:
    return SiteModel.load(folder / _SUBSTITUTES / f"{name}.safetensors")


def save_substitute(folder: Path, model: SiteModel) -> None:
    """Keep a model that was learned for part of the footage."""
    write_whole(folder / _SUBSTITUTES / f"{model.id}.safetensors", model.to_bytes())


def check_same_camera(folder: Path, model: SiteModel, chunks: Sequence[Chunk]) -> None:
    """Refuse footage from another camera, whose counts would be mixed with this one's and made with its model."""
    _check_size(folder, model.view.size, chunks[0].size)
    known, lost = references(model.backgrounds), False
    for chunk in [chunks[0], *across_the_day(chunks)[:_MOST_CHUNKS_COMPARED]]:
        if (background := opening(chunk, model.view)[1]) is not None:
            moved = shift(known, edges(background))
            if moved is not None and moved is not LOST:
                return
            lost |= moved is LOST
    if lost:
        raise ModelError(f"{folder} holds results for a camera with a different view; {_ANOTHER_FOLDER}.")


def _check_size(folder: Path, known: Size | None, size: Size) -> None:
    if known and known != size:
        raise StoreError(
            f"{folder} holds results for a {known[0]}×{known[1]} camera, and this footage is {size[0]}×{size[1]}; "
            f"{_ANOTHER_FOLDER}."
        )
