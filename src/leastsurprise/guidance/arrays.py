"""Let one implementation serve NumPy arrays and torch tensors, without importing torch.

Callers keep to the functions that the two libraries spell alike.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from leastsurprise.errors import InputError, listing
from leastsurprise.guidance.checks import number

Array: TypeAlias = Any  # a NumPy array or a torch tensor


def namespace(array: Array) -> Any:
    """Return the module whose functions work on `array`."""
    torch = sys.modules.get("torch")  # Whoever holds a tensor has imported it.
    return torch if torch and isinstance(array, torch.Tensor) else np


def cast(array: Array, dtype: Any) -> Array:
    """Change the precision, keeping the device and any gradient."""
    return array.astype(dtype, copy=False) if namespace(array) is np else array.to(dtype)


def widened(arrays: Sequence[Array]) -> list[Array]:
    """Give the arrays one precision, of at least 32 bits."""
    xp = namespace(arrays[0])
    dtype = xp.float64 if any(array.itemsize > 4 for array in arrays) else xp.float32
    return [cast(array, dtype) for array in arrays]


def branches(
    prior: Array, conditional: Array, weights: Sequence[float] | None
) -> tuple[list[Array], list[float]]:
    """Return the prior and each condition as arrays of one kind and shape, and the weights."""
    conditions, weights = _weighted(conditional, weights)
    given = [prior, *conditions]
    tensor = next((value for value in given if namespace(value) is not np), None)
    arrays = [_floating(value, tensor) for value in given]
    shapes = [tuple(array.shape) for array in arrays]
    if not all(shape and shape[-1] for shape in shapes):
        raise InputError(f"The predictions must be arrays with values; got {listing(shapes)}.")
    # Only whole predictions are shared across a batch: a last axis of 1 is a mistake.
    if len({shape[-1] for shape in shapes}) > 1 or not _broadcastable(shapes):
        raise InputError(
            f"The prior and the conditional must have matching shapes; got {listing(shapes)}."
        )
    shape = np.broadcast_shapes(*shapes)
    return [namespace(array).broadcast_to(array, shape) for array in arrays], weights


def log_ratio(prior: Array, conditions: Sequence[Array], weights: Sequence[float]) -> Array:
    """Return Σ weight · (condition − prior): the log-likelihood, or its gradient."""
    return sum(weight * (condition - prior) for weight, condition in zip(weights, conditions))


def _weighted(
    conditional: Array, weights: Sequence[float] | None
) -> tuple[list[Array], list[float]]:
    if weights is None:
        if isinstance(conditional, list | tuple) and any(
            getattr(c, "ndim", 0) for c in conditional
        ):
            raise InputError(
                "A list of arrays could be several conditions or one batch. "
                "Give weights= for conditions, or stack a batch into one array."
            )
        return [conditional], [1.0]
    if not np.iterable(weights) or not np.iterable(conditional):
        raise InputError("With weights=, both weights and conditional must be lists.")
    conditions, weights = list(conditional), [number("A weight", w, low=-np.inf) for w in weights]
    if not 0 < len(weights) == len(conditions):
        raise InputError(
            f"Give one weight for each condition; got {len(weights)} for {len(conditions)}."
        )
    return conditions, weights


def _broadcastable(shapes: list[tuple[int, ...]]) -> bool:
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        return False
    return True


def _floating(value: Array, tensor: Array | None) -> Array:
    """Make `value` a floating-point array, on the device of `tensor` if there is one."""
    if namespace(value) is not np:
        return value if value.is_floating_point() else value.float()
    try:
        array = np.asarray(value)
        array = array if array.dtype.kind == "f" else array.astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"A prediction must be an array of real numbers: {error}") from error
    if tensor is None:
        return array
    dtype = tensor.dtype if tensor.is_floating_point() else None
    return namespace(tensor).tensor(array.copy(), dtype=dtype, device=tensor.device)
