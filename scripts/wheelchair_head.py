"""Make the shipped wheelchair head, and score it on the test stills.

    python scripts/wheelchair_head.py STILLS [--score-only]

STILLS holds the folders wheelchairs, prams, everyday and person-crops. Only their training splits are learned from.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from passerby.boxes import heights, iou
from passerby.detect import wheelchairs
from passerby.detect.riders import road_users
from passerby.detect.teacher import Teacher
from passerby.progress import silent
from passerby.training.kinds import Example, examples_in, reduced, train_kinds
from passerby.training.stills import read_stills

RIDER_REPEATS = 8
LOOKALIKES = ("wheelchair", "person", "pram")


def examples(stills: Path) -> Iterator[tuple[str, Example]]:
    """Each with the name of its group. The people round prams have no boxes, so the teacher finds them."""
    teacher = Teacher()
    for folder in ("wheelchairs", "prams", "everyday", "person-crops"):
        for number, still in enumerate(read_stills([stills / folder])):
            if folder == "person-crops" and number % 2 and not still.held_back:
                continue
            for label, example in zip(still.labels, examples_in([still], "wheelchair"), strict=True):
                if label in LOOKALIKES:
                    yield "seated person" if still.path.name.startswith("seated_") else f"{label} ({folder})", example
            if folder == "prams" and still.path.name.startswith("pushed_"):
                people = road_users(teacher.see([picture := still.rgb()], small=True)[0])
                for box in people.boxes[(people.scores > 0.8) & (heights(people.boxes) >= 40)]:
                    yield "person with a pram", Example(picture, box, False, still.held_back)
    # A bicycle's wheels look most like a chair's, and riders are few, so each is learned several times over.
    for still in read_stills([stills / "everyday"]):
        people, cycles = still.boxes_of("person"), np.vstack([still.boxes_of("bicycle"), still.boxes_of("motorbike")])
        for cycle in cycles if len(people) else ():
            both = np.stack([people[iou(cycle[None], people).argmax()], cycle])
            example = Example(
                still.rgb(), np.array([*both.min(axis=0)[:2], *both.max(axis=0)[2:]]), False, still.held_back
            )
            yield from [("person and cycle", example)] * (1 if still.held_back else RIDER_REPEATS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stills", type=Path)
    parser.add_argument("--score-only", action="store_true")
    args = parser.parse_args()
    groups = list(examples(args.stills))
    if not args.score_only:
        head = train_kinds((example for _, example in groups), len(groups), progress=silent, afresh=True)
        head.save(Path(wheelchairs.__file__).with_suffix(".safetensors"))
    judge, flagged = wheelchairs.Wheelchairs(), defaultdict(list)
    for group, example in groups:
        if example.held_back:
            verdict = judge.odds(*reduced(example, 120)) > 0
            for name in (group, "everyone else") if not example.seated and "person" in group else (group,):
                flagged[name].append(verdict)
    for group, verdicts in flagged.items():
        print(f"{group}: {sum(verdicts)} of {len(verdicts)} flagged ({np.mean(verdicts):.1%})")


if __name__ == "__main__":
    main()
