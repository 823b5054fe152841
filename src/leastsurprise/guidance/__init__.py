"""Classifier-free guidance: the tempered update, for generative models.

    guided ∝ prior · (conditional / prior)^γ

`logits`, `scores` and `sample` need only NumPy. `generate` and `guiding` put the rule into
transformers and diffusers, which come with the ``guidance`` extra.
"""

from leastsurprise.guidance.denoising import scores
from leastsurprise.guidance.generation import Generation, generate
from leastsurprise.guidance.pipelines import guiding
from leastsurprise.guidance.sampling import Sample, sample
from leastsurprise.guidance.tokens import logits

__all__ = ["Generation", "Sample", "generate", "guiding", "logits", "sample", "scores"]
