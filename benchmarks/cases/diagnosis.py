"""The time to prove that facts cannot hold, and to name a minimal conflict. No peer does this."""

from functools import partial

from benchmarks.adapters import ours
from benchmarks.case import OURS, Case, time_within
from benchmarks.generators import contradictory_survey, overbounded_survey, unreachable_balance


def _case(name, title, generator, rows, *shape):
    sizes = partial(generator, rows, *shape), partial(generator, 2_000, *shape)
    return Case(name, title, *sizes, {OURS: ours.diagnose}, [time_within(5)])


CASES = [
    _case(
        "infeasible-margins",
        "Explain two contradictory margins among nine, on 1,000,000 rows",
        contradictory_survey,
        1_000_000,
    ),
    _case(
        "infeasible-bounds",
        "Explain margins that the ratio bounds forbid, on 1,000,000 rows",
        overbounded_survey,
        1_000_000,
    ),
    _case(
        "infeasible-array",
        "Explain targets that are only jointly out of reach, on 200,000 × 50",
        unreachable_balance,
        200_000,
        50,
    ),
]
