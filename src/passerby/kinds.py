"""The kinds of road user."""

from enum import IntEnum


class Kind(IntEnum):
    """What a detection or a track shows. The numbers are stored, so new kinds go at the end."""

    PEDESTRIAN = 0
    CYCLIST = 1
    OTHER = 2
    """The rider or driver of a motor vehicle: tracked, so as not to be taken for someone else, but never counted."""
    WHEELCHAIR = 3
    """Someone in a wheelchair or on a mobility scooter."""

    @property
    def label(self) -> str:
        """The name that tables use."""
        return self.name.lower()


COUNTED = (Kind.PEDESTRIAN, Kind.CYCLIST, Kind.WHEELCHAIR)
