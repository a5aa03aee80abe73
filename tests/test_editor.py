import json
import queue
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import cv2
import httpx
import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from squares import LINE, SIZE, detect, film, table, walker

import passerby
from passerby.editor.examples import reviewed_examples
from passerby.editor.local import draw
from passerby.editor.routes import Editor, editor_router
from passerby.reporting.outputs import report
from passerby.site import Site

HOSTILE = "=1+1 <img src=x onerror=alert(1)>"
OURS = {"X-Requested-With": "passerby"}
CROSSES = 3, 7, 12, 16
UNSEEN = 14
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """A run in which four people are counted, three of them going right, and a fifth is never detected."""
    folder = tmp_path_factory.mktemp("counted")
    walkers = [walker(time, -60 if time == 7 else 60, 110 - 8 * (n % 2)) for n, time in enumerate(CROSSES)]
    video = film(folder / "2024-05-06_08-00-00.mp4", [*walkers, walker(UNSEEN, 60, 45)], 0, 20)

    def low(picture):
        found = detect(picture)
        return found[found.boxes[:, 3] > 60]

    passerby.run(video, site=Site(timezone="UTC"), lines=[LINE], out=folder / "out", detector=low, workers=1)
    return folder


@pytest.fixture
def out(counted, tmp_path):
    return shutil.copytree(counted / "out", tmp_path / "out")


@contextmanager
def opened(browser, url, **options):
    """A page that must end with no error in its console, and have asked no other server for anything."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        page.goto(url)
        yield page
        assert not faults


def on_screen(page, x, y):
    box = page.locator("#picture").bounding_box()
    return box["x"] + x * box["width"] / SIZE[0], box["y"] + y * box["height"] / SIZE[1]


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def save(page):
    page.locator("#save").click()
    expect(page.locator("#message")).to_contain_text("Saved")


def crossings(out):
    return Counter((row["line"], row["direction"], row["kind"]) for row in table(out / "crossings.csv"))


def test_a_line_is_drawn_moved_and_saved_and_counts_as_the_command_does(browser, out):
    site = out.parent / "site.toml"
    site.write_text(f'# Mine\nname = "{HOSTILE}"\ntimezone = "UTC"\n')
    with draw(out, site=site) as served, opened(browser, served.url) as page:
        assert "other shapes" in served.notes[0]
        expect(page.locator("#paths polyline")).to_have_count(4)
        page.get_by_text("+ Line").click()
        drag(page, (100, 10), (100, 118))
        captions = page.locator("#shapes .line text")
        expect(captions).to_have_text(["1 left", "3 right", "line 1"])
        drag(page, (100, 118), (100, 106))
        expect(captions).to_have_text(["1 left", "1 right", "line 1"])
        page.keyboard.press("Control+z")
        page.get_by_label("Name of the line").fill(HOSTILE)
        page.get_by_label("Name for crossing right").fill("<b>in</b>")
        expect(captions).to_have_text(["1 left", "3 <b>in</b>", f"{HOSTILE[:29]}…"])
        save(page)
        saved = crossings(out)
        page.reload()
        expect(page.locator(".card.line td")).to_have_text(["1", "0", "0", "3", "0", "0"])
        expect(page.locator("#site-name")).to_have_text(HOSTILE)
        assert not page.locator("img, b:not(.title b)").count()
    assert site.read_text().startswith("# Mine\n")
    assert Site.load(site).lines[0].points == ((100, 10), (100, 118))
    (out / "crossings.csv").unlink()
    report(out, site=site)
    assert crossings(out) == saved
    assert saved == {(f"'{HOSTILE}", "left", "pedestrian"): 1, (f"'{HOSTILE}", "<b>in</b>", "pedestrian"): 3}


def test_touch_and_keyboard_draw_on_bare_footage(browser, counted, tmp_path):
    site, phone = tmp_path / "site.toml", {"viewport": {"width": 375, "height": 700}, "has_touch": True}
    with draw(next(counted.glob("*.mp4")), site=site) as served, opened(browser, served.url, **phone) as page:
        for tool, points in (
            ("Zone", [(20, 20), (90, 20), (90, 90), (20, 20)]),
            ("Ground", [(220, 30), (300, 30), (300, 100), (220, 100)]),
        ):
            page.get_by_text(f"+ {tool}").tap()
            for point in points:
                page.touchscreen.tap(*on_screen(page, *point))
        page.get_by_label("cyclist").check()
        page.get_by_label("Seconds before an alert").fill("5")
        for side, metres in zip(("A to B", "B to C", "C to D", "D to A", "A to C"), "43435", strict=True):
            page.get_by_label(side).fill(metres)
        page.get_by_text("+ Line").press("Enter")
        page.keyboard.press("Shift+ArrowLeft")
        page.get_by_label("Name for crossing left").fill("out")
        page.get_by_label("line 1, point 2").focus()
        for _ in range(9):  # Past the diagonal, so that what was left is now down.
            page.keyboard.press("Shift+ArrowRight")
        save(page)
        expect(page.locator("#message")).to_contain_text("passerby run")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        drawn = Site.load(site)

        page.get_by_label("zone 1", exact=True).press("Delete")
        save(page)
        assert not Site.load(site).zones
        page.get_by_text("Undo").tap()
        save(page)
    assert Site.load(site) == drawn
    assert (drawn.lines[0].points, drawn.lines[0].direction_names) == (((150, 30), (240, 90)), ("up", "out"))
    assert (drawn.zones[0].alert, drawn.zones[0].dwell, drawn.ground.metres) == (("cyclist",), 5, (4, 3, 4, 3, 5))
    assert np.allclose(drawn.zones[0].points, [(20, 20), (90, 20), (90, 90)], atol=1)


def test_a_sample_is_reviewed_by_key_and_corrects_the_tables(browser, counted, out):
    before = {path.name for path in out.iterdir()}
    with draw(out) as served, opened(browser, served.url) as page:
        page.get_by_text("Review").click()

        def press(key):
            with page.expect_response(lambda response: response.request.method == "POST"):
                page.keyboard.press(key)
            expect(page.locator("body")).to_have_attribute("aria-busy", "false")

        expect(page.locator("#boxes rect")).to_have_count(1)
        press("o")
        expect(page.locator("#measured")).to_contain_text("1 judged, 1 wrong")
        press("u")
        expect(page.locator("#measured")).to_be_hidden()
        for _ in range(6):
            page.locator("#seek").fill("0")
            start = int(page.locator("#source").inner_text()[2:4])
            if "without a box" not in page.locator("#question").inner_text():
                time = min(CROSSES, key=lambda time: abs(time - 2 - start))
                press({3: "c", 7: "d", 12: "x", 16: "Enter"}[time])
                continue
            if start == 10:
                page.locator("#seek").fill("40")
                page.keyboard.press("w")
                page.keyboard.press("ArrowRight")
            press("Enter")
        expect(page.locator("#question")).to_have_text("Everything has been reviewed.")
        expect(page.locator("#measured")).to_contain_text("4 judged, 3 wrong")
        expect(page.locator("#measured tr").nth(1).locator("td")).to_have_text(["all", "4", "0%", "0% to 0%"])
        page.get_by_text("Draw", exact=True).click()
        expect(page.locator(".card.line td")).to_have_text(["0", "0", "0", "2", "1", "1"])
    corrected = {("line 1", "right", kind): n for kind, n in (("pedestrian", 2), ("cyclist", 1), ("wheelchair", 1))}
    assert crossings(out) == corrected
    assert {path.name for path in out.iterdir()} - before == {"events.db"}

    examples = list(reviewed_examples(out))
    assert Counter(label for _, _, label, _ in examples) == {"cyclist": 3, "pedestrian": 6}
    for picture, box, _, _ in examples:
        x1, y1, x2, y2 = box.round().astype(int)
        assert picture[y1:y2, x1:x2].mean() > 200

    # A better detector finds the missed one, and the time zone was wrong, so no id and no time stays the same.
    site, video = Site(timezone="Europe/Paris"), next(counted.glob("*.mp4"))
    passerby.run(video, site=site, lines=[(170, 0, 170, 120)], out=out, detector=detect, workers=1)
    assert crossings(out) == {("line 1", "right", "pedestrian"): 3, ("line 1", "right", "cyclist"): 1}


def test_only_its_own_page_and_its_own_user_get_in(out):
    with draw(out) as served, httpx.Client(base_url=served.url, trust_env=False, timeout=60) as client:
        assert client.base_url.host == "127.0.0.1"
        picture = client.get("picture.jpg")
        assert picture.status_code == 200 and picture.headers["cache-control"] == "no-store"
        assert "frame-ancestors 'none'" in client.get("").headers["content-security-policy"]
        drawing = {"fingerprint": "", "shapes": []}
        refused = [
            client.get(client.base_url.join("/picture.jpg")),
            client.get(client.base_url.join("/guess/picture.jpg")),
            client.get("picture.jpg", headers={"Host": "rebound.example"}),
            client.get("picture.jpg", headers={"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}),
            client.get("", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}),
            client.post("site", json=drawing),
            client.post("review/undo"),
            client.post("site", json=drawing, headers=OURS | {"Sec-Fetch-Site": "cross-site"}),
        ]
        assert [response.status_code for response in refused] == [403] * len(refused)
        assert client.get("static/..%2Froutes.py").status_code == 404
        assert client.post("site", content=b" " * 1_000_001, headers=OURS).status_code == 413
        for nonsense in ({}, {"fingerprint": "", "shapes": [{"type": "line", "points": [[1, float("nan")]] * 2}]}):
            headers = OURS | {"Content-Type": "application/json"}
            assert client.post("site", content=json.dumps(nonsense), headers=headers).status_code == 422
        assert client.post("site", json=drawing | {"fingerprint": "old"}, headers=OURS).status_code == 409
        with pytest.raises(passerby.PasserbyError, match="port"), draw(out, port=client.base_url.port):
            pass
    assert not (out / "site.toml").exists()


def test_the_browser_is_sent_there_without_the_secret_on_its_command_line(browser, out, monkeypatch):
    told = queue.Queue()
    monkeypatch.setattr("webbrowser.open", told.put)
    with draw(out) as served, browser.new_context() as context:
        served.open()
        doorway, page = told.get(timeout=60), context.new_page()
        assert served.url.split("/")[-2] not in doorway
        page.goto(doorway, wait_until="commit")
        expect(page.locator(".card.line")).to_be_visible()


def test_the_folders_own_file_does_not_undo_a_site_given_later(out):
    (file := out / "site.toml").write_text('name = "Mine"')
    with draw(out):
        pass
    report(out, site=Site(leave_out=["2024-05-09"], clock_ahead_seconds=95))
    with pytest.raises(passerby.PasserbyError, match="in clock_ahead_seconds, leave_out; say with --site"), draw(out):
        pass
    with draw(out, site=file) as served:
        assert served.site_file == file


def test_a_save_that_cannot_be_counted_says_how_to_count_it(out):
    (out / "counts.csv").unlink()
    (out / "counts.csv").mkdir()
    with draw(out) as served, httpx.Client(base_url=served.url, headers=OURS, trust_env=False, timeout=60) as client:
        saved = client.post("site", json=client.get("site").json()).json()
        assert f"passerby report {out} --site {out / 'site.toml'}" in saved["message"]
        assert saved["fingerprint"] == client.get("site").json()["fingerprint"] != ""


def test_a_folder_whose_footage_is_gone_is_still_drawn_on(counted, out):
    video = next(counted.glob("*.mp4"))
    video.rename(away := video.with_suffix(".away"))
    try:
        with (
            draw(out) as served,
            httpx.Client(base_url=served.url, headers=OURS, trust_env=False, timeout=60) as client,
        ):
            assert "None of the footage" in served.notes[0]
            assert client.get("site").json()["size"] == list(SIZE)
            [[left, right]] = client.post("counts", json=[{"name": "a", "points": [[90, 0], [90, 120]]}]).json()
            assert (left["pedestrian"], right["pedestrian"]) == (1, 3)
            question = client.post("review/begin", json={}).json()["next"][0]
            assert "moved or deleted" in client.get(f"review/questions/{question}").json()["problem"]
            client.post("review/begin", json={})
            assert "reload" in client.post("review/answer", json={"question": question}).json()["detail"]
    finally:
        away.rename(video)


def test_the_router_serves_any_camera_under_another_application(tmp_path):
    saved, app = [], FastAPI()

    def camera(name: str):
        picture = np.full((120, 320, 3), 255, np.uint8) if name == "gate" else None
        return Editor(tmp_path / f"{name}.toml", lambda: picture, saved.append)

    app.include_router(editor_router(camera), prefix="/cameras/{name}/draw")
    client = TestClient(app, base_url="http://testserver/cameras/", headers=OURS)
    assert "no picture yet" in client.get("yard/draw/site").json()["detail"]
    window = {"type": "blank", "points": [[0, 0], [100, 0], [100, 100], [0, 100]]}
    assert client.post("gate/draw/site", json={"fingerprint": "", "shapes": [window]}).status_code == 200
    assert saved == [Site.load(tmp_path / "gate.toml")]
    picture = cv2.imdecode(np.frombuffer(client.get("gate/draw/picture.jpg").content, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert (picture[50, 50], picture[50, 200]) == (128, 255)


def test_the_command_serves_until_it_is_stopped(out):
    command = [sys.executable, "-m", "passerby", "draw", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert httpx.get(f"{url}site", trust_env=False, timeout=60).json()["shapes"][0]["name"] == "line 1"
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
