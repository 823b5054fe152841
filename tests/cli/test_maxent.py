import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

# The die with mean 4 has q(x) ∝ r^x, where 2r⁵ + r⁴ − r² − 2r − 3 = 0.
R = max(root.real for root in np.roots([2, 1, 0, -1, -2, -3]))
DIE = R ** np.arange(6) / np.sum(R ** np.arange(6))


def test_the_die_as_json_and_as_a_table(run):
    report = run(
        "maxent", "1..6", "mean(x) = 4", "--stat", "P(x = 6)", "--json", "-o", "die.csv"
    ).json
    assert report["kl"] == approx(DIE @ np.log(6 * DIE), abs=1e-9)
    assert report["stats"] == approx({"P(x = 6)": DIE[-1]})
    table = pl.read_csv("die.csv")
    assert table["x"].to_list() == [1, 2, 3, 4, 5, 6]
    assert table["probability"].to_list() == approx(DIE)


@pytest.mark.parametrize(
    "values, fact, stat, value",
    [
        ("-6..-1", "mean(x) = -3", "P(x = -1)", DIE[-1]),
        ("0, 2.5", "mean(x) = 2", "P(x = 0)", 0.2),
        ("red,green,blue", "P(x = 'red') = 50%", "P(x = 'blue')", 0.25),
        ("1..6", "-mean(x) = -4", "P(x = 1)", DIE[0]),
    ],
)
def test_ways_to_name_the_values(run, values, fact, stat, value):
    report = run("maxent", "--json", "--stat", stat, "--", values, fact).json
    assert report["stats"][stat] == approx(value)


def test_a_negative_range_is_no_option(run):
    assert run("maxent", "-1..1", "--json").json["entropy"] == approx(math.log(3))


def test_facts_on_both_sides_of_an_option_and_in_a_file(run):
    Path("facts.txt").write_text("# ones\nP(x = 1) = 0.1\n")
    facts = "P(x = 2) = 0.2", "--facts", "facts.txt", "P(x = 3) = 0.3"
    report = run("maxent", "1..4", *facts, "--stat", "P(x = 4)", "--json").json
    assert report["stats"]["P(x = 4)"] == approx(0.4)


def test_a_measurement(run):
    fact = "mean(x) ~ normal(0.9, 0.1)"
    report = run("maxent", "0..1", fact, "--prior-strength", 10, "--stat", "mean(x)", "--json").json
    p = report["stats"]["mean(x)"]
    assert 10 * math.log(p / (1 - p)) == approx((0.9 - p) / 0.1**2)  # the objective's slope is 0


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["1..6", "mean(x) = 7"], 1, "mean(x) = 7"),
        (["1..6", "mean(x = 4"], 2, "mean(x = 4"),
        (["1..99999999999"], 2, "10,000,000"),
        (["1..6", "mean(x) ~ normal(4, 1)"], 2, "--prior-strength"),
        (["6..1"], 2, "Write 1..6"),
        (["1,2,...,6"], 2, "1..6"),
        (["mean(x) = 4"], 2, "values of x"),
        (["1,1.0"], 2, "listed 2 times"),
        (["1,inf"], 2, "finite"),
        (["1..6", "--jsno"], 2, "--jsno"),
        (["1..6", "--plot", "die.bmp"], 2, ".png"),
        ([], 2, "values"),
    ],
)
def test_failures_have_a_status_and_a_cause(run, arguments, status, cause):
    outcome = run("maxent", *arguments)
    assert (outcome.status, outcome.out) == (status, "")
    assert cause in outcome.err


def test_a_process_prints_in_any_locale_and_loads_nothing_heavy():
    code = (
        "import sys; from leastsurprise.cli import main; main();"
        "assert not {'polars', 'rich', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [sys.executable, "-c", code, "maxent", "1..6", "mean(x) = 4"],
        capture_output=True,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    assert b"0.174629" in done.stdout
