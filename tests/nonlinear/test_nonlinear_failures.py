import pytest

import leastsurprise as ls


@pytest.mark.parametrize(
    ("conflict", "finding"),
    [
        (["var(x) = 10"], "var(x) is at most 6.25"),
        (["sd(x | x > 2) >= 2"], "is at most 1.5"),
        (["sd(x) = -1"], "never below 0"),
        (["corr(x, x^2) = 1.1"], "never above 1"),
        (["mean_top(x, 50%) = 6.5"], "is at most 6."),
        (["mean(x) = 2", "sd(x) = 2.3"], "sd(x) can only lie between 0 and 2."),
        (["mean(x) = 3", "mean_bottom(x, 20%) = 4"], "is at most 3."),
        (["sd(x) = 2", "var(x) = 1"], "different values of one statistic"),
        (["mean(x) = 4", "mean(x) = 5"], "can only be"),
    ],
)
def test_a_proven_conflict_is_minimal_and_explained(die, conflict, finding):
    with pytest.raises(ls.Infeasible) as caught:
        die.update("P(x = 3) <= 0.9", *conflict, "var(x^2) >= 0")
    assert set(caught.value.conflict) == set(conflict)
    assert finding in str(caught.value)


def test_bounds_are_named_in_a_conflict(die):
    with pytest.raises(ls.Infeasible) as caught:
        die.update("sd(x) = 2.4", ratio_bounds=(0.5, 2))
    assert set(caught.value.conflict) == {"sd(x) = 2.4", "ratio_bounds"}


def test_without_a_proof_the_closest_value_is_given(die):
    with pytest.raises(ls.NotConverged, match=r"reached 1\)"):
        die.update("corr(x, 2 * x) = 0.5")


def test_an_undefined_statistic_is_bad_input():
    with pytest.raises(ls.InputError, match="undefined"):
        ls.Discrete({"a": [1, 2, 3], "b": [5, 5, 5]}).update("corr(a, b) = 0.5")
