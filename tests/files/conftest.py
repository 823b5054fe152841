import openpyxl
import polars as pl
import pyreadstat
import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text under a name, and return the path."""

    def save(text, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    """Save sheets of rows with openpyxl, which the package itself does not use."""

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.fixture
def spss(tmp_path):
    columns = {"sex": [1, 2, 2, 9], "age": [30, 997, 50, 60], "town": ["Bonn", "", "Graz", "?"]}
    pyreadstat.write_sav(
        pl.DataFrame(columns),
        tmp_path / "poll.sav",
        column_labels={"sex": "Are you ...?"},
        variable_value_labels={"sex": {1: "Male", 2: "Female", 9: "Refused"}},
        missing_ranges={"sex": [7, 8, 9], "age": [{"lo": 990, "hi": 999}], "town": ["?"]},
    )
    return tmp_path / "poll.sav"


@pytest.fixture
def stata(tmp_path):
    pyreadstat.write_dta(
        pl.DataFrame(
            {"sex": pl.Series([1, 2, "a", None], dtype=pl.Object), "x": [0.5, 1, 2, 3]},
            strict=False,
        ),
        tmp_path / "poll.dta",
        variable_value_labels={"sex": {1: "Male", 2: "Female", "a": "Refused"}},
        missing_user_values={"sex": ["a"]},
    )
    return tmp_path / "poll.dta"
