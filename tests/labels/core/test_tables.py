import gzip

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from labels.core import textfiles
from labels.core.errors import InputError
from labels.core.tables import open_table

CLEAN = "sample_id\tposition\tpurity\n007\t68846166\t0.65\nNA\t12\t\n"
EXPECTED = {"sample": ["007", "NA"], "position": [68846166, 12], "purity": [0.65, -1]}


def read(source):
    table = open_table(source, ["sample_id", "position"], what="purity table")
    rows = table.read({"sample": "sample_id", "position": "position", "purity": "purity"})
    return {
        "sample": rows["sample"].tolist(),
        "position": table.numbers(rows["position"], integer=True, required=True).tolist(),
        "purity": table.numbers(rows["purity"], low=0, high=1).fillna(-1).tolist(),
    }


def saved(tmp_path, content, name="table.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


SAVED_FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "decimal commas with tabs": CLEAN.replace(".", ","),
    "aligned with spaces": "sample_id position  purity\n007       68846166  0.65\nNA        12        NA\n",
    "byte order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip("\n"),
    "other letter case": CLEAN.replace("sample_id\tposition", "Sample ID\tPOSITION"),
    "empty rows": CLEAN.replace("\n", "\n\n\t\t\n"),
    "title": "Cohort A, exported 2027\t\t\n\n" + CLEAN,
    "comments": "#version 2\n" + CLEAN + "# the end\n",
    "closing total": CLEAN + "Total\t68846178\t0.65\n\n",
    "commented header": "#" + CLEAN,
    "quoted": '"sample_id","position","purity"\n"007","68,846,166","65%"\n"NA","12","NA"\n',
    "grouped with points": "sample_id;position;purity\n007;68.846.166;0,65\nNA;12;\n",
    "trailing separators": CLEAN.replace("\n", "\t\t\n"),
    "trimmed last cell": CLEAN.replace("12\t", "12"),
    "joined end to end": CLEAN.replace("\nNA", "\nsample_id\tposition\tpurity\nNA"),
    "row names from R": "sample_id\tposition\tpurity\n1\t007\t68846166\t0.65\n2\tNA\t1.2e+01\tNA\n",
    "cell of two lines": 'sample_id,position,purity,note\n007,68846166,0.65,"one,\ntwo"\nNA,12,,\n',
    "latin-1 in an unused column": b"sample_id,position,purity,note\n007,68846166,0.65,caf\xe9\nNA,12\n",
    "gzip under a plain name": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    assert read(saved(tmp_path, SAVED_FORMS[form])) == EXPECTED


def test_the_sheet_with_the_columns_is_found_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write(0, 0, "Notes")
        sheet = book.add_worksheet()
        rows = [["Cohort A"], ["sample_id", "position", "purity"], ["007", 68846166, 0.65], ["NA", 12]]
        for number, row in enumerate(rows):
            sheet.write_row(number + 1, 1, row)
    assert read(tmp_path / "book.xlsx") == EXPECTED


def test_a_dataframe_reads_like_its_file():
    frame = pd.DataFrame({"sample_id": ["007", "NA"], "position": [68846166.0, 12], "purity": [0.65, np.nan]})
    assert read(frame) == read(frame.set_index("sample_id")) == EXPECTED


FAULTS = {
    "line 5, column purity: 65 is not between 0 and 1": "Title\n\n" + CLEAN.replace("12\t", "12\t65"),
    "line 2, column position: 'x' is not a whole number": CLEAN.replace("68846166", "x"),
    "line 3, column position: '1.5' is not a whole number": CLEAN.replace("12", "1.5"),
    "line 3, column position: a number is needed": CLEAN.replace("12", ""),
    "'inf' is not a number": CLEAN.replace("0.65", "inf"),
    "rounded by a spreadsheet": CLEAN.replace("68846166", "6.88E+07"),
    "1,250 could be 1250 or 1.25": CLEAN.replace("0.65", "1,250"),
    "line 1: this purity table has no column position": CLEAN.replace("position", "place"),
    "two columns are named position": CLEAN.replace("purity", "position"),
    "line 2: the row has 4 cells": CLEAN.replace("\t", ",").replace(".", ","),
    "line 2: a quotation mark opens": CLEAN.replace("0.65", '"0.65'),
    "line 3: the file ends in the middle of a row": CLEAN[:-3],
    "cut short or damaged": gzip.compress(CLEAN.encode())[:-12],
    "not UTF-8": CLEAN.encode("utf-16"),
    "line 3: this is not UTF-8": CLEAN.replace("NA", "é").encode("latin-1"),
    "the file is empty": "",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_place(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, FAULTS[message]))


@pytest.mark.parametrize("filler", [b"0", b"\n", b"a\t1\t0.5\n"])
def test_a_gzip_bomb_is_refused(tmp_path, filler):
    member = gzip.compress(filler * ((8 << 20) // len(filler)))
    with pytest.raises(InputError, match=r"longer than|unpacks to"):
        read(saved(tmp_path, gzip.compress(CLEAN.encode()) + member * 200))


def test_line_numbers_carry_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", 64)
    rows = "".join(f"s{n}\t{n}\t0.5\n" for n in range(4, 100))
    found = open_table(saved(tmp_path, CLEAN + rows), ["position"]).read()
    assert found["position"].tolist()[2:] == [str(line) for line in found.index[2:]]
    assert len(found) == 98


@pytest.mark.parametrize(
    "text",
    [
        "gene\ta\tb\nx\t1\t2.5\ny\t\t4\n",
        "Expression of two genes;;\n;a;b\nx;1;2,5\ny;NA;4\n",
        '"a"\t"b"\n"x"\t1\t2.5\n"y"\tNA\t4\n',
        "Expression, as measured\ngene,a,b\nx,1,2.5\ny,,4\n",
    ],
)
def test_a_matrix_needs_no_known_column(tmp_path, text):
    names, values = open_table(saved(tmp_path, text)).matrix()
    assert names.iloc[:, 0].tolist() == ["x", "y"]
    assert values.fillna(-1).to_dict("list") == {"a": [1, -1], "b": [2.5, 4]}


def test_a_table_without_a_header_takes_given_names(tmp_path):
    rows = open_table(saved(tmp_path, "chr16\t5\t9\tx\n"), names=["chrom", "start", "end"]).read()
    assert rows.to_dict("index") == {1: {"chrom": "chr16", "start": "5", "end": "9"}}


CELLS = st.text("ab7 ,;\t\"'=<é", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from("\t,;"))
def test_whatever_pandas_writes_reads_back(tmp_path, rows, separator):
    frame = pd.DataFrame(rows, columns=["first", "second"])
    frame.to_csv(tmp_path / "table.csv", sep=separator, index=False)
    assert open_table(tmp_path / "table.csv", ["first"]).read().to_dict("list") == frame.to_dict("list")
