import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passerby import tabular
from passerby.errors import LabelError, ModelError
from passerby.tabular import read_table


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.csv"

    def rows(text, **options):
        path.write_bytes(text.encode())
        return list(read_table(path, ["a", ("b", "c")], **options))

    return rows


@pytest.mark.parametrize(
    ("cell", "number"),
    [("1,5", 1.5), ("1,234", 1.234), ("1.234,5", 1234.5), ("1 234", 1234), ("1'234.5", 1234.5), ("−2E+01", -20)],
)
def test_numbers_between_semicolons(rows, cell, number):
    assert rows(f"a;b\n{cell};x")[0].number("a") == number


@pytest.mark.parametrize("cell", ["1,234", "nan", "inf", "1e999", "1_0", "1.2.3", "9" * 400])
def test_what_is_not_one_number_is_refused(rows, cell):
    with pytest.raises(ModelError, match=r"Line 2 of .* as its a;"):
        rows(f'a,b\n"{cell}",x', error=ModelError)[0].number("a")


def test_a_count_has_thousands_but_no_fraction(rows):
    counts = rows('a,b\n"1,234"\n1.234\n12.0\n1.5\n1.000')
    assert [row.whole("a") for row in counts[:3]] == [1234, 1234, 12]
    for row in counts[3:]:
        with pytest.raises(LabelError):
            row.whole("a")


def test_a_table_pasted_below_has_its_own_columns(rows):
    found = rows("sep=;\nTitle\n\nA;B\n1;2\n;\nc;x;a\n3;4;5")
    assert [(row.line, row.cells) for row in found] == [(5, {"a": "1", "b": "2"}), (8, {"a": "5", "c": "3"})]


def test_a_table_past_the_limits_is_refused(rows, monkeypatch):
    with pytest.raises(LabelError, match="1,000,000 lines"):
        rows("a,b" + "\n" * 1_000_001)
    monkeypatch.setattr(tabular, "MAX_BYTES", 10)
    with pytest.raises(LabelError, match="is over"):
        rows("a,b\n1,2\n3,4\n")


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('ab,;\t"\n\r\0 1.-e', max_size=30))
def test_any_text_is_read_or_explained(rows, text):
    try:
        numbers = [row.number("a") for row in rows("a,b\n" + text)]
    except LabelError as error:
        assert "table.csv" in str(error)
    else:
        assert all(abs(number) < float("inf") for number in numbers)
