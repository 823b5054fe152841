"""Time guided GPT-2 against transformers' `guidance_scale`, and check that the tokens are the same.

Run ``python -m benchmarks.guidance``.
"""

import argparse
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from leastsurprise import guidance

GAMMA = 1.5

PROMPTS = [
    "The old lighthouse keeper opened the door and",
    "In the last minute of the match, the",
    "To make a good tomato soup, you should",
    "Scientists who study the deep ocean have found",
]
# One negative for all, because transformers' guidance is wrong when negatives are padded.
NEGATIVE = "A dull report:"


def native(model, tokenizer, prompts, options):
    inputs = tokenizer(prompts, return_tensors="pt", padding=True).to(model.device)
    negative = tokenizer([NEGATIVE] * len(prompts), return_tensors="pt").input_ids
    output = model.generate(
        **inputs,
        guidance_scale=GAMMA,
        negative_prompt_ids=negative.to(model.device),
        pad_token_id=tokenizer.eos_token_id,
        **options,
    )
    return output[:, inputs.input_ids.shape[1] :].tolist()


def ours(model, tokenizer, prompts, options):
    result = guidance.generate(model, tokenizer, prompts, NEGATIVE, gamma=GAMMA, **options)
    return [row.tolist() for row in result.tokens]


def one_pass_only(model, tokenizer, prompts, options):
    """Use the same matrix kernels as transformers, to show what batching alone gains."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return ours(model, tokenizer, prompts, options)


def best_speeds(model, tokenizer, prompts, length, repeats):
    """Alternate the methods, so that a change in the machine's load touches them all."""
    options = {"min_new_tokens": length, "max_new_tokens": length, "do_sample": False}
    seconds, tokens = {native: [], ours: [], one_pass_only: []}, {}
    for _ in range(repeats):
        for method in seconds:
            start = time.perf_counter()
            tokens[method] = method(model, tokenizer, prompts, options)
            seconds[method].append(time.perf_counter() - start)
            if tokens[method] != tokens[native]:
                raise SystemExit(f"The tokens of {method.__name__} differ at batch {len(prompts)}.")
    return [len(prompts) * length / min(times) for times in seconds.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tokens", type=int, default=32, help="new tokens for each prompt")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(args.model).to(args.device)
    best_speeds(model, tokenizer, PROMPTS[:1], length=2, repeats=1)  # Warm up.
    print(f"{args.model} on {args.device}, {torch.get_num_threads()} threads, tokens a second")
    print("batch  transformers  leastsurprise  ratio  without oneDNN  tokens")
    for batch in (1, 4):
        theirs, own, plain = best_speeds(
            model, tokenizer, PROMPTS[:batch], args.tokens, args.repeats
        )
        ratios = f"{own / theirs:5.2f}× {plain / theirs:14.2f}×"
        print(f"{batch:5} {theirs:13.1f} {own:14.1f} {ratios}  identical")


if __name__ == "__main__":
    main()
