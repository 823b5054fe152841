"""Stress tests of S&P 500 returns: each kind of view, and a crisis of eight at once."""

from functools import partial

from benchmarks.adapters import skfolio
from benchmarks.case import OURS, Case, Target, faster_than
from benchmarks.views import View, Views, market

_BEAR = View("mean", ("JPM",), "=", -0.002)
_RANKING = View("mean", ("PG",), ">=", "LLY")
_VIEWS = {
    "means": (_BEAR, _RANKING, View("mean", ("BAC",), ">=", -0.001)),
    "variance": (View("var", ("BAC",), "=", 0.003),),
    "correlation": (View("corr", ("BAC", "JPM"), "=", 0.9),),
    "skew": (View("skew", ("BAC",), "=", -1.5),),
    "kurtosis": (View("kurtosis", ("JPM",), "=", 25.0),),
    "quantile": (View("quantile", ("AMD",), "<=", -0.08),),
    "cvar": (View("mean_bottom", ("GE",), "=", -0.08),),
    "cvars": (View("mean_bottom", ("GE",), "=", -0.07), View("mean_bottom", ("AMD",), "=", -0.12)),
    "crisis": (
        _BEAR,
        _RANKING,
        View("var", ("BAC",), "=", 0.002),
        View("corr", ("BAC", "JPM"), "=", 0.88),
        View("skew", ("BAC",), "=", -1.0),
        View("kurtosis", ("JPM",), ">=", 14.0),
        View("quantile", ("AMD",), "<=", -0.075),
        View("mean_bottom", ("GE",), "=", -0.075),
    ),
}


def update(problem: Views):
    import polars as pl

    import leastsurprise as ls

    frame, facts = pl.DataFrame(problem.returns), [view.text for view in problem.views]
    return lambda: ls.Discrete(frame).update(*facts).probabilities


# To five digits, since skfolio can come out lower in the sixth by missing its view.
_NO_MORE_SURPRISE = Target(
    "KL ÷ skfolio's, to five digits",
    lambda ours, theirs: round(ours.grade.kl / theirs.grade.kl, 4),
    must=1,
    tool="skfolio",
)

CASES = [
    Case(
        f"views-{name}",
        "On 8,312 days: " + ", ".join(view.text for view in views),
        partial(market, views),
        partial(market, views),
        {OURS: update, "skfolio": skfolio.solve},
        [_NO_MORE_SURPRISE, faster_than("skfolio", must=5 if name == "crisis" else 2)],
    )
    for name, views in _VIEWS.items()
]
