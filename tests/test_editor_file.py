import os
import random
import tomllib

import pytest

from passerby.editor.shapes import Shape, shapes_of
from passerby.editor.sitefile import ChangedError, SiteFile
from passerby.errors import SiteError
from passerby.site import Site

SIZE = (320, 120)
TYPED = """\
# The north gate
name = 'Gate'   # as on the sign
timezone = "UTC"

[[line]]
name = "first"
points = [
  [10, 0],   # the post
  [10, 100], # the wall
]
schedule = ["sat-sun"]

# Staff only
[[zone]]
name = "yard"  # behind the fence
points = [[0, 0], [50, 0], [50, 50]]
alert = "Cyclist"

# Agreed with the council
[[line]]
name = "second"
points = [[200, 0], [200, 100]]
alert_direction = "In"
[line.directions]
left = "in"  # towards town

# The end
"""


def edited(path, change, text=None, unsaved=None):
    if text is not None:
        path.write_bytes(text.encode())
    file = SiteFile(path, unsaved)
    site, fingerprint = file.read()
    shapes = shapes_of(site)
    change(shapes)
    saved, fingerprint = file.save(shapes, fingerprint, SIZE)
    assert (saved, fingerprint) == file.read()
    return path.read_bytes().decode()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "site.toml"


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_only_what_was_edited_changes(path, saved_as):
    def change(shapes):
        shapes[0].points[1] = (12.5, 90.0)
        shapes[2].name = 'the "yard"'

    assert edited(path, len, saved_as(TYPED)) == saved_as(TYPED)
    expected = TYPED.replace("[10, 100]", "[12.5, 90]").replace('"yard"', r'"the \"yard\""')
    assert edited(path, change) == saved_as(expected)


def test_a_deleted_shape_takes_no_comment_about_another(path):
    text = edited(path, lambda shapes: shapes.pop(2), TYPED)
    assert text == TYPED[: TYPED.index("[[zone]]")] + TYPED[TYPED.index("\n# Agreed") :]


def test_names_of_directions_follow_a_line_that_is_turned(path):
    def turn(shapes):
        shapes[1].points = [(100, 50), (300, 50)]

    edited(path, turn, TYPED)
    line = Site.load(path).lines[1]
    assert (line.direction_names, line.alert_direction) == (("in", "down"), "In")


@pytest.mark.parametrize(
    "text",
    [
        TYPED,
        "",
        'line = [{name = "a", points = [[1, 1], [1, 9]]}, {name = "b", points = [[2, 1], [2, 9]]}]\nzone = []',
        '[[ "line" ]] # one\n  name = 7\n  points = [[1, 1], [1, 9]]\n  directions.left = "in"\n[starts]\n',
        "ground = {points = [[0, 0], [9, 0], [9, 9], [0, 9]], metres = [4, 3, 4, 3, 5]}\n",
        "[ground]\npoints = [[0, 0], [9, 0], [9, 9], [0, 9]]\nmetres = [4, 3, 4, 3, 5]",
    ],
)
def test_any_edits_of_any_layout_read_back(path, text):
    rng, wanted = random.Random(0), []

    def fresh(type, origin=None):
        x, name = rng.randrange(200), f"# {rng.random()} \\ ]] é"
        corners = [(x, 0), (x + 50, 0), (x + 50, 40), (x, 40)]
        keys = {"name": name, "points": corners[: rng.choice([3, 4])]}
        if type == "line":
            keys |= {"points": rng.sample(corners, 2), "directions": rng.sample(["", "", "a", "b"], 2)}
        elif type == "zone":
            keys |= {"alert": rng.choice([[], ["cyclist"]]), "dwell": rng.choice([None, 2.5])}
        elif type == "ground":
            keys = {"points": corners, "metres": rng.choice([[4, 3, 4, 3, 5], [8, 6, 8, 6, 10]])}
        return Shape(type=type, origin=origin, **keys)

    def change(shapes):
        shapes[:] = [rng.choice([each, fresh(each.type, each.origin)]) for each in shapes if rng.random() < 0.7]
        types = {"line", "zone", "ignore", "blank", "ground"} - {each.type for each in shapes if each.type == "ground"}
        shapes += map(fresh, rng.sample(sorted(types), 2))
        wanted[:] = shapes

    def facts(shapes):
        return sorted(shape.model_dump_json(exclude={"origin"}) for shape in shapes)

    for turn in range(12):
        edited(path, change, None if turn % 3 else text)
        assert facts(shapes_of(Site.load(path))) == facts(wanted)


def test_a_site_with_no_file_is_written_whole(path):
    more = 'start = 2024-05-06T08:00:00\nleave_out = [2024-05-09]\nstarts = {"a.mp4" = 2024-05-06T08:00:00Z}\n'
    site = Site.model_validate(tomllib.loads(more + TYPED))
    edited(path, len, unsaved=site)
    assert Site.load(path) == site


def test_a_file_that_changed_meanwhile_is_left_alone(path):
    file = SiteFile(path)
    for theirs in ("# new\n", TYPED):
        fingerprint = file.read()[1]
        path.write_text(theirs)
        with pytest.raises(ChangedError):
            file.save([], fingerprint, SIZE)
        assert path.read_text() == theirs


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"name": "FIRST"}, "two lines are named"),
        ({"name": " "}, "'name' is missing"),
        ({"points": [(0, 0), (0, 500)]}, "outside the 320×120 picture"),
        ({"type": "ground", "name": "", "points": [(0, 0), (9, 0), (9, 9), (0, 9)], "metres": [1, None]}, "metres"),
    ],
)
def test_a_drawing_that_is_not_valid_is_not_saved(path, keys, cause):
    shape = Shape(**{"type": "line", "name": "new", "points": [(0, 0), (0, 9)]} | keys)
    with pytest.raises(SiteError, match=cause):
        edited(path, lambda shapes: shapes.append(shape), TYPED)
    assert [each.read_text() for each in path.parent.iterdir()] == [TYPED]


@pytest.mark.skipif(os.name != "posix", reason="needs links and POSIX permissions")
def test_a_link_stays_a_link_and_a_private_file_private(path):
    (real := path.with_name("real.toml")).touch(0o600)
    path.symlink_to(real)
    edited(path, list.clear, TYPED)
    assert path.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert "[[line]]" not in real.read_text()
