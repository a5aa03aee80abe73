"""Find where in a chunk anything moves, for far less than the cost of decoding it.

Every key frame is looked at. Between two that are further apart than a fast cyclist needs to cross the scene, packet
sizes stand guard where the site has shown that they can; elsewhere just enough frames are decoded to close the gap.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from passerby.boxes import NOBODY, Array
from passerby.errors import VideoError
from passerby.scene.view import Gate, View
from passerby.video.coverage import Interval, merge
from passerby.video.frame import Frame
from passerby.video.groups import Group, groups
from passerby.video.recording import Chunk

_FASTEST = 4.0
"""Body heights a second: a bicycle at 25 km/h."""
_LONGEST_GAP = 4.0
_MOST_DECODED = 0.7
"""Share of a group beyond which looking ahead costs more than it saves."""
_CHECKED_SHARE, _CHECK_EVERY = 0.02, 0.2
_LEAST_EXAMPLES, _LEAST_FLAGGED = 10, 0.9


@dataclass(slots=True)
class Glance:
    """What is known of one group of pictures."""

    start: float
    end: float
    burst: float = 0.0
    busy: bool = True
    """Whether something moves in its key frame, or it is damaged."""
    between: bool = False
    """Whether something was seen to move later in it."""
    guarded: bool = False
    """Whether only its packet sizes vouch for the time after its key frame."""
    checked: bool = False
    """Whether it was decoded whole, to check the others."""


def safe_gap(view: View) -> float:
    """Seconds that the fastest road user is sure to stay in view, when as near as most people come."""
    rows, columns = np.nonzero(view.space.cells)
    if not len(rows):
        return 0.0
    across, down = np.divide(view.size, view.grid)
    height = float(view.perspective.height(np.quantile(rows, 0.75) * down))
    way = max(np.ptp(columns) * across, np.ptp(rows) * down)
    return min((way / height + 1) / _FASTEST, _LONGEST_GAP)


def scout(
    chunk: Chunk, view: View, background: Array, active_burst: float | None, witness: Callable[[Frame], None]
) -> list[Interval] | None:
    """The stretches that must be decoded, or None for all of it. `witness` is shown the key frames."""
    glances = glance_at(chunk, view, background, active_burst is not None, witness)
    quiet = [glance.burst for glance in _steady(glances, False)]
    limit = (active_burst or np.inf) * np.median(quiet) if quiet else 0.0
    # Where people fail to swell the packets, as after a change to a constant bit rate, sizes vouch for nothing.
    swollen = [glance.burst > limit for glance in _steady(glances, True)]
    if any(glance.guarded for glance in glances) and swollen and np.mean(swollen) < 0.5:
        return scout(chunk, view, background, None, witness)
    needed = []
    for index, glance in enumerate(glances):
        following = glances[min(index + 1, len(glances) - 1)]
        flagged = glance.busy or following.busy or (glance.guarded and glance.burst > limit)
        if glance.between and glance.checked and not flagged:
            return None  # The gate would have lost someone.
        if flagged or glance.between:
            # Packets can show someone who began to come into view during the group before.
            early = glance.guarded and not following.busy
            needed.append((glances[max(index - early, 0)].start, glance.end))
    return merge(needed)


def glance_at(
    chunk: Chunk, view: View, background: Array, by_size: bool, witness: Callable[[Frame], None]
) -> list[Glance]:
    gate, gap = Gate(view, background), safe_gap(view)
    rng = np.random.default_rng(int(chunk.start) % 2**32)

    def glance(group: Group, was_busy: bool) -> Glance:
        length = group.end - group.start
        result = Glance(group.start, group.end, group.burst)
        if length * (1 - _MOST_DECODED) > gap and not by_size:
            return result
        result.checked = rng.random() < _CHECKED_SHARE
        partly = length > gap and not by_size and not result.checked
        # After a busy key frame the next group is decoded without asking.
        reach = length if result.checked else length - gap if partly and not was_busy else 0
        # Only the exact decoder tells which way up the picture is.
        rough = reach > 0 and partly and group.convert.has_begun
        frames = (
            group.frames(reach, _CHECK_EVERY if result.checked else 0.8 * gap, rough=rough) if group.intact else None
        )
        if not frames:
            return result
        witness(frames[0])
        look = gate.look(frames[0], NOBODY)
        # Time is slowed, so that someone who pauses is not taken into the background.
        gate.activity.adapt(look.luma, length / 4, NOBODY)
        result.busy, result.guarded = look.stirs, by_size and length > gap
        # A check sees many frames, and one flicker among them is not a passer-by.
        result.between = sum(gate.look(frame, NOBODY).stirs for frame in frames[1:]) > result.checked
        result.between |= partly and was_busy
        return result

    glances: list[Glance] = []
    for span in chunk.spans:
        before = len(glances)
        with suppress(VideoError):
            for group in groups(span, gap / 2):
                glances.append(glance(group, bool(glances) and glances[-1].busy))
        if len(glances) == before:
            glances.append(Glance(span.start, span.end))
    return glances


def active_burst(stretches: Sequence[Sequence[Glance]]) -> float | None:
    """A multiple of the usual quiet burst that nearly all active groups exceed and most quiet ones do not, if any."""
    quiet: list[float] = []
    active: list[float] = []
    for glances in stretches:
        if (bursts := [glance.burst for glance in _steady(glances, False)]) and (usual := float(np.median(bursts))):
            quiet += [burst / usual for burst in bursts]
            active += [glance.burst / usual for glance in _steady(glances, True)]
    if min(len(quiet), len(active)) < _LEAST_EXAMPLES:
        return None
    limit = float(np.quantile(quiet, 0.97))
    return limit if np.mean(np.array(active) > limit) >= _LEAST_FLAGGED else None


def _steady(glances: Sequence[Glance], busy: bool) -> list[Glance]:
    """The groups that begin and end busy, or that begin and end quiet."""
    return [glance for glance, following in pairwise(glances) if glance.busy == following.busy == busy]
