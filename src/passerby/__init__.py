"""Count cyclists, pedestrians and wheelchair users in fixed-camera video.

The names below are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passerby.archive.export import export
    from passerby.archive.jobs import run
    from passerby.archive.learn import learn
    from passerby.archive.preview import preview
    from passerby.boxes import Detections
    from passerby.drawn.demo import demo
    from passerby.editor.local import draw
    from passerby.errors import PasserbyError
    from passerby.kinds import Kind
    from passerby.live.serving import serve
    from passerby.reporting.check import check
    from passerby.reporting.outputs import report
    from passerby.reporting.study import Study
    from passerby.site import Site
    from passerby.stream import Stream
    from passerby.trainer import train

__all__ = [
    "Detections",
    "Kind",
    "PasserbyError",
    "Site",
    "Stream",
    "Study",
    "check",
    "demo",
    "draw",
    "export",
    "learn",
    "preview",
    "report",
    "run",
    "serve",
    "train",
]

_HOMES = {
    "Detections": "boxes",
    "Kind": "kinds",
    "PasserbyError": "errors",
    "Site": "site",
    "Stream": "stream",
    "Study": "reporting.study",
    "check": "reporting.check",
    "demo": "drawn.demo",
    "draw": "editor.local",
    "export": "archive.export",
    "learn": "archive.learn",
    "preview": "archive.preview",
    "report": "reporting.outputs",
    "run": "archive.jobs",
    "serve": "live.serving",
    "train": "trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'passerby' has no attribute {name!r}")
    return getattr(import_module(f"passerby.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
