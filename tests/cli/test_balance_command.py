from pathlib import Path

import polars as pl
import pytest
from pytest import approx

STUDY = """arm,home town,age,pay (€)
drug,a,30,9
drug,b,30,5
none,a,30,6
none,b,30,3
none,b,30,5
none,b,12,
"""
BALANCE = "balance", "study.csv", "--treatment", "arm = 'drug'", "--covariates", "home town"
ADULTS = "--where", "age >= 18"


@pytest.fixture(autouse=True)
def study(run):
    Path("study.csv").write_text(STUDY, encoding="utf-8")


def test_the_controls_are_made_like_the_treated(run):
    files = "-o", "out.csv", "--report", "report.html", "--plot", "love.svg"
    report = run(*BALANCE, *ADULTS, "--outcome", "pay (€)", *files, "--json").json
    assert pl.read_csv("out.csv")["weight"].to_list() == [*map(approx, [1, 1, 1, 0.5, 0.5]), None]
    assert report["stats"] == approx({"ATT on pay (€) (difference)": 7 - 5})
    assert report["errors"].keys() == report["stats"].keys()
    assert "home town" in Path("report.html").read_text(encoding="utf-8")
    assert "<svg" in Path("love.svg").read_text(encoding="utf-8")


def test_another_estimand_and_scale_from_a_file_of_options(run):
    Path("o.toml").write_text(
        'treatment = "arm = \'drug\'"\ncovariates = ["home town"]\nestimand = "atc"\n'
        'outcome = ["`pay (€)` / 10"]\nscale = "ratio"',
        encoding="utf-8",
    )
    report = run("balance", "study.csv", *ADULTS, "--options", "o.toml", "--json").json
    assert list(report["stats"].values()) == approx([(9 + 2 * 5) / (6 + 3 + 5)])


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["age", "--estimand", "ATC"], 1, "age"),
        (["agee"], 2, "'age'"),
        (["--outcome", "pay (€)"], 2, "row 7"),
        (["--scale", "odds"], 2, "needs --outcome"),
    ],
)
def test_failures_have_a_status_and_a_cause(run, arguments, status, cause):
    outcome = run(*BALANCE, *arguments, "-o", "out.csv")
    assert (outcome.status, Path("out.csv").exists()) == (status, False)
    assert cause in outcome.err
