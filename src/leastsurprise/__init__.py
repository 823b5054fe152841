"""Find the distribution that meets new facts and adds the least surprise.

>>> import leastsurprise as ls
>>> die = ls.Discrete(range(1, 7)).update("mean(x) = 4")
>>> round(die.stat("P(x = 6)"), 4)
0.2468
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leastsurprise.bayes.learning_rate import choose_gamma as choose_gamma
    from leastsurprise.bayes.power_scaling import sensitivity as sensitivity
    from leastsurprise.distributions.continuous import Continuous as Continuous
    from leastsurprise.distributions.discrete import Discrete as Discrete
    from leastsurprise.distributions.particles import Particles as Particles
    from leastsurprise.distributions.pooling import pool as pool
    from leastsurprise.errors import Error as Error
    from leastsurprise.errors import Infeasible as Infeasible
    from leastsurprise.errors import InputError as InputError
    from leastsurprise.errors import NoDistribution as NoDistribution
    from leastsurprise.errors import NotConverged as NotConverged
    from leastsurprise.facts.likelihood import Likelihood as Likelihood
    from leastsurprise.facts.margins import Margins as Margins
    from leastsurprise.files.margins import read_margins as read_margins
    from leastsurprise.files.tables import read as read
    from leastsurprise.information import entropy as entropy
    from leastsurprise.information import kl_divergence as kl_divergence
    from leastsurprise.solver.arrays import solve as solve
    from leastsurprise.weighting.balancing import balance as balance
    from leastsurprise.weighting.design import Design as Design
    from leastsurprise.weighting.estimation import estimate as estimate
    from leastsurprise.weighting.estimation import replicate_weights as replicate_weights
    from leastsurprise.weighting.raking import rake as rake
    from leastsurprise.weighting.tables import ipf as ipf
    from leastsurprise.weighting.tabulation import toplines as toplines

__version__ = "0.1.0"

# Each name is imported when first used, so that a small job pays only for what it needs.
_HOMES = {
    "Continuous": "distributions.continuous",
    "Design": "weighting.design",
    "Discrete": "distributions.discrete",
    "Error": "errors",
    "Infeasible": "errors",
    "InputError": "errors",
    "Likelihood": "facts.likelihood",
    "Margins": "facts.margins",
    "NoDistribution": "errors",
    "NotConverged": "errors",
    "Particles": "distributions.particles",
    "balance": "weighting.balancing",
    "choose_gamma": "bayes.learning_rate",
    "entropy": "information",
    "estimate": "weighting.estimation",
    "ipf": "weighting.tables",
    "kl_divergence": "information",
    "pool": "distributions.pooling",
    "rake": "weighting.raking",
    "read": "files.tables",
    "read_margins": "files.margins",
    "replicate_weights": "weighting.estimation",
    "sensitivity": "bayes.power_scaling",
    "solve": "solver.arrays",
    "toplines": "weighting.tabulation",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "guidance":
            return import_module(f"{__name__}.guidance")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*_HOMES, "guidance"]
