"""Guided text from transformers' causal models: prompts and options in, continuations out."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastsurprise.errors import InputError, require, suggestion
from leastsurprise.guidance import checks
from leastsurprise.guidance.arrays import Array
from leastsurprise.guidance.decoding import Decoder, Tokens, as_model, left_padded

# Options of transformers' `generate` that are no part of a GenerationConfig.
_HOOKS = ("logits_processor", "prefix_allowed_tokens_fn", "stopping_criteria", "streamer")
_REFUSED = {
    name: remedy
    for names, remedy in {
        "guidance_scale": "Use gamma=.",
        "negative_prompt_ids negative_prompt_attention_mask": "Use negative=.",
        "input_ids inputs_embeds attention_mask token_healing": "Give the prompts as they are.",
        "cache past_key_values cache_implementation prefill_chunk_size": "It keeps its own cache.",
        "assistant_model prompt_lookup_num_tokens": "It decodes one token at a time.",
        "output_attentions output_hidden_states output_logits output_scores": (
            "To see each step's scores, pass a logits_processor."
        ),
    }.items()
    for name in names.split()
}
_MODES = ("greedy_search", "sample", "beam_search", "beam_sample")


@dataclass(frozen=True)
class Generation:
    """Continuations, in the order of the prompts, with those of one prompt together.

    Attributes
    ----------
    texts : list of str
        Each continuation, without its prompt.
    tokens : list of ndarray
        The ids of its tokens, up to but without the end-of-text token.
    nats : list of ndarray
        For each token, KL(guided ‖ conditional) at its step, before any sampling option acts.
    gammas : list of ndarray
        For each token, the γ that the budget allowed.
    """

    texts: list[str]
    tokens: list[NDArray[np.int64]]
    nats: list[NDArray[np.float64]]
    gammas: list[NDArray[np.float64]]


def generate(
    model: Any,
    tokenizer: Any,
    prompts: str | Sequence[str | Tokens],
    negative: str | Sequence[str | Tokens] | None = None,
    *,
    gamma: float,
    budget: float | None = None,
    **generate_options: Any,
) -> Generation:
    """Continue prompts under guidance, with both branches in one batched pass.

    Parameters
    ----------
    model, tokenizer
        A causal language model of transformers, and its tokenizer. Neither is changed.
    prompts : str or list
        One text, or a list of texts or of lists of token ids.
    negative : str or list, optional
        What the prior branch reads instead: one for all prompts, or one each. The default is the
        prompt's last token, as in transformers. An empty text is the start-of-text token.
    gamma : float
        1 is the model as it is, and more follows the prompt more closely.
    budget : float, optional
        The most nats that guidance may spend on a token, as in `logits`.
    **generate_options
        Options of ``model.generate``, such as ``max_new_tokens``, ``do_sample``, ``top_p``,
        ``num_beams``, ``num_return_sequences``, ``stop_strings`` and ``streamer``.

    Examples
    --------
    >>> generate(model, tokenizer, "The recipe needs", gamma=1.5).texts  # doctest: +SKIP
    """
    gamma, budget = checks.number("gamma", gamma), checks.nats(budget)
    _check_model(model, tokenizer)
    config, hooks = _settings(model, generate_options)
    starts = _encode("prompts", prompts, tokenizer, model)
    negatives = _negatives(negative, starts, tokenizer, model)
    decoder = Decoder(model, starts, negatives, _copies(config, hooks), gamma, budget)
    ids, mask = left_padded(starts, _padding(config, tokenizer), model.device)
    guided = as_model(decoder, model, config)
    try:
        output = guided.generate(ids, attention_mask=mask, tokenizer=tokenizer, **hooks)
    except (TypeError, ValueError) as error:
        if decoder.written is not None:  # The model has begun, so this is no check of the options.
            raise
        raise InputError(str(error)) from error
    return _collect(output, decoder, tokenizer, starts, _end_tokens(config))


def _check_model(model: Any, tokenizer: Any) -> None:
    require("transformers", "guidance")
    if not hasattr(tokenizer, "decode"):
        raise InputError(f"generate needs the model's tokenizer; got {type(tokenizer).__name__}.")
    if not hasattr(model, "generate") or model.config.is_encoder_decoder:
        raise InputError(
            "generate needs a causal language model, such as AutoModelForCausalLM loads; "
            f"got {type(model).__name__}."
        )


def _settings(model: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Split the options into a GenerationConfig and the hooks, and refuse what cannot work."""
    config = copy.deepcopy(model.generation_config)
    config.update(**dict.fromkeys(name for name in _REFUSED if hasattr(config, name)))
    if (given := options.pop("generation_config", None)) is not None:
        given = given if isinstance(given, dict) else given.to_diff_dict()
        options = {k: v for k, v in given.items() if v is not None} | options
    options.pop("tokenizer", None)
    for name, value in options.items():
        if name in _REFUSED and value is not None and value is not False:
            raise InputError(f"Guided generation does not take {name}. {_REFUSED[name]}")
        if name not in (*_HOOKS, *_REFUSED) and not hasattr(config, name):
            hint = suggestion(name, [*vars(config), *_HOOKS])
            raise InputError(f"{name!r} is not an option of generate.{hint}")
    try:
        config.update(**options | {"use_cache": False, "return_dict_in_generate": True})
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error
    if (mode := config.get_generation_mode().value) not in _MODES:
        raise InputError(f"Guided generation does not do {mode}. Use sampling or plain beams.")
    # Finished rows are filled with the end token, so its first place marks their end.
    config.pad_token_id = next(iter(_end_tokens(config)), config.pad_token_id)
    return config, {name: options[name] for name in _HOOKS if name in options}


def _copies(config: Any, hooks: dict[str, Any]) -> int:
    """Count the rows that transformers makes of each prompt."""
    beams, returned = (
        1 if getattr(config, name) is None else checks.count(name, getattr(config, name))
        for name in ("num_beams", "num_return_sequences")
    )
    if beams > 1 and hooks.get("streamer") is not None:
        raise InputError("A streamer cannot follow beams. Drop it, or set num_beams=1.")
    return max(beams, returned)


def _padding(config: Any, tokenizer: Any) -> int | None:
    """Penalties on the tokens seen so far ignore the mask, so then padding must add no new one."""
    penalties = config.repetition_penalty, config.encoder_repetition_penalty
    if set(penalties) - {None, 1} or config.no_repeat_ngram_size == 1:
        return None
    return (config.pad_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id) or 0


def _end_tokens(config: Any) -> list[int]:
    return [] if config.eos_token_id is None else np.ravel(config.eos_token_id).tolist()


def _negatives(negative: Any, prompts: list[Tokens], tokenizer: Any, model: Any) -> list[Tokens]:
    if negative is None:
        return [prompt[-1:] for prompt in prompts]
    rows = _encode("negative", negative, tokenizer, model)
    if len(rows) not in (1, len(prompts)):
        raise InputError(
            f"Give one negative, or one for each prompt; got {len(rows)} for {len(prompts)}."
        )
    return rows * (len(prompts) // len(rows))


def _encode(name: str, texts: Any, tokenizer: Any, model: Any) -> list[Tokens]:
    """Turn one text, or a list of texts or of token ids, into lists of token ids."""
    texts = [texts] if isinstance(texts, str) or not np.iterable(texts) else list(texts)
    if not texts:
        raise InputError(f"{name} is an empty list. Give at least one text.")
    size = model.config.get_text_config().vocab_size
    rows = []
    for text in texts:
        if isinstance(text, str):
            text = tokenizer(text)["input_ids"] or _start_of_text(name, tokenizer)
        ids = text.tolist() if hasattr(text, "tolist") else text
        if not (isinstance(ids, list | tuple) and ids and all(_is_id(i, size) for i in ids)):
            raise InputError(
                f"{name} must hold texts, or lists of this model's token ids (0 to {size - 1:,}). "
                "For a chat, pass the ids from tokenizer.apply_chat_template."
            )
        rows.append(ids)
    return list(rows)


def _is_id(token: object, size: int) -> bool:
    return isinstance(token, Integral) and 0 <= int(token) < size


def _start_of_text(name: str, tokenizer: Any) -> Tokens:
    if tokenizer.bos_token_id is None:
        raise InputError(
            f"{name} cannot be empty, since this tokenizer has no start-of-text token."
        )
    return [tokenizer.bos_token_id]


def _collect(
    output: Any, decoder: Decoder, tokenizer: Any, prompts: list[Tokens], ends: list[int]
) -> Generation:
    """Cut each sequence at its end, and look up what was spent along its own line of beams."""
    written = output.sequences[:, decoder.width :].cpu().numpy()
    if "beam_indices" in output:
        sources = output.beam_indices.cpu().numpy()
    else:
        sources = np.broadcast_to(np.arange(len(written))[:, None], written.shape)
    live = np.logical_and.accumulate(~np.isin(written, ends) & (sources >= 0), axis=1)

    def cut(table: NDArray[Any]) -> list[NDArray[Any]]:
        rows = [row[kept] for row, kept in zip(table, live)]
        for row in rows:
            row.flags.writeable = False
        return rows

    def traced(steps: list[Array]) -> list[NDArray[np.float64]]:
        table = decoder.torch.cat(steps, dim=1).cpu().double().numpy()
        return cut(table[sources, np.arange(written.shape[1])])

    tokens = cut(written)
    each = len(tokens) // len(prompts)
    texts = [_text(tokenizer, prompts[i // each], row.tolist()) for i, row in enumerate(tokens)]
    return Generation(texts, tokens, traced(decoder.nats), traced(decoder.gammas))


def _text(tokenizer: Any, prompt: Tokens, continuation: Tokens) -> str:
    """Decode after the prompt: alone, Llama's and like tokenizers drop the first word's space."""
    decode = partial(tokenizer.decode, skip_special_tokens=True)
    start, whole = decode(list(prompt)), decode([*prompt, *continuation])
    return str(whole[len(start) :] if whole.startswith(start) else decode(continuation))
