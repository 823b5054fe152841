"""Put the guidance rules into a classic diffusers pipeline.

These pipelines denoise both branches in one batch and then combine the halves themselves. A hook
on the denoiser writes the guided prediction into both halves, which any such combination keeps.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from leastsurprise.errors import InputError
from leastsurprise.guidance import checks
from leastsurprise.guidance.arrays import Array
from leastsurprise.guidance.denoising import scores

# Whether the conditional half comes first cannot be seen from the batch, so it is never guessed.
_CONDITIONAL_FIRST = {
    r"StableDiffusion(XL|3)?(ControlNet|Adapter)?(Img2Img|Inpaint)?Pipeline": False,
    r"PixArt(Alpha|Sigma)Pipeline": False,
    r"DiTPipeline": True,
}


@contextmanager
def guiding(
    pipeline: Any,
    *,
    gamma: float,
    interval: tuple[float, float] | None = None,
    rescale: float = 0.0,
    conditional_first: bool | None = None,
) -> Iterator[Any]:
    """Make a diffusers pipeline follow `scores` inside a ``with`` block.

    Leave the pipeline's own ``guidance_scale`` above 1, so that it computes both branches. Its
    value then has no effect.

    Parameters
    ----------
    pipeline : DiffusionPipeline
        A classic pipeline with a ``unet`` or a ``transformer``. It is unchanged after the block.
    gamma : float
        The guidance scale. Unlike the pipeline's own, it may be below 1.
    interval : (low, high), optional
        The timesteps to guide, as the denoiser receives them: most run from 1000 down to 0.
    rescale : float
        As in `scores`, and equal to the pipelines' ``guidance_rescale``.
    conditional_first : bool, optional
        Whether the conditional half of the batch comes first. It is known for the Stable
        Diffusion, PixArt and DiT pipelines, and must be given for others.

    Examples
    --------
    >>> with guiding(pipe, gamma=7.5, interval=(200, 800)):  # doctest: +SKIP
    ...     image = pipe("a lighthouse at dusk").images[0]
    """
    guide = partial(
        scores,
        gamma=checks.number("gamma", gamma),
        interval=None if interval is None else checks.bounds(interval),
        rescale=checks.number("rescale", rescale, high=1),
    )
    denoiser = _denoiser(pipeline)
    if conditional_first is None:
        conditional_first = _known_order(pipeline)
    hook = partial(_guide_halves, pipeline, guide, conditional_first)
    # Going first lets an inner block override an outer one, which then sees equal halves.
    with denoiser.register_forward_hook(hook, with_kwargs=True, prepend=True):
        yield pipeline


def _denoiser(pipeline: Any) -> Any:
    for name in ("unet", "transformer"):
        if (denoiser := getattr(pipeline, name, None)) is not None:
            return denoiser
    raise InputError(
        f"guiding needs a diffusers pipeline with a unet or a transformer; "
        f"got {type(pipeline).__name__}."
    )


def _known_order(pipeline: Any) -> bool:
    name = type(pipeline).__name__
    for pattern, conditional_first in _CONDITIONAL_FIRST.items():
        if re.fullmatch(pattern, name):
            return conditional_first
    raise InputError(
        f"How {name} arranges its branches is not known. If it denoises exactly two in one batch, "
        "say which comes first with conditional_first=True or False."
    )


def _guide_halves(
    pipeline: Any,
    guide: Callable[..., Array],
    conditional_first: bool,
    _module: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    output: Any,
) -> None:
    """Overwrite both halves of the denoiser's output with the guided prediction."""
    inputs = dict(zip(("sample", "timestep"), args)) | kwargs
    latents: Array = inputs.get("sample", inputs.get("hidden_states"))
    _check_call(pipeline, latents)
    prediction = output if hasattr(output, "shape") else output[0]
    if prediction.shape[1] == 2 * latents.shape[1]:  # The rest is a learned variance.
        prediction = prediction[:, : latents.shape[1]]
    half = len(prediction) // 2
    first, second = prediction[:half], prediction[half:]
    prior, conditional = (second, first) if conditional_first else (first, second)
    timestep: Array = inputs.get("timestep")
    sigma = timestep[:half] if getattr(timestep, "ndim", 0) else timestep
    first[:] = second[:] = guide(prior, conditional, sigma=sigma)


def _check_call(pipeline: Any, latents: Array) -> None:
    half = len(latents) // 2
    doubled = len(latents) % 2 == 0 and latents[:half].allclose(latents[half:], equal_nan=True)
    if not (doubled and getattr(pipeline, "do_classifier_free_guidance", True)):
        raise InputError(
            "The pipeline did not denoise two branches in one batch. Call it with a "
            "guidance_scale above 1 (the value is ignored), and without other kinds of guidance."
        )
    if getattr(pipeline, "guidance_rescale", 0):
        raise InputError("guidance_rescale has no effect here: pass rescale= to guiding instead.")
