"""Training, choosing and running detectors that work without the teacher, on footage of white figures."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
import squares
from onnx import helper, numpy_helper
from squares import LINE, walker
from typer.testing import CliRunner

import passerby
from passerby import Detections, Kind, PasserbyError
from passerby.archive.folder import load_model
from passerby.boxes import heights, widths
from passerby.cli import app
from passerby.detect.choice import choose, teacher_at
from passerby.detect.riders import Thing, road_users
from passerby.detect.teacher import Teacher
from passerby.detect.trained import Trained

NAME, SITE = "2024-05-06_08-00-00.mp4", passerby.Site(timezone="UTC")


def rider(crosses, speed=90, row=100):
    """As wide as they are tall."""
    return lambda t: np.add(walker(crosses, speed, row)(t), (-12, 0, 12, 0))


def run(video, out, **options):
    result = passerby.run(video, site=options.pop("site", SITE), lines=[LINE], out=out, **{"workers": 1} | options)
    return result, [(round(float(row["seconds"])), row["kind"]) for row in squares.table(out / "crossings.csv")]


@pytest.fixture(scope="module", autouse=True)
def quick():
    """Less training, and a stand-in teacher who puts a bicycle under each wide figure."""

    def see(sheet):
        people = squares.detect(sheet)
        cycles = people.boxes[widths(people.boxes) > 0.7 * heights(people.boxes)]
        cycles[:, 1] = (cycles[:, 1] + cycles[:, 3]) / 2
        return Detections.joined([people, Detections.of(cycles, 1, Thing.BICYCLE)])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Teacher, "_run", lambda self, sheets: list(map(see, sheets)))
        for name, value in (("_POSITIVES", 500), ("_FIRST_NEGATIVES", 500), ("_MINED_A_ROUND", 200)):
            patch.setattr(f"passerby.training.snow.{name}", value)
        patch.setattr("passerby.training.snow._PIXELS_A_SCAN", 1e6)
        yield


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Two cyclists, a walker, and someone who pushes a bicycle."""
    passers = [rider(2), walker(5, row=60), rider(8, -90), rider(13, 30)]
    return squares.film(tmp_path_factory.mktemp("video") / NAME, passers, 0, 16)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The file that `passerby train snow` makes, and what it prints."""
    folder, rows = tmp_path_factory.mktemp("stills"), ["image,label,x1,y1,x2,y2"]
    for n in range(40):
        boxes = {"Cyclist": rider(0, row=60 + n)(n / 16 - 1.25), "person": walker(0)(3.5 if n < 20 else -3.5)}
        [picture] = squares.pictures([lambda t, box=box: box for box in boxes.values()], n / 10, (n + 1) / 10)
        cv2.imwrite(str(folder / f"{n}.png"), picture)
        rows += [",".join(map(str, (f"{n}.png", label, *box))) for label, box in boxes.items()]
    (folder / "boxes.csv").write_text("\n".join(rows))
    result = CliRunner().invoke(app, ["train", "snow", str(folder), "--to", str(folder / "snow.safetensors")])
    assert result.exit_code == 0, result.exception
    return folder / "snow.safetensors", result.stdout


def test_training_reports_on_held_back_pictures_and_keeps_its_options(trained):
    model = Trained.load(trained[0])
    assert (model.kind, model.options["rounds"], model.report["pictures"]) == (Kind.CYCLIST, 5, 6)
    assert model.report["average_precision"] > 0.9
    assert "Average precision" in trained[1]


def test_training_refuses_what_it_cannot_do_before_it_starts(trained, tmp_path):
    for method, options, words in (
        ("sift", {}, "no method"),
        ("snow", {"label": "horse"}, r"'horse'.*'cyclist' \(40\)"),
        ("snow", {"stages": 3}, "no option called 'stages'"),
        ("snow", {"to": tmp_path}, "is a folder"),
        ("snow", {"to": trained[0] / "x"}, "Cannot write"),
        ("hog", {"label": "cyclist"}, "only pedestrians"),
        ("kinds", {}, "No box is labelled 'wheelchair'.*--label wheelchair if"),
        ("kinds", {"label": "chair"}, "No box is labelled 'chair'"),
    ):
        with pytest.raises(PasserbyError, match=words):
            passerby.train(method, trained[0].parent, **{"to": tmp_path / "model"} | options)
    assert not any(tmp_path.iterdir())


def test_a_namesake_is_not_background_and_no_test_is_no_score(trained, tmp_path, monkeypatch):
    def train_snow(stills, label, progress):
        assert {(still.labels, len(still.boxes), len(still.unsure)) for still in stills} == {(("cyclist",), 1, 1)}
        return Trained("snow", {}, report={"labelled": 0, "recall": 0.0})

    monkeypatch.setattr("passerby.training.snow.train_snow", train_snow)
    table = trained[0].with_name("renamed.csv")
    table.write_text(trained[0].with_name("boxes.csv").read_text().replace("person", "bike"))
    assert passerby.train("snow", table, to=tmp_path / "model", label="cyclist").report == {}


def test_snow_counts_cyclists_and_gives_no_count_of_what_it_cannot_see(trained, video, tmp_path):
    result, crossings = run(video, tmp_path, detector=trained[0])
    assert crossings == [(2, "cyclist"), (8, "cyclist")]
    assert {row["kind"] for row in squares.table(tmp_path / "counts.csv") if row["count"]} == {"cyclist"}
    assert json.loads((tmp_path / "run.json").read_text())["detector"] == "snow"
    assert any("cannot see pedestrians" in note for note in result.notes)


def test_another_detector_or_file_watches_again_and_the_same_one_does_not(trained, video, tmp_path):
    model, other = Trained.load(trained[0]), tmp_path / "other.safetensors"
    replace(model, arrays=model.arrays | {"output": model.arrays["output"] * [0.99, 1, 1]}).save(other)
    steps = (trained[0], None, "snow", other, "teacher", None)
    results = [run(video, tmp_path / "out", detector=detector)[0] for detector in steps]
    assert [(result.detector, bool(result.seconds_processed)) for result in results] == [
        ("snow", True),
        ("snow", False),
        ("snow", False),
        ("snow", True),
        ("teacher", True),
        ("teacher", False),
    ]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    passers = [rider(2 + 3.5 * n, (-1) ** n * 90, 98 + n) for n in range(4)] + [walker(7, row=60)]
    passerby.learn(
        squares.film(folder / "2024-05-05_08-00-00.mp4", passers, 0, 15), out=folder / "out", detector="snow"
    )
    return folder / "out"


def test_later_runs_follow_what_was_learned_and_load_no_network(taught, video, tmp_path):
    shutil.copytree(taught, tmp_path / "out")
    script = f"""
import sys, passerby
for detector in (None, "hog-haar", None):
    result = passerby.run({str(video)!r}, lines=[{LINE}], out="out", detector=detector)
    print(result.detector, sum(result.totals.values()))
print(*(name for name in ("openvino", "jax", "huggingface_hub") if name in sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    # The fusion sees nobody in a white rectangle, and movement alone counts for nothing.
    assert result.stdout.split() == ["snow", "2", "hog-haar", "0", "snow", "2"], result.stderr
    assert load_model(taught).lesson.agreement > 0.9


def test_learning_another_detector_loses_nothing(taught, video, tmp_path):
    shutil.copytree(taught, tmp_path / "out")
    passerby.learn(video, out=tmp_path / "out", detector="hog-haar")
    assert load_model(tmp_path / "out").detector == "hog-haar"
    assert run(video, tmp_path / "out", detector="snow")[1] == [(2, "cyclist"), (8, "cyclist")]
    assert load_model(tmp_path / "out").id == load_model(taught).id


def test_workers_get_the_detector_and_the_masks_with_their_orders(taught, video, tmp_path, monkeypatch):
    monkeypatch.setattr("passerby.archive.pool._LEAST_SECONDS", 0)
    shutil.copytree(taught, tmp_path / "out")
    videos = [video, shutil.copy(video, tmp_path / "2024-05-06_09-00-00.mp4")]
    assert len(run(videos, tmp_path / "out")[1]) == 4
    site = passerby.Site(timezone="UTC", blank=[{"points": [(0, 50), (120, 50), (120, 120), (0, 120)]}])
    result, crossings = run(videos, tmp_path / "out", site=site, workers=2)
    assert (result.seconds_processed, len(crossings)) == (32, 4)
    assert np.ptp(load_model(tmp_path / "out").backgrounds[:, -20:, :40]) == 0
    site = passerby.Site(timezone="UTC", ignore=[{"points": [(0, 50), (320, 50), (320, 120), (0, 120)]}])
    assert run(videos, tmp_path / "out", site=site)[1] == []


def test_a_stream_takes_a_learned_folder_or_a_file(taught, trained):
    for options in ({"model": taught}, {"detector": trained[0]}):
        stream = passerby.Stream(lines=[LINE], **options)
        for number, picture in enumerate(squares.pictures([rider(3), walker(4.5, 90, 60)], 0, 6)):
            stream.feed(picture, number / 10)
        assert [(round(each.seconds), each.kind) for each in stream.crossings()] == [(3, "cyclist")]


def test_footage_with_no_cyclists_teaches_snow_nothing_and_spoils_nothing(tmp_path):
    video = squares.film(tmp_path / NAME, [walker(2)], 0, 4)
    with pytest.raises(PasserbyError, match="only 0 times"):
        passerby.learn(video, out=tmp_path / "out", detector="snow")
    with pytest.raises(PasserbyError, match="learn PATH --detector snow"):
        run(video, tmp_path / "out", detector="snow")
    assert load_model(tmp_path / "out") is None


def test_a_wrong_or_damaged_file_is_refused(trained, tmp_path):
    whole = trained[0].read_bytes()
    Trained("kinds", {"weights": np.zeros(3)}).save(tmp_path / "kinds.safetensors")
    for name, content, words in (
        ("cut.safetensors", whole[:-100], "cut.safetensors is damaged"),
        ("empty.safetensors", b"", "damaged"),
        ("new.safetensors", whole.replace(b'version\\":1', b'version\\":9'), "newer"),
        ("legs.xml", b"<opencv_storage><cascade/></opencv_storage>", "legs.xml.*train haar"),
        ("yolo.onnx", whole[:5000], "yolo.onnx is damaged"),
        ("kinds.safetensors", None, "not a detector"),
        ("yolo.pt", b"PK", "export it to ONNX"),
        ("missing.onnx", None, "no model file"),
    ):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        with pytest.raises(PasserbyError, match=words):
            choose(tmp_path / name)
    with pytest.raises(PasserbyError, match="just once"):
        choose([trained[0], "hog-haar"])


def export(path, version=8, names=None, side=320, classes=None, sees=0):
    """A YOLO-style graph with one box, round all that is white, of the class numbered `sees`."""
    classes, nodes, constants = classes or len(names or range(80)), [], []

    def node(kind, *inputs, **attributes):
        for each in inputs:
            if not isinstance(each, str):
                constants.append(numpy_helper.from_array(np.asarray(each), f"c{len(constants)}"))
                inputs = tuple(constants[-1].name if other is each else other for other in inputs)
        nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    white = node("Cast", node("Greater", "images", np.float32(0.8)), to=onnx.TensorProto.FLOAT)
    middles, sides = [], []
    for axes in ([1, 2], [1, 3]):
        line = node("ReduceMax", white, axes=axes, keepdims=0)
        sides.append(node("ReduceSum", line, np.array([1])))
        total = node(
            "ReduceSum", node("Mul", line, node("CumSum", node("Pow", line, np.float32(0)), np.array(1))), np.array([1])
        )
        middles.append(node("Div", total, node("Max", sides[-1], np.float32(1))))
    chances = np.insert(np.eye(classes, dtype=np.float32)[sees], 0, [0.9] * (version == 5))[None]
    row = node("Concat", *middles, *sides, node("Mul", node("Min", sides[0], np.float32(0.9)), chances), axis=1)
    output = node("Unsqueeze", row, np.array([1 if version == 5 else 2]))
    images = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["batch", 3, side, side])
    results = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "white", [images], results, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {"names": repr(dict(enumerate(names)))} if names else {})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    "options, kind",
    [
        ({}, Kind.PEDESTRIAN),
        ({"version": 5, "side": "free"}, Kind.PEDESTRIAN),
        ({"names": ["traffic light", "Cyclist"], "sees": 1, "side": 640}, Kind.CYCLIST),
        ({"version": 5, "names": ["dog", "person"]}, None),
    ],
)
def test_each_layout_of_an_export_gives_boxes_in_the_pictures_pixels(tmp_path, options, kind):
    [picture] = squares.pictures([rider(0)], 0, 0.1)
    found = road_users(teacher_at(export(tmp_path / "own.onnx", **options), 1).see([picture])[0])
    assert found.kinds.tolist() == [kind] * (kind is not None)
    assert (np.abs(found.boxes - rider(0)(0)) < 2).all()


def test_an_export_that_cannot_be_understood_is_refused(tmp_path):
    with pytest.raises(PasserbyError, match="names no others"):
        choose(export(tmp_path / "unnamed.onnx", classes=3))
    with pytest.raises(PasserbyError, match="no class called person"):
        choose(export(tmp_path / "pets.onnx", names=["cat", "dog"]))
    with pytest.raises(PasserbyError, match="smaller size"):
        choose(export(tmp_path / "huge.onnx", side=64_000))


def test_an_export_counts_as_the_detector_or_as_the_teacher(tmp_path):
    video = squares.film(tmp_path / NAME, [walker(2)], 0, 4)
    result, crossings = run(video, tmp_path / "out", detector=export(tmp_path / "a.onnx", names=["wheelchair"]))
    assert (result.detector, crossings) == ("onnx", [(2, "wheelchair")])
    for version in (8, 5):
        result, crossings = run(video, tmp_path / "other", teacher=export(tmp_path / "b.onnx", version))
        assert (result.detector, result.seconds_processed, crossings) == ("teacher", 4, [(2, "pedestrian")])
