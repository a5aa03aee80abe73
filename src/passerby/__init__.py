"""Count cyclists and pedestrians in fixed-camera video.

The names below are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passerby.archive.export import export
    from passerby.archive.jobs import learn, run
    from passerby.archive.preview import preview
    from passerby.boxes import Detections
    from passerby.drawn.demo import demo
    from passerby.errors import PasserbyError
    from passerby.kinds import Kind
    from passerby.reporting.check import check
    from passerby.site import Site
    from passerby.stream import Stream

__all__ = [
    "Detections",
    "Kind",
    "PasserbyError",
    "Site",
    "Stream",
    "check",
    "demo",
    "export",
    "learn",
    "preview",
    "run",
]

_HOMES = {
    "Detections": "boxes",
    "Kind": "kinds",
    "PasserbyError": "errors",
    "Site": "site",
    "Stream": "stream",
    "check": "reporting.check",
    "demo": "drawn.demo",
    "export": "archive.export",
    "learn": "archive.jobs",
    "preview": "archive.preview",
    "run": "archive.jobs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'passerby' has no attribute {name!r}")
    return getattr(import_module(f"passerby.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
