"""The job that learns a camera's site from a folder of recordings."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from passerby.archive import folder as folders
from passerby.archive.chunks import plan_chunks
from passerby.archive.models import blanked
from passerby.archive.pool import cores
from passerby.archive.request import footage_for, site_for
from passerby.detect.choice import Named, choose, teacher_at
from passerby.errors import ModelError, PasserbyError
from passerby.files import Location
from passerby.learning.classic import learn_alone, learn_snow
from passerby.learning.lesson import learn_site
from passerby.progress import Progress, silent
from passerby.rules.masks import Masks
from passerby.scene.model import Choice, SiteModel
from passerby.site import Site


@dataclass(frozen=True, slots=True)
class LearnResult:
    folder: Path
    model: SiteModel
    kept_earlier: bool
    """Whether the folder keeps the student that it had, because this model has none."""
    problems: list[str]
    """A sentence for each file that could not be read."""


def learn(
    paths: Location | Iterable[Location],
    *,
    site: Site | Location | None = None,
    out: Location = folders.DEFAULT,
    camera: str | None = None,
    detector: Named | None = None,
    teacher: Location | None = None,
    progress: Progress = silent,
) -> LearnResult:
    """Learn a site from the videos at or under `paths`, and leave its model in the folder `out` for later runs.

    The teacher trains a student, or with `detector="snow"` a SNoW detector of cyclists. "hog-haar", or a detector's
    file, learns the site from that detector's own findings.
    """
    folder, wanted, mentor = Path(out), choose(detector), teacher_at(teacher, cores())
    if wanted == "teacher":
        raise PasserbyError("The teacher has nothing to learn; leave out --detector, or give it to `passerby run`.")
    chosen = site_for(site, [], folder)[0]
    footage = footage_for(paths, chosen, folder, camera)
    chunks = plan_chunks(footage)
    with folders.opened(folder, footage.size) as store:
        earlier = kept = None
        with suppress(ModelError):  # Learning is the remedy for a damaged model.
            earlier = folders.load_model(folder)
        if earlier and (store.size or earlier.is_taught):
            folders.check_same_camera(folder, earlier, chunks)
        if wanted == Choice("snow"):
            model = learn_snow(chunks, mentor, progress)
        elif isinstance(wanted, Choice):
            model = learn_alone(chunks, wanted, mentor.threads, progress, fully=True)
        else:
            model = learn_site(chunks, mentor, progress)
            if earlier and earlier.choice:
                with suppress(ModelError):
                    earlier = folders.load_aside(folder, None)
            kept = earlier if earlier and earlier.student and not model.student else None
        folders.save_model(folder, blanked(kept or model, Masks.of(chosen, footage.size)))
    return LearnResult(folder, model, bool(kept), [message for _, message in footage.unreadable])
