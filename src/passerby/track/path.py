"""A finished track: one road user's path through the picture."""

from dataclasses import dataclass

from passerby.boxes import Array
from passerby.kinds import Kind


@dataclass(slots=True)
class Track:
    """One road user, or the piece of their path that lies in one chunk."""

    id: int
    times: Array
    """float64 seconds on the footage's clock, rising, shape (N,). Where the road user was hidden there is a gap."""
    boxes: Array
    """float32, shape (N, 4), clipped to the picture."""
    votes: Array
    """float32 evidence for each `Kind`, shape (len(Kind),). It adds up when tracks are joined."""
    appearance: Array
    """float32 colour signature, shape (D,)."""

    @property
    def kind(self) -> Kind:
        """The kind that the whole track supports best."""
        return Kind(int(self.votes.argmax()))
