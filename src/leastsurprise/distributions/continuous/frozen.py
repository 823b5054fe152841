"""A density behind SciPy's classic interface."""

from typing import Any

import numpy as np
from scipy import stats

from leastsurprise.errors import InputError

_MOMENTS = {"m": "mean(x)", "v": "var(x)", "s": "skew(x)", "k": "kurtosis(x) - 3"}


class Adapter(stats.rv_continuous):  # type: ignore[misc]
    """Hands SciPy's hooks to a `Continuous`, whose own integrals are quicker and more exact."""

    def __init__(self, density: Any, **options: Any) -> None:
        self.density = density
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        """Freezing makes a new instance from these."""
        return {**super()._updated_ctor_param(), "density": self.density}

    def _pdf(self, x: Any) -> Any:
        return self.density.pdf(x)

    def _logpdf(self, x: Any) -> Any:
        return self.density.logpdf(x)

    def _cdf(self, x: Any) -> Any:
        return self.density.cdf(x)

    def _sf(self, x: Any) -> Any:
        return self.density.sf(x)

    def _ppf(self, share: Any) -> Any:
        return self.density.ppf(share)

    def _isf(self, share: Any) -> Any:
        return self.density.isf(share)

    def _entropy(self) -> Any:
        return self.density.entropy

    def _munp(self, order: Any) -> float:
        return self._stat(f"mean(x^{int(order)})")

    def _stats(self, moments: str = "mv") -> tuple[float | None, ...]:
        return tuple(self._stat(text) if key in moments else None for key, text in _MOMENTS.items())

    def _stat(self, text: str) -> float:
        try:
            return float(self.density.stat(text))
        except InputError:  # SciPy's word for a moment that does not exist
            return np.nan
