import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

from leastsurprise.distributions.lazy import partitions

ROWS = 3000


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """Make a small table behave as a large one: many batches, and a head that misses much."""
    monkeypatch.setattr(partitions, "BATCH_ROWS", 800)
    monkeypatch.setattr(partitions, "HEAD_ROWS", 600)


@pytest.fixture(scope="session")
def people():
    """Sorted by region, so that no piece has every level, and with some weights of zero."""
    rng = np.random.default_rng(0)
    voted = rng.random(ROWS) < 0.7
    return pl.DataFrame(
        {
            "region": np.sort(rng.choice(["East", "North", "South", "West"], ROWS)),
            "sex": rng.choice(["F", "M", "Unsaid"], ROWS, p=[0.55, 0.4, 0.05]),
            "school": ["Degree"] * 700 + rng.choice(["Degree", "HS", "Some"], ROWS - 700).tolist(),
            "size": pl.Series(["S", "M", "L"] * (ROWS // 3), dtype=pl.Enum(["S", "M", "L"])),
            "age": rng.integers(18, 90, ROWS),
            "income": rng.lognormal(10, 0.6, ROWS),
            "gain": rng.normal(size=ROWS),
            "voted": voted,
            "vote": np.where(voted, rng.choice(["A", "B"], ROWS), None).tolist(),
            "score": np.where(np.arange(ROWS) % 1000 < 990, rng.normal(5, 1, ROWS), np.nan),
            "base": rng.lognormal(0, 0.3, ROWS) * (rng.random(ROWS) > 0.02),
        }
    )


@pytest.fixture(scope="session")
def as_dask():
    def convert(frame):
        """Uneven partitions, the first of them empty."""
        rows, third = frame.to_pandas(), frame.height // 3
        return dd.from_map(
            lambda span: rows.iloc[slice(*span)], [(0, 0), (0, third), (third, None)]
        )

    return convert


@pytest.fixture(params=["polars", "dask"])
def lazy(request, as_dask):
    """A function from a Polars frame to each kind of lazy frame."""
    return pl.DataFrame.lazy if request.param == "polars" else as_dask


@pytest.fixture(scope="session")
def weights_of():
    def collect(result):
        frame = result.to_frame()
        rows = frame.collect() if isinstance(frame, pl.LazyFrame) else frame.compute()
        return rows["weight"].to_numpy()

    return collect


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. Tests connect their own clients."""
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as running:
        yield running
