import pytest
from pytest import approx

import leastsurprise as ls

PEOPLE = {"sex": ["F", "F", "M", "M"], "band": [1, 2, 1, 2], "voted": ["Y", "N", "Y", "N"]}
LONG = "variable,level,target\n"
SIXTY_FORTY = {
    "shares": LONG + "sex,F,0.6\nsex,M,0.4\n",
    "percent signs": LONG + "sex,F,60%\nsex,M,40 %\n",
    "one percent sign": LONG + "sex,F,60%\nsex,M,40\n",
    "thousands": LONG + 'sex,F,"1,200"\nsex,M,800\n',
    "decimal commas": "variable;level;target\nsex;F;0,6\nsex;M;0,4\n",
    "case and space": "Target ,Level,VARIABLE,source\n6, f,Sex ,census\n4,M,sex,census\n",
    "merged cells": LONG + "sex,F,6\n,M,4\n",
    "heading rows": LONG + "sex,,\n,F,6\n,M,4\n",
    "title and footnote": "Census\n\n" + LONG + "sex,F,6\nsex,M,4\n\nSource: census\n",
    "total level": LONG + "sex,F,6\nsex,M,4\nsex,Total,10\n",
    "total row": LONG + "sex,F,6\nsex,M,4\nTotal,,10\n",
    "another name for target": "variable,level,share\nsex,F,0.6\nsex,M,0.4\n",
    "one column": "Census\nsex,people\nF,6\nM,4\nTotal,10\n",
    "cross-table": "sex,band,people\nF,1,3\nF,2,3\nF,Total,6\nM,1,2\nM,2,2\nM,Total,4\n",
    "named column first": "Freq,sex,band\n3,F,1\n3,F,2\n2,M,1\n2,M,2\n",
    "stacked": "sex,band,target\nF,,60\nM,,40\n,1,50\n,2,50\n",
}


def shares(margins):
    return ls.Discrete(PEOPLE).update(margins).probabilities


@pytest.mark.parametrize("form", SIXTY_FORTY)
def test_targets_as_people_type_them(saved, form):
    assert shares(ls.read_margins(saved(SIXTY_FORTY[form]))) == approx([0.3, 0.3, 0.2, 0.2])


def test_the_sheet_of_targets_is_found_and_its_levels_may_be_numbers(workbook):
    targets = [["Census"], ["variable", "level", "target"], ["sex", "F", 0.6], ["sex", "M", "0.4"]]
    path = workbook(
        Data=[["sex"], ["F"]], Targets=[*targets, ["band", 1, "25%"], ["band", 2, "75%"]]
    )
    assert shares(ls.read_margins(path)) == approx([0.15, 0.45, 0.1, 0.3])


def test_a_margin_among_some_rows(saved):
    path = saved("variable,level,target,given\nsex,F,80%,voted = 'Y'\nsex,M,20%,voted = 'Y'\n")
    first, second, third, fourth = shares(ls.read_margins(path))
    assert (first / third, second / fourth) == approx((4, 1))


def test_keep(saved):
    margins = ls.read_margins(saved(LONG + "g,a,75%\ng,b,25%\ng,c,Keep\n"))
    found = ls.Discrete({"g": list("abbbc")}).update(margins)
    assert found.probabilities[[0, -1]] == approx([0.6, 0.2])


def test_a_level_called_total_that_is_no_sum_is_a_level(saved):
    margins = ls.read_margins(saved(LONG + "damage,Total,2\ndamage,Partial,8\n"))
    assert margins.targets == {"damage": {"Total": 2, "Partial": 8}}


@pytest.mark.parametrize(
    "text, cause",
    [
        (LONG + "sex,F,60%\nsex,M,50%\n", "add up to 110"),
        (LONG + "sex,F,60%\nsex,M,0.4\n", r"add up to 60\.4"),
        (LONG + "sex,F,6\n\nsex,M,about 4\n", "Row 4 .*'about 4'"),
        (LONG + "sex,F,6\nsex,M,\n", "Row 3 .* no target"),
        (LONG + "sex,F,6\nsex,M,-4\n", "Row 3 .*'-4'"),
        (LONG + "sex,F,6\nsex,,4\n", "Row 3 .* no variable or level"),
        (LONG + "sex,F,6\nsex,M,4\nsex,F,5\n", "Rows 2 and 4"),
        ("variable;level;target\nsex;F;1.200\nsex;M;800\n", "decimal="),
        ("variable,target\nsex,6\n", "variable, level and target"),
        ("sex,name\nF,Ann\n", "one column of numbers"),
        ("sex,count,percent\nF,6,60\nM,4,40\n", "'count', 'percent'"),
    ],
)
def test_a_bad_margins_file_names_its_cause(saved, text, cause):
    with pytest.raises(ls.InputError, match=cause):
        ls.read_margins(saved(text))
