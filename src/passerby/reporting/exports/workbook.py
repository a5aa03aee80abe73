"""Writing frames as the sheets of an Excel workbook, in which text stays text."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from passerby.files import replacing
from passerby.progress import Progress

MOST_ROWS = 1_048_575
"""Under the header, in one sheet. A longer table goes on in another."""

_STAGE = "Writing the workbook"
_ROWS_AT_ONCE = 20_000
_UNIX_EPOCH_DAY = 25569
_FORMS = {"coverage": "0.0%", "track": "0", "time": "yyyy-mm-dd hh:mm:ss", "day": "ddd yyyy-mm-dd"}
_FORMS |= dict.fromkeys(("start", "end"), "yyyy-mm-dd hh:mm")


def write_workbook(path: Path, tables: dict[str, pl.DataFrame], progress: Progress) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    total, done = sum(map(len, tables.values())), 0
    with replacing(path) as draft, TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        book = Workbook(draft, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        for name, table in tables.items():
            for number, first in enumerate(range(0, max(len(table), 1), MOST_ROWS), 1):
                part = table.slice(first, MOST_ROWS)
                writers = _begin_sheet(book, name if number == 1 else f"{name} {number}", part)
                for row, cells in enumerate(_with_serial_times(part).iter_rows(), 1):
                    for column, cell in enumerate(cells):
                        if cell is not None:
                            writers[column](row, column, cell)
                    if row % _ROWS_AT_ONCE == 0:
                        progress(_STAGE, done + row, total)
                done += len(part)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _begin_sheet(book: Any, name: str, table: pl.DataFrame) -> list[Callable[[int, int, Any], object]]:
    """Lay out a sheet with its header, and give the function that writes each column's cells."""
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.width - 1)
    writers: list[Callable[[int, int, Any], object]] = []
    for column, values in enumerate(table):
        is_text, form = values.dtype == pl.String, _FORMS.get(values.name, "General")
        longest = max(map(len, values.drop_nulls().unique()), default=0) if is_text else len(form)
        width = max(longest, len(values.name) + 2, 14 * (values.name == "track")) + 2
        sheet.set_column(column, column, min(width, 110), book.add_format({"num_format": "@" if is_text else form}))
        sheet.write_string(0, column, values.name, bold)
        writers.append(partial(_write_text, sheet) if is_text else sheet.write_number)
    return writers


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take it for rich text of its own, and not escape it.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _with_serial_times(table: pl.DataFrame) -> pl.DataFrame:
    """Dates and times as the days that a spreadsheet counts."""
    times = [name for name, dtype in table.schema.items() if dtype.is_temporal()]
    return table.with_columns(pl.col(name).dt.epoch("ms") / 86_400_000 + _UNIX_EPOCH_DAY for name in times)
