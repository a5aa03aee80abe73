"""Wheelchair and scooter passes found by a plain run of a scene with a wheelchairs.csv, such as `mall`.

    python benchmarks/wheelchairs.py SCENE --work FOLDER

A track matches a labelled box at IoU 0.3, since it may hold the rider alone. One that matches none in two frames is
false. The labels name no passes, so boxes in nearly consecutive frames are chained by their overlap.
"""

import csv
from pathlib import Path

import harness
import numpy as np
from scipy.optimize import linear_sum_assignment

from passerby.boxes import centres, heights, iou
from passerby.kinds import Kind
from passerby.store import Store
from passerby.track.link import join_chunks


def passes(frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A number for each box, shared by those of one pass."""
    numbers, latest = np.arange(len(frames)), {}
    for frame in np.unique(frames):
        rows = np.flatnonzero(frames == frame)
        earlier = np.array([row for row in latest.values() if frame - frames[row] <= 3], int)
        steps = np.linalg.norm(centres(boxes[rows])[:, None] - centres(boxes[earlier]), axis=-1)
        for row, before in zip(*linear_sum_assignment(steps), strict=True):
            if steps[row, before] < 2 * heights(boxes[rows[row]]):
                numbers[rows[row]] = numbers[earlier[before]]
        latest |= {numbers[row]: row for row in rows}
    return numbers


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("scene", type=Path)
    args = parser.parse_args()
    out = harness.new_folder(args.work)
    harness.timed(*harness.command("run", args.scene, out))
    labels = list(csv.DictReader((args.scene / "wheelchairs.csv").read_text().splitlines()))
    frames = np.array([int(row["frame"]) for row in labels])
    boxes = np.array([[float(row[side]) for side in ("x1", "y1", "x2", "y2")] for row in labels])
    numbers, sure = passes(frames, boxes), np.array([row["what"] != "unsure" for row in labels])
    found, false = set(), []
    with Store.existing(out) as store:
        [video] = store.recordings()
        for track in (track for _, batch in join_chunks(store.pieces(), video.size) for track in batch):
            if track.kind == Kind.WHEELCHAIR:
                own = np.round((track.times - video.start) * video.fps) + 1
                hits = numbers[((iou(track.boxes, boxes) > 0.3) & (own[:, None] == frames)).any(axis=0)]
                if len(hits) >= 2:
                    found.add(np.bincount(hits).argmax())
                else:
                    false.append(int(own[0]))
    real = set(numbers[sure])
    print(f"{len(found & real)} of {len(real)} passes, and {len(false)} false tracks, from frames {false}")


if __name__ == "__main__":
    main()
