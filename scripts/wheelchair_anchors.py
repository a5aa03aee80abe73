"""Make the anchors that keep `passerby train kinds` from unlearning what the shipped head knows.

python scripts/wheelchair_anchors.py STILLS src/passerby/training/anchors.safetensors

They are the centres of clusters of DINOv2's features, from the training split of the pictures that the head learned on.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from passerby.detect.trained import Trained
from passerby.detect.wheelchairs import Wheelchairs
from passerby.training.kinds import examples_in, roughened
from passerby.training.stills import read_stills

PICTURES = {"wheelchairs": 220, "everyday": 50, "prams": 30, "person-crops": 80}
CLUSTERS = 24
"""Of wheelchair users, and of others."""


def main(stills: Path, to: Path) -> None:
    describe, rng, features = Wheelchairs().features, np.random.default_rng(0), {True: [], False: []}
    for name, count in PICTURES.items():
        usable = [still for still in read_stills([stills / name]) if len(still.boxes) and not still.held_back]
        for example in examples_in([usable[n] for n in rng.permutation(len(usable))[:count]], "wheelchair"):
            features[example.seated].append(describe(*roughened(example, rng)))
    centres = [KMeans(CLUSTERS, random_state=0).fit(rows).cluster_centers_ for rows in features.values()]
    options = {"seated": len(features[True]), "others": len(features[False])}
    Trained("anchors", {"features": np.concatenate(centres).astype(np.float16)}, options).save(to)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
