"""Guide a small language model toward its prompt, with and without a budget.

python examples/guided_text.py "The old lighthouse keeper opened the door and"
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from leastsurprise import guidance

SETTINGS = [(1, None), (1.5, None), (3, None), (3, 0.1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The dragon flew over the castle and")
    parser.add_argument("--negative", help="text to steer away from")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=30)
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForCausalLM.from_pretrained(args.model)

    for gamma, budget in SETTINGS:
        torch.manual_seed(0)
        result = guidance.generate(
            model,
            tokenizer,
            args.prompt,
            negative=args.negative,
            gamma=gamma,
            budget=budget,
            max_new_tokens=args.tokens,
            do_sample=True,
            top_p=0.9,
        )
        spent = result.nats[0]
        print(f"gamma={gamma}, budget={budget}: {spent.sum():.2f} nats on {len(spent)} tokens")
        print(f"    {args.prompt + result.texts[0]!r}\n")


if __name__ == "__main__":
    main()
