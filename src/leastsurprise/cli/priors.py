"""A prior as the command line spells it: one of SciPy's families, or a list of weights."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats

from leastsurprise.cli.support import is_family
from leastsurprise.distributions.discrete import Discrete
from leastsurprise.errors import InputError, suggestion
from leastsurprise.facts.binding import Binder
from leastsurprise.facts.columns import Columns
from leastsurprise.facts.expressions import evaluate
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Table
from leastsurprise.facts.tree import Name, Node, Op, names_in, show
from leastsurprise.resampling import normalise
from leastsurprise.solver.blocks import Floats

_CONSTANTS = {"inf": [math.inf], "pi": [math.pi]}
_SYNONYMS = {
    "normal": "norm",
    "halfnormal": "halfnorm",
    "exponential": "expon",
    "student_t": "t",
    "binomial": "binom",
}


def parse_prior(text: str) -> Any:
    """Return the frozen SciPy distribution that the text names.

    >>> float(parse_prior("beta(1, 3)").mean()), float(parse_prior("gamma(2, scale=1/4)").mean())
    (0.25, 0.5)
    """
    node = parse(text.strip().removesuffix("()")) if is_family(text) else None
    if isinstance(node, Name):
        node = Op(node.name, (), call=True)
    if not (isinstance(node, Op) and node.call):
        raise InputError(f'Here --prior takes a family, as in "beta(2, 2)", not {text!r}.')
    family = _family(node.op)
    parameters = _parameters(family, node)
    with np.errstate(all="ignore"), suppress(ValueError):  # raised by a family that takes arrays
        if not np.isnan((prior := family(**parameters)).support()).any():
            return prior
    raise InputError(f"--prior {text}: these are no valid values for {_signature(family)}.")


def prior_on(outcomes: Sequence[Any], text: str) -> Discrete:
    """Weight each outcome by a family's mass or density there, or as listed."""
    if not is_family(text):
        return Discrete(outcomes, _listed(text, len(outcomes)))
    if isinstance(outcomes[0], str):
        raise InputError("The values of x are labels, so --prior takes a list such as 0.2,0.8.")
    prior = parse_prior(text)
    with np.errstate(all="ignore"):
        logs = (getattr(prior, "logpmf" if is_discrete(prior) else "logpdf"))(np.asarray(outcomes))
    if (top := logs.max()) == -math.inf:
        raise InputError(f"--prior {text} rules out every value of x.")
    if not top < math.inf:
        place = outcomes[int(logs.argmax())]
        raise InputError(f"--prior {text} is infinite at x = {place}. Leave that value out.")
    # As logarithms, since the facts may call for values whose prior probability underflows.
    return Discrete._of(Table(Columns(outcomes), log_prior=logs - normalise(logs)[1]))


def is_discrete(prior: Any) -> bool:
    """Tell whether a frozen distribution is one of whole numbers."""
    return isinstance(prior.dist, stats.rv_discrete)


def _listed(text: str, count: int) -> Floats:
    weights = [_number(parse(item)) for item in text.split(",")]
    if len(weights) != count:
        raise InputError(f"--prior lists {len(weights):,} weight(s), but x has {count:,} values.")
    return np.array(weights)


def _family(name: str) -> Any:
    kinds = stats.rv_continuous | stats.rv_discrete
    families = {key: value for key, value in vars(stats).items() if isinstance(value, kinds)}
    if (family := families.get(_SYNONYMS.get(name.lower(), name.lower()))) is None:
        hint = suggestion(name, [*families, *_SYNONYMS])
        raise InputError(f"--prior: scipy.stats has no family {name!r}.{hint}")
    return family


def _parameters(family: Any, call: Op) -> dict[str, float]:
    names, found = _names(family), {}
    for place, argument in enumerate(call.args):
        match argument:
            case Op("=", (Name(name), value)):
                number = _number(value)
            case _:
                name, number = "".join(names[place : place + 1]), _number(argument)
                _check_shift(family, name, number, call)
        if name not in names or name in found:
            raise _misfit(family, call)
        found[name] = number
    if not set(names[: family.numargs]) <= set(found):
        raise _misfit(family, call)
    return found


def _check_shift(family: Any, name: str, number: float, call: Op) -> None:
    """In SciPy's gamma(2, 3) and expon(2), what reads as a rate or a scale moves the support."""
    whole_line = family.a == -math.inf and family.b == math.inf
    if name == "loc" and number and not whole_line:
        scale = " A scale is 1 ÷ the rate." * ("scale" in _names(family))
        raise InputError(
            f"--prior {show(call)} would shift the distribution by {number:g}. Give loc and the "
            f"parameters after it by name: {_signature(family)}.{scale}"
        )


def _names(family: Any) -> list[str]:
    shapes = [name.strip() for name in family.shapes.split(",")] if family.shapes else []
    return [*shapes, "loc", *(["scale"] if isinstance(family, stats.rv_continuous) else [])]


def _signature(family: Any) -> str:
    defaults = {"loc": "loc=0", "scale": "scale=1"}
    return f"{family.name}({', '.join(defaults.get(name, name) for name in _names(family))})"


def _misfit(family: Any, call: Op) -> InputError:
    return InputError(f"--prior {show(call)} does not fit the form {_signature(family)}.")


def _number(node: Node) -> float:
    if not set(names_in(node)) <= set(_CONSTANTS):
        raise InputError(f'--prior has {show(node)} where a number belongs, as in "beta(2, 2)".')
    constants = Columns(_CONSTANTS)
    return float(evaluate(Binder(Table(constants)).number(node), constants)[0])
