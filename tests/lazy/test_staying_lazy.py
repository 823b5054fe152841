"""How often the frame is read, what is refused, and the summaries that stand in for the rows."""

import errno
import itertools
import os
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastsurprise as ls
from leastsurprise import progress
from leastsurprise.distributions.lazy import spool
from leastsurprise.distributions.lazy.buckets import Buckets, keys_of

SEX = ls.Margins({"sex": {"F": 0.5, "M": 0.45, "Unsaid": 0.05}})


@pytest.mark.parametrize("facts", [[SEX], [SEX, "mean(age) = 55", "mean(gain) = 0.1"]])
def test_an_update_reads_the_weights_and_then_the_table_once(people, lazy, facts):
    result = ls.Discrete(lazy(people), "base").update(*facts)
    assert result.passes == 2
    assert "3,000 lazy rows" in repr(result)
    assert type(result.to_frame()) is type(lazy(people))
    assert result.passes == 2
    assert result.ess < 3000 and "sex" in str(result.report())
    assert result.passes == 3


def test_without_room_on_disk_each_pass_reads_the_table(people, weights_of, monkeypatch):
    room = itertools.chain([1e12], itertools.repeat(0))
    monkeypatch.setattr(spool.shutil, "disk_usage", lambda _: SimpleNamespace(free=next(room)))
    result = ls.Discrete(people.lazy()).update("mean(age) = 55")
    assert result.passes > 4
    assert np.average(people["age"], weights=weights_of(result)) == pytest.approx(55, abs=1e-7)


def test_a_quota_on_the_disk_is_no_failure(people, monkeypatch):
    def full(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(spool.Spool, "_append", full)
    result = ls.Discrete(people.lazy()).update("mean(age) = 55")
    assert result.stat("mean(age)") == pytest.approx(55)


def test_the_encoded_copy_is_private_nameless_and_gone_after_the_update(people, monkeypatch):
    files, make = [], spool.tempfile.TemporaryFile

    def watched(**options):
        files.append(make(**options))
        found = os.fstat(files[-1].fileno())
        assert (found.st_nlink, found.st_mode & 0o77) == (0, 0)
        return files[-1]

    monkeypatch.setattr(spool.tempfile, "TemporaryFile", watched)
    result = ls.Discrete(people.lazy()).update("mean(age) = 55")
    assert result.kl > 0 and files and all(file.closed for file in files)


def changing(people, change):
    """A lazy frame that is changed afresh each time that it is read."""
    seeds = itertools.count()
    return people.lazy().map_batches(
        lambda rows: change(rows, next(seeds)), projection_pushdown=False, slice_pushdown=False
    )


@pytest.mark.parametrize("fact", [SEX, "mean(age) = 55"])
def test_an_unseeded_sample_is_refused(people, fact):
    frame = changing(people, lambda rows, seed: rows.sample(2000, seed=seed))
    with pytest.raises(ls.InputError, match="the same rows each time"):
        ls.Discrete(frame).update(fact)


def test_the_rows_may_come_in_any_order(people, weights_of):
    frame = changing(people, lambda rows, seed: rows.sort("age", descending=seed % 2 == 1))
    found, expected = (ls.Discrete(rows).update("mean(age) = 70") for rows in (frame, people))
    assert_allclose(np.sort(weights_of(found)), np.sort(expected.weights), rtol=1e-6)
    assert found.sample(20_000, seed=1)["age"].mean() == pytest.approx(70, abs=0.5)


def test_a_frame_that_polars_cannot_read(tmp_path):
    with pytest.raises(ls.InputError, match="cannot be read"):
        ls.Discrete(pl.scan_csv(tmp_path / "rows.csv"))
    (tmp_path / "rows.csv").write_text("x\n" + "1\n2\n" * 1000 + "many\n")
    with pytest.raises(ls.InputError, match=r"cannot be read.*many"):
        ls.Discrete(pl.scan_csv(tmp_path / "rows.csv")).update("mean(x) = 1.2")


def test_weighing_rows_that_lack_a_column(people):
    with pytest.raises(ls.InputError, match="depend on 'sex'"):
        ls.Discrete(people.lazy()).update(SEX).weigh(people.drop("sex"))


def test_the_weights_survive_filtering_and_an_empty_result(people):
    weighted = ls.Discrete(people.lazy()).update(SEX).to_frame("w")
    assert weighted.filter(sex="F").select("w").sum().collect().item() == pytest.approx(1500)
    assert weighted.filter(sex="none").collect().shape == (0, people.width + 1)


def test_progress_counts_the_rows(people):
    heard = []
    token = progress._listener.set(lambda *report: heard.append(report))
    ls.Discrete(people.lazy()).update(SEX)
    progress._listener.reset(token)
    assert ("Grouping", 1.0) in heard


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda d: d.weights, "weights needs all rows.*to_frame"),
        (lambda d: d.probabilities, "probabilities needs all rows"),
        (lambda d: d.update(ls.Likelihood(lambda age: -age)), "Likelihood needs all rows"),
        (lambda d: d.update(SEX, separately="region"), "separately= needs all rows"),
        (lambda d: d.update(SEX, constant_within="age"), "constant_within= needs all rows"),
        (lambda d: ls.estimate(d, "mean(age)"), "estimate.* needs all rows"),
        (lambda d: d.to_frame("age"), "already has a column"),
    ],
)
def test_what_needs_the_rows_is_refused_by_name_without_a_pass(people, use, message):
    prior = ls.Discrete(people.lazy())
    with pytest.raises(ls.InputError, match=message):
        use(prior)
    assert prior.passes == 0


def test_bad_frames_and_weights(people, lazy):
    with pytest.raises(ls.InputError, match="no rows"):
        ls.Discrete(lazy(people.clear()))
    with pytest.raises(ls.InputError, match="name of one of its columns"):
        ls.Discrete(lazy(people), np.ones(people.height))
    with pytest.raises(ls.InputError, match="holds text"):
        ls.Discrete(lazy(people), "sex")


def test_a_file_that_changes_between_passes_is_noticed(people, tmp_path):
    people.write_csv(tmp_path / "rows.csv")
    result = ls.Discrete(pl.scan_csv(tmp_path / "rows.csv")).update(SEX)
    people.head(2000).write_csv(tmp_path / "rows.csv")
    with pytest.raises(ls.InputError, match="had 3,000 rows, and now has 2,000"):
        result.stat("mean(age)")
    people.with_columns(sex=pl.lit("F")).write_csv(tmp_path / "rows.csv")
    for use in (lambda: result.stat("mean(age)"), result.report, lambda: result.sample(1)):
        with pytest.raises(ls.InputError, match="summed to 3000, and now to"):
            use()


@pytest.mark.parametrize("share", [0.001, 0.5, 0.93])
def test_quantiles_are_exact_among_more_values_than_buckets(share, monkeypatch):
    monkeypatch.setattr("leastsurprise.distributions.lazy.partitions.BATCH_ROWS", 20_000)
    rng = np.random.default_rng(1)
    x, w = rng.standard_cauchy(60_000), rng.random(60_000)
    found = ls.Discrete(pl.LazyFrame({"x": x, "w": w}), "w").stat(f"quantile(x, {share})")
    assert found == np.quantile(x, share, weights=w, method="inverted_cdf")


@pytest.mark.parametrize("most", [2, 7, 100, 5000])
def test_buckets_do_not_depend_on_how_the_rows_were_cut(most):
    rng = np.random.default_rng(most)
    values = np.append(rng.normal(size=999) * 10.0 ** rng.integers(-5, 5, 999), [0.0, -0.0])
    keys, sums = keys_of(values), rng.random((2, 1001))
    whole = Buckets.of(keys, sums, most=most)
    left, right = (Buckets.of(keys[s], sums[:, s], most=most) for s in np.s_[:300, 300:])
    merged = left.merged(right)
    assert len(whole.keys) <= most and (np.diff(whole.values) > 0).all()
    assert merged.keys.tolist() == whole.keys.tolist()
    assert_allclose(merged.sums, whole.sums)
    assert_allclose(whole.sums.sum(axis=1), sums.sum(axis=1))
