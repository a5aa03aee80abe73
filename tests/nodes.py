"""Nodes that watch drawn squares."""

import time
import uuid
from contextlib import contextmanager

import httpx
import squares

from passerby.live.config import Config
from passerby.live.journal import Alert
from passerby.live.node import Node
from passerby.live.web.server import Console, listen

PASSWORD = "correct horse battery"
SERVE_SQUARES = "import sys, passerby, squares; passerby.serve(sys.argv[1], detector=squares.detect, announce=print)"
SITE = """timezone = "Europe/Paris"

[[line]]
name = "gate"
points = [[160, 0], [160, 120]]

[[zone]]
name = "quay"
points = [[140, 60], [200, 60], [200, 120], [140, 120]]
alert = ["pedestrian", "wheelchair"]
"""


def write_node(folder, source=None, more="", site=SITE, top=""):
    (folder / "door.toml").write_text(site, encoding="utf-8")
    camera = f'[[camera]]\nname = "door"\nsource = "{source}"\n' if source else ""
    (folder / "node.toml").write_text(
        f'name = "north"\nlisten = "127.0.0.1:0"\n{top}\n{camera}{more}', encoding="utf-8"
    )
    return folder / "node.toml"


def walking(folder, **options):
    """Four seconds, in which one person crosses the whole picture and the zone."""
    return squares.film(folder / "walk.mp4", [squares.walker(1.8, speed=95)], 0, 4, options={"bf": "0"}, **options)


@contextmanager
def serving(path, detector=squares.detect):
    config = Config.load(path)
    with listen(config) as socket, Node(config, detector=detector) as node, Console(node, socket) as console:
        node.url = console.url
        yield node


def client(node, role="administrator", **options):
    token = node.accounts.make_token(uuid.uuid4().hex, role, by="test")
    return httpx.Client(base_url=node.url, headers={"Authorization": f"Bearer {token}"}, timeout=60, **options)


def alarm(node, zone="quay", kind="pedestrian", camera="door", when=None):
    """Raise an alert as a camera would, and return its id."""
    node.desk.raised(alert := Alert(uuid.uuid4().hex, when or time.time(), node.name, camera, zone, kind, 7), None)
    return alert.id
