"""What the rules for lines and for zones share."""

import numpy as np

from passerby.boxes import Array, Size


def edge_slack(size: Size) -> float:
    """Pixels by which a line or a zone may stop short of the picture's edge, and still be taken to reach it."""
    return max(2.0, max(size) / 200)


def in_order(records: Array, *fields: str) -> Array:
    """Records sorted by some fields. They are nearly in order already, which only a sort on one field can use."""
    records = records.take(np.argsort(records[fields[0]], kind="stable"))
    same = np.flatnonzero(np.diff(records[fields[0]]) == 0)
    tied = records[places := np.union1d(same, same + 1)]
    records[places] = tied[np.lexsort([tied[field] for field in reversed(fields)])]
    return records
