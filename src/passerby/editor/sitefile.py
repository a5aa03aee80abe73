"""Write shapes into a site file, and leave the rest of it as its author typed it."""

import hashlib
import re
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import tomlkit
from tomlkit.items import AoT

from passerby.boxes import Size
from passerby.editor.shapes import Shape, Type, shapes_of
from passerby.errors import SiteError
from passerby.files import replacing
from passerby.site import MAX_BYTES, Site

_HEADING = re.compile(r"""^(?=[ \t]*\[\[?[ \t]*["']?[a-z_]+["']?[ \t]*\])""", re.MULTILINE)
_MARK = "\ufeff"
_SAVING = threading.Lock()


class ChangedError(SiteError):
    """The file is no longer the one that the page was opened on."""


class SiteFile:
    """The file `path`. Until it exists, it is taken to hold `unsaved`."""

    def __init__(self, path: Path, unsaved: Site | None = None) -> None:
        self.path, self._unsaved = path, unsaved or Site()

    def read(self) -> tuple[Site, str]:
        """The site, and a fingerprint of the file."""
        content = self._content()
        return self._unsaved if content is None else Site.load(self.path), _fingerprint(content)

    def save(self, shapes: Sequence[Shape], fingerprint: str, size: Size) -> tuple[Site, str]:
        """Make these the site's shapes, unless the file has changed since `read` or would not be valid."""
        target = self.path.resolve()
        with _SAVING, replacing(target) as draft:
            before, content = self.read()[0], self._unchanged(fingerprint)
            text = _written(self._unsaved) if content is None else content.decode()
            edited = rewritten(text.removeprefix(_MARK).replace("\r\n", "\n"), shapes_of(before), shapes)
            edited = _MARK * text.startswith(_MARK) + (edited.replace("\n", "\r\n") if "\r\n" in text else edited)
            draft.write_bytes(saved := edited.encode(errors="replace"))
            try:
                site = Site.load(draft)
            except SiteError as error:
                raise SiteError(str(error).replace(str(draft), "the drawing")) from error
            site.check_fits(size)
            if self._unchanged(fingerprint) is not None:
                shutil.copymode(target, draft)
        return site, _fingerprint(saved)

    def _unchanged(self, fingerprint: str) -> bytes | None:
        if _fingerprint(content := self._content()) != fingerprint:
            raise ChangedError(
                f"{self.path.name} has changed since this page read it, so nothing was saved; reload, and draw again."
            )
        return content

    def _content(self) -> bytes | None:
        try:
            with self.path.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SiteError(f"Cannot read the site file {self.path} ({error.strerror}); check the path.") from error


def rewritten(text: str, before: Sequence[Shape], after: Sequence[Shape]) -> str:
    """TOML in which the shapes `before` have become those `after`. Only keys that differ are touched."""
    # Parsed whole, tomlkit would gather lines that stand between zones, and delete a comment with the table above it.
    parts = [_split_off_comments(part) for part in _HEADING.split(text)]
    documents: list[Any] = [tomlkit.parse(body) for body, _ in parts]
    added = []
    for type in get_args(Type):
        old = [shape for shape in before if shape.type == type]
        new = [shape for shape in after if shape.type == type]
        if type == "ground":
            new = [shape.model_copy(update={"origin": 0 if old else None}) for shape in new]
        kept = {shape.origin: shape for shape in new}
        holders = [document for document in documents if type in document]
        tables = [(each, table) for each in holders for table in ([each[type]] if type == "ground" else each[type])]
        inline = next((each[type] for each in holders if type != "ground" and not isinstance(each[type], AoT)), None)
        for was, (document, table) in reversed(list(zip(old, tables, strict=True))):
            if was.origin in kept:
                _update(table, was.keys(), kept[was.origin].keys())
            elif inline is None:
                del document[type]
            else:
                del inline[was.origin]
        for shape in new:
            if shape.origin is None:
                keys = {key: value for key, value in shape.keys().items() if value is not None}
                if inline is None:
                    added.append(_heading(type) + _lines(keys))
                else:
                    inline.append(_item(keys))
    edited = "".join(_ended(each.as_string()) + tail for each, (_, tail) in zip(documents, parts, strict=True))
    return "\n".join(filter(None, [_ended(edited.rstrip("\n")) if added else edited, *added]))


def _split_off_comments(part: str) -> tuple[str, str]:
    """A table, and the comments and empty lines after its last key, which are more likely about the next."""
    lines = part.split("\n")
    keys = max((number + 1 for number, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), default=0)
    return "".join(f"{line}\n" for line in lines[:keys]), "\n".join(lines[keys:])


def _update(table: Any, old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if now == was:
            continue
        if now is None:
            table.pop(key, None)
        elif isinstance(now, dict) and key in table:
            _update(table[key], was or {}, now)
        elif isinstance(now, list) and was and len(now) == len(was) and isinstance(table[key], list):
            # One by one, for the sake of comments between the items.
            for index, (one, other) in enumerate(zip(was, now, strict=True)):
                if one != other:
                    table[key][index] = _item(other)
        else:
            table[key] = _item(now)


def _item(value: Any) -> Any:
    """A value as a person would type it: on one line, and with no needless decimals."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _item(each) for key, each in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(_item(each) for each in value)
        return array
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _lines(keys: dict[str, Any]) -> str:
    order = sorted(keys, key=lambda key: (key != "version", key != "name", key != "points"))
    return tomlkit.dumps({key: _item(keys[key]) for key in order})


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def _written(site: Site) -> str:
    """A file for a site that has none, such as the one that a run kept in its folder."""
    keys, tables = site.model_dump(by_alias=True, exclude_defaults=True), []
    for type in get_args(Type):
        given = keys.pop(type, ())
        tables += [_heading(type) + _lines(table) for table in ([given] if isinstance(given, dict) else given)]
    return "\n".join([_lines({"version": site.version} | keys), *tables])


def _heading(type: Type) -> str:
    return f"[{type}]\n" if type == "ground" else f"[[{type}]]\n"


def _fingerprint(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
