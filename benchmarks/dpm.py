"""The DPM's average precision on held-back stills, its time for a frame, and its time to train.

    python benchmarks/dpm.py STILLS SCENE --work DIR [--model FILE]

STILLS is a folder of labelled wheelchair users, and SCENE a folder with `video` and `gt.txt`. Without --model, one is
trained on STILLS first, which takes minutes. Times are of one core.
"""

import time
from pathlib import Path

import av
import cv2
import numpy as np
from harness import arguments, new_folder, print_table, videos
from threadpoolctl import threadpool_limits

from passerby.boxes import NOBODY
from passerby.detect.dpm import Dpm
from passerby.detect.trained import Trained
from passerby.scene.perspective import Perspective
from passerby.scene.view import Gate, View
from passerby.training.dpm import train_dpm
from passerby.training.score import score
from passerby.training.stills import read_stills
from passerby.video.frame import Frame

EVERY, LEAST_SCORE = 4, 0.1


def measured(name, find, inputs, truth):
    find(inputs[0])  # Compiles the kernels.
    began = time.process_time()
    found = [find(each) for each in inputs]
    milliseconds = 1000 * (time.process_time() - began) / len(inputs)
    result = score(found, truth)
    figures = (f"{figure:.3f}" for figure in (result.average_precision, result.precision, result.recall))
    return name, len(inputs), f"{milliseconds:.0f}", *figures


def rows(trained, stills, scene):
    detector, held_back = Dpm(trained), [still for still in stills if still.held_back]

    def find(picture):
        return detector.find(picture, LEAST_SCORE).detections

    truth = [still.boxes_of("wheelchair") for still in held_back]
    yield measured("Held-back stills", find, [still.rgb() for still in held_back], truth)

    with av.open(videos(scene)[0]) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)][::EVERY]
    labels = np.loadtxt(scene / "gt.txt", delimiter=",")
    labels[:, 4:6] += labels[:, 2:4]
    truth = [labels[labels[:, 0] == 1 + EVERY * number, 2:6] for number in range(len(pictures))]
    frames = [Frame.from_rgb(picture, number) for number, picture in enumerate(pictures)]
    size = frames[0].size
    yield measured(f"Whole {size[0]}×{size[1]} frames", find, pictures, truth)

    view = View.open(size, Perspective.fit(labels[:, 2:6], size))
    gate = Gate(view, np.median([frame.luma(view.working_size) for frame in frames], axis=0).astype(np.uint8))
    looks, truth = [gate.look(frame, NOBODY) for frame in frames], [boxes * view.to_working for boxes in truth]
    yield measured(
        "Where they move, in the labels' perspective", Dpm(trained, view, least_score=LEAST_SCORE).detect, looks, truth
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("stills", type=Path)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    stills = read_stills([given.stills])
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        if not given.model:
            given.model, began = new_folder(given.work) / "dpm.safetensors", time.process_time()
            train_dpm([still for still in stills if not still.held_back]).save(given.model)
            print(f"Trained in {time.process_time() - began:.0f} s\n")
        header = "Searched", "Pictures", "ms each", "Average precision", "Precision", "Recall"
        print_table(header, rows(Trained.load(given.model), stills, given.scene))


if __name__ == "__main__":
    main()
