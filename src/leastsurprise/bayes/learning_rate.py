"""`choose_gamma`: how much to trust the data when the model may be wrong."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from leastsurprise import progress
from leastsurprise.bayes.coverage import calibrated
from leastsurprise.bayes.matching import matching
from leastsurprise.bayes.model import Model, as_rows
from leastsurprise.bayes.safe_bayes import GRID, safe_bayes
from leastsurprise.distributions.base import Distribution, generator
from leastsurprise.distributions.particles import Particles
from leastsurprise.errors import InputError, listing, suggestion
from leastsurprise.information import as_numbers

_METHODS = "matching", "coverage", "safebayes"
_PARTICLES = 2**12, 2**16  # few will do for a start or a loss, and SafeBayes updates many times


def choose_gamma(
    prior: Distribution,
    loglik: Callable[..., Any],
    data: Any,
    method: str = "matching",
    seed: Any = None,
    *,
    level: float | None = None,
    grid: Sequence[float] | None = None,
) -> float:
    """Choose the power γ of the likelihood from the data themselves.

    Parameters
    ----------
    prior : Discrete, Continuous or Particles
    loglik : callable
        ``loglik(rows, **variables)`` returns draws × rows. `rows` is a slice of `data`.
    data : array, frame, or a dict or tuple of them
        Independent rows, along the first axis.
    method : "matching", "coverage" or "safebayes"
        Match the posterior's information to the sandwich estimate's; make intervals cover at
        their stated rate over 1,000 bootstrap resamples (not for `Particles`); or take the γ
        whose posteriors best predict each next row.
    seed : int or numpy.random.Generator, optional
        For the resamples, and for particles, which otherwise use the prior's seed.
    level : float, optional
        For "coverage", the intervals' level: 0.95 by default.
    grid : sequence of float, optional
        For "safebayes", the candidates: 1, 1/2, ... 1/256 by default.

    Returns
    -------
    float
        The γ to give to `Likelihood`.

    Examples
    --------
    The model claims a variance of 1, and the data have 4:

    >>> from leastsurprise import Discrete
    >>> prior = Discrete(np.linspace(-3, 3, 601))
    >>> gamma = choose_gamma(prior, lambda rows, x: -((rows - x[:, None]) ** 2) / 2, [-2, 2] * 50)
    >>> round(gamma, 4)
    0.25
    """
    if method not in _METHODS:
        hint = suggestion(method, _METHODS) or f" There are {listing(_METHODS)}."
        raise InputError(f"There is no method {method!r}.{hint}")
    for name, value, owner in ("level", level, "coverage"), ("grid", grid, "safebayes"):
        if value is not None and method != owner:
            raise InputError(f'{name}= goes with method="{owner}", not "{method}".')
    if not isinstance(prior, Distribution):
        raise InputError(
            f"The prior must be a Discrete, Continuous or Particles, not {type(prior).__name__}."
        )
    if not callable(loglik):
        raise InputError("loglik must be a function, loglik(rows, **variables).")
    if isinstance(prior, Particles):
        dimensions = sum(draw.size for draw in prior.sample(1, seed=0).values())
        prior = prior.resized(int(np.clip(32 * dimensions**2, *_PARTICLES)), seed)
    model = Model(prior, loglik, as_rows(data))
    with progress.showing():
        if method == "coverage":
            return calibrated(model, _checked_level(level), generator(seed))
        return matching(model) if method == "matching" else safe_bayes(model, _checked_grid(grid))


def _checked_level(level: float | None) -> float:
    if level is not None and not (isinstance(level, Real) and 0.5 <= level <= 0.99):
        raise InputError(f"level must be a number from 0.5 to 0.99, not {level!r}.")
    return 0.95 if level is None else float(level)


def _checked_grid(grid: Sequence[float] | None) -> list[float]:
    gammas = as_numbers(GRID if grid is None else grid, "grid").astype(float).ravel()
    if not (gammas.size and gammas.min() > 0 and gammas.max() < np.inf):
        raise InputError(f"grid must hold positive, finite values of γ, not {grid!r}.")
    return [float(gamma) for gamma in np.unique(gammas)]
