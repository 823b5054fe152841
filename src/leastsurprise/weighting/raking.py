"""`rake`: weight a sample to a population's margins."""

from collections.abc import Mapping
from typing import Any

from leastsurprise.distributions.discrete import Discrete
from leastsurprise.facts.margins import Margins


def rake(
    frame: Any, targets: Mapping[Any, Any] | Margins, weights: Any = None, **options: Any
) -> Discrete:
    """Short for ``Discrete(frame, weights).update(Margins(targets), **options)``.

    With ``separately=``, `targets` may also be ``{group: targets}``.

    Examples
    --------
    >>> people = {"sex": ["F", "F", "F", "M"]}
    >>> rake(people, {"sex": {"F": 600, "M": 400}}).weights.round(6)
    array([200., 200., 200., 400.])
    >>> waves = {"wave": [1, 1, 2, 2], "sex": ["F", "M", "F", "M"]}
    >>> own = {1: {"sex": {"F": 0.5, "M": 0.5}}, 2: {"sex": {"F": 0.6, "M": 0.4}}}
    >>> rake(waves, own, separately="wave").weights.round(6)
    array([1. , 1. , 1.2, 0.8])
    """
    prior = Discrete(frame, weights)
    if options.get("separately") is not None and _is_by_group(targets):
        assert isinstance(targets, Mapping)
        return prior.update({group: _margins(own) for group, own in targets.items()}, **options)
    return prior.update(_margins(targets), **options)


def _margins(targets: Any) -> Margins:
    return targets if isinstance(targets, Margins) else Margins(targets)


def _is_by_group(targets: Any) -> bool:
    """Whether the mapping is one level deeper than ``{column: {level: target}}``."""
    return isinstance(targets, Mapping) and any(
        isinstance(own, Margins)
        or (isinstance(own, Mapping) and any(hasattr(inner, "items") for inner in own.values()))
        for own in targets.values()
    )
