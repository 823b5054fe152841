import numpy as np
import pytest
from numpy.testing import assert_allclose

SHARES = np.array([0.001, 0.1, 0.5, 0.9, 0.999])


@pytest.fixture
def same():
    """Check a density against a SciPy distribution."""

    def check(found, exact, entropy=True):
        x = exact.ppf(SHARES)
        x = x[(x > 1e-300 + exact.support()[0]) & (x < exact.support()[1])]
        shares = exact.cdf(x)
        assert_allclose(found.pdf(x), exact.pdf(x), rtol=1e-6)
        assert_allclose(found.cdf(x), shares, atol=1e-8)
        assert_allclose(exact.cdf(found.ppf(shares)), shares, atol=1e-8)
        if entropy:
            assert found.entropy == pytest.approx(exact.entropy(), abs=1e-7)

    return check
