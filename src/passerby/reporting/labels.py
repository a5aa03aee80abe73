"""Reading tables of crossings, as a run writes them or as a person saves them from a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from passerby.errors import LabelError

KINDS = ("pedestrian", "cyclist", "wheelchair", "other")
_REQUIRED = ("file", "seconds", "kind", "direction")
_SURE = {"": True, "1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?(?:E[+-]0\d)?|[.,]\d+)")


@dataclass(frozen=True, slots=True)
class Crossing:
    """A row of a table of crossings. With no `kind`, it only says that `file` was labelled."""

    file: str
    seconds: float
    kind: str
    direction: str
    line: str = ""
    sure: bool = True
    row: int = 0
    """Which line of its table it was on, from 1."""


def folded(name: str) -> str:
    """A name as it is compared: without letter case, spare spaces or a spreadsheet's leading apostrophe."""
    return " ".join(name.strip().lstrip("'").split()).casefold()


def refuse(path: Path, row: int, column: str, value: object, fix: str) -> NoReturn:
    raise LabelError(f"Line {row} of {path} has {value!r} as its {column}; {fix}.")


def read_crossings(path: Path) -> list[Crossing]:
    """The rows of a table with the columns file, seconds, kind and direction, and perhaps line and sure."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(_crossings(path, iter(file)))
    except OSError as error:
        raise LabelError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise LabelError(f"{path} is not a CSV file in UTF-8; save it again as 'CSV UTF-8'.") from error


def _crossings(path: Path, lines: Iterator[str]) -> Iterator[Crossing]:
    header_row, header, delimiter = _header(path, lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        row = header_row + reader.line_num
        values = dict(zip(header, map(str.strip, cells), strict=False))
        if any(cell.strip() for cell in cells[len(header) :]):
            raise LabelError(f"Line {row} of {path} has more cells than the header; put quotes round any with a comma.")
        file, seconds, kind, direction = (values.get(column, "") for column in _REQUIRED)
        if not (file or seconds or kind or direction) or list(map(folded, cells)) == header:
            continue
        if not file:
            refuse(path, row, "file", file, "name the video on every row")
        if not (seconds or kind or direction):
            yield Crossing(file, 0.0, "", "", row=row)
            continue
        if folded(kind) not in KINDS:
            refuse(path, row, "kind", kind, f"use one of {', '.join(KINDS)}")
        if not (time := _SECONDS.fullmatch(seconds)):
            refuse(path, row, "seconds", seconds, "give the offset in the video, such as 83.5 or 1:23.5")
        if delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", seconds):
            refuse(path, row, "seconds", seconds, "write it with a decimal point and no thousands separator")
        sure = _SURE.get(re.sub(r"[.,]0+$", "", folded(values.get("sure", ""))))
        if sure is None:
            refuse(path, row, "sure", values["sure"], "use 1 or 0")
        hours, minutes, rest = (float(part.replace(",", ".")) for part in time.groups("0"))
        offset = hours * 3600 + minutes * 60 + rest
        yield Crossing(file, offset, folded(kind), direction, values.get("line", ""), sure, row)


def _header(path: Path, lines: Iterator[str]) -> tuple[int, list[str], str]:
    """Skip any title, and give the header's line number, its columns and the delimiter."""
    missing = list(_REQUIRED)
    for row, line in enumerate(lines, 1):
        for delimiter in ",;\t":
            header = [folded(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            missing = min(missing, [column for column in _REQUIRED if column not in header], key=len)
            if missing:
                continue
            for column in (*_REQUIRED, "line", "sure"):
                if header.count(column) > 1:
                    raise LabelError(f"Line {row} of {path} has two columns named {column!r}; remove or rename one.")
            return row, header, delimiter
    raise LabelError(f"{path} has no column named {missing[0]!r}; give it the header {','.join(_REQUIRED)}.")
