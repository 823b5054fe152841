from pathlib import Path

import openpyxl
import polars as pl
import pyreadstat
import pytest
from pytest import approx

import leastsurprise as ls

FROM_R = pl.read_csv(Path(__file__).parents[1] / "data" / "schools_weights_from_r.csv")
API99 = "total(api99) = 3914069"
SCHOOLS = "update", "schools.csv", API99, "--margins", "school_margins.csv", "--weights", "pw"
LONG = "variable,level,target\n"


def weights(name="out.csv", column="weight"):
    return pl.read_csv(name)[column].to_list()


def folder():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_the_schools_get_the_weights_from_r_and_every_output(run):
    files = "-o", "out.csv", "--report", "report.html", "--plot", "plot.svg"
    report = run(*SCHOOLS, *files, "--stat", "mean(api00)", "--json").json
    assert weights() == approx(FROM_R["clus_continuous"].to_list(), rel=1e-6)
    assert report["stats"]["mean(api00)"] == approx(663.99556, abs=1e-5)
    assert "mean(api00)" in Path("report.html").read_text(encoding="utf-8")
    assert "<svg" in Path("plot.svg").read_text(encoding="utf-8")


def test_options_come_from_a_file_and_the_command_line_wins(run):
    Path("week.toml").write_text(
        f'fact = ["{API99}"]\nmargins = ["school_margins.csv"]\nweights = "fpc"\n'
        'ratio-bounds = [0.6, 1.7]\noutput = "other.csv"\n'
        '[update]\nweights = "pw"\n[balance]\ntreatment = "awards"\n',
        encoding="utf-8-sig",
    )
    assert run("update", "schools.csv", "--options", "week.toml", "-o", "out.csv").status == 0
    assert weights() == approx(FROM_R["clus_bounded"].to_list(), rel=1e-6)
    assert not Path("other.csv").exists()


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--cap", 1.5], [0.3, 1.2, 1.5]),
        (["--ratio-bounds", 0, 1.5], [0.3, 1.2, 1.5]),
        (["--population", 30, "--weight-bounds", 5, "inf"], [5, 8, 17]),
    ],
)
def test_bounds_and_population(run, options, expected):
    Path("in.csv").write_text("x\n0\n1\n2\n")
    assert run("update", "in.csv", "mean(x) = 1.4", *options, "-o", "out.csv").status == 0
    assert weights() == approx(expected)


def test_missing_codes_pass_through_but_do_not_count(run):
    Path("in.csv").write_text("id,age\n007,20.0\n008,999\n009,60\n")
    command = "update", "in.csv", "mean(age) = 50", "--na", "age=999", "-o", "out.csv"
    assert "row 3 of column 'age'" in run(*command).err
    assert run(*command, "--missing", "ignore").status == 0
    assert weights()[2] / weights()[0] == approx(3)
    rows = [line.rsplit(",", 1)[0] for line in Path("out.csv").read_text().splitlines()]
    assert rows == ["id,age", "007,20.0", "008,999", "009,60"]


def test_a_dirty_cell_is_located_and_can_be_skipped(run):
    Path("in.csv").write_text("Survey\n\nid,age\n,years\n1,20\n2,60\n")
    outcome = run("update", "in.csv", "mean(age) = 50")
    assert outcome.status == 2
    assert "row 4 of column 'age' holds 'years'" in outcome.err and "--skip-rows" in outcome.err
    run("update", "in.csv", "mean(age) = 50", "--skip-rows", 4, "-o", "out.csv")
    assert weights() == approx([0.5, 1.5])


def test_each_file_has_its_own_flags(run):
    Path("in.csv").write_text("g\na\nb\n")
    Path("m.csv").write_text("variable;level;target\ng;a;1.200\ng;b;800\n")
    command = "update", "in.csv", "--margins", "m.csv", "-o", "out.csv"
    assert "--margins-decimal" in run(*command).err
    run(*command, "--margins-decimal", ",")
    assert weights() == approx([1200, 800])


def test_one_column_under_two_conditions(run):
    Path("in.csv").write_text("wave,g\n1,a\n1,b\n2,a\n2,b\n")
    rows = "g,a,80%,wave = 1\n,b,20%,\ng,a,50%,wave = 2\n,b,50%,\n"
    Path("m.csv").write_text("variable,level,target,given\n" + rows)
    run("update", "in.csv", "--margins", "m.csv", "-o", "out.csv")
    first, second, third, fourth = weights()
    assert (first / second, third / fourth) == approx((4, 1))


@pytest.mark.parametrize("levels", [("Male", "Female"), (1, 2)])
def test_spss_levels_match_a_sheet_by_label_or_code(run, levels):
    labels = {"sex": {1: "Male", 2: "Female"}}
    pyreadstat.write_sav(pl.DataFrame({"sex": [1, 2, 2]}), "in.sav", variable_value_labels=labels)
    book = openpyxl.Workbook()
    for sheet, counts in (book.active, (1, 1)), (book.create_sheet("2024"), (40, 60)):
        for row in [("variable", "level", "target"), *zip(["sex"] * 2, levels, counts)]:
            sheet.append(row)
    book.save("m.xlsx")
    command = "update", "in.sav", "--margins", "m.xlsx", "--population", 10, "-o", "out.sav"
    assert run(*command, "--sheet", "2024").status == 0
    cells, meta = pyreadstat.read_sav("out.sav", output_format="polars")
    assert cells["weight"].to_list() == approx([4, 3, 3])
    assert meta.variable_value_labels == labels


def test_a_file_can_be_weighted_in_place_and_again(run):
    assert run(*SCHOOLS, "-o", "schools.csv").status == 0
    assert "--weight-column" in run(*SCHOOLS, "-o", "schools.csv").err
    assert run(*SCHOOLS, "-o", "schools.csv", "--weight-column", "again").status == 0
    assert weights("schools.csv", "again") == weights("schools.csv")


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["mean(api00) = 5000"], 1, "api00"),
        (["mean(apy00) = 600"], 2, "api00"),
        (["--stat", "mean(nope)"], 2, "nope"),
        (["--plot", "plot.png", "--plot-variable", "nope"], 2, "nope"),
        (["--plot", "nowhere/plot.png"], 2, "no folder"),
        (["--facts", "facts.svg", "--plot", "facts.svg"], 2, "overwrite an input"),
        (["--facts", "absent.txt"], 2, "absent.txt"),
        (["--options", "facts.svg"], 2, "facts.svg"),
        (["--options", "typo.toml"], 2, "wieghts"),
        (["--facts", "facts.svg", "typo.toml"], 2, "typo.toml is a file"),
        (["--na", "999"], 2, "COLUMN=VALUE"),
        (["--sheet", "A"], 2, "no workbook"),
        (["--cap", "high"], 2, "--cap"),
    ],
)
def test_a_failure_changes_no_file(run, arguments, status, cause):
    Path("out.csv").write_text("keep me")
    Path("facts.svg").write_text("mean(api00) = 660")
    Path("typo.toml").write_text("wieghts = 'pw'")
    before = folder()
    outcome = run(*SCHOOLS, *arguments, "-o", "out.csv", "--report", "report.html", "--json")
    assert (outcome.status, outcome.out, folder()) == (status, "", before)
    assert cause in outcome.err


def test_labels_cannot_drive_the_terminal(run):
    Path("in.csv").write_text("g\n\x1b[31m[/red]\nb\n")
    Path("m.csv").write_text(LONG + "g,\x1b[31m[/red],0.6\ng,b,0.4\n")
    shown = run("update", "in.csv", "--margins", "m.csv").out
    refused = run("update", "in.csv", "P(g = '\x1b[31m[/red]') = 2 2").err
    for text in shown, refused:
        assert "[/red]" in text and "\x1b" not in text


@pytest.mark.parametrize("middle", ["mid.csv", "mid.xlsx", "mid.parquet"])
def test_a_name_that_polars_takes_for_a_pattern(run, middle):
    Path("in.csv").write_text("^a.*$,ab\nx,1\ny,2\n")
    assert run("update", "in.csv", "mean(ab) = 1.5", "-o", middle).status == 0
    run("update", middle, "P(`^a.*$` = 'x') = 0.3", "--weight-column", "w", "-o", "out.csv")
    assert ls.read(middle).columns == ["^a.*$", "ab", "weight"]
    assert weights(column="w") == approx([0.6, 1.4])
