import csv
import json
import re
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from crossers import GATE, crosser, recording, store_run
from openpyxl.utils.escape import unescape

import passerby
from passerby.errors import PasserbyError
from passerby.progress import silent
from passerby.reporting.exports.workbook import write_workbook
from passerby.site import Line, Site

NAME, RICH = "=1+1 <img src=x>", "<r><t>x</t></r>"
FIRST = datetime.fromisoformat("2024-10-27T01:30+02:00").timestamp()
KINDS = ("pedestrian", "cyclist", "wheelchair")
LINE = Line(name=NAME, points=GATE, bearing=80, directions={"left": RICH})
SITE = Site(name=NAME, timezone="Europe/Paris", latitude=48.85, longitude=-2.0, line=[LINE], clock_ahead_seconds=30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A night with an outage and a change of the clocks."""
    footage = {
        recording(f"@{start}.mp4", FIRST + 30 + start, seconds): [
            crosser(FIRST + 40 + start + 97 * n, ("left", "right")[n % 5 > 1], KINDS[n % 3])
            for n in range(seconds // 100)
        ]
        for start, seconds in ((0, 2000), (4000, 5000))
    }
    folder = store_run(tmp_path_factory.mktemp("out"), SITE, footage)
    passerby.report(folder)
    return folder


def rows_of(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def totals(rows):
    found = Counter()
    for row in rows:
        found[row["line"].lstrip("'"), row["direction"], row["kind"]] += int(row.get("count", 1) or 0)
    return found


def test_every_format_has_the_same_totals(folder, tmp_path):
    book = openpyxl.load_workbook(*passerby.export(folder, format="xlsx", to=tmp_path))
    passerby.export(folder, format="parquet", to=tmp_path, every="1h")
    passerby.export(folder, format="comptage", to=tmp_path)
    expected = totals(read_csv(folder / "counts.csv"))
    assert expected.total() == 70
    assert totals(read_csv(folder / "crossings.csv")) == expected
    page = (folder / "report.html").read_text(encoding="utf-8").partition('<table class="totals">')[2]
    shown = [re.findall(r"<td>(\d+)</td>", row)[:3] for row in page.split('<th class="sub">')[1:3]]
    assert shown == [[str(expected[NAME, way, kind]) for kind in KINDS] for way in (RICH, "right")]
    for sheet in ("Totals", "Days", "Counts", "Crossings"):
        assert totals(rows_of(book[sheet])) == expected
    for table in ("counts", "crossings"):
        assert totals(pl.read_parquet(tmp_path / f"{table}.parquet").to_dicts()) == expected
    channels = Counter()
    for row in read_csv(tmp_path / "measure.csv"):
        *_, seen, kind = row["channel_id"].split("-")
        channels[NAME, RICH if seen == "left" else seen, kind] += int(row["count"] or 0)
    assert channels == expected


def test_a_workbook_has_real_times_empty_outages_and_names_that_stay_text(folder, tmp_path):
    book = openpyxl.load_workbook(*passerby.export(folder, format="XLSX", to=tmp_path / "a.xlsx"))
    assert list(tmp_path.iterdir()) == [tmp_path / "a.xlsx"]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value in (NAME, RICH)} == {"s"}
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert [cell.number_format for cell in book["Counts"][2]][::2] == ["yyyy-mm-dd hh:mm", "@", "@", "0.0%"]
    repeated = [row for row in rows_of(book["Counts"])[::6] if row["start"] == datetime(2024, 10, 27, 2, 15)]
    assert [(row["utc_offset"], row["coverage"], row["count"] is None) for row in repeated] == [(2, 0, 1), (1, 1, 0)]


def test_a_workbook_holds_any_text_and_tells_a_streaming_reader_its_size(tmp_path):
    texts = [" a & b ", "</t></is>", "{} é 自転車", "bell\a", "_x0041_", None]
    table = pl.DataFrame({"text": texts, "number": [1.5, float("nan"), None, 1e-7, -2, 0]})
    write_workbook(tmp_path / "a.xlsx", {"Some": table, "None": table.clear()}, silent)
    with closing(openpyxl.load_workbook(tmp_path / "a.xlsx", read_only=True)) as book:
        rows = rows_of(book["Some"])
        assert [row["text"] and unescape(row["text"]) for row in rows] == texts
        assert [row["number"] for row in rows] == [1.5, None, None, 1e-7, -2, 0]
        assert rows_of(book["None"]) == []


def test_a_table_too_long_for_one_sheet_goes_on_in_another(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("passerby.reporting.exports.workbook.MOST_ROWS", 50)
    book = openpyxl.load_workbook(*passerby.export(folder, format="xlsx", to=tmp_path))
    assert [len(rows_of(book[name])) for name in ("Crossings", "Crossings 2")] == [50, 20]


def test_flows_speeds_and_zones_are_exported_where_the_site_has_them(tmp_path):
    square = [[350, 250], [450, 250], [450, 350], [350, 350]]
    lines = [LINE, Line(name="next", points=((440, 100), (440, 500)))]
    ground = {"points": square, "metres": [2, 2, 2, 2, 8**0.5]}
    site = Site(timezone="UTC", line=lines, zone=[{"name": "square", "points": square}], ground=ground)
    store_run(tmp_path, site, {recording("a.mp4", FIRST): [crosser(FIRST + 5)]})
    book = openpyxl.load_workbook(*passerby.export(tmp_path, format="xlsx", to=tmp_path))
    first = {sheet.title: rows_of(sheet)[0] for sheet in book}
    assert (first["Flows"]["to_line"], first["Speeds"]["median_kmh"]) == ("next", 7.2)
    assert (first["Zones"]["visits"], first["Occupancy"]["entries"], first["Stays"]["zone"]) == (1, 1, "square")


def test_a_period_keeps_to_its_crossings(folder, tmp_path):
    period = {"start": "2024-10-27T01:45", "end": "2024-10-27T02:00+02:00"}
    counts, crossings = passerby.export(folder, format="parquet", to=tmp_path / "a.parquet", **period)
    assert (counts.name, crossings.name) == ("a.parquet", "a-crossings.parquet")
    assert pl.read_parquet(counts)["count"].sum() == len(pl.read_parquet(crossings)) == 9


def test_comptage_cuts_an_interval_where_the_watching_stops(folder, tmp_path):
    [site], channels, measures = map(read_csv, passerby.export(folder, format="comptage", to=tmp_path))
    assert (site["site_name"], site["xlong"], site["ylat"]) == (f"'{NAME}", "-2.000000", "48.850000")
    assert [(row["direction"], row["mobility_type"]) for row in channels[2:4]] == [("W", "BIKE"), ("E", "BIKE")]
    cut = [(row["start_datetime"][11:19], row["count"] != "") for row in measures[2:7]]
    assert cut == [("02:00:00", 1), ("02:03:20", 0), ("02:15:00", 0), ("02:30:00", 0), ("02:36:40", 1)]
    assert {row["channel_id"] for row in measures} == {row["channel_id"] for row in channels}


def test_unnamed_sites_get_ids_of_their_own(tmp_path):
    ids = set()
    for latitude in (48.0, 49.0):
        site = Site(timezone="UTC", line=[LINE], latitude=latitude, longitude=2.0)
        folder = store_run(tmp_path / str(latitude) / "out", site, {recording("a.mp4", FIRST): []})
        ids.add(read_csv(passerby.export(folder, format="comptage", to=tmp_path)[0])[0]["site_id"])
    assert len(ids) == 2


def test_comptage_files_validate_against_the_published_schemas(folder, tmp_path, scenes):
    from frictionless import Resource, Schema

    for path in passerby.export(folder, format="comptage", to=tmp_path):
        schema = json.loads(Path(scenes.parent, "tables", "comptage", f"{path.stem}.json").read_text("utf-8"))
        report = Resource(path.name, basepath=str(tmp_path), schema=Schema.from_descriptor(schema)).validate()
        assert report.valid, report.flatten(["rowNumber", "message"])


def test_undated_footage_has_offsets_and_no_comptage(tmp_path):
    store_run(tmp_path, SITE, {recording("a.mp4"): [crosser(5)]})
    book = openpyxl.load_workbook(*passerby.export(tmp_path, format="xlsx", to=tmp_path))
    row = next(row for row in rows_of(book["Counts"]) if row["count"])
    assert (row["start"], row["file"], row["start_seconds"], row["end_seconds"]) == (None, "a.mp4", 0, 100)
    with pytest.raises(PasserbyError, match="need dates"):
        passerby.export(tmp_path, format="comptage", to=tmp_path)
    store_run(tmp_path, Site(line=[LINE]), {})
    with pytest.raises(PasserbyError, match="latitude and longitude"):
        passerby.export(tmp_path, format="comptage", to=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "pdf"}, "use one of xlsx, parquet"),
        ({"format": "mot", "every": "1h"}, "--every does not apply"),
        ({"format": "xlsx", "to": "passerby.db"}, r"does not end in \.xlsx"),
        ({"format": "xlsx", "to": "counts.csv/a.xlsx"}, "a file is where a folder should be"),
        ({"format": "comptage", "start": "2025-01-01"}, "no dated footage in that period"),
    ],
)
def test_a_bad_request_names_the_cause(folder, options, message):
    with pytest.raises(PasserbyError, match=message):
        passerby.export(folder, **options | {"to": folder / options.get("to", "new")})
