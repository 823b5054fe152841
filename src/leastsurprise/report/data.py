"""The report as plain data that strict JSON can hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from leastsurprise.report import fragility
from leastsurprise.report.effects import idle
from leastsurprise.report.summary import Summary


def render(summary: Summary) -> dict[str, Any]:
    """Return dicts, lists, text, finite numbers and None, and nothing else."""
    weights = summary.weights
    content = {
        "title": summary.title,
        "kl": summary.kl,
        "entropy": summary.entropy,
        "ess": weights and weights.ess,
        "design_effect": weights and weights.design_effect,
        **summary.figures,
        "formula": summary.formula,
        "facts": [
            {**vars(fact), "no_effect": unused}
            for fact, unused in zip(summary.facts, idle(summary.facts))
        ],
        "stats": summary.stats,
        "errors": {
            text: {"se": se, "interval": interval}
            for text, (se, *interval) in summary.errors.items()
        },
        "weights": weights and vars(weights),
        "profiles": [vars(profile) for profile in summary.profiles],
        "tables": [vars(table) for table in summary.tables],
        "notes": summary.notes,
        "warnings": fragility.warnings(summary),
    }
    return {key: _plain(value) for key, value in content.items()}


def _plain(value: object) -> object:
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray | np.integer | np.bool_):
        return _plain(value.tolist())
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return str(value)  # a level can be a date, a decimal or any other label
