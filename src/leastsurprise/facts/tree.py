"""The syntax tree of a fact, and its spelling in messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

COMPARISONS = ("<", "<=", "=", "!=", ">=", ">")
FUNCTIONS = ("log", "exp", "logit", "sqrt", "abs", "sin", "cos", "min", "max")


@dataclass(frozen=True)
class Number:
    value: float
    percent: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Op:
    """An operator, function or statistic, with its arguments.

    "+", "and" and "or" take any number, and "neg" and "not" one. "chain" holds two or more
    comparisons that share operands, "in" a value and then the choices, and "|" a value and its
    condition. A call has the function's name and `call` set.
    """

    op: str
    args: tuple["Node", ...]
    call: bool = False


@dataclass(frozen=True)
class Member:
    """Whether a column holds one of these values, which are spelled as the data spells them."""

    name: str
    values: tuple[object, ...]


Node = Number | Text | Name | Op | Member

_BINDING = {"|": 0, "~": 0, "or": 1, "and": 2, "not": 3, "+": 5, "*": 6, "/": 6, "neg": 7, "^": 8}


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, from left to right."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        if isinstance(node, Op):
            stack.extend(reversed(node.args))


def names_in(*nodes: Node) -> list[str]:
    """The variables that the nodes use, each once."""
    found = (part.name for node in nodes for part in walk(node) if isinstance(part, Name | Member))
    return list(dict.fromkeys(found))


def is_logical(node: Node) -> bool:
    """Whether the node is true or false rather than any number."""
    logical = (*COMPARISONS, "chain", "and", "or", "not", "in", "same")
    return isinstance(node, Member) or (isinstance(node, Op) and node.op in logical)


def show(node: Node, outside: int = 0) -> str:
    """Spell a node, in brackets if it binds less tightly than what is `outside` it."""
    match node:
        case Number(value, percent):
            return f"{100 * value:.12g}%" if percent else f"{value:.12g}"
        case Text(value):
            return repr(value)
        case Name(name):
            return name if re.fullmatch(r"[^\W\d][\w.]*(\[[\d,]+\])?", name) else f"`{name}`"
        case Member(name, values):
            choices = ", ".join(map(repr, values))
            text = f"= {choices}" if len(values) == 1 else f"in ({choices})"
            binding, text = 4, f"{show(Name(name))} {text}"
        case Op(op, args, True):
            return f"{op}({', '.join(map(show, args))})"
        case Op(op, args):
            binding = _BINDING.get(op, 4)
            text = _show_operator(op, args, binding)
    return f"({text})" if binding < outside else text


def _show_operator(op: str, args: tuple[Node, ...], binding: int) -> str:
    if op == "chain":
        links = [link for link in args if isinstance(link, Op)]
        return show(links[0].args[0], 5) + "".join(f" {k.op} {show(k.args[1], 5)}" for k in links)
    first, *rest = (show(arg, binding + (i > 0 or op == "^")) for i, arg in enumerate(args))
    if op == "in":
        return f"{first} in ({', '.join(rest)})"
    if not rest:
        return {"neg": "-", "not": "not "}[op] + first
    if op == "+":
        return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in rest)
    return {"^": "^", "same": " = "}.get(op, f" {op} ").join([first, *rest])
