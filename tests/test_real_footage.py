"""Accuracy on real, labelled footage. The benchmark scores every scene; these few keep it from slipping."""

import shutil

import passerby


def test_a_plain_run_counts_walkers_and_a_cyclist_and_sets_a_scooter_aside(teacher, scenes, tmp_path):
    scene = scenes / "shanghaitech-01"
    passerby.run(scene / "video", site=scene / "site.toml", out=tmp_path)
    result = passerby.check(tmp_path, scene / "crossings.csv", all_files=True)
    assert result.overall.f1 > 0.9
    assert result.by_kind["cyclist"].f1 == 1


def test_a_model_learned_where_no_cyclist_passes_counts_one(teacher, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("passerby.learning.lesson.STEPS", 800)
    scene = scenes / "shanghaitech-01"
    with_cyclist, *without = sorted((scene / "video").iterdir())
    (tmp_path / "walkers").mkdir()
    for clip in without:
        shutil.copy(clip, tmp_path / "walkers")
    passerby.learn(tmp_path / "walkers", site=scene / "site.toml", out=tmp_path / "out")
    result = passerby.run(with_cyclist, site=scene / "site.toml", out=tmp_path / "out")
    assert result.detector == "student"
    assert passerby.check(tmp_path / "out", scene / "crossings.csv").by_kind["cyclist"].f1 == 1
