"""`rake`: weight a sample to a population's margins."""

from collections.abc import Mapping
from typing import Any

from leastsurprise.distributions.discrete import Discrete
from leastsurprise.facts.margins import Margins


def rake(
    frame: Any, targets: Mapping[Any, Any] | Margins, weights: Any = None, **options: Any
) -> Discrete:
    """Short for ``Discrete(frame, weights).update(Margins(targets), **options)``.

    Examples
    --------
    >>> people = {"sex": ["F", "F", "F", "M"]}
    >>> rake(people, {"sex": {"F": 600, "M": 400}}).weights.round(6)
    array([200., 200., 200., 400.])
    """
    margins = targets if isinstance(targets, Margins) else Margins(targets)
    return Discrete(frame, weights).update(margins, **options)
