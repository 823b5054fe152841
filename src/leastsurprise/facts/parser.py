"""Turn the text of a fact into a tree, or point at what is wrong with it."""

import math
import os
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken

from leastsurprise.errors import InputError
from leastsurprise.facts.tree import Name, Node, Number, Op, Text, names_in

LONGEST_FACT = 100_000  # characters; a portfolio of 3,000 assets fits
DEEPEST_FACT = 60

_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*"}
_AMBIGUOUS_ERROR = (
    "'±' could mean an interval or a standard deviation. Write '33 <= mean(x) <= 51' for an "
    "interval, or 'mean(x) ~ normal(42, 9)' for a measurement with error."
)
_HINTS = [
    ("±", _AMBIGUOUS_ERROR),
    (r"\|\|?", "'|' means \"given\", once, inside a statistic's brackets. For logic write 'or'."),
    (r"&&?", "For logic write 'and'."),
    (r"!(?!=)", "For logic write 'not'."),
    (r"[\"'`‘“]", "This quote is never closed."),
    (r"\[", "Write choices in round brackets: x in ('A', 'B')."),
    (r",\s*\d", "Write numbers with a decimal point and no thousands separator."),
    (r"=?[<>]", "Write '<=', '>=' or '!='."),
    (
        r"[^\W\d]",
        "Is an operator missing? Labels go in 'quotes', and names with spaces in `backticks`.",
    ),
]


def parse(text: str) -> Node:
    """Parse a fact or a statistic."""
    if not isinstance(text, str):
        raise InputError(f"Expected text such as 'mean(x)', but got {type(text).__name__}.")
    if len(text) > LONGEST_FACT:
        raise InputError(
            f"A fact may have at most {LONGEST_FACT:,} characters, and this has {len(text):,}."
        )
    return _parse(text)


def columns_in(text: str) -> list[str]:
    """The names that a fact or statistic uses."""
    return names_in(parse(text))


@lru_cache(maxsize=1024)
def _parse(text: str) -> Node:
    if not text.strip():
        raise InputError("The text is empty. Write a fact such as 'mean(x) = 4'.")
    try:
        tree: Node = _parser().parse(text)  # type: ignore[assignment]
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = len(text.rstrip()) if ended else error.pos_in_stream or 0
        raise _syntax_error(text, place) from None
    except _BadToken as error:
        raise _syntax_error(text, *error.args) from None
    level = [tree]
    for _ in range(DEEPEST_FACT):
        level = [arg for node in level if isinstance(node, Op) for arg in node.args]
    if level:
        raise InputError(f"A fact may be nested at most {DEEPEST_FACT} deep: {text[:40]}...")
    return tree


def _syntax_error(text: str, place: int, hint: str = "") -> InputError:
    if not (rest := text[place:].strip()):
        hint = "A ')' is missing." if text.count("(") > text.count(")") else "It ends too soon."
    elif text[place - 1 : place + 2] == "+/-":
        hint = _AMBIGUOUS_ERROR
    hint = hint or next((hint for pattern, hint in _HINTS if re.match(pattern, rest)), "")
    start = max(place - 60, 0)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : place + 40])
    return InputError(
        f"Cannot read this at character {place + 1}:\n  {excerpt}\n  {' ' * (place - start)}^\n"
        + (hint or f"{rest[0]!r} cannot stand here.")
    )


class _BadToken(Exception):
    """Raised with the place, and perhaps a hint."""


def _spelled(token: Token) -> str:
    return _SPELLINGS.get(token, str(token))


def _negated(node: Node) -> Node:
    return Number(-node.value, node.percent) if isinstance(node, Number) else Op("neg", (node,))


class _Build(Transformer[Token, Node]):
    """One method for each named rule of the grammar."""

    def number(self, parts: list[Token]) -> Node:
        digits, percent = parts[0].rstrip(" %"), parts[0].endswith("%")
        # Moving the point in the text makes 7% exactly the number 0.07.
        exact = percent and "e" not in digits.lower()
        value = float(f"{digits}e-2") if exact else float(digits) / (100 if percent else 1)
        if math.isinf(value):
            raise _BadToken(parts[0].start_pos, "This number is too large.")
        return Number(value, percent)

    def text(self, parts: list[Token]) -> Node:
        quote = parts[0][0]
        return Text(parts[0][1:-1].replace(2 * quote, quote))

    def name(self, parts: list[Token]) -> Name:
        (token,) = parts
        for place, character in enumerate(token):
            category = unicodedata.category(character)
            if not (character.isascii() or category[0] in "LMN" or category == "Cf"):
                raise _BadToken((token.start_pos or 0) + place)
        return Name(token.replace(" ", ""))

    def quoted(self, parts: list[Token]) -> Node:
        return Name(parts[0][1:-1])

    def call(self, parts: list[Any]) -> Node:
        return Op(self.name(parts[:1]).name, parts[1], call=True)

    def arguments(self, parts: list[Node]) -> tuple[Node, ...]:
        return tuple(parts)

    def given(self, parts: list[Node]) -> Node:
        return Op("|", tuple(parts))

    def measured(self, parts: list[Node]) -> Node:
        return Op("~", tuple(parts))

    def any_of(self, parts: list[Node]) -> Node:
        return Op("or", tuple(parts))

    def all_of(self, parts: list[Node]) -> Node:
        return Op("and", tuple(parts))

    def denied(self, parts: list[Node]) -> Node:
        return Op("not", tuple(parts))

    def among(self, parts: list[Any]) -> Node:
        return Op("in", (parts[0], *parts[1]))

    def not_among(self, parts: list[Any]) -> Node:
        return Op("not", (self.among(parts),))

    def chain(self, parts: list[Any]) -> Node:
        links = [
            Op(_spelled(parts[i]), (parts[i - 1], parts[i + 1])) for i in range(1, len(parts), 2)
        ]
        return links[0] if len(links) == 1 else Op("chain", tuple(links))

    def added(self, parts: list[Any]) -> Node:
        return Op(
            "+", (parts[0], *(self.signed(parts[i : i + 2]) for i in range(1, len(parts), 2)))
        )

    def multiplied(self, parts: list[Any]) -> Node:
        return Op(_spelled(parts[1]), (parts[0], parts[2]))

    def raised(self, parts: list[Node]) -> Node:
        return Op("^", tuple(parts))

    def signed(self, parts: list[Any]) -> Node:
        operand: Node = parts[1]
        return operand if parts[0] == "+" else _negated(operand)


@cache
def _parser() -> Lark:
    with open(os.path.join(os.path.dirname(__file__), "grammar.lark"), encoding="utf-8") as file:
        return Lark(file.read(), parser="lalr", lexer="basic", transformer=_Build())
