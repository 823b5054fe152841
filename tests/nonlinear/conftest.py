import numpy as np
import pytest

import leastsurprise as ls


@pytest.fixture(scope="session")
def columns():
    """Heavy-tailed, correlated scenarios; enough of them that one start can be enough."""
    rng = np.random.default_rng(0)
    market = rng.standard_t(5, 3000)
    a, b = market + 0.6 * rng.standard_t(5, 3000), 0.5 * market + rng.standard_t(5, 3000)
    return {"a": a, "b": b, "size": np.exp(b / 4), "g": rng.choice(list("xyz"), 3000)}


@pytest.fixture(scope="session")
def scenarios(columns):
    return ls.Discrete(columns)


@pytest.fixture(scope="session")
def die():
    return ls.Discrete(range(1, 7))
