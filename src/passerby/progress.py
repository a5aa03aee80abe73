"""How long jobs tell their caller where they are. The library itself never prints."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, how much of it is done, and its total."""

COUNTING = "Counting"
"""Begins the name of each stage whose amounts are seconds of video."""


def silent(stage: str, done: float, total: float) -> None:
    """Report to nobody."""
