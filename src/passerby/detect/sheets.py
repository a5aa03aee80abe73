"""Pack many small pictures onto one sheet, so that a network sees them all in a single pass."""

from collections.abc import Sequence

from passerby.boxes import Size

Place = tuple[int, int, int]
"""Sheet number, left and top."""


def pack(sizes: Sequence[Size], sheet: Size) -> list[Place]:
    """A place for each size, none larger than the sheet, tallest first into the first free rectangle that holds it."""
    free: list[tuple[int, int, int, int, int]] = []
    places: list[Place] = [(0, 0, 0)] * len(sizes)
    sheets = 0
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index][1]):
        width, height = sizes[index]
        slot = next((slot for slot, room in enumerate(free) if room[3] >= width and room[4] >= height), len(free))
        if slot == len(free):
            free.append((sheets, 0, 0, *sheet))
            sheets += 1
        number, left, top, room_across, room_down = free[slot]
        places[index] = number, left, top
        beside = number, left + width, top, room_across - width, height
        below = number, left, top + height, room_across, room_down - height
        free[slot : slot + 1] = [room for room in (beside, below) if room[3] and room[4]]
    return places
