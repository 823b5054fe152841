"""Margins as a census prints them: bands, merged levels, kept levels and conditions."""

import polars as pl
import pytest
from pytest import approx

import leastsurprise as ls

POLL = pl.DataFrame(
    {
        "age": [17, 25, 29, 30, 44, 64, 65, 80],
        "sex": ["F", "M", "F", "M", "F", "M", "Refused", "F"],
        "school": ["HS", "BA", "HS;GED", "BA", "HS", "GED", "BA", "GED"],
        "vote": [None, "A", "B", "A", None, "B", "A", "A"],
        "voted": ["No", "Yes", "Yes", "Yes", "No", "Yes", "Yes", "Yes"],
    }
)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float32, pl.String])
@pytest.mark.parametrize("copies", [1, 200])
def test_bands_include_their_ends(dtype, copies):
    frame = pl.concat([POLL.cast({"age": dtype})] * copies)
    fit = ls.rake(frame, {"age": {"..17": 10, "18..29": 20, "30..64": 30, "65..": 40}})
    assert fit.probabilities[:8] * copies == approx([0.1] * 6 + [0.2] * 2)


def test_bands_can_be_merged_and_crossed():
    cells = {
        ("..29;65..", "No"): 10,
        ("..29;65..", "Yes"): 40,
        ("30..64", "No"): 20,
        ("30..64", "Yes"): 30,
    }
    fit = ls.rake(POLL, {("age", "voted"): cells})
    assert fit.probabilities == approx([0.1, 0.1, 0.1, 0.15, 0.2, 0.15, 0.1, 0.1])


def test_a_label_in_the_data_wins_over_a_merger():
    fit = ls.rake(POLL, {"school": {"HS;GED": 0.3, "HS; ged;BA": 0.7}})
    assert fit.probabilities == approx([0.1, 0.1, 0.3, 0.1, 0.1, 0.1, 0.1, 0.1])


def test_a_kept_level_holds_its_share():
    fit = ls.rake(
        POLL, {"sex": {"F": 40, "M": 60, "Refused": "keep"}, "voted": {"Yes": 70, "No": 30}}
    )
    assert fit.stat("P(sex = 'Refused')") == approx(1 / 8)
    assert fit.stat("P(sex = 'F')") == approx(0.4 * 7 / 8)


def test_missing_values_can_be_a_level():
    fit = ls.rake(POLL, {"vote": {"A": 0.5, "B": 0.5, None: "keep"}})
    assert fit.probabilities[:3] == approx([1 / 8, 3 / 32, 3 / 16])


def test_a_value_missing_outside_a_condition_is_no_error():
    poll = ls.Discrete(POLL)
    by_margin = poll.update(ls.Margins({"vote": {"A": 4800, "B": 5200}}, given="voted = 'Yes'"))
    in_words = poll.update("P(vote = 'A' | voted = 'Yes') = 48%")
    assert by_margin.weights == approx(in_words.weights)
    assert [fact.after for fact in by_margin.facts] == approx([0.48, 0.52])
    assert poll.stat("P(voted = 'Yes' and vote = 'A')") == 0.5


def test_a_conditional_margin_is_never_met_by_emptying_it():
    among_voters = ls.Margins({"vote": {"A": 0.5, "B": 0.5}}, given="voted = 'Yes'")
    with pytest.raises(ls.Infeasible):
        ls.Discrete(POLL).update(among_voters, ls.Margins({"voted": {"Yes": 0, "No": 1}}))


def test_a_thin_level_gets_a_merger_suggested():
    frame = {"age": ["young"] * 2 + ["middle"] * 60 + ["old"] * 38}
    with pytest.raises(ls.Infeasible, match='"young;middle"'):
        ls.rake(frame, {"age": {"young": 20, "middle": 50, "old": 30}}, cap=3)


def test_bands_and_mergers_may_differ_within_a_joint_margin():
    bands = {("No", "..29"): 1, ("No", "30.."): 2, ("Yes", "..64"): 4, ("Yes", "65.."): 3}
    fit = ls.rake(POLL, {("voted", "age"): bands})
    assert fit.weights == approx([1, 1, 1, 1, 2, 1, 1.5, 1.5])
    merged = {("No", "F;M"): 4, ("Yes", "F"): 2, ("Yes", "M;Refused"): 2}
    assert ls.rake(POLL, {("voted", "sex"): merged}).weights == approx(
        [2, 0.5, 1, 0.5, 2, 0.5, 0.5, 1]
    )
    with pytest.raises(ls.InputError, match="overlap"):
        ls.rake(POLL, {("voted", "age"): bands | {("No", "29..30"): 1}})
