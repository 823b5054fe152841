import numpy as np
import pytest
from report.summaries import fact, margin, weights

from leastsurprise.report.report import Report
from leastsurprise.report.summary import Summary

EVEN = weights(np.ones(1000))


def warnings(facts=(), spread=EVEN):
    return Report(Summary("t", facts, weights=spread)).warnings


def test_an_ordinary_poll_gets_no_warning():
    spread = weights(np.random.default_rng(0).lognormal(0, 0.6, 1000), at_bounds=50)
    facts = margin("sex", {"F": (600, 0.51), "M": (395, 0.48), "X": (5, 0.01)})
    assert warnings((*facts, fact(rows=400)), spread) == ()


@pytest.mark.parametrize(
    ("spread", "words"),
    [
        (weights(np.ones(12)), "the 12 rows carry about as much information as 12 "),
        (weights([1] * 200 + [0] * 800), "the 1,000 rows carry about as much information as 200 "),
        (weights([33] * 10 + [1] * 990), "The heaviest 1% of rows hold 25% of the weight"),
        (weights([49] + [1] * 49), "The heaviest row holds 50% of the weight"),
        (weights(np.ones(1000), at_bounds=300), "30% of the rows (300) sit at a weight bound"),
    ],
)
def test_uneven_weights_are_put_in_words_everywhere(spread, words):
    report = Report(Summary("t", weights=spread))
    assert words in str(report)
    assert words in report.to_html()
    assert any(words in warning for warning in report.to_dict()["warnings"])


def test_outcomes_are_not_a_sample():
    spread = weights([100, 1, 1, 1], at_bounds=3, outcomes=True)
    summary = Summary("t", margin("x", {1: (1, 0.97), 2: (3, 0.03)}), weights=spread)
    assert Report(summary).warnings == ()
    assert Report(Summary("t", weights=spread, warnings=("Own.",))).warnings == ("Own.",)


def test_a_thin_level_is_merged_with_the_neighbour_that_has_rows_to_spare():
    ages = {"18..24": (200, 0.3), "25..29": (4, 0.1), "30..64": (600, 0.4), "65..": (196, 0.2)}
    (warning,) = warnings(margin("age", ages))
    assert "age: 25..29 has only 4 rows (0.4% of the sample) to stand for 10.0%" in warning
    assert '"25..29;30..64"' in warning


def test_merging_goes_on_until_the_level_is_thin_no_longer():
    levels = {"a": (2, 0.1), "b": (3, 0.1), "c": (500, 0.4), "d": (495, 0.4)}
    assert '"a;b;c"' in warnings(margin("m", levels))[0]


def test_no_merge_is_offered_that_cannot_be_written_or_leaves_one_level():
    joint = {("F", "old"): (3, 0.2), ("F", "young"): (500, 0.4), ("M", "old"): (497, 0.4)}
    assert "a margin of its own" in warnings(margin("sex × age", joint))[0]
    assert "dropping this margin" in warnings(margin("m", {"a": (3, 0.5), "b": (997, 0.5)}))[0]


def test_each_group_is_judged_against_its_own_rows():
    small = margin("m", {"a": (10, 0.5), "b": (10, 0.5)}, group="small")
    large = margin("m", {"a": (10, 0.5), "b": (970, 0.5)}, group="large")
    (warning,) = warnings(small + large)
    assert warning.startswith("m: a [large] has only 10 rows")


def test_a_fact_on_a_handful_of_rows_is_named_if_it_moves_them():
    rare = {"rows": 3, "spread": 0.055}
    (warning,) = warnings((fact("P(rare) = 0.1", 0.003, 0.1, 3.6, **rare),))
    assert warning.startswith("P(rare) = 0.1 rests on only 3 rows")
    assert warnings((fact("P(rare) <= 0.1", 0.003, 0.003, 0.0, **rare),)) == ()
    assert warnings((fact("P(rare) = 0.004", 0.003, 0.004, 0.3, **rare),)) == ()


def test_many_thin_levels_are_counted_rather_than_listed():
    levels = dict.fromkeys(range(40), (1, 0.02)) | {"rest": (960, 0.2)}
    found = warnings(margin("m", levels))
    assert len(found) == 6
    assert "35 more targets" in found[-1]
