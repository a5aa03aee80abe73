"""The node's file."""

import pytest
from nodes import write_node

from passerby.errors import PasserbyError
from passerby.live import serving
from passerby.live.config import Config

CAMERA = '[[camera]]\nname = "a"\nsource = "rtsp://eye:hunter2@127.0.0.1/a"\n'


def load(folder, text):
    (folder / "node.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Config.load(folder / "node.toml")


def test_paths_count_from_the_file_and_defaults_are_safe(tmp_path):
    config = load(
        tmp_path, f'\ufeffname = "north"\r\n{CAMERA}[[notify]]\nwebhook = " HTTP://127.0.0.1/x"\nkinds = "Moved"'
    )
    assert (config.data, config.cameras[0].site) == (tmp_path / "north-data", tmp_path / "a.toml")
    assert (config.address, config.tls) == (("127.0.0.1", 8600), False)
    assert config.routes["webhook 1"].wants("a", None, "moved")
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize(
    ("listen", "tls"),
    [("localhost:1", False), ("[::1]:1", False), ("0.0.0.0:1", True), ("[::]:1", True), ("gate:1", True)],
)
def test_beyond_loopback_there_is_always_tls(tmp_path, listen, tls):
    assert load(tmp_path, f'name = "n"\nlisten = "{listen}"').tls == tls


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("listen = 8600", "'listen' is not valid"),
        ('listen = "127.0.0.1:99999"', "above 65535"),
        ("version = 2", "upgrade Passerby"),
        ('certificate = "a.pem"', "go together"),
        (CAMERA + 'listen = "127.0.0.1:1"', "move it above the first heading"),
        (CAMERA.replace("source", "sorce"), "change it to 'source'"),
        (CAMERA.replace("hunter2", "hunter2#x"), "# as %23"),
        (CAMERA.replace("rtsp://", "ftp://"), "'source' is not valid"),
        (CAMERA.replace("rtsp://", ""), "not a file that exists"),
        (CAMERA.replace('/a"', "/a"), "not valid TOML"),
        (CAMERA.replace('"a"', '"../a"'), "'name' is not valid"),
        (CAMERA + CAMERA.replace('"a"', '"A"'), "two cameras are named"),
        (CAMERA + CAMERA.replace('"a"', '"b"') + 'out = "./a"', "same out folder"),
        (CAMERA + 'out = "C:\\temp"', "forward slashes"),
        (CAMERA + 'site = "quai.toml"', "site file does not exist"),
        (CAMERA * 65, "up to 64 tables"),
        ("[[notify]]\nafter = 5", "exactly one of"),
        ('[[notify]]\nmqtt = "eye:hunter2@127.0.0.1"', "'mqtt' is not valid"),
        ('[[notify]]\nmqtt = "mqtt://127.0.0.1"\nkinds = ["person"]', "'kinds' is not valid"),
        ('[[notify]]\nmqtt = "mqtt://127.0.0.1"\ncameras = ["b"]', "not a camera"),
        ('[[notify]]\nwebhook = "http://127.0.0.1"\nheaders = { a = "hunter2\\nb: c" }', "'headers' is not valid"),
        ("[evidence]\ndays = 0", "'days' is not valid"),
    ],
)
def test_a_mistake_is_named_and_no_password_is(tmp_path, text, said):
    with pytest.raises(PasserbyError) as caught:
        load(tmp_path, f'name = "n"\n{text}')
    assert said in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "find_spec", lambda name: None)
    with pytest.raises(PasserbyError, match=r"passerby\[serve\]"):
        serving.serve(write_node(tmp_path))
