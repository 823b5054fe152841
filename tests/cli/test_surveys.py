"""Designs, groups, subsets and reference samples."""

from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
from pytest import approx

import leastsurprise as ls

SCHOOLS = "update", "schools.csv", "--weights", "pw", "--stat", "mean(api00)", "--json"
CLUSTERS = "--clusters", "dnum", "--fpc", "fpc"
HALVES = "P(sex = 'F') = 0.5"


def weights(name="out.csv"):
    return pl.read_csv(name)["weight"].to_list()


def standard_error(outcome):
    return outcome.json["errors"]["mean(api00)"]["se"]


@pytest.mark.parametrize("fpc", ["fpc", 757])
def test_the_standard_error_is_that_of_r_survey(run, fpc):
    assert standard_error(run(*SCHOOLS, "--clusters", "dnum", "--fpc", fpc)) == approx(23.542, 1e-4)
    assert run(*SCHOOLS).json["errors"] == {}


def test_strata_and_the_level_follow_the_textbook_formula(run):
    Path("in.csv").write_text("h,y\na,1\na,3\nb,10\nb,16\n")
    command = "update", "in.csv", "--strata", "h", "--level", 0.9, "--stat", "total(y)", "--json"
    errors = run(*command).json["errors"]["total(y)"]
    assert errors["se"] == approx(40**0.5)
    assert errors["interval"][1] == approx(30 + 2.919986 * 40**0.5)


@pytest.mark.parametrize("method", [["--method", "jackknife"], ["--replicates", 20]])
def test_exported_replicates_give_the_errors_that_are_shown(run, method):
    fact, export = "mean(api99) = 620", ("--export-replicates", "-o", "out.csv")
    first = run(*SCHOOLS, fact, *CLUSTERS, *method, *export)
    ((_, last, scale),) = first.json["tables"][-1]["rows"]
    rows = pl.read_csv("out.csv")
    assert rows.columns[-1] == last
    assert np.average(rows["api99"], weights=rows[last]) == approx(620)
    supplied = "--replicate-weights", r"weight_\d+", "--replicate-scale", scale
    again = run("update", "out.csv", "--weights", "weight", *supplied, *SCHOOLS[4:])
    assert standard_error(again) == approx(standard_error(first))


def test_each_wave_is_weighted_by_itself(run):
    Path("in.csv").write_text("wave,sex\n1,F\n1,M\n2,F\n2,M\n2,M\n2,M\n")
    run("update", "in.csv", HALVES, "--separately", "wave", "-o", "out.csv")
    assert weights() == approx([1, 1, 2, 2 / 3, 2 / 3, 2 / 3])


def test_households_whose_ids_are_equal_as_numbers_stay_apart(run):
    Path("in.csv").write_text("home,sex\n1.1,F\n1.1,M\n1.10,M\n1.2,F\n1.3,F\n")
    run("update", "in.csv", HALVES, "--constant-within", "home", "-o", "out.csv")
    first, second, man, *women = weights()
    assert first == second
    assert man == approx(sum(women)) and man > first


def test_rows_outside_where_keep_their_cells_and_get_no_weight(run):
    Path("in.csv").write_text("age,pay\n17,not asked\n\n20,1\n999,2\n40,3\n")
    command = "update", "in.csv", "--na", "age=999", "--where", "age >= 18", "-o", "out.csv"
    report = run(*command, "mean(pay) = 2.5", "--json").json
    rows = pl.read_csv("out.csv")
    assert rows["pay"].to_list() == ["not asked", "1", "2", "3"]
    assert weights() == [None, approx(0.5), None, approx(1.5)]
    assert any("2 of 4 rows" in note and "1 for which" in note for note in report["notes"])


def test_errors_under_where_name_the_files_own_rows(run):
    Path("in.csv").write_text("age,pay\n17,\n\n20,1\n40,\n")
    assert "row 5 of column" in run("update", "in.csv", "mean(pay) = 1", "--where", "age > 17").err


@pytest.fixture
def samples(run):
    Path("in.csv").write_text("sex,town,age\nF,a,20\nF,b,30\nM,a,40\nM,b,50\nM,b,70\n")
    Path("ref.csv").write_text("Sex;town;w8\nF;a;1\nF;b;2\nM;a;3\nM;b;4\n;b;10\n")
    return "update", "in.csv", "--like", "ref.csv", "-o", "out.csv", "--json"


def test_like_takes_the_columns_in_common(run, samples):
    stats = "--stat", "P(sex = 'F')", "--stat", "P(town = 'a')"
    assert list(run(*samples, *stats).json["stats"].values()) == approx([0.5, 0.4])


@pytest.mark.parametrize("stream", ["never", "always"])
def test_like_takes_joint_margins_under_the_references_weights(run, samples, stream):
    run(*samples, "--like-columns", "sex*town", "--like-weights", "w8", "--stream", stream)
    assert weights() == approx([0.5, 1, 1.5, 1, 1])


def test_like_takes_statistics_and_the_codes_for_no_answer(run, samples):
    Path("ref.csv").write_text("age\n30\n999\n41\n")
    chosen = "--like-columns", "mean(age)", "--na", "age=999", "--stat", "mean(age)"
    assert run(*samples, *chosen).json["stats"] == approx({"mean(age)": 35.5})


@pytest.mark.parametrize("cells", ["F\nM", "2\n1"])
def test_a_labelled_reference_matches_labels_or_bare_codes(run, cells):
    labels = {"sex": {1: "M", 2: "F"}}
    pyreadstat.write_sav(pl.DataFrame({"sex": [1, 2, 2, 2]}), "r.sav", variable_value_labels=labels)
    Path("in.csv").write_text(f"sex\n{cells}\n")
    run("update", "in.csv", "--like", "r.sav", "-o", "out.csv")
    assert weights() == approx([1.5, 0.5])


@pytest.mark.parametrize(
    "reference, arguments, cause",
    [
        ("sex,final_weight\nF,1\nM,2\n", [], "--like-weights final_weight"),
        ("age\n" + "\n".join(map(str, range(99))), [], "--like-columns"),
        ("sex\nF\nMale\n", [], "same levels in the data as in ref.csv"),
        ("sex,w\nF,1\nM,?\n", ["--like-weights", "w"], "missing with --na,"),
        ("gender\nF\n", [], "has none of them"),
        ("sex\nF\nM\n", ["--like-columns", "town"], "ref.csv: There is no column named 'town'"),
        ("sex;w\nF;1.200\nM;800\n", ["--like-weights", "w"], "--like-decimal"),
    ],
)
def test_a_doubtful_reference_is_refused(run, samples, reference, arguments, cause):
    Path("ref.csv").write_text(reference)
    outcome = run(*samples, *arguments)
    assert outcome.status == 2 and cause in outcome.err


def test_a_files_own_flags_can_be_kept_with_the_options(run, samples):
    Path("ref.csv").write_text("sex;w\nF;1.200\nM;800\n")
    Path("o.toml").write_text('like-weights = "w"\nlike-decimal = ","\nstat = "P(sex = \'F\')"')
    assert run(*samples, "--options", "o.toml").json["stats"] == approx({"P(sex = 'F')": 0.6})


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--by", "stype"], "--by needs --toplines"),
        (["--export-replicates"], "needs -o"),
        (["--replicates", 50], "needs --method bootstrap"),
        (["--like-sheet", "A"], "--like-sheet needs --like"),
        (["--where", "api00 > 5000"], "No row"),
        (["--where", "api00"], "not true or false"),
        (["--strata", "snum"], "one"),
        (["--toplines", "stype", "--workbook", "a.xlsx", "-o", "a.xlsx"], "both name"),
        (["--toplines", "stype", "--stream", "always"], "--toplines needs all rows"),
    ],
)
def test_options_that_cannot_work_are_refused(run, arguments, cause):
    outcome = run(*SCHOOLS, *arguments)
    assert outcome.status == 2 and cause in outcome.err


def test_toplines_under_a_design_have_its_errors(run):
    found = run(*SCHOOLS, *CLUSTERS, "--toplines", "awards").json["toplines"][-1]
    sample = ls.Discrete(pl.read_csv("schools.csv"), "pw")
    expected = ls.estimate(sample, "P(awards = 'Yes')", ls.Design(clusters="dnum", fpc="fpc"))
    assert found["share"] + found["margin_of_error"] == approx(expected.interval[1])


def test_toplines_spell_answers_as_the_file_does(run, tmp_path):
    (tmp_path / "codes.csv").write_text("q,cut\n007,5%\n010,5%\n007,10%\n010,10%\n")
    rows = run("update", "codes.csv", "mean(q) = 9", "--toplines", "q", "--by", "cut", "--json")
    totals = {row["answer"]: row["share"] for row in rows.json["toplines"] if not row["by"]}
    assert totals == approx({"007": 1 / 3, "010": 2 / 3})
    assert {row["group"] for row in rows.json["toplines"]} == {None, "5%", "10%"}
