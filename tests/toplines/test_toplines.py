"""Toplines against figures worked out by hand, and each way of showing them."""

from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import leastsurprise as ls

POLL = {
    "vote": ["A", "A", "B", None, "B", "A", "C"],
    "sex": ["F", "F", "F", "M", "M", None, "M"],
    "trust": [1.0, 2.0, np.nan, 9.0, 8.0, 10.0, 1.0],
    "w": [1.0, 2, 3, 4, 5, 6, 0],
}
SAMPLE = ls.Discrete(POLL, weights="w")
COLUMNS = [
    "question",
    "answer",
    "by",
    "group",
    "share",
    "base",
    "effective_base",
    "margin_of_error",
]


def cells(toplines):
    return {(row[1], row[3]): row[4:] for row in toplines.to_frame().rows()}


def test_shares_bases_and_margins():
    found = ls.toplines(SAMPLE, "vote", by="sex")
    assert found.to_frame().columns == COLUMNS
    assert {answer for answer, _ in cells(found)} == {"A", "B"}  # the row with C has no weight
    assert cells(found)["A", None][:3] == approx((9 / 17, 5, 17**2 / 75))
    assert cells(found)["A", "F"] == approx((0.5, 3, 36 / 14, 1.959964 * (0.25 * 14 / 36) ** 0.5))


def test_missing_answers_can_be_shown_or_refused():
    shown = cells(ls.toplines(SAMPLE, "vote", by="sex", missing="show"))
    assert shown["(missing)", "M"][:2] == approx((4 / 9, 2))
    assert shown["A", "(missing)"][:2] == approx((1, 1))
    with pytest.raises(ls.InputError, match="'vote' has 1 missing"):
        ls.toplines(SAMPLE, "vote", missing="error")


@pytest.mark.parametrize("design", [None, ls.Design()])
def test_a_subgroup_that_was_not_asked_has_no_share(design):
    sample = ls.Discrete({"q": ["x", "y", None, None], "g": list("aabb")})
    found = ls.toplines(sample, "q", by="g", design=design)
    assert cells(found)["x", "b"] == (None, 0, 0, None)
    assert "–" in str(found)


def test_value_labels_name_and_merge_codes_in_their_order():
    labels = {"trust": {1: "Much", 2: "Little", 8: "Unsure", 9: "Unsure"}}
    found = ls.toplines(ls.Discrete(POLL, "w", labels), "trust")
    assert found.crosstabs[0].answers == ("Much", "Little", "Unsure", "10")
    assert cells(found)["Unsure", None][0] == approx(0.5)


def test_truth_values_read_the_same_with_missing_answers():
    found = ls.toplines(
        ls.Discrete({"a": [True, False, None], "b": [True, False, True]}), ["a", "b"]
    )
    assert [crosstab.answers for crosstab in found.crosstabs] == [("False", "True")] * 2


def test_ordered_categories_keep_their_order_and_the_frames_kind():
    order = ["Low", "Mid", "High"]
    answers = ["High", "Low", "Mid"]
    for frame in (
        pd.DataFrame({"q": pd.Categorical(answers, order, ordered=True)}),
        pl.DataFrame({"q": pl.Series(answers, dtype=pl.Enum(order))}),
    ):
        found = ls.toplines(ls.Discrete(frame), "q").to_frame()
        assert type(found) is type(frame)
        assert list(found["answer"]) == order


def test_replicate_weights_give_the_margins():
    rng = np.random.default_rng(0)
    data = {"q": rng.choice(3, 60), "g": rng.choice(2, 60), "x": rng.normal(size=60)}
    sample = ls.Discrete(data)
    design, result = ls.replicate_weights(sample, seed=1).design, sample.update("mean(x) = 0")
    expected = ls.estimate(result, "P(q = 2 | g = 1)", design)
    found = cells(ls.toplines(result, "q", "g", design))["2", "1"]
    assert found[3] == approx(expected.interval[1] - expected.value)


def test_households_are_clusters_by_default():
    sample = ls.Discrete({"home": np.arange(40) // 4, "q": np.arange(40) // 4 % 2})
    result = sample.update("mean(home) = 4.6", constant_within="home")
    expected = ls.estimate(result, "P(q = 1)", ls.Design(clusters="home"))
    assert cells(ls.toplines(result, "q"))["1", None][3] == approx(
        expected.interval[1] - expected.value
    )


def test_the_printed_table():
    assert str(ls.toplines(SAMPLE, "vote", by="sex", small_base=3)).splitlines()[3:10] == [
        "vote",
        "                        Total      sex: F*       sex: M*",
        "  A               52.9% ±49.8  50.0% ±61.1    0.0%  ±0.0",
        "  B               47.1% ±49.8  50.0% ±61.1  100.0%  ±0.0",
        "  Base                      5            3             1",
        "  Effective base            4           3*            1*",
        "  Left out: 1 row with no answer.",
    ]


def test_many_subgroups_continue_in_further_tables():
    sample = ls.Discrete({"q": np.arange(60) % 2, "g": np.arange(60) // 3})
    found = ls.toplines(sample, "q", by="g")
    heads = [head for table in found.tables() for head in table.columns[1:]]
    assert heads == ["Total", *(f"g: {group}*" for group in range(20))]
    assert max(map(len, str(found).partition("Notes")[0].splitlines())) <= 100


def test_the_report_escapes_labels():
    sample = ls.Discrete({"q": ["<script>", "b"]})
    page = sample.report().with_tables(*ls.toplines(sample, "q").tables()).to_html()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_the_workbook_holds_numbers_and_marks_small_bases(tmp_path):
    found = ls.toplines(SAMPLE, "vote", by="sex", small_base=3)
    found.to_excel(tmp_path / "toplines.xlsx")
    book = openpyxl.load_workbook(tmp_path / "toplines.xlsx")
    sheet = book["Toplines"]
    assert [cell.value for cell in sheet[2]] == [None, "Total", "F", "M"]
    assert [cell.value for cell in sheet[4]] == ["A", approx(9 / 17), 0.5, 0]
    assert sheet["B4"].number_format == "0.0%"
    assert ["*" in sheet[cell].number_format for cell in ("B7", "C7")] == [False, True]
    assert book["Margins of error"]["C4"].value == approx(cells(found)["A", "F"][3])
    head, *rows = book["Data"].values
    assert list(head) == COLUMNS
    assert rows == [approx(row) for row in found.to_frame().rows()]


def test_labels_stay_text_in_the_workbook(tmp_path):
    labels = ["=1+1", "{=1+1}", "007", "https://example.org", "<r>a & b</r>", "@x", "-1"]
    sample = ls.Discrete({"=Q": labels, "{=G}": labels})
    ls.toplines(sample, "=Q", by="{=G}").to_excel(tmp_path / "toplines.xlsx")
    for sheet in openpyxl.load_workbook(tmp_path / "toplines.xlsx"):
        found = [cell for row in sheet.iter_rows() for cell in row]
        assert {cell.value for cell in found if cell.data_type == "s"} >= {*labels, "=Q", "{=G}"}
        assert not any(cell.data_type == "f" or cell.hyperlink for cell in found)


def test_bad_requests(tmp_path):
    with pytest.raises(ls.InputError, match="Did you mean 'vote'"):
        ls.toplines(SAMPLE, "votes")
    with pytest.raises(ls.InputError, match="at least one"):
        ls.toplines(SAMPLE, [])
    with pytest.raises(ls.InputError, match="1,000 different values"):
        ls.toplines(ls.Discrete(range(1000)), "x")
    with pytest.raises(ls.InputError, match="must end in"):
        ls.toplines(SAMPLE, "vote").to_excel(tmp_path / "toplines.csv")
    with pytest.raises(ls.InputError, match="Cannot write"):
        ls.toplines(SAMPLE, "vote").to_excel(tmp_path / "none" / "toplines.xlsx")


@pytest.mark.parametrize(
    "values, answers",
    [
        (["10+", "None", "2-9", "1"], ("1", "2-9", "10+", "None")),
        (np.float32([0.1, 2]), ("0.1", "2")),
        (
            pl.Series([datetime(2024, 1, 1), datetime(2024, 1, 1, 9)]),
            ("2024-01-01", "2024-01-01 09:00:00"),
        ),
        (pd.Series(pd.Categorical(["a", "A", "1"], ["a", "A", "1"])), ("a", "A", "1")),
        (pl.Series(["1", "No"], dtype=pl.Enum(["No", "1"])), ("No", "1")),
    ],
)
def test_answers_read_as_they_were_typed_and_in_their_order(values, answers):
    assert ls.toplines(ls.Discrete({"q": values}), "q").crosstabs[0].answers == answers


def test_a_subgroup_within_one_cluster_has_no_margin():
    sample = ls.Discrete(
        {"town": np.arange(30) // 10, "q": np.arange(30) % 4 == 0, "g": [0] * 10 + [1] * 20}
    )
    found = cells(ls.toplines(sample, "q", "g", ls.Design(clusters="town")))
    assert found["True", "0"][3] is None and found["True", "1"][3] > 0


@pytest.mark.parametrize("design", [ls.Design(), ls.Design(clusters="town")])
def test_many_subgroups_agree_with_estimate(design):
    rng, sizes = np.random.default_rng(0), {"q": 3, "a": 40, "b": 40, "c": 2, "town": 200}
    data = {name: rng.choice(size, 3000).astype(float) for name, size in sizes.items()}
    data["q"][::7], data["c"][::5] = np.nan, np.nan
    result = ls.rake(data, {"a": dict.fromkeys(range(40), 1 / 40)})
    rows = ls.toplines(result, "q", ["a", "b", "c"], design).to_frame().rows()
    for _, answer, by, group, share, _, _, margin in [*rows[1::20], rows[-1]]:
        found = ls.estimate(result, f"P(q = {answer} | {by} = {group})", design, missing="ignore")
        assert (share, margin) == approx((found.value, found.interval[1] - found.value))


@pytest.mark.parametrize("rows", [10_000, 20_000, 30_000, 40_000])
def test_redundant_margins_give_the_errors_of_post_stratification(rows):
    a, b, q = np.random.default_rng(1).integers(0, [[4], [5], [2]], (3, rows))
    joint = {(i, j): 0.05 for i in range(4) for j in range(5)}
    targets = {"a": dict.fromkeys(range(4), 0.25), "b": dict.fromkeys(range(5), 0.2)}
    result = ls.rake({"a": a, "b": b, "q": q}, targets | {("a", "b"): joint})
    cell = 5 * a + b
    residuals = result.probabilities * (q - (np.bincount(cell, q) / np.bincount(cell))[cell])
    found = cells(ls.toplines(result, "q", design=ls.Design(degrees_of_freedom=np.inf)))
    assert found["1", None][3] == approx(1.959964 * np.sqrt(rows * residuals.var(ddof=1)))
