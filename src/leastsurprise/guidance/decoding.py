"""Run a causal language model on both branches at once, a token at a time.

`as_model` presents the guided distribution to transformers as a model of its own. So sampling,
beams, stopping and streaming are transformers' own, and the user's model is never modified.
"""

import inspect
from collections.abc import Sequence
from typing import Any, TypeAlias

from leastsurprise.errors import InputError, require
from leastsurprise.guidance.arrays import Array
from leastsurprise.guidance.products import skinny_products
from leastsurprise.guidance.tokens import Path

Tokens: TypeAlias = Sequence[int]

_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


def left_padded(rows: Sequence[Tokens], pad: int | None, device: Any) -> tuple[Array, Array]:
    """Return token ids padded on the left to one length, and their attention mask.

    Without `pad`, each row is padded with its own first token.
    """
    torch = require("torch", "guidance")
    width = max(map(len, rows))
    ids = [[row[0] if pad is None else pad] * (width - len(row)) + list(row) for row in rows]
    mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


class Decoder:
    """The guided next-token distribution of some prompts, and a record of what each step spent."""

    def __init__(
        self,
        model: Any,
        prompts: list[Tokens],
        negatives: list[Tokens],
        copies: int,
        gamma: float,
        budget: float | None,
    ) -> None:
        self.torch = require("torch", "guidance")
        self.copies, self.gamma, self.budget = copies, gamma, budget
        self.width = max(map(len, prompts))
        self.branches = 1 if gamma == 1 else 2
        starts = prompts if self.branches == 1 else prompts + negatives
        self.batches = _batches(model, [row for row in starts for _ in range(copies)])
        self.order = self.torch.cat([batch.rows for batch in self.batches]).argsort()
        self.written: Array | None = None
        self.nats: list[Array] = []
        self.gammas: list[Array] = []

    def __call__(self, sequences: Array) -> Array:
        """Return the guided logits after `sequences`, which grow by a token a call."""
        written = sequences[:, self.width :]
        if self.written is not None:
            if self.copies > 1 and not written[:, :-1].equal(self.written):
                self._follow_beams(written[:, :-1], self.written)
            for batch in self.batches:
                batch.append(written[:, -1].repeat(self.branches))
        self.written = written.clone()
        rows = self.torch.cat([batch.logits() for batch in self.batches])[self.order]
        prior, conditional = rows[-len(sequences) :], rows[: len(sequences)]
        path = Path.between(prior, conditional)
        gammas = path.affordable(self.gamma, self.budget)
        point = path.at(gammas)
        self.nats.append(point.kl)
        self.gammas.append(gammas)
        if self.branches == 1:
            return conditional
        return _at_native_offset(point.log_probabilities, prior, conditional, gammas)

    def _follow_beams(self, prefixes: Array, before: Array) -> None:
        """Give each row, in both branches, the cache of the beam that it extends."""
        rows, length = before.shape
        same = prefixes.reshape(-1, self.copies, 1, length) == before.view(
            -1, 1, self.copies, length
        )
        offsets = same.all(dim=-1).int().argmax(dim=-1).flatten().repeat(self.branches)
        index = self.torch.arange(self.branches * rows, device=before.device)
        for batch in self.batches:
            batch.reorder(index - index % self.copies + offsets)


class _Batch:
    """Rows that go through the model in one pass, with their cache."""

    def __init__(self, model: Any, starts: list[Tokens], rows: list[int]) -> None:
        self.torch = require("torch", "guidance")
        self.model = model
        self.rows = self.torch.tensor(rows, device=model.device)
        self.ids, self.mask = left_padded([starts[row] for row in rows], 0, model.device)
        self.padded = not self.mask.all()
        self.accepted = _arguments(model)
        self.limit = _position_limit(model.config.get_text_config())
        self.cache: dict[str, Any] = {}
        self.products = skinny_products(model.device)

    def logits(self) -> Array:
        """Feed the tokens that the cache lacks, and return the logits after the last."""
        if self.limit and self.mask.shape[1] > self.limit:
            raise InputError(
                f"The model reads at most {self.limit:,} tokens, and a prompt or negative with its "
                f"continuation has {self.mask.shape[1]:,}. Shorten it, or lower max_new_tokens."
            )
        ids = self.ids[:, -1:] if self.cache else self.ids
        optional = {"logits_to_keep": 1}
        if self.padded:
            positions = (self.mask.cumsum(dim=1) - 1).clamp(min=0)
            optional |= {"attention_mask": self.mask, "position_ids": positions[:, -ids.shape[1] :]}
        inputs = {name: value for name, value in optional.items() if name in self.accepted}
        with self.products:
            output = self.model(
                input_ids=ids, use_cache=True, return_dict=True, **inputs, **self.cache
            )
        name = next((name for name in _CACHE_NAMES if name in output), None)
        self.cache = {name: output[name]} if name else {}
        return output.logits[:, -1].to(self.rows.device)

    def append(self, tokens: Array) -> None:
        """Extend each row by its token, given one for every row of every batch."""
        self.ids = self.torch.cat([self.ids, tokens[self.rows, None]], dim=1)
        self.mask = self.torch.nn.functional.pad(self.mask, (0, 1), value=1)

    def reorder(self, parents: Array) -> None:
        """Replace each row by its parent, which has the same start and so is in this batch."""
        local = self.torch.searchsorted(self.rows, parents[self.rows])
        self.ids = self.ids[local]
        for cache in self.cache.values():
            cache.reorder_cache(local)


def _at_native_offset(guided: Array, prior: Array, conditional: Array, gammas: Array) -> Array:
    """Undo the normalising, as transformers leaves it out: repetition_penalty feels an offset."""
    top, token = guided.max(dim=-1, keepdim=True)
    prior, conditional = (
        rows.float().log_softmax(dim=-1).gather(-1, token) for rows in (prior, conditional)
    )
    return guided + (prior + gammas * (conditional - prior) - top)


def _batches(model: Any, starts: list[Tokens]) -> list[_Batch]:
    """Use one pass if the model can be told where padding lies, else one for each length."""
    pads = {"attention_mask", "position_ids"} <= _arguments(model)
    groups: dict[int, list[int]] = {}
    for row, start in enumerate(starts):
        groups.setdefault(0 if pads else len(start), []).append(row)
    return [_Batch(model, starts, rows) for rows in groups.values()]


def _arguments(model: Any) -> set[str]:
    """Name what the model's `forward` takes, looking through wrappers such as torch.compile."""
    kind = require("transformers", "guidance").PreTrainedModel
    inner = next(module for module in model.modules() if isinstance(module, kind))
    return set(inspect.signature(inner.forward).parameters)


def _position_limit(config: Any) -> int | None:
    """Return the size of a table of positions. Rotary positions have no such hard end."""
    rotary = getattr(config, "rope_parameters", None)
    return None if rotary else getattr(config, "max_position_embeddings", None)


def as_model(decoder: Decoder, model: Any, config: Any) -> Any:
    """Wrap a decoder as a transformers model. `config` must turn its cache off: it has its own."""
    transformers = require("transformers", "guidance")
    output = require("transformers.modeling_outputs", "guidance").CausalLMOutput

    class Guided(transformers.PreTrainedModel, transformers.GenerationMixin):  # type: ignore[name-defined,misc]
        def forward(self, input_ids: Array, attention_mask: Array = None, **_: Any) -> Any:
            return output(logits=decoder(input_ids)[:, None])

    vocabulary = model.config.get_text_config().vocab_size
    guided = Guided(transformers.PreTrainedConfig(vocab_size=vocabulary))
    guided.inner = model  # Its parameters tell transformers the device and precision.
    guided.generation_config = config
    return guided
