"""Turn weighted draws into equally weighted ones."""

import numpy as np
from numpy.typing import NDArray


def normalise(log_weights: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Return weights that sum to 1, and the log of their sum before scaling."""
    top = float(log_weights.max())
    weights = np.exp(log_weights - top)
    total = float(weights.sum())
    return weights / total, top + float(np.log(total))


def effective_size(weights: NDArray[np.float64]) -> float:
    """Kish's effective sample size, (Σw)² / Σw²."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


def resample(weights: NDArray[np.float64], size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Draw sorted indices by systematic resampling: each count is within 1 of its expectation."""
    ends = np.cumsum(weights)
    points = (np.arange(size) + rng.random()) * (ends[-1] / size)
    points = np.minimum(points, np.nextafter(ends[-1], 0))
    return np.asarray(np.searchsorted(ends, points, side="right"))
