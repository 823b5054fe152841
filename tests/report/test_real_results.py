"""Reports of what the solver returns, awkward results included."""

import json
import re

import numpy as np
import pytest

import leastsurprise as ls

DIE = ls.Discrete(range(1, 7))


@pytest.mark.parametrize(
    "make",
    [
        lambda: DIE,
        lambda: ls.Discrete([7]),
        lambda: DIE.update("mean(x) = 6"),
        lambda: DIE.update("median(x) = 5", "P(x = 1) = 0"),
        lambda: DIE.update("mean(x) ~ normal(4, 0.1)", prior_strength=10),
        lambda: DIE.update(ls.Likelihood(lambda x: np.where(x > 2, -x, -np.inf))),
        lambda: ls.Discrete(1e9 + np.arange(100)).update("mean(x) = 1000000070"),
        lambda: ls.Discrete(1e-9 * np.arange(100)).update("mean(x) = 7e-8"),
        lambda: ls.rake({"g": ["a", "b", "b"]}, {"g": {"a": 0, "b": 1}}),
    ],
)
def test_every_form_can_be_made_and_holds_no_raw_nan(make):
    result = make()
    report = result.report()
    assert not re.search(r"\b(nan|inf|None)\b", str(report) + report.to_html())
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["kl"] == result.kl
    assert result.plot().axes


def test_a_slack_inequality_is_marked_and_a_binding_one_is_not():
    facts = DIE.update("mean(x) >= 4", "P(x = 1) <= 0.5").report().to_dict()["facts"]
    assert [fact["no_effect"] for fact in facts] == [False, True]


def test_the_suggested_merge_can_be_used_and_ends_the_warning():
    people = {"id": range(500), "education": ["None"] * 3 + ["School"] * 297 + ["Degree"] * 200}
    thin = ls.rake(people, {"education": {"None": 0.1, "School": 0.6, "Degree": 0.3}})
    (merged,) = re.findall('"(.*)"', thin.report().warnings[-1])
    assert merged == "None;School"
    assert ls.rake(people, {"education": {merged: 0.7, "Degree": 0.3}}).report().warnings == ()
