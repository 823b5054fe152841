"""`Design`: how a sample was drawn, in the user's terms."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from leastsurprise.errors import InputError


@dataclass(frozen=True, eq=False)
class Design:
    """How the rows were sampled. With no arguments, one by one and with replacement.

    Parameters
    ----------
    strata : str, list of str or array, optional
        The column that names each row's stratum; several columns are crossed.
    clusters : str, list of str or array, optional
        The column that names each row's cluster, within its stratum; or one column for each stage
        of sampling. After ``constant_within=``, the households by default.
    fpc : str, float, mapping or array, optional
        For the finite population correction: how many clusters (or rows, if there are no
        clusters) each row's stratum has in the population. If no value is above 1, they are the
        shares that were sampled. A mapping is by stratum, and a list holds one fpc a stage.
    replicate_weights : list of str, str or array, optional
        Instead of the above, replicates of the *prior* weights: their columns, a regular
        expression that matches those columns' whole names, or a rows × replicates array. Each is
        put through the same updates as the prior weights were.
    scale : str, float or array
        Required with `replicate_weights`: the variance is Σ scale·(replicate's value − value)².
        One number, one a replicate, or the name of a usual choice for R replicates:
        "bootstrap" and "brr" are 1/R, "jackknife" is (R − 1)/R, and "sdr" is 4/R.
    degrees_of_freedom : float, optional
        For intervals. By default the clusters less the strata, or the replicates less one.

    Examples
    --------
    >>> Design(strata="region", clusters="school").clusters
    'school'
    """

    strata: Any = None
    clusters: Any = None
    fpc: Any = None
    _: KW_ONLY
    replicate_weights: Any = None
    scale: Any = None
    degrees_of_freedom: float | None = None

    def __post_init__(self) -> None:
        if self.replicate_weights is None:
            if self.scale is not None:
                raise InputError("scale belongs with replicate_weights, and there are none.")
        elif any(part is not None for part in (self.strata, self.clusters, self.fpc)):
            raise InputError(
                "Replicate weights stand in for strata, clusters and fpc. Give one or the other."
            )
        elif self.scale is None:
            raise InputError(
                'Replicate weights need their scale: "bootstrap", "jackknife", "brr", "sdr", or '
                "the factor on each squared difference that the survey's documentation gives."
            )
        freedom = self.degrees_of_freedom
        if freedom is not None and not (isinstance(freedom, Real) and freedom > 0):
            raise InputError(f"degrees_of_freedom must be a positive number, not {freedom!r}.")
