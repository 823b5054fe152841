"""Guided text against transformers' own guidance, and against uncached passes of one row each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastsurprise import InputError, guidance

PROMPTS = [[5, 6, 7, 8, 9, 10], [11, 12]]
NEGATIVES = [[13], [14, 15, 16, 17, 18, 19, 20, 21]]
END = 1
ARCHITECTURES = {
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 32},
    "mistral": {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "sliding_window": 4,
    },
    "bloom": {"hidden_size": 16, "n_layer": 2, "n_head": 2},  # takes no position ids
    "mamba": {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4},
}


@pytest.fixture(scope="module")
def tokenizer(transformers):
    letters = "abcdefghijklmnopqrstuvwxyz ,.?"
    tokens = ["<s>", "</s>", *letters.replace(" ", "Ġ")]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    return transformers.GPT2Tokenizer(
        vocabulary, merges=[], bos_token="<s>", eos_token="</s>", unk_token="</s>"
    )


@pytest.fixture
def build(torch, transformers, device):
    def tiny(name):
        torch.manual_seed(0)
        shared = {"vocab_size": 32, "bos_token_id": 0, "eos_token_id": END, "pad_token_id": None}
        config = transformers.AutoConfig.for_model(
            name, initializer_range=0.4, **shared, **ARCHITECTURES[name]
        )
        return transformers.AutoModelForCausalLM.from_config(config).to(device).eval()

    return tiny


@pytest.fixture
def model(build):
    return build("gpt2")


@pytest.fixture
def alone(torch):
    def log_probabilities(model, ids):
        with torch.no_grad():
            output = model(torch.tensor([ids], device=model.device), use_cache=False)
        return output.logits[0, -1].log_softmax(-1)

    return log_probabilities


@pytest.fixture
def reference(torch, alone):
    """Generate for one prompt, with the negative branch computed afresh for each row and step."""

    def run(model, prompt, negative, gamma, **options):
        def guide(sequences, scores):
            rows = [negative + row[len(prompt) :] for row in sequences.tolist()]
            prior = torch.stack([alone(model, row) for row in rows])
            return (prior + gamma * (scores.log_softmax(-1) - prior)).log_softmax(-1)

        ids = torch.tensor([prompt], device=model.device)
        output = model.generate(
            ids, logits_processor=[guide], use_cache=False, pad_token_id=END, **options
        )
        return [until_end(row) for row in output[:, len(prompt) :].tolist()]

    return run


def until_end(row):
    return row[: row.index(END)] if END in row else row


def lists(result):
    return [row.tolist() for row in result.tokens]


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("beams", [{}, {"num_beams": 3, "num_return_sequences": 2}])
def test_a_padded_batch_equals_its_rows_alone(build, tokenizer, reference, name, beams):
    model, options = build(name), {"gamma": 2.5, "max_new_tokens": 7, **beams}
    expected = [
        row for pair in zip(PROMPTS, NEGATIVES) for row in reference(model, *pair, **options)
    ]
    assert lists(guidance.generate(model, tokenizer, PROMPTS, NEGATIVES, **options)) == expected


@pytest.mark.parametrize(
    "penalty",
    [{"repetition_penalty": 9.0}, {"encoder_repetition_penalty": 2.0}, {"no_repeat_ngram_size": 1}],
)
def test_penalties_do_not_see_the_padding(model, tokenizer, penalty):
    prompts = [list(range(2, 11)), *([token] for token in range(11, 17))]
    options = {"gamma": 2, "max_new_tokens": 8, **penalty}
    alone = [lists(guidance.generate(model, tokenizer, [p], **options))[0] for p in prompts]
    assert lists(guidance.generate(model, tokenizer, prompts, **options)) == alone


def test_a_continuation_keeps_the_space_before_its_first_word(transformers, model):
    words = ["<s>", "</s>", *(f"▁w{index}" for index in range(2, 32))]
    tokenizer = transformers.LlamaTokenizer(
        vocab={word: index for index, word in enumerate(words)}, merges=[], unk_token="</s>"
    )
    options = {"gamma": 2, "max_new_tokens": 2, "suppress_tokens": [0, END]}
    result = guidance.generate(model, tokenizer, PROMPTS, **options)
    assert result.texts == [f" w{first} w{second}" for first, second in lists(result)]


@pytest.mark.parametrize("gamma", [0, 1, 3])
def test_sampling_equals_transformers_at_one_seed(torch, model, tokenizer, gamma):
    options = {"do_sample": True, "top_p": 0.9, "temperature": 1.5, "repetition_penalty": 1.2}
    options |= {"max_new_tokens": 9, "num_return_sequences": 3}
    torch.manual_seed(1)
    result = guidance.generate(model, tokenizer, PROMPTS[:1], gamma=gamma, **options)
    torch.manual_seed(1)
    ids = torch.tensor(PROMPTS[:1], device=model.device)
    native = model.generate(ids, guidance_scale=gamma, pad_token_id=END, **options)
    assert lists(result) == [until_end(row) for row in native[:, ids.shape[1] :].tolist()]


@pytest.mark.parametrize("beams", [1, 3])
def test_the_nats_of_each_token_are_its_kl(model, tokenizer, alone, beams):
    options = {"gamma": 2, "budget": 0.3, "max_new_tokens": 8, "num_beams": beams}
    result = guidance.generate(model, tokenizer, PROMPTS, NEGATIVES, **options)
    for row, tokens in enumerate(lists(result)):
        assert len(tokens) == len(result.nats[row]) == len(result.gammas[row]) > 0
        for step, gamma in enumerate(result.gammas[row]):
            prior, own = (alone(model, s[row] + tokens[:step]) for s in (NEGATIVES, PROMPTS))
            guided = (prior + gamma * (own - prior)).log_softmax(-1)
            kl = float(guided.exp() @ (guided - own))
            assert result.nats[row][step] == pytest.approx(kl, abs=1e-4)
    nats, gammas = np.concatenate(result.nats), np.concatenate(result.gammas)
    assert nats.max() <= 0.3 and (gammas < 2).any()
    assert_allclose(nats[gammas < 2], 0.3, atol=1e-4)


def test_both_branches_share_one_cached_pass_a_token(model, tokenizer):
    shapes = []
    model.transformer.wte.register_forward_hook(lambda _, args, out: shapes.append(args[0].shape))
    settings = model.generation_config.to_dict()
    options = {"gamma": 2, "min_new_tokens": 3, "max_new_tokens": 3}
    guidance.generate(model, tokenizer, PROMPTS, NEGATIVES, **options)
    assert shapes == [(4, 8), (4, 1), (4, 1)]
    assert model.generation_config.to_dict() == settings and tokenizer.pad_token is None


def test_streaming_yields_the_text(transformers, model, tokenizer):
    streamer = transformers.TextIteratorStreamer(
        tokenizer, skip_prompt=True, timeout=5, skip_special_tokens=True
    )
    options = {"gamma": 2, "min_new_tokens": 9, "max_new_tokens": 9, "streamer": streamer}
    result = guidance.generate(model, tokenizer, "once", "", **options)
    assert "".join(streamer) == result.texts[0] != ""


def test_rows_stop_on_their_own(model, tokenizer):
    def run(**options):
        options |= {"gamma": 2, "max_new_tokens": 12, "suppress_tokens": [0, END]}
        return guidance.generate(model, tokenizer, PROMPTS, **options)

    full = run()
    stop = full.texts[0][1]
    expected = ["".join(text.partition(stop)[:2]) for text in full.texts]
    assert run(stop_strings=stop).texts == expected != full.texts


def test_options_override_a_generation_config(transformers, model, tokenizer):
    config = transformers.GenerationConfig(max_new_tokens=9, num_beams=2, num_return_sequences=2)
    options = {"generation_config": config, "max_new_tokens": 3, "eos_token_id": None}
    result = guidance.generate(model, tokenizer, "once", gamma=2, **options)
    assert [len(row) for row in result.tokens] == [3, 3]


def test_a_wrapped_model_is_guided_too(torch, model, tokenizer):
    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = model

        def forward(self, **inputs):
            return model(**inputs)

        def __getattr__(self, name):
            return getattr(model, name)

    plain, wrapped = (
        lists(guidance.generate(m, tokenizer, PROMPTS, NEGATIVES, gamma=3, max_new_tokens=6))
        for m in (model, Wrapper())
    )
    assert wrapped == plain


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_half_precision_model_keeps_to_the_budget(torch, model, tokenizer, dtype):
    options = {"gamma": 7.5, "budget": 0.1, "max_new_tokens": 5}
    result = guidance.generate(model.to(getattr(torch, dtype)), tokenizer, PROMPTS, **options)
    assert 0.099 < np.concatenate(result.nats).max() <= 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guidance_scale": 2}, "Use gamma="),
        ({"prompt_lookup_num_tokens": 2}, "prompt_lookup_num_tokens"),
        ({"cache_implementation": "static"}, "own cache"),
        ({"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0}, "group_beam_search"),
        ({"num_return_sequences": 2}, "num_return_sequences"),
        ({"num_beams": 0}, "num_beams"),
        ({"do_sample": True, "temperature": -1.0}, "temperature"),
        ({"generation_config": {"guidance_scale": 2}}, "Use gamma="),
        ({"tokenizer": None}, "needs the model's tokenizer"),
        ({"num_beams": 2, "streamer": object()}, "cannot follow beams"),
        ({"temprature": 2}, "Did you mean 'temperature'"),
        ({"negative": ["a", "b", "c"]}, "3 for 2"),
        ({"prompts": []}, "empty list"),
        ({"prompts": [[5, 99]]}, "token ids"),
        ({"prompts": [{"role": "user"}]}, "apply_chat_template"),
        ({"prompts": "a" * 33}, "at most 32 tokens"),
    ],
)
def test_what_cannot_work_is_refused_by_name(model, tokenizer, options, message):
    defaults = {"tokenizer": tokenizer, "prompts": PROMPTS, "gamma": 2, "max_new_tokens": 2}
    with pytest.raises(InputError, match=message):
        guidance.generate(model, **defaults | options)


def test_distilgpt2_equals_transformers_row_by_row(transformers):
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    prompts = ["The lighthouse keeper opened the door and", "My garden"]
    negatives = ["News:", "The committee has published its long report on"]
    texts = guidance.generate(model, tokenizer, prompts, negatives, gamma=2, max_new_tokens=6).texts
    for prompt, negative, text in zip(prompts, negatives, texts):
        ids, against = (tokenizer(t, return_tensors="pt").input_ids for t in (prompt, negative))
        native = model.generate(
            ids, guidance_scale=2, negative_prompt_ids=against, max_new_tokens=6
        )
        assert text == tokenizer.decode(native[0, ids.shape[1] :])
