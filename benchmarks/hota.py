# /// script
# requires-python = ">=3.11"
# dependencies = ["trackeval==1.3.0"]
# ///
"""TrackEval's HOTA of one MOTChallenge file against the rows of gt.txt whose flag is 1, as a percentage.

    uv run benchmarks/hota.py gt.txt tracks.txt

It has an environment of its own because TrackEval brings an OpenCV build that would overwrite Passerby's.
"""

import sys

import numpy as np
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import HOTA


def main() -> None:
    truth, found = (np.loadtxt(path, delimiter=",", ndmin=2) for path in sys.argv[1:3])
    truth = truth[truth[:, 6] == 1]
    frames = range(1, int(max(truth[:, 0].max(), found[:, 0].max())) + 1)
    data = {}
    for name, rows in (("gt", truth), ("tracker", found)):
        distinct, ids = np.unique(rows[:, 1], return_inverse=True)
        data[f"{name}_ids"] = [ids[rows[:, 0] == frame] for frame in frames]
        data |= {f"num_{name}_ids": len(distinct), f"num_{name}_dets": len(rows)}
    data["similarity_scores"] = [
        MotChallenge2DBox._calculate_box_ious(truth[truth[:, 0] == frame, 2:6], found[found[:, 0] == frame, 2:6])
        for frame in frames
    ]
    print(100 * HOTA().eval_sequence(data)["HOTA"].mean())


if __name__ == "__main__":
    main()
