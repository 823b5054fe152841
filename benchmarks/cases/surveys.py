"""Raking a frame to margins, and standard errors afterwards."""

from functools import partial

from benchmarks.adapters import ours, rimpy, svy, weightpipe
from benchmarks.case import OURS, Case, faster_than, time_relative_to
from benchmarks.generators import RATIO_BOUNDS, bootstrap, survey


def _sizes(rows, small=2_000, **options):
    return partial(survey, rows, **options), partial(survey, small, **options)


CASES = [
    Case(
        "survey-1m",
        "Rake 1,000,000 rows of strings to eight margins",
        *_sizes(1_000_000),
        {OURS: ours.rake, "rimpy": rimpy.rake},
        [faster_than("rimpy", must=5, goal=10), time_relative_to("survey-100k", most=12)],
    ),
    Case(
        "survey-1m-enum",
        "Rake 1,000,000 rows of Enum columns to eight margins",
        *_sizes(1_000_000, enum=True),
        {OURS: ours.rake, "rimpy": rimpy.rake},
        [faster_than("rimpy", must=8, goal=20)],
    ),
    Case(
        "survey-1m-mean",
        "Weight 1,000,000 rows of strings to eight margins and a mean",
        *_sizes(1_000_000, mean=True),
        {OURS: ours.rake_with_mean},
        [time_relative_to("survey-1m", most=3)],
    ),
    Case(
        "survey-1m-levels",
        "Rake 1,000,000 rows of strings to eight margins, one with 3,000 levels",
        *_sizes(1_000_000, small=30_000, levels=(2, 6, 5, 4, 5, 9, 3_000, 3)),
        {OURS: ours.rake, "rimpy": rimpy.rake},
        [faster_than("rimpy", must=1)],
    ),
    Case(
        "survey-200k-bounded",
        "Rake 200,000 rows of strings with ratio bounds of 0.3 to 3",
        *_sizes(200_000, ratio_bounds=RATIO_BOUNDS),
        {OURS: ours.rake, "weightpipe": weightpipe.rake},
        [faster_than("weightpipe", must=5, goal=15)],
    ),
    Case(
        "survey-100k",
        "Rake 100,000 rows of strings to eight margins",
        *_sizes(100_000),
        {OURS: ours.rake},
    ),
    Case(
        "survey-2k",
        "Rake 2,000 rows of strings to eight margins",
        *_sizes(2_000),
        {OURS: ours.rake, "svy": svy.rake, "rimpy": rimpy.rake},
        [faster_than("svy", must=2), faster_than("rimpy", must=None, goal=2)],
    ),
    Case(
        "bootstrap-50k",
        "Rake 50,000 rows and 200 bootstrap replicates, for the standard error of a mean",
        partial(bootstrap, 50_000, 200),
        partial(bootstrap, 10_000, 10),
        {OURS: ours.bootstrap, "svy": svy.bootstrap},
        [faster_than("svy", must=10)],
    ),
]
