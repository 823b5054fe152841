"""skfolio's EntropyPooling, with its default solver, TNC, which is its fastest.

It states a tail as a loss, and reads the level of each kind of tail view from one parameter.
"""

from collections import defaultdict

from benchmarks.views import Views

_KINDS = {
    "var": "variance",
    "corr": "correlation",
    "mean_bottom": "cvar",
    "quantile": "value_at_risk",
}


def solve(problem: Views):
    import pandas as pd
    from skfolio.prior import EntropyPooling

    frame, views = pd.DataFrame(problem.returns), defaultdict(list)
    for view in problem.views:
        subject = f"({', '.join(view.assets)})" if view.word == "corr" else view.assets[0]
        relation, target = view.relation, view.target
        if view.is_tail:
            relation, target = relation.translate(str.maketrans("<>", "><")), -target
        relation = "==" if relation == "=" else relation
        views[f"{_KINDS.get(view.word, view.word)}_views"].append(f"{subject} {relation} {target}")
    return lambda: EntropyPooling(**views).fit(frame).return_distribution_.sample_weight
