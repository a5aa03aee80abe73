"""Writing frames as the sheets of an Excel workbook, in which text stays text.

XlsxWriter lays out the sheets. Polars makes their rows a column at a time, which is much quicker than cell by cell.
"""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name, xl_range

from passerby.files import replacing
from passerby.progress import Progress

MOST_ROWS = 1_048_575
"""Under the header, in one sheet. A longer table goes on in another."""

_STAGE = "Writing the workbook"
_ROWS_AT_ONCE = 20_000
_UNIX_EPOCH_DAY = 25569
_FORMS = {"coverage": "0.0%", "track": "0", "time": "yyyy-mm-dd hh:mm:ss", "day": "ddd yyyy-mm-dd"}
_FORMS |= dict.fromkeys(("start", "end"), "yyyy-mm-dd hh:mm")
_CODED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
"""What a cell holds as _xHHHH_: characters that XML forbids, and text that only looks like such a code."""


def write_workbook(path: Path, tables: dict[str, pl.DataFrame], progress: Progress) -> None:
    sheets = {
        name if number == 1 else f"{name} {number}": table.slice(first, MOST_ROWS)
        for name, table in tables.items()
        for number, first in enumerate(range(0, max(len(table), 1), MOST_ROWS), 1)
    }
    with Workbook(outline := BytesIO(), {"in_memory": True}) as book:
        # Of several equal formats only one is given an index, so each is made once.
        formats = {form: book.add_format({"num_format": form}) for form in {"General", "@", *_FORMS.values()}}
        for name, table in sheets.items():
            _lay_out(book, name, table, formats)
    waiting = {f"xl/worksheets/sheet{number}.xml": table for number, table in enumerate(sheets.values(), 1)}
    total, done = sum(map(len, tables.values())), 0
    with (
        replacing(path) as draft,
        TemporaryDirectory(prefix=".", dir=path.parent) as scratch,
        ZipFile(outline) as empty,
        ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=3) as full,
    ):
        for name in empty.namelist():
            if name not in waiting:
                full.writestr(name, empty.read(name))
                continue
            table, (head, end, tail) = waiting[name], empty.read(name).partition(b"</sheetData>")
            extent = f'<dimension ref="{xl_range(0, 0, len(table), table.width - 1)}"/>'
            # By way of a file, so that its size is known and the 64-bit form of ZIP is used only where it must be.
            with Path(scratch, "sheet").open("wb") as file:
                file.write(re.sub(b"<dimension [^>]*>", extent.encode(), head))
                for rows in _rows(table, [formats[_form(values)].xf_index or 0 for values in table]):
                    file.write(rows.str.join().item().encode())
                    progress(_STAGE, done := done + len(rows), total)
                file.write(end + tail)
            full.write(file.name, name)


def _form(values: pl.Series) -> str:
    return "@" if values.dtype == pl.String else _FORMS.get(values.name, "General")


def _lay_out(book: Any, name: str, table: pl.DataFrame, formats: dict[str, Any]) -> None:
    """Add a sheet with only its header."""
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.width - 1)
    for column, values in enumerate(table):
        form = _form(values)
        longest = max(map(len, values.drop_nulls().unique()), default=0) if form == "@" else len(form)
        width = max(longest, len(values.name) + 2, 14 * (values.name == "track")) + 2
        sheet.set_column(column, column, min(width, 110), formats[form])
        sheet.write_string(0, column, values.name, bold)


def _rows(table: pl.DataFrame, styles: list[int]) -> Iterator[pl.Series]:
    """The XML of each row, a part of the table at a time."""
    row = pl.col("#").cast(pl.String)
    cells = [
        pl.concat_str(pl.lit(f'<c r="{xl_col_to_name(column)}'), row, pl.lit(f'" s="{style}"'), _content(values))
        for column, (values, style) in enumerate(zip(table, styles, strict=True))
    ]
    whole = pl.concat_str(pl.lit('<row r="'), row, pl.lit('">'), *cells, pl.lit("</row>"), ignore_nulls=True)
    for part in table.with_row_index("#", 2).iter_slices(_ROWS_AT_ONCE):
        yield part.select(whole).to_series()


def _content(values: pl.Series) -> pl.Expr:
    """The rest of each cell after its place and style, or null where it is empty."""
    value = pl.col(values.name)
    if values.dtype == pl.String:
        texts = {text: escape(_CODED.sub(_code, text)) for text in values.drop_nulls().unique()}
        return pl.format(' t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>', value.replace(texts))
    if values.dtype.is_temporal():
        value = value.dt.epoch("ms") / 86_400_000 + _UNIX_EPOCH_DAY
    return pl.format("><v>{}</v></c>", value.fill_nan(None) if values.dtype.is_float() else value)


def _code(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"
