"""Entropy and KL divergence, and the checks that make an array fit for them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastsurprise.errors import InputError


def entropy(p: Any, base: float = math.e) -> float:
    """Shannon's entropy, −Σ p log p, where 0·log 0 = 0.

    Parameters
    ----------
    p : array or distribution
        Probabilities, or weights in proportion to them. A density gives differential entropy.
    base : float
        Of the logarithm: e for nats, 2 for bits.

    Examples
    --------
    >>> entropy([0.5, 0.25, 0.25], base=2)
    1.5
    """
    if isinstance(own := getattr(p, "entropy", None), float):
        return own / _log_of(base)
    shares = _shares(p, "p")
    shares = shares[shares > 0]
    return abs(float(shares @ np.log(shares))) / _log_of(base)


def kl_divergence(q: Any, p: Any, base: float = math.e) -> float:
    """The surprise of q to someone who believed p: Σ q log(q / p).

    It is infinite if q has mass where p has none. Arguments are as for `entropy`.

    Examples
    --------
    >>> kl_divergence([1, 0], [0.5, 0.5], base=2)
    1.0
    """
    if hasattr(q, "_divergence_from"):  # a distribution that is not a list of probabilities
        return float(q._divergence_from(p)) / _log_of(base)
    new, old = _shares(q, "q"), _shares(p, "p")
    if new.shape != old.shape:
        raise InputError(f"q has shape {new.shape} but p has shape {old.shape}.")
    new, old = new[new > 0], old[new > 0]
    if not old.all():
        return math.inf
    return max(float(new @ (np.log(new) - np.log(old))), 0.0) / _log_of(base)


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """View the values as an array of real numbers, of whatever precision they have."""
    try:
        if isinstance(values, np.ndarray) and hasattr(values, "filled"):  # a masked array
            values = values.astype(np.float64).filled(np.nan)  # type: ignore[attr-defined]
        array = np.asarray(values)
        return (
            array if array.dtype.kind in "fiub" else array.astype(np.float64, casting=_cast(array))
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers ({error}).") from None


def as_weights(values: Any, name: str, length: int | None = None) -> NDArray[np.float64]:
    """Return finite, non-negative weights with a positive sum, or say what is wrong with them."""
    weights = as_numbers(values, name).astype(np.float64, copy=False)
    if length is not None and weights.shape != (length,):
        raise InputError(f"{name} has shape {weights.shape}, but there are {length:,} rows.")
    with np.errstate(all="ignore"):
        if weights.size and weights.min() >= 0 and 0 < weights.sum() < math.inf:
            return weights
    faults = {"missing (NaN)": np.isnan(weights), "infinite": np.isinf(weights)}
    for fault, where in (faults | {"negative": weights < 0}).items():
        if where.any():
            raise InputError(
                f"{name} has {where.sum():,} {fault} value(s), the first at position "
                f"{where.argmax()}. Weights must be finite and at least 0."
            )
    raise InputError(
        f"{name} must have a positive, finite sum: it is empty, all zero or too large."
    )


def _cast(array: NDArray[Any]) -> Any:
    """Objects such as decimals may convert; text, dates and complex numbers may not."""
    return "unsafe" if array.dtype.kind == "O" else "safe"


def _shares(values: Any, name: str) -> NDArray[np.float64]:
    weights = as_weights(getattr(values, "probabilities", values), name)
    return np.atleast_1d(weights / weights.sum())


def _log_of(base: float) -> float:
    if not (isinstance(base, int | float | np.number) and 0 < base < math.inf and base != 1):
        raise InputError(f"base must be positive and not 1, such as 2 or e, not {base!r}.")
    return math.log(base)
