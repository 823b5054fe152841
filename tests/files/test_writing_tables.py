import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pyreadstat
import pytest

import leastsurprise as ls
from leastsurprise.files.formats import open_table, write_table
from leastsurprise.files.outputs import write_all
from leastsurprise.files.reading import Reading
from leastsurprise.files.table import Dialect, Table


def weighted(source, name):
    """Write the source's rows with the weights 0.5, 1.5, ..., and return the new path."""
    table = open_table(source, [], Reading())
    weights = pl.Series("weight", [0.5 + row for row in range(table.cells.height)])
    write_table(table.with_columns(weights), source.with_name(name))
    return source.with_name(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_comes_back_as_it_was_saved(saved, encoding):
    lines = [";x ;x;Köln", '007;1,50;NA;"a;""b"""', '008;;"";=1+1']
    source = saved("\r\n".join(lines), encoding=encoding)
    expected = "".join(f"{a};{b}\r\n" for a, b in zip(lines, ["weight", "0,5", "1,5"]))
    assert weighted(source, "out.csv").read_bytes() == expected.encode(encoding)


def test_the_name_sets_the_delimiter(saved):
    assert weighted(saved("a,b\n1,2\n"), "out.tsv").read_text() == "a\tb\tweight\n1\t2\t0.5\n"
    assert weighted(saved("a\tb\n1\t2\n", "in.tsv"), "o.csv").read_text() == "a,b,weight\n1,2,0.5\n"


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".sav", ".zsav", ".dta"])
def test_text_goes_to_a_typed_format_with_numbers_as_numbers(saved, suffix):
    source = saved("id,x,share,town\n007,1.5,5%,Köln\n008,NA,7%,Bonn\n")
    table = open_table(weighted(source, f"out{suffix}"), [], Reading())
    assert table.cells.rows() == [("007", 1.5, "5%", "Köln", 0.5), ("008", None, "7%", "Bonn", 1.5)]


@pytest.mark.parametrize("suffix", [".sav", ".dta", ".xlsx", ".csv"])
def test_long_ids_lose_no_digits(saved, suffix):
    table = open_table(weighted(saved("id,x\n9007199254740993,1\n"), f"out{suffix}"), [], Reading())
    assert table.cells["id"].to_list() == ["9007199254740993"]


def test_text_never_becomes_a_formula_or_a_link(saved):
    source = saved("=a,b\n=1+1,https://example.org\n{=2},@x\n")
    sheet = openpyxl.load_workbook(weighted(source, "out.xlsx")).active
    cells = [cell for row in sheet["A1:B3"] for cell in row]
    assert [cell.value for cell in cells] == [
        "=a",
        "b",
        "=1+1",
        "https://example.org",
        "{=2}",
        "@x",
    ]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_a_workbook_keeps_the_type_of_each_cell(workbook):
    day = datetime.datetime(2024, 2, 1, 9, 30)
    rows = [
        ("a", "b", "c", "d"),
        (1 / 3, 1, day, True),
        ("8", "NA", None, False),
        ("no", 2, day, True),
    ]
    sheet = openpyxl.load_workbook(weighted(workbook(Wave=rows), "out.xlsx"))["Wave"]
    assert [row[:-1] for row in sheet.values] == rows


def test_spss_keeps_its_codes_and_codebook(spss):
    before, old = pyreadstat.read_sav(spss, user_missing=True, output_format="polars")
    after, new = pyreadstat.read_sav(
        weighted(spss, "o.sav"), user_missing=True, output_format="polars"
    )
    assert after.drop("weight").equals(before)
    assert new.variable_value_labels == old.variable_value_labels
    assert (new.missing_ranges, new.column_labels[0]) == (old.missing_ranges, "Are you ...?")


def test_stata_keeps_its_lettered_missing_values(stata):
    cells, meta = pyreadstat.read_dta(
        weighted(stata, "o.dta"), user_missing=True, output_format="dict"
    )
    assert list(cells["sex"]) == [1, 2, "a", None]
    assert meta.variable_value_labels["sex"] == {1: "Male", 2: "Female", "a": "Refused"}


def test_user_missing_values_stay_missing_between_spss_and_stata(spss, stata):
    assert ls.read(weighted(spss, "o.dta"), labels=True)["sex"][2:].to_list() == ["Female", None]
    assert ls.read(weighted(stata, "o.sav"), labels=True)["sex"][1:3].to_list() == ["Female", None]


def test_a_name_that_stata_forbids_becomes_the_label(saved):
    path = weighted(saved("sch.wide,2nd choice,in\nNo,1,2\n"), "out.dta")
    labels = pyreadstat.read_dta(path, output_format="dict")[1].column_names_to_labels
    assert labels == {
        "sch_wide": "sch.wide",
        "v2nd_choice": "2nd choice",
        "in_": "in",
        "weight": None,
    }


def test_a_taken_name_is_refused(saved):
    with pytest.raises(ls.InputError, match=r"'Weight'.*--weight-column"):
        weighted(saved("a,Weight\n1,2\n"), "out.csv")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def new(path):
    path.write_text("new")


def test_no_file_changes_if_a_later_writer_fails(saved, tmp_path):
    def full_disk(path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    with pytest.raises(ls.InputError, match=r"b\.csv: No space"):
        write_all({saved("old", "a.csv"): new, tmp_path / "b.csv": full_disk})
    assert contents(tmp_path) == {"a.csv": "old"}


def test_no_file_changes_if_a_later_one_is_locked(saved, tmp_path, monkeypatch):
    replace = Path.replace

    def refuse_c(source, target):
        if target.name == "c.csv":
            raise PermissionError(13, "In use by another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse_c)
    with pytest.raises(ls.InputError, match="In use"):
        write_all({saved("old", "a.csv"): new, tmp_path / "b.csv": new, saved("old", "c.csv"): new})
    assert contents(tmp_path) == {"a.csv": "old", "c.csv": "old"}


def test_a_replaced_file_keeps_its_links_and_permissions(saved, tmp_path):
    private, link = saved("old", "a.csv"), tmp_path / "link.csv"
    private.chmod(0o600)
    link.symlink_to(private)
    write_all({link: new, tmp_path / "b.csv": new})
    assert contents(tmp_path) == dict.fromkeys(["a.csv", "link.csv", "b.csv"], "new")
    assert link.is_symlink() and private.stat().st_mode & 0o777 == 0o600


def test_over_a_thousand_columns_keep_their_places(tmp_path):
    cells = pl.DataFrame({f"c{i}": [i, -i] if i != 1001 else ["a", "b"] for i in range(1100)})
    write_table(Table(tmp_path / "in.csv", cells, dialect=Dialect()), tmp_path / "wide.parquet")
    assert pl.read_parquet(tmp_path / "wide.parquet").equals(cells)
