import datetime
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from report.summaries import die, fact, labelled, margin

from leastsurprise.report.report import Report
from leastsurprise.report.summary import Summary, Table


def cells(summary, start):
    """Return the words after `start` on the one line that begins with it."""
    lines = [line.strip() for line in str(Report(summary)).splitlines()]
    (line,) = [line for line in lines if line.startswith(start + " ")]
    return line.removeprefix(start).split()


def test_the_die_shows_its_facts_figures_and_formula():
    assert cells(die(), "mean(x) = 4") == ["3.5", "4", "4", "0.174629"]
    assert cells(die(), "KL divergence") == ["0.0432532"]
    assert cells(die(), "Entropy") == ["1.74851"]
    assert cells(die(), "Effective sample size") == ["5.519"]
    assert cells(die(), "Design effect") == ["1.087"]
    assert cells(die(), "Weights") == ["0.6184", "to", "1.481"]
    assert cells(die(), "6") == ["0.166667", "0.246782"]
    assert "q(x) ∝ exp(0.174629·x)" in repr(Report(die()))


@pytest.mark.parametrize(
    ("record", "marked"),
    [
        (fact(multiplier=0.0), True),
        (fact(multiplier=1e-15), True),
        (fact(multiplier=1e-15, spread=1e14), False),
        (fact(multiplier=-math.inf), False),
        (fact(multiplier=math.nan), False),
        (fact(multiplier=0.0, spread=math.nan, kind="likelihood"), True),
    ],
)
def test_a_fact_without_effect_is_marked_in_any_units(record, marked):
    report = Report(Summary("t", (record,)))
    assert ("no effect" in str(report)) is marked
    assert ("no effect" in report.to_html()) is marked
    assert report.to_dict()["facts"][0]["no_effect"] is marked


def test_a_level_has_no_effect_only_if_its_whole_margin_has_none():
    moved = margin("a", {"x": (50, 0.5), "y": (25, 0.4), "z": (25, 0.1)})
    still = margin("b", {"x": (50, 0.5), "y": (50, 0.5)})
    facts = Report(Summary("t", moved + still)).to_dict()["facts"]
    assert [each["no_effect"] for each in facts] == [False, False, False, True, True]


def test_a_small_change_at_a_large_offset_shows_and_rounding_does_not():
    facts = fact("far", 1e9 + 0.25, 1e9 + 0.5), fact("nil", 1.0, 3e-17)
    assert cells(Summary("t", facts), "far")[:2] == ["1,000,000,000.25", "1,000,000,000.5"]
    assert cells(Summary("t", facts), "nil")[:3] == ["1", "0", "0"]


def test_thousands_of_levels_print_the_most_moved_and_keep_all_as_data():
    levels = {f"zip {i}": (100, 0.9 / 4999) for i in range(5000)} | {"zip 4321": (100, 0.1)}
    report = Report(Summary("t", margin("zip", levels)))
    assert len(str(report).splitlines()) < 80
    assert "zip 4321" in str(report)
    assert "60 of 5,000 levels" in str(report)
    assert len(report.to_dict()["facts"]) == 5000


@pytest.mark.parametrize("character", ["\x1b", "\r", "\x07", "\x9b", "\u202e", "\ud800"])
def test_control_characters_never_reach_the_terminal(character):
    text = str(Report(labelled(f"a{character}[31m[/red]")))
    assert character not in text
    assert ascii(character)[1:-1] + "[31m[/red]" in text


def test_wide_characters_and_accents_keep_columns_in_line():
    table = Table("T", ("name", "n"), (("東京", 1), ("cafe\u0301", 22)))
    lines = str(Report(Summary("t", tables=(table,)))).splitlines()
    assert lines[-3:] == ["  name   n", "  東京   1", "  cafe\u0301  22"]


def test_the_dict_is_strict_json_whatever_the_levels_are():
    levels = [np.int64(3), datetime.date(2020, 1, 2), ("F", np.float32(1.5)), math.nan, np.True_]
    facts = margin("m", dict.fromkeys(levels, (10, 0.2)))
    summary = Summary(
        "t",
        (*facts, fact(multiplier=-math.inf)),
        figures={"log_evidence": np.float64(-2)},
        stats={"mean(x)": math.inf},
    )
    found = json.loads(json.dumps(Report(summary).to_dict(), allow_nan=False))
    assert [each["level"] for each in found["facts"][:5]] == [3, "2020-01-02", ["F", 1.5], None, 1]
    assert found["facts"][-1]["multiplier"] is None
    assert (found["kl"], found["ess"], found["stats"]) == (None, None, {"mean(x)": None})
    assert found["log_evidence"] == -2


def test_additions_make_a_new_report():
    plain = Report(die())
    fuller = (
        plain.with_stats({"mean(y)": 10.0}, {"mean(y)": (0.5, 9.02, 10.98)})
        .with_stats({"sd(y)": 2.0})
        .with_tables(Table("More", ("a", "b"), (("cell", None),), "A caption."))
        .with_notes("A note.")
        .with_title("Wave 3")
    )
    assert cells(fuller.summary, "mean(y)") == ["10", "0.5", "9.02", "to", "10.98"]
    assert fuller.to_dict()["errors"] == {"mean(y)": {"se": 0.5, "interval": [9.02, 10.98]}}
    assert fuller.with_stats({"mean(y)": 3.0}).to_dict()["errors"] == {}
    for words in "sd(y)", "cell", "A caption.", "A note.", "Wave 3":
        assert words in str(fuller)
        assert words in fuller.to_html()
        assert words not in str(plain)


def test_text_needs_no_heavy_library_and_the_page_only_its_templates():
    script = """
import sys
from leastsurprise.report.report import Report, Summary
heavy = {"jinja2", "matplotlib", "polars", "rich", "scipy"}
report = Report(Summary("t"))
str(report), report.to_dict()
print(heavy & set(sys.modules))
report.to_html()
print(heavy & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["set()", "{'jinja2'}"]
