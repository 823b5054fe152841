import datetime

import polars as pl
import pytest

import leastsurprise as ls
from leastsurprise.files.data import Data, Uses
from leastsurprise.files.formats import open_table
from leastsurprise.files.reading import Reading
from leastsurprise.files.text import read_facts

CLEAN = "id,town,income\n007,Peña,1234.5\n008,São Paulo,20.25\n009,Genève,7\n"
ROWS = [("007", "Peña", 1234.5), ("008", "São Paulo", 20.25), ("009", "Genève", 7.0)]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "one cr": CLEAN.replace("5\n008", "5\r008"),
    "cr after the header": CLEAN.replace("\n", "\r", 1),
    "title with quotes": '"Best" poll, 5" wide\n' + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "title": "Poll, wave 3\n\n" + EUROPEAN,
    "title of two lines": '"Poll\nwave 3"\n' + CLEAN,
    "export details": "Exported,Monday\nRows,3\n\n" + CLEAN,
    "group names": "Who,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "blank rows": "\n" + CLEAN.replace("\n008", "\n\n  \n,,\n008") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("25\n", "25,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",Peña,", ', "Peña", '),
}


def read_data(path, names):
    return Data.of(open_table(path, names, Reading()), Uses(names), {})


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, form):
    frame = ls.read(saved(FORMS[form]))
    assert (frame.columns, frame.rows()) == (["id", "town", "income"], ROWS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(saved, encoding):
    assert ls.read(saved(CLEAN, encoding=encoding)).rows() == ROWS


def test_valid_utf8_is_never_taken_for_windows_1252(saved):
    assert set(ls.read(saved("id;age\n" + "1;≥65\n2;Bonn\n" * 300))["age"]) == {"≥65", "Bonn"}


def test_another_code_page_can_be_named(saved):
    path = saved("n,town\n1,Москва\n", encoding="cp1251")
    assert ls.read(path, encoding="cp1251").rows() == [(1, "Москва")]


@pytest.mark.parametrize(
    "cells, values",
    [
        (["1", "NA", "", "#DIV/0!", "."], [1, None, None, None, None]),
        (["1.5", "NaN", "-2e3"], [1.5, None, -2000]),
        (["US", "NA", " "], ["US", "NA", None]),
        (["51%", "7.5 %"], [0.51, 0.075]),
        (["51%", "0.49"], ["51%", "0.49"]),
        (["$1,200", "$−5"], [1200, -5]),
        (["$5", "€5"], ["$5", "€5"]),
        (["12,34,567", "1'000"], [1234567, 1000]),
        (["１２．５", "3"], [12.5, 3]),
        (["1,5", "2,25"], [1.5, 2.25]),
        (["1,2,3", "4"], ["1,2,3", "4"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["01234", "12345"], ["01234", "12345"]),
        (["9007199254740993", "NA"], [9007199254740993, None]),
        (["12345678901234567890123"], ["12345678901234567890123"]),
        (["1"] * 300 + ["one"], ["1"] * 300 + ["one"]),
        (["1"] * 300 + ["1.5"], [1] * 300 + [1.5]),
    ],
)
def test_what_a_column_of_text_means(saved, cells, values):
    path = saved("n,x\n" + "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells)))
    assert ls.read(path)["x"].to_list() == values


def test_an_ambiguous_number_is_refused_until_something_settles_it(saved):
    path = saved("g;x\na;12\nb;1.234\n")
    with pytest.raises(ls.InputError, match=r"row 3 .*'1\.234'.*1\.234 or 1234.*decimal="):
        ls.read(path)
    assert ls.read(path, decimal=",")["x"].to_list() == [12, 1234]
    assert ls.read(path, decimal=".")["x"].to_list() == [12, 1.234]
    assert ls.read(saved("y;x\n0,5;12\n3;1.234\n"))["x"].to_list() == [12, 1234]
    assert ls.read(saved("y;x\n0.5;12\n3;1.234\n"))["x"].to_list() == [12, 1.234]


def test_a_column_with_both_decimal_marks_is_text(saved):
    assert ls.read(saved("id;x\na;1.5\nb;1,5\n"))["x"].to_list() == ["1.5", "1,5"]


def test_the_header_is_the_first_row_with_the_facts_columns(saved):
    path = saved("age\nClient,Acme\nAGE ,Sex\n20,F\n30,M\n")
    data = read_data(path, ["age"])
    assert data.frame.rows() == [(20, "F"), (30, "M")]
    assert "row 3" in data.notes[0]


def test_a_title_as_wide_as_the_table(saved):
    assert ls.read(saved("Poll, wave 3\n\nsex,age\nF,20\nM,30\n")).columns == ["sex", "age"]
    assert ls.read(saved("sex,age\n\nF,20\nM,30\n")).columns == ["sex", "age"]


def test_rows_can_be_named(saved):
    path = saved("Client,Acme\nage,height\nyears,cm\n20,170\n")
    assert ls.read(path, header_row=2, skip_rows=[3]).to_dicts() == [{"age": 20, "height": 170}]


def test_stray_quotes_are_text(saved):
    assert ls.read(saved('n,size\n1,5" pipe\n2,x\n'))["size"].to_list() == ['5" pipe', "x"]


def test_unnamed_and_repeated_columns_are_kept_but_not_guessed_between(saved):
    path = saved(",x,x\n0,1,2\n1,3,4\n")
    assert ls.read(path).columns == ["column_1", "x", "x_3"]
    with pytest.raises(ls.InputError, match="several columns named 'x'"):
        read_data(path, ["x"])


def test_missing_codes(saved):
    path = saved("age;vote\n999,0;A\n41,5;refused\nasked;B\n")
    frame = ls.read(path, na={"Age": [999, "asked"], "vote": "Refused"})
    assert frame.rows() == [(None, "A"), (41.5, None), (None, "B")]
    with pytest.raises(ls.InputError, match="Did you mean 'vote'"):
        ls.read(path, na={"voet": 9})


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "is empty"),
        ("a,b\n\n", "no rows"),
        ("a,b\n1,x\n\n2,Bonn, Germany\n3,z\n4,z\n", "Row 4 .* 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3"),
        ("g,x\na,1\nb,2\nTotal,3\n", "Row 4 .* totals.*skip_rows="),
    ],
)
def test_a_broken_file_is_named_with_its_cause(saved, text, cause):
    with pytest.raises(ls.InputError, match=cause):
        ls.read(saved(text))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".sav", ".dta"])
def test_a_missing_or_corrupt_file_is_an_input_error(tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    with pytest.raises(ls.InputError, match="No such file"):
        ls.read(path)
    path.write_bytes(b"\x81\x8d\xff\x00" * 50)
    with pytest.raises(ls.InputError, match=path.name):
        ls.read(path)


def test_a_workbook_with_a_title_and_numbers_stored_as_text(workbook):
    day = datetime.date(2024, 2, 1)
    rows = [[], ["Poll"], [], ["id", "n", "x", "day"], ["007", 1, 1e-12, day], [], ["8", 2, "2.5"]]
    assert ls.read(workbook(Poll=rows)).rows() == [("007", 1, 1e-12, day), ("8", 2, 2.5, None)]


def test_only_a_workbooks_text_can_be_ambiguous(workbook):
    path = workbook(Poll=[["x", "y"], [1.234, 1.234], ["1.234", "-"]])
    with pytest.raises(ls.InputError, match=r"row 3 of column 'x'.*decimal="):
        ls.read(path)
    assert ls.read(path, decimal=",", na={"y": "-"}).rows() == [(1.234, 1.234), (1234, None)]
    assert ls.read(workbook(Poll=[["x", "y"], ["1.234", "0,5"]])).rows() == [(1234, 0.5)]


def test_the_sheet_is_chosen_by_name_or_by_its_columns(workbook):
    path = workbook(Notes=[["about"], ["text"]], Empty=[], Wave=[["age"], [20]])
    assert ls.read(path, sheet="wave").rows() == [(20,)]
    assert read_data(path, ["age"]).frame.rows() == [(20,)]
    with pytest.raises(ls.InputError, match=r"'Notes', 'Wave'.*sheet="):
        ls.read(path)
    with pytest.raises(ls.InputError, match="Did you mean 'Wave'"):
        ls.read(path, sheet="Wav")


def test_parquet_keeps_its_declared_types(tmp_path):
    frame = pl.DataFrame({"code": ["1", "", None], "x": [1.0, 2.0, None]})
    frame.write_parquet(tmp_path / "[a].parquet")
    assert ls.read(tmp_path / "[a].parquet").equals(frame)


def test_user_missing_values_are_missing(spss, stata):
    rows = [(1, 30, "Bonn"), (2, None, None), (2, 50, "Graz"), (None, 60, None)]
    assert ls.read(spss).rows() == rows
    assert ls.read(stata)["sex"].to_list() == [1, 2, None, None]


def test_value_labels_come_with_the_codes_or_instead_of_them(spss):
    assert ls.read(spss).value_labels["sex"][2] == "Female"
    assert ls.read(spss, labels=True)["sex"].to_list() == ["Male", "Female", "Female", None]
    assert ls.read(spss, na={"sex": "male"})["sex"].to_list() == [None, 2, 2, None]


def test_a_facts_file(saved):
    text = "# Census\r\nmean(age) = 47  # it's new\r\n\r\nP(`q#1` = 'é#2') = 5%\r\n"
    facts = read_facts(saved(text, "facts.txt", "utf-16"))
    assert facts == ["mean(age) = 47", "P(`q#1` = 'é#2') = 5%"]
    with pytest.raises(ls.InputError, match="no facts"):
        read_facts(saved("# nothing\n", "facts.txt"))


def test_a_stray_nul_does_not_hide_the_delimiter(saved):
    assert ls.read(saved("a;b\nx\0;1\ny, z;2\n")).rows() == [("x\0", 1), ("y, z", 2)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("sample_bytes", [8, 9, 10])
def test_the_encoding_is_judged_by_the_start(saved, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr("leastsurprise.files.text._SAMPLE_BYTES", sample_bytes)
    mark = "\ufeff" * (encoding == "utf-16-be")
    path = saved(mark + "é,ñ\nééé,1\nü,2\n", encoding=encoding)
    assert ls.read(path).rows() == [("ééé", 1), ("ü", 2)]


def test_a_late_change_of_encoding_is_refused(saved, monkeypatch):
    monkeypatch.setattr("leastsurprise.files.text._SAMPLE_BYTES", 8)
    path = saved("a,b\n" + "x,1\n" * 5000 + "é,2\n", encoding="cp1252")
    with pytest.raises(ls.InputError, match=r"not all in UTF-8.*encoding="):
        ls.read(path)
    assert ls.read(path, encoding="cp1252").row(-1) == ("é", 2)
