"""`passerby serve` on real RTSP streams from MediaMTX, which must be on the PATH.

    python benchmarks/live.py streams ../shared/data/scenes/pets09 --model DIR [--streams 16] [--peer WEIGHTS] --work W
    python benchmarks/live.py outage --work W
    python benchmarks/live.py soak ../shared/data/scenes/cdnet-pedestrians --model DIR [--minutes 30] --work W

`streams` plays a scene that has a gt.txt at 640×480 and 10 fps on a quarter of the cameras, and its empty background,
with noise, on the rest. Delay runs from the moment that a person's labelled feet enter a zone until the webhook has
the alert. `outage` kills the node, restarts the broker (Mosquitto) and takes the webhook away for a minute. `soak`
has cameras drop out, and samples the node's process. DIR is an output folder in which the scene has been learned.
The servers and the publishers run on the same cores as the node.
"""

import csv
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import av
import httpx
import numpy as np
import psutil
from harness import PASSERBY, arguments, new_folder, peer, print_table, videos
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from passerby.archive.folder import MODEL, load_model
from passerby.live.journal import RAISED
from passerby.store.events import Events

sys.path.append(TESTS := str(Path(__file__).resolve().parents[1] / "tests"))

from clips import write_clip
from nodes import PASSWORD, SERVE_SQUARES, SITE, walking
from servers import Hook, Publisher, free_port, mediamtx, mosquitto, until

SIZE, FPS, CLIP_SECONDS, MEASURED_SECONDS = (640, 480), 10, 85, 55
ENCODING = {"bf": "0", "g": "20", "crf": "23"}
ZONES = {"west": (30, 160, 150, 230), "middle": (250, 130, 380, 300), "east": (470, 180, 600, 400)}


def zone_tables(zones: dict) -> str:
    kinds = 'alert = ["pedestrian", "cyclist", "wheelchair"]'
    corners = {name: [[x1, y1], [x2, y1], [x2, y2], [x1, y2]] for name, (x1, y1, x2, y2) in zones.items()}
    return "".join(f'[[zone]]\nname = "{name}"\npoints = {points}\n{kinds}\n' for name, points in corners.items())


def resampled(video: Path, size: tuple[int, int], start: float, seconds: float):
    """RGB pictures at `FPS`, each the latest that the video had by then."""
    with av.open(str(video)) as container:
        shown = 0
        for frame in container.decode(video=0):
            until_time = frame.time - start + 1 / float(container.streams.video[0].average_rate)
            while shown < min(until_time * FPS - 1e-6, seconds * FPS):
                shown += 1
                yield frame.to_ndarray(width=size[0], height=size[1], format="rgb24", interpolation="AREA")


def entries(scene: Path, gain: float, fps: float) -> list[tuple[str, float]]:
    """The zone and the time of each labelled entry, after 3 s or more outside, that lasts for half a second."""
    rows, found = np.loadtxt(scene / "gt.txt", delimiter=",", usecols=range(6)), []
    for person in np.unique(rows[:, 1]):
        frames, _, x, y, wide, tall = rows[rows[:, 1] == person].T
        times = np.arange(frames[0] - 1, frames[-1] - 1, 0.1) / fps
        x, y = (np.interp(times, (frames - 1) / fps, gain * side) for side in (x + wide / 2, y + tall))
        for name, (x1, y1, x2, y2) in ZONES.items():
            inside = times[(x1 < x) & (x < x2) & (y1 < y) & (y < y2)]
            stays = np.split(inside, np.flatnonzero(np.diff(inside) > 3) + 1) if len(inside) else []
            found += [(name, stay[0]) for stay in stays if np.ptp(stay) > 0.5]
    return found


def write_node(folder: Path, sources: dict[str, str], more: str) -> None:
    cameras = "".join(f'[[camera]]\nname = "{name}"\nsource = "{url}"\n' for name, url in sources.items())
    (folder / "node.toml").write_text(f'name = "bench"\nlisten = "127.0.0.1:0"\n{cameras}{more}')


@contextmanager
def node(folder: Path, command=(*PASSERBY, "serve")):
    """The node's process, and a client that is logged in."""
    with (
        (folder / "node.log").open("a") as log,
        subprocess.Popen(
            [*command, folder / "node.toml"],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONPATH": TESTS},
        ) as process,
    ):
        try:
            api = httpx.Client(base_url=process.stdout.readline().split()[-1], timeout=60)
            form = {"name": "bench", "password": PASSWORD}
            if api.post("/login", data=form).is_error:
                api.post("/login", data=form | {"setup": process.stdout.readline().strip().rpartition("=")[2]})
            yield psutil.Process(process.pid), api
        finally:
            process.terminate()


def cameras(api: httpx.Client) -> list[dict]:
    return api.get("/api/nodes").json()[0]["cameras"]


def streams(args, folder: Path) -> None:
    [video], model = videos(args.scene), load_model(args.model)
    gain, made = SIZE[0] / model.view.size[0], args.work / f"streams-{args.scene.name}"
    model = replace(model, view=replace(model.view, size=SIZE, perspective=model.view.perspective.scaled(gain)))
    with av.open(str(video)) as container:
        fps, length = float(container.streams.video[0].average_rate), container.duration / av.time_base
    starts = {f"busy-{n}": round(start) for n, start in enumerate(np.linspace(0, length - CLIP_SECONDS - 1, 4))}
    if not (made / "quiet.mp4").exists():
        for name, start in starts.items():
            write_clip(made / f"{name}.mp4", resampled(video, SIZE, start, CLIP_SECONDS), options=ENCODING)
        empty = np.median([p for n, p in enumerate(resampled(video, SIZE, 0, length)) if n % 50 == 0], axis=0)
        noisy = np.clip(empty + np.random.default_rng(0).normal(0, 3, (7, *SIZE[::-1], 1)), 0, 255).astype(np.uint8)
        write_clip(made / "quiet.mp4", (noisy[n % 7] for n in range(CLIP_SECONDS * FPS)), options=ENCODING)

    port, shown = free_port(), {f"c{n}": "quiet" if n % 4 else f"busy-{n // 4 % 4}" for n in range(args.streams)}
    for name in shown:
        (folder / name).mkdir()
        (folder / name / MODEL).write_bytes(model.to_bytes())
        (folder / f"{name}.toml").write_text(zone_tables(ZONES))
    with Hook() as hook, mediamtx("mediamtx", port, folder), ExitStack() as stack:
        urls = {name: f"rtsp://127.0.0.1:{port}/{clip}" for name, clip in shown.items()}
        write_node(folder, urls, f'[[notify]]\nwebhook = "{hook.url}"')
        publishers = {
            clip: stack.enter_context(Publisher(made / f"{clip}.mp4", f"rtsp://127.0.0.1:{port}/{clip}"))
            for clip in set(shown.values())
        }
        process, api = stack.enter_context(node(folder))
        until(lambda: all(camera["state"] == "watching" for camera in cameras(api)))
        time.sleep(3)
        began, spent, rates = time.time(), sum(process.cpu_times()[:2]), []
        while time.time() < began + MEASURED_SECONDS:
            time.sleep(5)
            rates.append([camera["looks_per_second"] for camera in cameras(api)])
        ended, memory = time.time(), process.memory_info().rss
        cores = (sum(process.cpu_times()[:2]) - spent) / (ended - began)

    delays, due, labelled = [], 0, entries(args.scene, gain, fps)
    for name, clip in shown.items():
        alerts = [m | {"at": datetime.fromisoformat(m["time"]).timestamp()} for m in hook.taken if m["camera"] == name]
        for zone, at in labelled if clip in starts else ():
            if (
                began < (when := publishers[clip].began + at - starts[clip]) < ended - 3
                and at < starts[clip] + CLIP_SECONDS
            ):
                due += 1
                if near := [m for m in alerts if m["zone"] == zone and abs(m["at"] - when) < 2]:
                    alerts.remove(alert := min(near, key=lambda m: abs(m["at"] - when)))
                    delays.append(alert["arrived"] - when)
    idle = sum(shown[message["camera"]] == "quiet" for message in hook.taken)
    row = {
        "Streams": args.streams,
        "Entries alerted": f"{len(delays)} of {due}",
        "Alerts on quiet streams": idle,
        "Delay, s: median": f"{np.median(delays):.2f}",
        "95th percentile": f"{np.percentile(delays, 95):.2f}",
        "Looks a second, slowest camera": f"{np.mean(rates, axis=0).min():.1f}",
        "Cores": f"{cores:.2f}",
        "Memory, MB": round(memory / 1e6),
    }
    if args.peer:
        # From files and with no bound on delay, which favours the peer; its start-up is included.
        (mix := folder / "peer" / "video").mkdir(parents=True)
        for number in range(8):
            (mix / f"{number}.mp4").symlink_to((made / f"{f'busy-{number}' if number < 2 else 'quiet'}.mp4").resolve())
        (mix.parent / "site.toml").write_text("")
        (mix.parent / "crossings.csv").write_text("file,seconds,kind,direction,sure\n")
        row["The peer's streams, at most"] = (
            f"{8 * CLIP_SECONDS / peer(mix.parent, folder / 'peer-out', args.peer)[0].seconds:.1f}"
        )
    print_table(list(row), [list(row.values())])


def outage(args, folder: Path) -> None:
    rtsp, broker, web = free_port(), free_port(), free_port()
    receivers = f'[[notify]]\nwebhook = "http://127.0.0.1:{web}"\n[[notify]]\nmqtt = "mqtt://127.0.0.1:{broker}"'
    write_node(folder, {"door": (url := f"rtsp://127.0.0.1:{rtsp}/door")}, receivers)
    (folder / "door.toml").write_text(SITE)
    heard, listener = [], Client(CallbackAPIVersion.VERSION2, "bench", clean_session=False)
    listener.on_message = lambda _, __, message: heard.append(json.loads(message.payload)["id"])
    listener.on_connect = lambda *_: listener.subscribe("passerby/bench/alerts", 1)
    listener.reconnect_delay_set(1, 1)
    listener.connect_async("127.0.0.1", broker)
    listener.loop_start()
    with mediamtx("mediamtx", rtsp, folder), Publisher(walking(folder), url) as publisher:
        began = time.time()
        for kill in range(4):
            with node(folder, (sys.executable, "-c", SERVE_SQUARES)) as (process, api):
                with mosquitto("mosquitto", broker, folder):
                    time.sleep(5)
                # Each kill comes a little later in the walker's passage through the zone.
                time.sleep(4 + (1.8 + 0.2 * kill + publisher.began - time.time()) % 4)
                process.kill()
        with (
            mosquitto("mosquitto", broker, folder),
            node(folder, (sys.executable, "-c", SERVE_SQUARES)) as (process, api),
        ):
            time.sleep(max(began + 60 - time.time(), 5))
            publisher.silent, down = True, time.time() - began
            with Hook(web) as hook, Events(folder / "bench-data") as log:
                time.sleep(2)
                until(lambda: not any(each["waiting"] for each in api.get("/api/nodes").json()[0]["receivers"]))
                time.sleep(2)
                stored = {event.data["id"]: event.data for event in log.read(RAISED) if event.data["zone"]}
    people = Counter((alert["time"] - publisher.began) // 4 for alert in stored.values())
    lost = [len(set(stored) - set(ids)) for ids in ([message["id"] for message in hook.taken], heard)]
    header = ["Kills", "Webhook down, s", "Alerts", "Lost: webhook", "Lost: MQTT", "People under two ids"]
    print_table(header, [[4, round(down), len(stored), *lost, sum(count > 1 for count in people.values())]])


def soak(args, folder: Path) -> None:
    size, port, rng = load_model(args.model).view.size, free_port(), random.Random(0)
    clip = write_clip(folder / "clip.mp4", resampled(videos(args.scene)[0], size, 0, 600), options=ENCODING)
    urls = {name: f"rtsp://127.0.0.1:{port}/{name}" for name in ("plain", "blanked", "third")}
    zone = zone_tables({"middle": (size[0] // 3, 0, 2 * size[0] // 3, size[1])})
    for name in urls:
        (folder / name).mkdir()
        shutil.copyfile(args.model / MODEL, folder / name / MODEL)
        blank = "[[blank]]\npoints = [[0, 0], [60, 0], [60, 40]]\n" * (name == "blanked")
        (folder / f"{name}.toml").write_text(f"{(args.scene / 'site.toml').read_text()}\n{zone}{blank}")
    with Hook() as hook, mediamtx("mediamtx", port, folder):
        write_node(folder, urls, f'[[notify]]\nwebhook = "{hook.url}"\n[evidence]\ngigabytes = 0.02')
        publishers = {name: Publisher(clip, url).__enter__() for name, url in urls.items()}
        with node(folder) as (process, api):
            samples, victim = [], "plain"
            for step in range(round(args.minutes * 6)):
                # Each minute one camera goes for 20 s: in turn it falls silent, and it hangs up.
                if step % 6 == 1:
                    publishers[victim := rng.choice(list(urls))].silent = True
                if step % 12 in (1, 9):
                    publishers[victim].__exit__()
                if step % 6 == 3:
                    publishers[victim] = Publisher(clip, urls[victim]).__enter__()
                time.sleep(10)
                for name in urls:
                    for part in ("picture.jpg", "counts"):
                        api.get(f"/api/nodes/bench/cameras/{name}/{part}")
                samples.append((process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()))
                with (folder / "samples.csv").open("a") as file:
                    csv.writer(file).writerow(samples[-1])
    parts = np.array_split(np.array(samples), 6)
    print_table(
        ["Median of each sixth of the run", *"123456"],
        [
            [name, *(round(np.median(part[:, n])) for part in parts)]
            for n, name in enumerate(("Memory, MB", "Threads", "Open files"))
        ],
    )
    print(f"Alerts: {dict(Counter(message['kind'] for message in hook.taken))}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("job", choices=["streams", "outage", "soak"])
    parser.add_argument("scene", type=Path, nargs="?")
    parser.add_argument("--model", type=Path, help="an output folder with the scene's site model")
    parser.add_argument("--streams", type=int, default=16)
    parser.add_argument("--peer", type=Path, help="the folder that holds yolo11n.xml")
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    if args.job != "outage" and not (args.scene and args.model):
        parser.error(f"{args.job} needs a scene and --model")
    {"streams": streams, "outage": outage, "soak": soak}[args.job](args, new_folder(args.work).resolve())


if __name__ == "__main__":
    main()
