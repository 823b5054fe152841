"""A pollster's week: an SPSS export and a sheet of targets in; weights, report and workbook out."""

from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pyreadstat
from pytest import approx

LABELS = {
    "sex": {1: "Male", 2: "Female", 3: "Prefer not to say"},
    "educ": {1: "HS", 2: "Some college", 3: "College", 4: "Postgraduate"},
    "voted": {0: "No", 1: "Yes"},
    "past": {1: "Green", 2: "Orange"},
    "q1": {1: "Green", 2: "Orange", 3: "Undecided", 9: "Refused"},
    "q2": {1: "Approve", 2: "Disapprove", 3: "=No opinion"},
}
TARGETS = [
    ["Census of adults"],
    [],
    ["Variable", "Level", "Target", "Given"],
    ["sex", "Male", 0.49],
    [None, "Female", 0.51],
    [None, "Prefer not to say", "keep"],
    ["age", "18..29", "20%"],
    [None, "30..64", "57%"],
    [None, "65..", "23%"],
    ["educ", "HS;Some college", 62],
    [None, "College", 25],
    [None, "Postgraduate", 13],
    ["past", "Green", 4_800_000, "voted = 'Yes'"],
    [None, "Orange", 5_200_000],
]
OPTIONS = """
margins = ["targets.xlsx"]
where = "age >= 18"
na = ["age=999"]
cap = 4
toplines = ["q1", "q2"]
by = ["sex", "educ"]
stat = ["P(q1 = 'Green') - P(q1 = 'Orange')"]
missing = "ignore"
method = "taylor"
title = "Weekly tracker"
"""


def write_inputs(rows=900):
    rng = np.random.default_rng(12)
    voted, past = rng.random(rows) < 0.7, rng.choice([1, 2], rows, p=[0.56, 0.44])
    answers = {
        "sex": rng.choice([1, 2, 3], rows, p=[0.42, 0.55, 0.03]),
        "age": np.where(rng.random(rows) < 0.02, 999, rng.integers(16, 90, rows)),
        "educ": rng.choice([1, 2, 3, 4], rows, p=[0.2, 0.25, 0.35, 0.2]),
        "voted": voted.astype(int),
        "past": np.where(voted, past, np.nan),
        "q1": np.where(rng.random(rows) < 0.7, past, rng.choice([1, 2, 3, 9], rows)),
        "q2": rng.choice([1, 2, 3], rows, p=[0.4, 0.5, 0.1]),
    }
    pyreadstat.write_sav(
        pl.DataFrame(answers, nan_to_null=True),
        "week.sav",
        column_labels={"q1": "Which party would you vote for today?"},
        variable_value_labels=LABELS,
        missing_ranges={"q1": [9]},
    )
    book = openpyxl.Workbook()
    for row in TARGETS:
        book.active.append(row)
    book.save("targets.xlsx")
    Path("tracker.toml").write_text(OPTIONS)


def share(rows, event):
    return rows.filter(event)["weight"].sum() / rows["weight"].sum()


def test_from_the_export_to_the_weighted_file_the_report_and_the_workbook(run):
    write_inputs()
    files = "-o", "weighted.sav", "--report", "week.html", "--workbook", "week.xlsx"
    outcome = run("update", "week.sav", "--options", "tracker.toml", *files)
    assert outcome.status == 0, outcome.err

    before, _ = pyreadstat.read_sav("week.sav", output_format="polars", user_missing=True)
    after, meta = pyreadstat.read_sav("weighted.sav", output_format="polars", user_missing=True)
    assert after.drop("weight").equals(before) and meta.variable_value_labels == LABELS
    adults = after.filter(pl.col("age").is_between(18, 998))
    assert adults["weight"].count() == after["weight"].count() == len(adults) < len(after)
    kept = (adults["sex"] == 3).mean()
    assert share(adults, pl.col("sex") == 3) == approx(kept)
    assert share(adults, pl.col("sex") == 2) == approx(0.51 * (1 - kept))
    assert share(adults, pl.col("age") >= 65) == approx(0.23)
    assert share(adults, pl.col("educ") <= 2) == approx(0.62)
    assert share(adults.filter(voted=1), pl.col("past") == 1) == approx(0.48)

    women = adults.filter(pl.col("q1") != 9, sex=2)
    green = share(women, pl.col("q1") == 1)
    book = openpyxl.load_workbook("week.xlsx")
    _, heads, question, first, *rest = book["Toplines"].iter_rows(values_only=True)
    assert (question[0], first[0]) == ("q1: Which party would you vote for today?", "Green")
    assert first[heads.index("Female")] == approx(green)
    assert rest[2][heads.index("Female")] == len(women)
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)

    page = Path("week.html").read_text(encoding="utf-8")
    for text in "Weekly tracker", "Which party", f"{green:.1%}", "Prefer not to say*":
        assert text in page and text in outcome.out
