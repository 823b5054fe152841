"""Turn the tree of a fact into limits on statistics."""

from dataclasses import dataclass
from math import inf, isfinite

from leastsurprise.errors import InputError
from leastsurprise.facts.compiler import Compiler
from leastsurprise.facts.parser import parse
from leastsurprise.facts.statistic import Statistic
from leastsurprise.facts.tree import COMPARISONS, Node, Number, Op, show
from leastsurprise.facts.vocabulary import WORDS


@dataclass(frozen=True)
class Limit:
    """lower ≤ statistic ≤ upper; or, with a slack, a measurement of it.

    `tree` is the statistic before compiling, and `slack` is σ² · prior_strength.
    """

    tree: Node
    statistic: Statistic
    lower: float
    upper: float
    slack: float = 0.0

    @property
    def linear(self) -> bool:
        """Whether this is a linear constraint on the means, perhaps once multiplied out."""
        fraction = self.statistic.fraction
        if fraction is None or (fraction.bottom is not None and self.slack):
            return False
        return (fraction.positive or self.lower == self.upper) and not self.has_tail

    @property
    def has_tail(self) -> bool:
        """Whether the statistic's terms depend on a quantile, and so on the distribution."""
        return self.statistic.has_tail


@dataclass(frozen=True)
class Claim:
    """A fact, or one link of a chain such as mean(a) >= mean(b) >= mean(c).

    It has one limit, except that a quantile's equality has two.
    """

    text: str
    limits: tuple[Limit, ...]
    link: str | None = None


def compile_fact(text: str, compiler: Compiler, prior_strength: float | None) -> list[Claim]:
    """Compile a fact, naming it in any error."""
    tree = parse(text)
    try:
        return _claims(text, tree, compiler, prior_strength)
    except InputError as error:
        raise InputError(f"{error}\nIn the fact: {text[:200]}") from None


def _claims(text: str, tree: Node, compiler: Compiler, strength: float | None) -> list[Claim]:
    match tree:
        case Op("~", (subject, model), False):
            return [Claim(text, (_measurement(subject, model, compiler, strength),))]
        case Op(op, _, False) if op in COMPARISONS:
            links = [tree]
        case Op("chain", args, False):
            links = [link for link in args if isinstance(link, Op)]
        case Op("and" | "or" | "not" | "in", _, False):
            raise InputError("Logic goes inside a statistic. Give facts that must all hold apart.")
        case _:
            compiler.statistic(tree)
            raise InputError("This says nothing yet. Add what it equals, as in mean(x) = 4.")
    _check_operators([link.op for link in links])
    found = [_link(link, compiler) for link in links]
    if len(found) == 1:
        return [Claim(text, found[0])]
    if len(found) > 2 or _calls(links[0].args[0]) or _calls(links[1].args[1]):
        return [Claim(text, limits, show(link)) for limits, link in zip(found, links)]
    if links[0].op == "=":
        raise InputError("A statistic can equal only one number.")
    low, high = (compiler.statistic(end).leaf for end in (links[0].args[0], links[1].args[1]))
    if low != high and (low < high) != (links[0].op == "<="):
        raise InputError("This range is empty: its ends are the wrong way round.")
    (first,), (second,) = found
    if first.tree != second.tree:
        return [Claim(text, (first, second))]
    lower, upper = max(first.lower, second.lower), min(first.upper, second.upper)
    return [Claim(text, (Limit(first.tree, first.statistic, lower, upper),))]


def _check_operators(operators: list[str]) -> None:
    if "!=" in operators:
        raise InputError("'!=' between statistics has no nearest solution. Write '<=' or '>='.")
    if strict := {"<", ">"}.intersection(operators):
        op = min(strict)
        raise InputError(
            f"A strict '{op}' between statistics has no nearest solution. Write '{op}='."
        )
    if len(set(operators)) > 1:
        raise InputError("A chain must use one operator throughout. Split it into separate facts.")


def _link(link: Op, compiler: Compiler) -> tuple[Limit, ...]:
    op, (subject, target) = link.op, link.args
    if not _calls(subject):
        op, subject, target = op.translate(str.maketrans("<>", "><")), target, subject
    if _calls(target):
        subject, target = Op("+", (subject, Op("neg", (target,)))), Number(0.0)
    value = _number(target, compiler)
    if isinstance(subject, Op) and subject.op in ("median", "quantile"):
        return _quantile(subject, op, value, compiler)
    _check_percentage(subject, target, 1 if op == "=" else 2)
    lower, upper = value if op != "<=" else -inf, value if op != ">=" else inf
    return (Limit(subject, _subject(subject, compiler), lower, upper),)


def _check_percentage(subject: Node, target: Node, most: float) -> None:
    """A number above `most` can only be a percentage without its sign."""
    match subject, target:
        case Op("P"), Number(value, False) if most < value <= 100:
            raise InputError(f"A probability is at most 1. Did you mean {value:g}%?")


def _quantile(subject: Op, op: str, value: float, compiler: Compiler) -> tuple[Limit, ...]:
    """quantile(x, a) ≤ v means P(x ≤ v) ≥ a, and ≥ v means P(x < v) ≤ a."""
    share = compiler.call(subject).share
    given = [arg for arg in subject.args if isinstance(arg, Op) and arg.op == "|"]
    variable = given[0].args[0] if given and subject.args[0] is given[0] else subject.args[0]

    def limit(comparison: str, lower: float, upper: float) -> Limit:
        event = Op(comparison, (variable, Number(value)))
        tree = Op("P", (Op("|", (event, given[0].args[1])) if given else event,), True)
        return Limit(tree, compiler.statistic(tree), lower, upper)

    at_most = () if op == ">=" else (limit("<=", share, inf),)
    return at_most if op == "<=" else (*at_most, limit("<", -inf, share))


def _measurement(subject: Node, model: Node, compiler: Compiler, strength: float | None) -> Limit:
    if not (isinstance(model, Op) and model.op == "normal" and len(model.args) == 2):
        raise InputError("Write a measurement as mean(x) ~ normal(value, standard error).")
    value, error = (_number(arg, compiler) for arg in model.args)
    _check_percentage(subject, model.args[0], 2)
    if strength is None:
        raise InputError(
            "A measurement needs prior_strength (--prior-strength): how many observations the "
            "prior is worth. For a survey that is about its effective sample size."
        )
    if not (error > 0 and 0 < error * error * strength < inf):
        raise InputError("A measurement's standard error must be positive. Use '=' if it is exact.")
    return Limit(subject, _subject(subject, compiler), value, value, error * error * strength)


def _subject(tree: Node, compiler: Compiler) -> Statistic:
    if _calls(tree) & {"median", "quantile"}:
        raise InputError(
            "A quantile must stand alone and be compared with a number, as in median(x) <= 3, "
            "since it is a fact about a probability."
        )
    statistic = compiler.statistic(tree)
    if statistic.is_constant:
        raise InputError("This compares numbers only. A fact needs a statistic, such as mean(x).")
    return statistic


def _number(tree: Node, compiler: Compiler) -> float:
    found = compiler.statistic(tree)
    if not (found.is_constant and isfinite(found.leaf)):
        raise InputError(f"{show(tree)} must be a finite number.")
    return float(found.leaf)


def _calls(tree: Node) -> set[str]:
    """The statistics that a tree takes of the new distribution, so not those inside prior(...)."""
    if not isinstance(tree, Op) or tree.op == "prior":
        return set()
    if tree.call and tree.op in WORDS:
        return {tree.op}
    return set().union(*map(_calls, tree.args))
