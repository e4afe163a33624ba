import csv
import gzip
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from tests import pipeline
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.reading.cells import read_sheets
from workers.reading.limits import SEED, Limits

CLEAN = "user_id,label\n007,São Paulo\n7,Zürich\n8,Málaga café\n"
ROWS = [("007", "São Paulo"), ("7", "Zürich"), ("8", "Málaga café")]


def read(tmp_path, content):
    """The rows that a load takes from a labels file, and its notes on them."""
    source = tmp_path / "source"
    source.mkdir()
    (source / "labels.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    version = pipeline.load(tmp_path, source)
    labels = pl.read_parquet(version / "labels.parquet")
    rows = zip(pipeline.user_ids(version, labels["user_id"]), labels["label"], strict=True)
    return sorted(rows), read_manifest(version)["tables"]["labels"]["notes"]


def cells(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sheets(path, SEED)[0].cells


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def saved(writer):
    buffer = io.BytesIO()
    writer(pl.DataFrame(ROWS, ["user_id", "label"], orient="row"), buffer)
    return buffer.getvalue()


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").replace(",", ";").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "declared separator": "sep=|\n" + CLEAN.replace(",", "|"),
    "title rows": "Labels, as of March\n\n" + CLEAN,
    "footer": CLEAN + "\nConfidential - do not share\nGenerated 1/12/2026, 9:14\n",
    "total row": CLEAN + "Total,3\n",
    "blank rows and columns": CLEAN.replace("\n", ",,\n,,,\n"),
    "padded": CLEAN.replace(",", " , "),
    "header spelt otherwise": CLEAN.replace("user_id,label", "User ID,LABEL"),
    "header repeated": CLEAN.replace("\n7,", "\nuser_id,label\n7,"),
    "guarded ids": CLEAN.replace("007", "'007").replace("\n8", '\n="8"'),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "zip": zipped(**{"labels.csv": CLEAN, "__MACOSX/._labels.csv": "\0"}),
    "excel": saved(pl.DataFrame.write_excel),
    "parquet": saved(pl.DataFrame.write_parquet),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, way):
    rows, _ = read(tmp_path, SAVED_AS[way])
    assert rows == ROWS


REFUSED = {
    "is empty": b"",
    "header but no rows": "user_id,label\n",
    "no label column": "user_id\n1\n",
    "not a table": b"%PDF-1.7\n" + bytes(range(256)) * 4,
    "stray quote": 'user_id,label\n1,"a\n2,b\n',
    "scientific notation": "user_id,label\n7.00001E+12,a\n",
    "two user_id columns": "user_id,label,user_id\n1,a,2\n",
    "2 of 3 rows are unusable": "user_id,label\n1,a\n,b\n,c\n",
    "damaged Parquet": b"PAR1 and no more",
    "cannot be unzipped": zipped(a="x" * 500)[:60],
    "zip bomb": zipped(a=b"0" * 60_000_000),
    "as a zip bomb does": gzip.compress(b"0" * 70_000_000),
    "another archive": zipped(a=zipped(b=CLEAN)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, REFUSED[cause])


def test_a_missing_column_is_asked_for_where_another_could_be_it(tmp_path):
    (tmp_path / "labels.csv").write_text("user_id,tag\n1,a\n")
    assert "--map labels.label=COLUMN" in pipeline.asked(pipeline.load(tmp_path, tmp_path / "labels.csv"))


def test_unreadable_rows_are_counted(tmp_path):
    rows, notes = read(tmp_path, CLEAN + ",nobody\n9,a,b\n")
    assert rows == ROWS
    assert notes == ["1 row left out: more cells than the header has", "1 row left out: no readable user_id"]


@pytest.mark.parametrize(
    ("limits", "cause"), [(Limits("it", 100, 999), "holds more"), (Limits("it", 10**6, 10), "10 rows")]
)
def test_limits_are_enforced(tmp_path, limits, cause):
    (tmp_path / "long.csv").write_text("id\n" * 100)
    with pytest.raises(BadInput, match=cause):
        read_sheets(tmp_path / "long.csv", limits)


CELLS = st.text("ab1é中,;\t|\"'\n ", max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=20), st.sampled_from(",;\t|"))
def test_any_cells_survive_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("cells") / "cells.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("one", "two", "three"), *rows])
    assert read_sheets(path, SEED)[0].cells.rows()[1:] == rows


def test_parquet_structs_become_columns(tmp_path):
    buffer = io.BytesIO()
    pl.DataFrame({"id": [1], "device": [{"os": " iOS ", "web": {"browser": "Safari"}}]}).write_parquet(buffer)
    assert cells(tmp_path, buffer.getvalue()).to_dicts() == [
        {"id": 1, "device.os": "iOS", "device.web.browser": "Safari"}
    ]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["Москва", "Казань", "Омск"], "cp1251"),
        (["Łódź", "Gdańsk", "Wrocław"], "cp1250"),
        (["北京", "上海", "广州"], "gbk"),
        (["Zürich", "Orléans", "Málaga"], "cp1252"),
        (["£5.00", "£12.50"], "cp1252"),
        (["北京", "Łódź", "Москва"], "utf-8"),
    ],
)
@pytest.mark.parametrize("count", [1, 50])
def test_letters_that_come_late_in_a_file_are_read(tmp_path, words, encoding, count):
    cities = ["London"] * 2000 + (words * count)[:count]
    text = "id,email,city\n" + "".join(f"{n},user{n}@example.com,{city}\n" for n, city in enumerate(cities))
    assert cells(tmp_path, text.encode(encoding))[1:, 2].to_list() == cities


def test_bytes_that_do_not_decode_are_refused(tmp_path):
    with pytest.raises(BadInput, match="line 40,001 has bytes"):
        cells(tmp_path, "1,Zürich\n".encode() * 40_000 + b"2,Z\xfcrich\n")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ('5" nail,6" nail', ('5" nail', '6" nail')),
        ('1, "Doe, Jane"', ("1", "Doe, Jane")),
        ('1,"say ""hi""\r\nand go"', ("1", 'say "hi"\r\nand go')),
        ("1", ("1", None)),
        ("1,2,3", ("1", "2", "3")),
    ],
)
def test_an_odd_row_late_in_a_file_is_split_right(tmp_path, row, expected):
    assert cells(tmp_path, "a,b\n" * 1000 + row + "\n").row(-1) == expected


@pytest.mark.parametrize("before", [0, 10_000])
def test_a_run_on_line_does_not_widen_every_row(tmp_path, before):
    addresses = [f"{n}@example.com" for n in range(1500)]
    found = cells(tmp_path, "a@example.com\n" * before + ",".join(addresses) + "\na@example.com" * 10_000)
    assert found.width == 51
    assert "\n".join(found.row(before)).split() == addresses


def test_a_header_keeps_its_columns_above_short_rows(tmp_path):
    header = tuple(f"question {n}" for n in range(80))
    assert cells(tmp_path, ",".join(header) + "\n1,2" * 100).row(0) == header


def workbook(far_cell, value):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["email", "a@example.com"])
        sheet.write(far_cell, value, book.add_format({"bold": True}))
    return buffer.getvalue()


@pytest.mark.parametrize("far_cell", ["XFD1048576", "Z1048576"])
def test_a_stray_cell_in_a_workbook_is_named_unless_it_is_empty(tmp_path, far_cell):
    with pytest.raises(BadInput, match=f"stray cell .* {far_cell}"):
        cells(tmp_path, workbook(far_cell, "x"))
    assert cells(tmp_path, workbook(far_cell, None)).rows() == [("email",), ("a@example.com",)]
